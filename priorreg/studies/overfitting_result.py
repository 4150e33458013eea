"""`Overfitting`: where paths, fits and draws lie on the diagram, and which of them overfit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.record import jsonable
from priorreg.studies.study import Study


@dataclass(frozen=True, eq=False)
class Losses:
    """The place in the diagram of one model, or arrays for many. A search path has `steps` too."""

    training: Any
    expected: Any
    steps: Array | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Overfitting(Study):
    """Expected or validation loss against training loss. `data` holds the training rows.

    Attributes:
        expected_name: "expected" when the truth was given, else "validation".
        paths: Of gradient descent, each from a start of its own.
        best_fitted: The lowest point on any path, which is at `best_step` of `best_path`.
        best: The best model known in the family. Only with the truth can it be better than `best_fitted`.
        threshold_range: The training losses of the models that the held-out rows cannot tell from the best.
        cloud: Draws from the posterior, if there is one.
        marks: Single fits by name.
    """

    expected_name: str
    paths: tuple[Losses, ...]
    best_fitted: Losses
    best_path: int
    best_step: int
    best: Losses
    threshold_range: tuple[float, float]
    cloud: Losses | None
    posterior_status: str | None
    marks: dict[str, Losses]
    notes: tuple[str, ...]

    @property
    def threshold(self) -> float:
        """A model with a lower training loss overfits."""
        return self.best.training

    def judge(self, training_loss: float) -> str:
        """ "overfits", "underfits" or, within `threshold_range`, "undecided"."""
        low, high = self.threshold_range
        if training_loss < low - 1e-9 * abs(low):
            return "overfits"
        return "underfits" if training_loss > high + 1e-9 * abs(high) else "undecided"

    @property
    def verdicts(self) -> dict[str, str]:
        """On each of `marks`."""
        return {name: self.judge(mark.training) for name, mark in self.marks.items()}

    @property
    def share_overfitting(self) -> float | None:
        """Of the posterior's draws."""
        return float(np.mean(self.cloud.training < self.threshold)) if self.cloud else None

    def to_dict(self) -> dict[str, Any]:
        """The whole diagram, ready for `json.dumps`."""
        names = "expected_name threshold threshold_range verdicts share_overfitting posterior_status notes"
        points = {
            "best": vars(self.best),
            "best_fitted": vars(self.best_fitted) | {"path": self.best_path, "steps": self.best_step},
            "marks": {name: vars(mark) for name, mark in self.marks.items()},
            "paths": [vars(path) for path in self.paths],
            "cloud": self.cloud and vars(self.cloud),
        }
        return jsonable(self._header() | {name: getattr(self, name) for name in names.split()} | points)

    def __repr__(self) -> str:
        return f"<Overfitting: threshold {self.threshold:.4g}, the MAP fit {self.verdicts['MAP fit']}>"
