"""Scaling of features and target, learned from the training rows alone."""

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.functions.basis import Affine

SCALINGS = ("standard", "robust", "none")


def _quantiles(values: Array, weights: Array | None, levels: list[float]) -> Array:
    """For each column. Whole weights give the quantiles of repeated rows."""
    if weights is None:
        return np.quantile(values, levels, axis=0)
    repeats, found = weights / min(weights.min(), 1.0), []
    for column in values.T:
        order = np.argsort(column)
        ends = np.cumsum(repeats[order])
        places = np.column_stack([ends - repeats[order], ends - 1]).ravel()
        found.append(np.interp(np.multiply(levels, ends[-1] - 1), places, np.repeat(column[order], 2)))
    return np.transpose(found)


def learn_scaling(values: Array, scaling: str, weights: Array | None = None, span: float = 1.0) -> Affine:
    """Under robust scaling, the range from 5% to 95% becomes `span`.

    A constant column is 0 once scaled, and its own size is its scale: the prior then speaks for rows where it moves.
    """
    n_rows, n_columns = values.shape
    if scaling == "none":
        return Affine(np.zeros(n_columns), np.ones(n_columns))
    shifted = values - values[0]  # exactly zero for a constant column, and precise near 1e12
    mean = np.einsum("ij->j", shifted) / n_rows if weights is None else weights @ shifted / weights.sum()
    shifted -= mean
    if weights is not None:
        shifted *= np.sqrt(weights / weights.mean())[:, None]
    centre, scale = mean + values[0], np.sqrt(np.einsum("ij,ij->j", shifted, shifted) / n_rows)
    if not np.isfinite(scale).all():
        raise InputError("A column has values beyond 1e150, too large to scale; change its units.")
    if scaling == "robust":
        low, high = _quantiles(values, weights, [0.05, 0.95])
        centre, scale = (low + high) / 2, np.where(high > low, (high - low) / span, scale)
    scale = np.where(scale > 0, scale, np.where(centre == 0, 1.0, np.abs(centre)))
    return Affine(centre, np.where(scale > 1e-15 * np.abs(centre), scale, np.inf))  # the rest is rounding
