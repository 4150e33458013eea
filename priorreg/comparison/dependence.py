"""Signs that a table's rows are not independent, so that random folds may answer an easier question than was meant."""

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.data.groups import find_copies
from priorreg.results.fitted import Fitted

#: The first so many rows are looked at.
MOST_ROWS = 20_000
#: A column needs this many values to be taken for an identifier, and not for a category.
LEAST_IDS = 12
#: Residuals count as alike above this correlation, if chance would give it less often than `CHANCE`.
LEAST_CORRELATION, CHANCE = 0.2, 1e-4


def _residuals(fit: Fitted, data: Dataset) -> Array:
    """As standardised ranks, so that no few rows decide. For classes they are those of the commonest."""
    predicted = fit.predict(data)
    if data.classes is None:
        residuals = data.y - predicted
    else:
        common = np.bincount(data.y.astype(int)).argmax()
        residuals = (data.y == common) - predicted[:, common]
        return (residuals - residuals.mean()) / (residuals.std() or 1.0)  # ranks would follow the prediction
    ranks = np.argsort(np.argsort(residuals))
    return (ranks - ranks.mean()) / ranks.std()


def _is_identifier(column: Array, is_text: bool, residuals: Array) -> bool:
    """Whether its many values repeat, and are words, or repeat equally often, or are whole and share residuals."""
    from scipy.special import fdtrc

    _, codes, sizes = np.unique(column, return_inverse=True, return_counts=True)
    n_rows, n_ids = len(column), len(sizes)
    if not LEAST_IDS <= n_ids <= n_rows / 2 or sizes.max() > n_rows / 4:
        return False
    if is_text or np.bincount(sizes).max() >= 0.9 * n_ids:
        return True
    if (column % 1 > 0).any():  # a rounded measurement shares its residuals wherever the fit misses a curve
        return False
    between = float(np.square(np.bincount(codes, residuals)) @ (1 / sizes))
    ratio = between / (n_ids - 1) / max((n_rows - between) / (n_rows - n_ids), 1e-12)
    correlation = (ratio - 1) / (ratio - 1 + n_rows / n_ids)
    return correlation > LEAST_CORRELATION and fdtrc(n_ids - 1, n_rows - n_ids, ratio) < CHANCE


def find_dependence(fit: Fitted, data: Dataset, has_copies: bool) -> tuple[tuple[str, ...], float | None]:
    """The columns that look like repeated identifiers, and the correlation of neighbouring residuals if it is clear."""
    from scipy.special import ndtr

    data = data.take(slice(MOST_ROWS))
    if has_copies and (copies := find_copies(data)) is not None:  # the folds have allowed for those
        data = data.take(np.sort(np.unique(copies, return_index=True)[1]))
    residuals, columns = _residuals(fit, data), data.columns
    ids = zip(columns.names, data.X.T, columns.levels, strict=True)
    names = tuple(name for name, column, levels in ids if _is_identifier(column, bool(levels), residuals))
    correlation = float(residuals[1:] @ residuals[:-1]) / data.n_rows
    by_target = np.count_nonzero(np.diff(data.y)) < len(np.unique(data.y)) and (
        data.classes is not None or np.ptp(np.sign(np.diff(data.y))) < 2
    )  # sorting by the target lines up any model's residuals
    is_clear = correlation > LEAST_CORRELATION and ndtr(-correlation * data.n_rows**0.5) < CHANCE
    return names, correlation if is_clear and not by_target else None
