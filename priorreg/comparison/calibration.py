"""Whether the posterior's held-out intervals and probabilities come true as often as they say."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.estimates import MARGIN, Averaging
from priorreg.comparison.judged import LEVEL, Predictions

#: A check fails when a right model would miss by so much less often than this.
CHANCE = 0.01
#: A miss matters once it is this share of the stated rate of the rarer outcome: 87% to 93% will do for 90%.
NOTABLE = 0.3
#: Probabilities are judged in up to so many bins, of at least so many rows.
MOST_BINS, BIN_ROWS = 8, 25


class Rate(NamedTuple):
    """How often something was `stated` to happen and was `observed` to, on rows that are worth `n` independent ones."""

    stated: float
    observed: float
    n: float

    def is_off(self, n_looks: int = 1) -> bool:
        """Whether the miss matters, and is beyond chance by the binomial's tails, as one of so many looks."""
        from scipy.special import betainc

        stated, hits = min(max(self.stated, 1e-12), 1 - 1e-12), self.observed * self.n
        if abs(self.observed - stated) <= NOTABLE * min(stated, 1 - stated):
            return False
        if self.observed < stated:
            stated, hits = 1 - stated, self.n - hits
        return bool(2 * n_looks * betainc(max(hits, 1e-9), self.n - hits + 1, stated) < CHANCE)


def effective_share(over_rows: Averaging, errors: Array, n_training: float) -> float:
    """What one row is worth, where rows err alike in groups, or through one fit to `n_training` rows."""
    plain = float(Averaging(len(errors), over_rows.shares).error(errors))
    inflation = 1.0
    if over_rows.n_units < len(errors) and 0 < plain < np.inf:
        inflation = max(1.0, (float(over_rows.error(errors)) * over_rows.margin / MARGIN / plain) ** 2)
    return 1 / (inflation + 1 / np.square(over_rows.shares).sum() / n_training)


def _rate(stated: Array, happened: Array, shares: Array, worth: float) -> Rate:
    n = worth * shares.sum() ** 2 / np.square(shares).sum()
    return Rate(float(np.average(stated, weights=shares)), float(np.average(happened, weights=shares)), n)


def coverage(predictions: Predictions, over_rows: Averaging, n_training: float = np.inf) -> Rate:
    """Of the central intervals."""
    assert predictions.rank is not None
    covered = predictions.covered
    worth = min(effective_share(over_rows, rows, n_training) for rows in (covered, predictions.rank))
    return _rate(np.full(len(covered), LEVEL), covered, over_rows.shares, worth)


def reliability(
    predictions: Predictions, y: Array, over_rows: Averaging, n_training: float = np.inf
) -> tuple[Rate, list[Rate]]:
    """How often the favoured class is right; and by rising probability the same, or of two the second's rate."""
    chances, shares = predictions.mean, over_rows.shares
    favoured = chances.max(axis=1), 1.0 * (chances.argmax(axis=1) == y)
    stated, happened = (chances[:, 1], 1.0 * (y == 1)) if chances.shape[1] == 2 else favoured
    worth = effective_share(over_rows, happened - stated, n_training)
    bins = np.array_split(np.argsort(stated, kind="stable"), int(np.clip(len(y) // BIN_ROWS, 1, MOST_BINS)))
    return _rate(*favoured, shares, worth), [_rate(stated[b], happened[b], shares[b], worth) for b in bins]
