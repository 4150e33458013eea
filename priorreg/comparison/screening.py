"""Where not every row can be judged: finding those that could carry the gap, and weighting the rest."""

from dataclasses import replace

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.gap import Gaps
from priorreg.data import Dataset
from priorreg.data.splits import Split, at_most

#: The most held-out rows that are judged. Of a larger number, the `N_FARTHEST` are all kept.
MOST_JUDGED, N_FARTHEST = 20_000, 50
#: A row is a suspect if it alone could add this share of the tolerance to the mean gap. Only so many are followed up.
SUSPECT_SHARE, MOST_SUSPECTS = 0.05, 20
#: A leverage that is estimated from draws cannot be told from 1 more finely than this.
MOST_LEVERAGE = 0.99
#: A cell is wild this many interquartile ranges from its column's median.
WILD = 10.0


def leverages(training: Dataset, rows: Dataset) -> Array:
    """The variance of a least-squares prediction at each row, in noise variances: how far it lies from the data."""
    is_text = np.array([bool(levels) for levels in training.columns.levels])
    numbers = np.ma.masked_invalid(training.X[:, ~is_text])
    centre, scale = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
    fitted, judged = (
        np.nan_to_num((some.X[:, ~is_text] - centre) / np.where(scale > 0, scale, 1)) for some in (training, rows)
    )
    _, values, basis = np.linalg.svd(np.linalg.qr(fitted, mode="r"), full_matrices=False)
    along = judged @ basis.T
    beyond = (
        np.einsum("ij,ij->i", judged, judged) - np.einsum("ij,ij->i", along, along) if len(basis) < len(centre) else 0.0
    )
    leverage = np.square(along) @ (1 / (values**2 + 1e-3)) + beyond / 1e-3 + 1 / training.n_rows
    for known, codes in zip(
        training.X.T[is_text], rows.X.T[is_text], strict=True
    ):  # a level's mean is as sure as it is common
        known = np.sort(known)
        leverage += 1 / np.maximum(np.searchsorted(known, codes, "right") - np.searchsorted(known, codes), 1e-3)
    return leverage


def _linear_gap(variance: Array) -> Array:
    """Of a row whose prediction has this variance, in noise variances."""
    return (variance - np.log1p(variance)) / 2


def wild_rows(data: Dataset) -> tuple[Array, float]:
    """The rows with a wild cell, worst first, and what they would add to a linear fit's mean gap if it had seen none.

    Two such cells in one column hide each other, since a fold that holds out one is fitted to the other.
    """
    X = data.X[:, [not levels for levels in data.columns.levels]]
    if not X.size:
        return np.zeros(0, int), 0.0
    low, median, high = np.nanquantile(X[:: -(-data.n_rows // MOST_JUDGED)], [0.25, 0.5, 0.75], axis=0)
    is_wild = ((np.abs(X - median) > WILD * (high - low)) & (high > low)).any(axis=1)
    if not 0 < is_wild.sum() < data.n_rows - 2 * data.X.shape[1]:
        return np.zeros(0, int), 0.0
    gaps = _linear_gap(leverages(data.take(~is_wild), data.take(is_wild)))
    return np.flatnonzero(is_wild)[np.argsort(-gaps)], float(gaps.sum()) / data.n_rows


def sampled(split: Split, most: int, seed: int) -> Split:
    """With at most so many held-out rows: the farthest, and a random sample that is weighted to stand for the rest."""
    if split.test is None or (n_rows := split.test.rows.n_rows) <= most:
        return split
    order, n_kept = np.argsort(-leverages(split.training, split.test.rows)), min(N_FARTHEST, most // 2)
    weights = np.zeros(n_rows)
    weights[order[:n_kept]] = 1
    weights[order[n_kept:][at_most(most - n_kept, n_rows - n_kept, seed)]] = (n_rows - n_kept) / (most - n_kept)
    return replace(split, test=replace(split.test, weights=weights).take(weights > 0))


def find_suspects(data: Dataset, own: Gaps | None, tolerance: float) -> Array:
    """The rows whose gap could be large once they are held out, worst first. `own` has the full fit's gaps on `data`.

    A row with leverage h in a linear fit has the variance h / (1 - h) when it is left out. A network's leverage
    shows in how much wider than usual its posterior is at the row.
    """
    leverage = leverages(data, data)
    if own is not None and own.width_ratios is not None:
        from_draws = np.square(own.width_ratios / np.median(own.width_ratios)) - 1
        leverage = np.fmax(leverage, np.minimum(from_draws, MOST_LEVERAGE))
    variance = leverage / np.maximum(1 - leverage, 1e-9)
    risk = _linear_gap(variance) + (0 if own is None else own.rows)
    worst = np.argsort(-risk)[:MOST_SUSPECTS]
    return worst[risk[worst] > SUSPECT_SHARE * tolerance * data.n_rows]
