"""What sweeps, tables of priors and overfitting diagrams have in common as results."""

import inspect
import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

from priorreg.comparison.row_errors import error_name
from priorreg.data import Dataset
from priorreg.model.model import Model
from priorreg.results.shown import Reported


@cache
def library_versions() -> dict[str, str]:
    libraries = ("priorreg", "numpy", "numba", "nutpie", "pymc")
    return {"python": platform.python_version()} | {name: version(name) for name in libraries}


def changed_options(function: Callable[..., Any], arguments: dict[str, Any], names: str, bulky: str) -> dict[str, Any]:
    """Those of the named arguments that are not at their defaults, as plain values, or "given" if bulky."""
    defaults = inspect.signature(function).parameters
    changed = {name: arguments[name] for name in names.split() if arguments[name] != defaults[name].default}
    changed = {name: value if isinstance(value, str | int | float) else repr(value) for name, value in changed.items()}
    for name in bulky.split():
        if arguments[name] is not defaults[name].default:
            changed[name] = arguments[name] if isinstance(arguments[name], bool) else "given"
    return changed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(Reported):
    """Many fits to one table. `options`, `versions` and `command` are as for a `Comparison`."""

    model: Model
    data: Dataset
    seed: int
    options: dict[str, Any]
    versions: dict[str, str] = field(default_factory=lambda: dict(library_versions()))
    command: str | None = None

    @property
    def error_name(self) -> str:
        """What every error in this result measures."""
        return error_name(self.model.likelihood)

    def _header(self) -> dict[str, Any]:
        return {
            "model": repr(self.model),
            "target": self.data.target,
            "n_rows": self.data.n_rows,
            "n_dropped": self.data.n_dropped,
            "error_name": self.error_name,
            "seed": self.seed,
            "versions": self.versions,
        }
