"""Rows as the engines see them."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array


class Rows(NamedTuple):
    """Scaled inputs (row, input), maybe `Coded`, and targets. The rest are None where every row would have a 1.

    Attributes:
        exposure: As in `likelihoods.Given`.
        weights: What each row's loss is multiplied by.
        counts: How many observations each row stands for: its weight, unless that is a precision.
    """

    inputs: Any
    y: Array
    exposure: Array | None = None
    weights: Array | None = None
    counts: Array | None = None

    def take(self, rows: Any) -> "Rows":
        return Rows(*(part if part is None else part[rows] for part in self))  # type: ignore[arg-type]

    def total(self, values: Any) -> float:
        """The sum over observations of one value, or of one for each row."""
        return float(np.broadcast_to(values if self.counts is None else values * self.counts, len(self.y)).sum())
