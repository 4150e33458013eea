"""The errors of many parameter vectors on rows, as the likelihood measures them, and their standard errors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.likelihoods import Given, Likelihood
from priorreg.model.design import Design
from priorreg.results.fitted import outputs_of

#: Errors are computed in pieces of about this many numbers, which stay in the processor's cache.
PIECE_CELLS = 2**17


def relative_weights(rows: Dataset, table: Dataset | None = None) -> Any:
    """Over their mean in the table or else in these rows, so that a plain mean of the products is weighted."""
    whole = (table or rows).weights
    return 1.0 if rows.weights is None or whole is None else rows.weights / whole.mean()


def error_pieces(
    design: Design, likelihood: Likelihood, draws: Array, rows: Dataset, table: Dataset | None = None
) -> Iterator[Array]:
    """The errors (draw, row) of parameters (draw, parameter), times `relative_weights`, some rows at a time."""
    weights = relative_weights(rows, table)
    step = max(256, PIECE_CELLS // (len(draws) * design.sizes[-1]))
    for start in range(0, rows.n_rows, step):
        some = rows.take(slice(start, start + step))
        given = Given(outputs_of(design, draws, design.basis.transform(some.X)), exposure=design.exposure(some))
        errors = likelihood.errors(design.unscale_target(likelihood.mean(given)), some.y, given.exposure)
        yield errors * weights[start : start + step] if np.ndim(weights) else errors


def mean_errors(design: Design, likelihood: Likelihood, draws: Array, rows: Dataset) -> Array:
    """The mean error of each parameter vector, shape (draw,)."""
    return np.sum([piece.sum(axis=1) for piece in error_pieces(design, likelihood, draws, rows)], 0) / rows.n_rows


def paired_se(rows: Array, reference: int, n_rows: int | None = None) -> Array:
    """The standard error of each line's mean less one line's. `rows` may be a sample of `n_rows` rows."""
    return standard_error(rows - rows[reference], n_rows)


def standard_error(rows: Array, n_rows: int | None = None) -> Array:
    """Of the mean over the last axis."""
    if rows.shape[-1] < 2:
        return np.full(rows.shape[:-1], np.inf)
    return rows.std(axis=-1, ddof=1) / np.sqrt(n_rows or rows.shape[-1])
