"""Leave-one-out scores of a posterior by Pareto-smoothed importance sampling (PSIS-LOO)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.row_errors import prediction_errors, standard_error
from priorreg.data import Dataset
from priorreg.jobs import stop_if_abandoned
from priorreg.results.posterior import Posterior

#: A longer table is scored on this many of its rows, chosen at random.
MOST_ROWS = 2000
#: The tail of fewer draws than this cannot be fitted.
LEAST_DRAWS = 50
PIECE_ROWS = 250


def _log_weights(log_likelihood: Array) -> tuple[Array, Array]:
    """Normalised log weights (row, draw) and each row's Pareto k, which is infinite if it cannot be estimated."""
    from arviz_stats.base import array_stats

    weights = np.full(log_likelihood.shape, -math.log(log_likelihood.shape[1]))
    shapes = np.full(len(weights), np.inf)
    for row, values in enumerate(log_likelihood):
        if np.ptp(values) < 1e-6:  # every draw predicts this row alike, so equal weights are right
            shapes[row] = 0.0
            continue
        try:
            weights[row], shapes[row] = array_stats.psislw(values)
        except ValueError:  # repeated draws have left the tail constant
            continue
    return weights, np.nan_to_num(shapes, nan=np.inf, posinf=np.inf)


def leave_one_out(posterior: Posterior, rows: Dataset) -> Array | None:
    """Three lines by row: the log score, the error and the Pareto k. The rows are among those sampled on."""
    from scipy.special import logsumexp

    n_draws = len(posterior.flat_draws)
    if posterior.diagnostics.status == "failed" or n_draws < LEAST_DRAWS:
        return None
    pieces = []
    for start in range(0, rows.n_rows, PIECE_ROWS):
        stop_if_abandoned()
        some = rows.take(slice(start, start + PIECE_ROWS))
        log_likelihood = np.ascontiguousarray(posterior.log_likelihood(some).reshape(n_draws, -1).T)
        log_weights, shapes = _log_weights(log_likelihood)
        draws = posterior.draws(some)
        predicted = np.einsum("rd,dr...->r...", np.exp(log_weights), draws.reshape(n_draws, *draws.shape[2:]))
        errors = prediction_errors(posterior.model.likelihood, predicted, some.y)
        pieces.append([logsumexp(log_weights + log_likelihood, axis=1), errors, shapes])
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
