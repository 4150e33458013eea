"""Write files whole or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from priorreg.errors import InputError

_unfinished: set[Path] = set()


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise `InputError` unless `atomic_path` could write to `path`. Nothing that exists is changed."""
    with _scratch_folder(path):
        pass


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` once the block has ended without an error.

    The temporary file has the same name as `path`, in a private folder beside it, so that writers which go by the
    suffix work and two runs cannot mix their output. A file that is replaced keeps its permissions, and a symbolic
    link is written through.
    """
    with _scratch_folder(path) as (target, folder):
        temporary = folder / Path(path).name
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)


def discard_unfinished() -> None:
    """Remove whatever is being written, for a process that is about to exit without unwinding."""
    for folder in list(_unfinished):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _scratch_folder(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield the file that `path` stands for and an empty folder beside it, which is removed afterwards."""
    name = os.fspath(path)
    target = Path(os.path.realpath(os.path.expanduser(name)))
    folder = target.parent / f".priorreg-{uuid.uuid4().hex}"
    _unfinished.add(folder)
    try:
        if problem := _obstacle(name, target):
            raise InputError(f"Cannot write {name!r}: {problem}.")
        folder.mkdir(mode=0o700)
        yield target, folder
    except OSError as error:
        raise InputError(f"Cannot write {name!r}: {error.strerror or error}. Choose another path.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _unfinished.discard(folder)


def _obstacle(name: str, target: Path) -> str | None:
    if target.is_dir() or not os.path.basename(name):
        return "it names a folder. Give the name of a file"
    if not target.parent.is_dir():
        return f"there is no folder {str(target.parent)!r}. Create it, or choose another path"
    if target.exists() and not target.is_file():
        return "it is not an ordinary file. Choose another path"
    if target.exists() and not os.access(target, os.W_OK):
        return "the file is read-only. Choose another path"
    return None
