"""A few draws whose averages are those of all the draws, for inputs so long that using every one would be slow."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from priorreg.arrays import Array

#: The fewest draws that stand in for the rest. Their number doubles until they do so well enough.
LEAST_DRAWS = 128
#: Well enough is within this share of the Monte Carlo error, which is measured between so many batches of draws.
ERROR_SHARE, N_BATCHES = 1 / 3, 8


def _standardised(values: Array) -> Array:
    values = values.reshape(len(values), -1)
    return ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)).astype(np.float32)


def _herd(z: Array) -> Iterator[int]:
    """Kernel herding: each next draw is the one that brings the sum of those chosen closest to zero."""
    costs = np.square(z).sum(axis=1) / 2
    while True:
        yield (best := int(costs.argmin()))
        costs += z @ z[best]
        costs[best] = np.inf


def representative_draws(values: Array) -> Array | slice:
    """For values of shape (draw, row, ...). The draws are chosen on half of the rows, and checked on the rest."""
    herd, z, chosen = _herd(_standardised(values[:, ::2])), _standardised(values[:, 1::2]), list[int]()
    batches = [batch.mean(axis=0) for batch in np.array_split(z, N_BATCHES)]
    allowed = ERROR_SHARE**2 * np.var(batches, axis=0, ddof=1).mean() / N_BATCHES
    while (size := max(LEAST_DRAWS, 2 * len(chosen))) < 0.6 * len(z):
        chosen += islice(herd, size - len(chosen))
        if np.square(z[chosen].mean(axis=0)).mean() <= allowed:
            return np.sort(chosen)
    return slice(None)
