"""Write files whole or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from priorreg.errors import InputError

_unfinished: set[Path] = set()


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise `InputError` unless `write_whole` could write to `path`. Nothing that exists is changed."""
    with _beside(path) as (_, temporary):
        temporary.touch()


def write_whole(path: str | os.PathLike[str], *pieces: bytes | memoryview) -> None:
    """Write to a temporary file beside `path`, which then takes its place.

    A file that is replaced keeps its permissions, and a symbolic link is written through.
    """
    with _beside(path) as (target, temporary):
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)


def discard_unfinished() -> None:
    """Remove whatever is being written, for a process that is about to exit without unwinding."""
    for temporary in list(_unfinished):
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _beside(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yield the file that `path` stands for and an unused name beside it, which is removed afterwards."""
    name = os.fspath(path)
    target = Path(os.path.realpath(os.path.expanduser(name)))
    temporary = target.parent / f".priorreg-{uuid.uuid4().hex}"
    _unfinished.add(temporary)
    try:
        if problem := _obstacle(name, target):
            raise InputError(f"Cannot write {name!r}: {problem}.")
        yield target, temporary
    except OSError as error:
        raise InputError(f"Cannot write {name!r}: {error.strerror or error}. Choose another path.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
        _unfinished.discard(temporary)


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
