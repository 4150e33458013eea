"""`save` and `load`: any result as one NetCDF file that ArviZ opens.

Draws go in the groups `posterior` and `sample_stats`. The group `priorreg` has the rest: a JSON description and
the bytes of the other arrays. The file ends in a SHA-256 digest of all that comes before, which NetCDF readers pass
over. It is checked first, because HDF5 can hang or crash on damaged bytes.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from os import PathLike
from typing import IO, Any

import numpy as np

from priorreg import __version__
from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.files import write_whole
from priorreg.interop.storage.codec import RESULTS, Decoder, Encoder
from priorreg.interop.storage.outcome import Outcome
from priorreg.interop.storage.record import FORMAT_VERSION
from priorreg.priors import Prior
from priorreg.results.export import layer_variables
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.studies.prior_table import PriorTable
from priorreg.studies.sweep_result import Sweep

_VERSION_ATTRIBUTE = "priorreg_format_version"
_SEAL = b"priorreg sha256 "
_SEAL_SIZE = len(_SEAL) + hashlib.sha256().digest_size
_CHUNK = 2**20


def leading_fits(result: Any) -> dict[str, Any]:
    """The "posterior" and the "map" fit that stand for a result, where it has them. Of many, they are the best."""
    posterior, fit = None, None
    match result:
        case Posterior():
            posterior = result
        case MapFit():
            fit = result
        case Comparison() | Outcome():
            posterior, fit = result.posterior, result.map_fit
        case Sweep() if result.choice:
            posterior, fit = result.posteriors[result.choice.index], result.best_fit
        case PriorTable():
            entry = next(entry for entry in result.entries if entry.name == result.best.name)
            posterior, fit = entry.posterior, entry.map_fit
    return {name: found for name, found in (("posterior", posterior), ("map", fit)) if found is not None}


def save(result: Any, path: str | PathLike[str], *, rows: bool = True) -> None:
    """Write a result to one file, whole or not at all.

    Args:
        rows: Whether a comparison or a study keeps its table's rows, which its report needs. Without them it loads
            as an `Outcome`: its text, its numbers and its leading fits. A single fit never holds rows.
    """
    import xarray

    if not isinstance(result, RESULTS):
        names = ", ".join(kind.__name__ for kind in RESULTS)
        raise InputError(f"Cannot save a {type(result).__name__}; call save(result, path) with one of {names}.")
    if not (rows or isinstance(result, MapFit | Posterior | Outcome)):
        fit, draws = map(leading_fits(result).get, ("map", "posterior"))
        result = Outcome(
            type(result).__name__,
            str(result),
            result.to_dict(),
            result.command,
            fit,
            draws,
            getattr(result, "ranges", None),
        )
    encoder, tree = Encoder(), xarray.DataTree()
    if posterior := leading_fits(result).get("posterior"):
        tree = posterior.to_datatree()
        encoder.refer(posterior.parameters, [f"posterior/{name}" for name in layer_variables(posterior)])
        for group, arrays in (("posterior", posterior.learned), ("sample_stats", posterior.sample_stats)):
            for name, values in arrays.items():
                encoder.refer(values, [f"{group}/{name}"])
    description = json.dumps(encoder.encode(result), separators=(",", ":")).encode()
    contents: dict[str, Any] = {"description": description, "arrays": encoder.buffer}
    tree["priorreg"] = xarray.Dataset(
        {name: (f"{name}_byte", np.frombuffer(content, np.uint8)) for name, content in contents.items()}
    )
    tree.attrs = {_VERSION_ATTRIBUTE: FORMAT_VERSION, "created_by": f"priorreg {__version__}"}
    content = tree.to_netcdf(engine="h5netcdf")  # in memory, since HDF5 can crash when a disk fills
    write_whole(path, content, _SEAL + hashlib.sha256(content).digest())


def load(path: str | PathLike[str], *, priors: Iterable[type[Prior]] = ()) -> Any:
    """Read a result that `save` wrote. Nothing that the file names is imported or run.

    Args:
        priors: Your own `Prior` subclasses, if the model used any. Without its class, such a prior comes back as a
            `SavedPrior`, which predicts and prints but cannot be fitted again.
    """
    import xarray

    own = list(priors) if isinstance(priors, Iterable) else [priors]
    if not all(isinstance(kind, type) and issubclass(kind, Prior) for kind in own):
        raise InputError(f"priors is {priors!r}; give a list of your own subclasses of Prior, not instances.")
    name = os.fspath(path)
    try:
        with open(os.path.expanduser(name), "rb") as file:
            _check_seal(file, name)
            file.seek(0)
            tree = xarray.load_datatree(file, engine="h5netcdf")
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
    try:
        if (version := int(tree.attrs[_VERSION_ATTRIBUTE])) <= FORMAT_VERSION:
            description = json.loads(tree["priorreg/description"].values.tobytes())
            decoder = Decoder(version, tree["priorreg/arrays"].values, lambda variable: tree[variable].values, own)
            result = decoder.decode(description)
            if not isinstance(result, RESULTS):
                raise ValueError("it holds no result")
            return result
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{name} does not hold a result that priorreg {__version__} can read ({error}).") from error
    raise InputError(
        f"{name} has format version {version}, from a newer priorreg; this one reads up to version "
        f"{FORMAT_VERSION}. Upgrade priorreg."
    )


def _seal(file: IO[bytes], size: int) -> bytes:
    """What must follow the file's first `size` bytes. The position is left after them."""
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, size, _CHUNK):
        digest.update(file.read(min(_CHUNK, size - start)))
    return _SEAL + digest.digest()


def is_saved_result(file: IO[bytes]) -> bool:
    """Whether `save` wrote the file, even if it has been damaged since."""
    file.seek(0)
    opening = file.read(_CHUNK)
    file.seek(max(file.seek(0, os.SEEK_END) - _SEAL_SIZE, 0))
    return file.read().startswith(_SEAL) or (opening.startswith(b"\x89HDF") and _VERSION_ATTRIBUTE.encode() in opening)


def _check_seal(file: IO[bytes], name: str) -> None:
    if _seal(file, file.seek(0, os.SEEK_END) - _SEAL_SIZE) == file.read():
        return
    if is_saved_result(file):
        raise InputError(
            f"{name} is damaged: it was cut short or changed after it was saved. Copy it or save the result again."
        )
    raise InputError(f"{name} is not a saved priorreg result; give a file written by priorreg.save or --save.")
