"""The error of a prediction on one row: squared or absolute, in the target's units, or the log loss."""

from collections.abc import Iterator

import numpy as np

from priorreg.arrays import Array
from priorreg.model.design import Design
from priorreg.model.likelihoods import Categorical, Likelihood, Loss
from priorreg.results.fitted import outputs_of

#: Errors are computed in pieces of about this many numbers, which stay in the processor's cache.
PIECE_CELLS = 2**17
_ROBUST = (Loss.ABSOLUTE, Loss.STUDENT)


def error_name(likelihood: Likelihood) -> str:
    if likelihood.loss is Loss.CLASSES:
        return "log loss"
    return "mean absolute error" if likelihood.loss in _ROBUST else "mean squared error"


def prediction_errors(likelihood: Likelihood, predicted: Array, y: Array) -> Array:
    """For means (..., row), or for class probabilities (..., row, class)."""
    if likelihood.loss is Loss.CLASSES:
        return -np.log(np.maximum(predicted[..., np.arange(len(y)), y.astype(int)], 1e-300))
    misses = predicted - y
    return (np.abs if likelihood.loss in _ROBUST else np.square)(misses, out=misses)


def error_pieces(design: Design, likelihood: Likelihood, draws: Array, features: Array, y: Array) -> Iterator[Array]:
    """The errors (draw, row) of parameters (draw, parameter), a stretch of rows at a time."""
    step = max(256, PIECE_CELLS // (len(draws) * design.sizes[-1]))
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        outputs = outputs_of(design, draws, design.scaler.inputs(features[rows]))
        if isinstance(likelihood, Categorical):
            yield -likelihood.log_density(outputs, y[rows], 1.0)
        else:
            yield prediction_errors(likelihood, design.unscale_target(outputs[..., 0]), y[rows])


def mean_errors(design: Design, likelihood: Likelihood, draws: Array, features: Array, y: Array) -> Array:
    """The mean error of each parameter vector, shape (draw,)."""
    return np.sum([piece.sum(axis=1) for piece in error_pieces(design, likelihood, draws, features, y)], 0) / len(y)


def paired_se(rows: Array, reference: int, n_rows: int | None = None) -> Array:
    """The standard error of each line's mean less one line's. `rows` may be a sample of `n_rows` rows."""
    return standard_error(rows - rows[reference], n_rows)


def standard_error(rows: Array, n_rows: int | None = None) -> Array:
    """Of the mean over the last axis."""
    if rows.shape[-1] < 2:
        return np.full(rows.shape[:-1], np.inf)
    return rows.std(axis=-1, ddof=1) / np.sqrt(n_rows or rows.shape[-1])
