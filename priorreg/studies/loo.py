"""Leave-one-out scores of a posterior by Pareto-smoothed importance sampling (PSIS-LOO)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.row_errors import relative_weights, standard_error
from priorreg.data import Dataset
from priorreg.jobs import stop_if_abandoned
from priorreg.results.fitted import log_mean_exp
from priorreg.results.posterior import Posterior

#: A longer table is scored on this many of its rows, chosen at random.
MOST_ROWS = 2000
#: The tail of fewer draws than this cannot be fitted.
LEAST_DRAWS = 50
#: A row whose largest weight is less than this many times the mean has no tail to smooth, and a Pareto k of 0.
EVEN_WEIGHTS = 2.0
PIECE_ROWS = 64


def _weights(log_likelihood: Array) -> tuple[Array, Array]:
    """Normalised weights (row, draw) and each row's Pareto k, which is infinite if it cannot be estimated."""
    from arviz_stats.base import array_stats

    ratios = np.exp(log_likelihood.min(axis=1, keepdims=True) - log_likelihood)
    weights = ratios / ratios.sum(axis=1, keepdims=True)
    shapes = np.zeros(len(weights))
    for row in np.flatnonzero(~(weights.max(axis=1) * weights.shape[1] < EVEN_WEIGHTS)):
        try:
            with np.errstate(divide="ignore", invalid="ignore"):  # a tail of zero weights has no shape
                smoothed, shapes[row] = array_stats.psislw(log_likelihood[row])
            weights[row] = np.exp(smoothed)
        except ValueError:  # repeated draws have left the tail constant
            shapes[row] = np.inf
    return weights, np.nan_to_num(shapes, nan=np.inf, posinf=np.inf)


def leave_one_out(posterior: Posterior, rows: Dataset) -> Array | None:
    """Three lines by row: the log score, the error and the Pareto k. The rows are among those sampled on.

    A row that counts several times is left out whole, and its score and error are weighted.
    """
    n_draws = len(posterior.flat_draws)
    if posterior.diagnostics.status == "failed" or n_draws < LEAST_DRAWS:
        return None
    pieces = []
    for start in range(0, rows.n_rows, PIECE_ROWS):
        stop_if_abandoned()
        some = rows.take(slice(start, start + PIECE_ROWS))
        log_likelihood = np.ascontiguousarray(posterior.log_likelihood(some).reshape(n_draws, -1).T)
        counts = posterior.design.rows(some).counts
        weights, shapes = _weights(log_likelihood if counts is None else log_likelihood * counts[:, None])
        draws = posterior.draws(some)
        predicted = np.einsum("rd,dr...->r...", weights, draws.reshape(n_draws, *draws.shape[2:]))
        errors = posterior.model.likelihood.errors(predicted, some.y, posterior.design.exposure(some))
        with np.errstate(divide="ignore"):
            scores = log_mean_exp((np.log(weights * n_draws) + log_likelihood).T)
        relative = relative_weights(some, rows)
        pieces.append([scores if counts is None else scores * relative, errors * relative, shapes])
    return np.concatenate(pieces, axis=1)


@dataclass(frozen=True, eq=False)
class Loo:
    """The leave-one-out scores of several posteriors, each of shape (value, row), and NaN where there are none.

    `k_limit` is the largest Pareto k that each one's draws can cope with.
    """

    row_log_scores: Array
    row_errors: Array
    pareto_k: Array
    k_limit: Array
    chains_converged: Array

    @classmethod
    def of(cls, posteriors: Sequence[Posterior | None], scored: Sequence[Array | None]) -> "Loo | None":
        shapes = [lines.shape for lines in scored if lines is not None]
        if not shapes:
            return None
        stacked = np.stack([np.full(shapes[0], np.nan) if lines is None else lines for lines in scored], axis=1)
        n_draws = [LEAST_DRAWS if each is None else max(len(each.flat_draws), LEAST_DRAWS) for each in posteriors]
        converged = [each is not None and each.diagnostics.status == "converged" for each in posteriors]
        return cls(stacked[0], stacked[1], stacked[2], np.minimum(1 - 1 / np.log10(n_draws), 0.7), np.array(converged))

    @property
    def log_score(self) -> Array:
        """In nats a row."""
        return self.row_log_scores.mean(axis=1)

    @property
    def log_score_se(self) -> Array:
        return standard_error(self.row_log_scores)

    @property
    def error(self) -> Array:
        return self.row_errors.mean(axis=1)

    @property
    def error_se(self) -> Array:
        return standard_error(self.row_errors)

    @property
    def worst_k(self) -> Array:
        return self.pareto_k.max(axis=1)

    @property
    def n_unreliable(self) -> Array:
        """How many rows have a Pareto k above the limit."""
        return (self.pareto_k > self.k_limit[:, None]).sum(axis=1)

    @property
    def reliable(self) -> Array:
        return (self.worst_k <= self.k_limit) & self.chains_converged
