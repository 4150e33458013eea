"""What sweeps, tables of priors and overfitting diagrams have in common as results."""

from dataclasses import dataclass, field
from typing import Any

from priorreg.comparison.record import N_HELD_OUT_DROPPED, library_versions
from priorreg.data import Dataset
from priorreg.model.model import Model
from priorreg.results.shown import Reported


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
        return self.model.likelihood.error_name

    def _header(self) -> dict[str, Any]:
        return {
            "model": repr(self.model),
            "target": self.data.target,
            "n_rows": self.data.n_rows,
            "n_dropped": self.data.n_dropped,
            N_HELD_OUT_DROPPED: self.options.get(N_HELD_OUT_DROPPED, 0),
            "error_name": self.error_name,
            "seed": self.seed,
            "versions": self.versions,
        }
