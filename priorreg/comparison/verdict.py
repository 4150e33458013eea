"""From the gaps of the trials to a verdict, and from held-out scores to a winner."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.gap import Gaps
from priorreg.comparison.row_errors import standard_error

#: A conclusion needs this many standard errors.
MARGIN = 2.0


class Estimate(NamedTuple):
    """A mean over rows, and its standard error."""

    value: float
    error: float

    @classmethod
    def of(cls, rows: Array) -> "Estimate":
        return cls(float(rows.mean()), float(standard_error(rows)))

    def side_of(self, threshold: float) -> int:
        """1 if clearly above, -1 if clearly below, else 0."""
        return (self.value - MARGIN * self.error > threshold) - (self.value + MARGIN * self.error < threshold)


def error_from_draws(parts: Sequence[Gaps]) -> float:
    """The part of the mean gap's error that more draws would remove."""
    sizes = np.array([len(part.rows) for part in parts])
    return math.hypot(*(sizes / sizes.sum() * [part.error for part in parts]))


def pool(parts: Sequence[Gaps]) -> Estimate:
    """The mean gap, with its error over rows and draws. A single row is taken as the only one of interest."""
    rows = np.concatenate([part.rows for part in parts])
    over_rows = Estimate.of(rows).error if len(rows) > 1 else 0.0
    error = math.hypot(over_rows, error_from_draws(parts))
    if len(parts) > 1:  # each fold has fits of its own, which may have found other modes
        error = max(error, Estimate.of(np.array([part.rows.mean() for part in parts])).error)
    return Estimate(max(float(rows.mean()), 0.0), error)


def decide(parts: Sequence[Gaps], statuses: Sequence[str], converged: bool, tolerance: float) -> tuple[str, str]:
    """The verdict and, if it is "undecided", a code for the reason."""
    if "failed" in statuses:
        return "undecided", "posterior_failed"
    if not converged:
        return "undecided", "map_unconverged"
    gap = pool(parts)
    side = gap.side_of(tolerance)
    if not side:
        return "undecided", "wide_error" if gap.error > tolerance else "near_tolerance"
    if "approximate" in statuses:
        chains = np.average([part.chains for part in parts], axis=0, weights=[len(part.rows) for part in parts])
        if (np.sign(chains - tolerance) != side).any():
            return "undecided", "chains_disagree"
    return "differ" if side > 0 else "agree", ""
