"""What every result records of its run, in plain values."""

import inspect
import math
import platform
from collections.abc import Callable
from functools import cache
from importlib.metadata import distributions, version
from typing import Any

import numpy as np

from priorreg.comparison.estimates import Estimate

#: Entries of a result's `options` that describe its judged rows, and are no arguments of the call.
N_HELD_OUT_DROPPED, ROW_UNIT = ROW_FACTS = "n_held_out_dropped", "row_unit"


@cache
def library_versions() -> dict[str, str]:
    libraries = ("priorreg", "numpy", "numba", "nutpie", "pymc")
    return {"python": platform.python_version()} | {
        name: version(name) for name in libraries if any(distributions(name=name))
    }


def changed_options(function: Callable[..., Any], arguments: dict[str, Any], names: str) -> dict[str, Any]:
    """Those of the named arguments that are not at their defaults, as plain values, or else as "given"."""
    defaults = inspect.signature(function).parameters
    changed = {}
    for name in names.split():
        value, default = arguments[name], defaults[name].default
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str | int | float) and value != default:
            changed[name] = value
        elif not isinstance(value, str | int | float) and value is not default:
            changed[name] = "given"
    return changed


def dropped_held_out(n_dropped: int) -> dict[str, int]:
    """The entry of `options` for held-out rows that had a missing value, if any had."""
    return {N_HELD_OUT_DROPPED: n_dropped} if n_dropped else {}


def jsonable(value: Any) -> Any:
    """The value in plain types, with None for numbers that JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Estimate):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
