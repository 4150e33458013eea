"""Means over held-out rows, which may be weighted and may come in groups."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array

#: A conclusion needs this many standard errors.
MARGIN = 2.0


class Estimate(NamedTuple):
    """A mean over rows, and its standard error."""

    value: float
    error: float

    def side_of(self, threshold: float) -> int:
        """1 if clearly above, -1 if clearly below, else 0."""
        return (self.value - MARGIN * self.error > threshold) - (self.value + MARGIN * self.error < threshold)


class Averaging:
    """Averages over a last axis of `n_rows`. Rows that share a code in `units` make one independent observation."""

    def __init__(self, n_rows: int, weights: Array | None = None, units: Array | None = None) -> None:
        self.shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
        self.n_units, self._order, self._starts = n_rows, None, None
        if units is not None and units.min() < units.max():  # a lone group is taken as the only one of interest
            self._order = np.argsort(units, kind="stable")
            self._starts = np.unique(units[self._order], return_index=True)[1]
            self.n_units = len(self._starts)

    def mean(self, rows: Array) -> Array:
        return rows @ self.shares

    def error(self, rows: Array) -> Array:
        """The standard error of the mean, between units."""
        if self.n_units < 2:
            return np.full(rows.shape[:-1], np.inf)
        parts = (rows - self.mean(rows)[..., None]) * self.shares
        if self._starts is not None:
            parts = np.add.reduceat(parts[..., self._order], self._starts, axis=-1)
        return np.sqrt(np.square(parts).sum(axis=-1) * self.n_units / (self.n_units - 1))

    def estimate(self, rows: Array) -> Estimate:
        return Estimate(float(self.mean(rows)), float(self.error(rows)))

    @property
    def margin(self) -> float:
        """What `MARGIN` becomes when the error is itself estimated from few units, by Student's t."""
        from scipy.special import ndtr, stdtrit

        return float(stdtrit(self.n_units - 1, ndtr(MARGIN))) if self.n_units > 1 else MARGIN
