"""Reducing a least-squares table to a small triangular matrix that gives the same sums of squares."""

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
