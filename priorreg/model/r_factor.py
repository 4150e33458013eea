"""Reducing a least-squares table to a small triangular matrix that gives the same sums of squares."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.model.rows import Rows

#: Above this condition number the Gram matrix loses digits that a QR factorisation keeps.
GRAM_CONDITION = 1e5
QR_ROWS = 8192


def r_factor(rows: Rows, ones: bool) -> Array:
    """R with RᵀR = AᵀWA for A = [X, 1, y], or [X, y]. It has no more rows than A has rows or columns."""
    X, y, (n_rows, n_inputs) = rows.inputs, rows.y, rows.inputs.shape
    extra = np.column_stack([np.ones(n_rows), y]) if ones else y[:, None]
    if rows.weights is not None:
        X, extra = (part * np.sqrt(rows.weights)[:, None] for part in (X, extra))
    if n_rows > 4 * n_inputs + 100:
        cross = X.T @ extra
        gram = np.block([[X.T @ X, cross], [cross.T, extra.T @ extra]])
        norms = np.sqrt(np.diag(gram))
        if norms.all():
            spectrum = np.linalg.eigvalsh(gram / norms / norms[:, None])
            if spectrum[-1] < GRAM_CONDITION * spectrum[0]:
                return np.linalg.cholesky(gram).T
    factor = np.empty((0, n_inputs + extra.shape[1]))
    step = max(QR_ROWS, 4 * n_inputs)
    for start in range(0, n_rows, step):
        some = np.hstack([X[start : start + step], extra[start : start + step]])
        factor = np.asarray(np.linalg.qr(np.vstack([factor, some]), mode="r"))
    return factor


class ByLevel(NamedTuple):
    """A least-squares table, split by the largest factor's levels. A is as in `r_factor`, without those indicators.

    Attributes:
        is_level: Which parameters are those levels' effects.
        totals: The weight of each level's rows.
        between: Each level's mean of A, times the root of its total.
        within: An R factor of what is left of A once those means are taken off.
    """

    is_level: Array
    totals: Array
    between: Array
    within: Array


def by_level(rows: Rows, ones: bool) -> ByLevel:
    """For rows whose inputs are `Coded`."""
    from scipy import sparse

    X, n_rows = rows.inputs, len(rows.y)
    is_level = np.zeros(X.shape[1] + ones, bool)
    is_level[X.dense.shape[1] :][X.largest] = True
    levels, others = X.indicators[:, X.largest], X.indicators[:, ~is_level[X.dense.shape[1] : X.shape[1]]]
    last = np.column_stack([*[np.ones(n_rows)] * ones, rows.y])
    table = sparse.hstack([sparse.csr_array(X.dense), others, sparse.csr_array(last)], format="csr")
    weights = np.ones(n_rows) if rows.weights is None else rows.weights
    totals = weights @ levels
    means = ((levels.T * weights) @ table).toarray() / np.where(totals > 0, totals, 1)[:, None]
    within = np.empty((0, table.shape[1]))
    for start in range(0, n_rows, QR_ROWS):
        some = slice(start, start + QR_ROWS)
        left = (table[some].toarray() - levels[some] @ means) * np.sqrt(weights[some])[:, None]
        within = np.asarray(np.linalg.qr(np.vstack([within, left]), mode="r"))
    return ByLevel(is_level, totals, means * np.sqrt(totals)[:, None], within)
