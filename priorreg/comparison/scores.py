"""Held-out scores, and what a fit must beat to be called the better one."""

import math

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.estimates import Averaging
from priorreg.comparison.judged import Predictions, weights_of
from priorreg.data.splits import HeldOut
from priorreg.likelihoods import Given, Likelihood
from priorreg.results.posterior import Posterior

#: A converged posterior's chains are cut into about this many batches, and its log scores are made in such pieces.
N_BATCHES, PIECE_CELLS = 16, 2**20


def row_scores(predictions: Predictions, y: Array, over_rows: Averaging) -> dict[str, Array]:
    """By name, values whose mean over the rows is the score. The first is the error."""
    assert predictions.log_score is not None
    if predictions.low is None:
        return {"error_rate": 1.0 * (predictions.mean.argmax(axis=1) != y), "log_score": predictions.log_score}
    covered, squares = 1.0 * ((predictions.low <= y) & (y <= predictions.high)), (predictions.mean - y) ** 2
    root = math.sqrt(over_rows.mean(squares)) or 1e-300
    linearised = root / 2 + squares / (2 * root)  # so that the mean over rows is the root and errors carry over
    return {"rmse": linearised, "log_score": predictions.log_score, "coverage": covered}


def score_error(posterior: Posterior, test: HeldOut, log_score: Array) -> float:
    """The Monte Carlo error of the mean log score, by batch means.

    Rows share their draws, so it does not average out. To first order, a draw moves the score by the mean over
    rows of its density over the posterior's.
    """
    shares, effects = Averaging(len(log_score), weights_of(posterior, test)).shares, 0.0
    step = max(1, PIECE_CELLS // (posterior.n_chains * posterior.n_draws))
    for start in range(0, len(shares), step):
        some = slice(start, start + step)
        effects += np.exp(posterior.log_likelihood(test.rows.take(some)) - log_score[some]) @ shares[some]
    whole = posterior.diagnostics.status != "converged" and posterior.n_chains > 1
    n_cuts = 1 if whole else min(-(-N_BATCHES // posterior.n_chains), posterior.n_draws)
    means = np.ravel([batch.mean(axis=1) for batch in np.array_split(effects, n_cuts, axis=1)])
    return float(Averaging(len(means)).error(means))


def with_held_out_noise(likelihood: Likelihood, mean: Array, y: Array, over_rows: Averaging) -> tuple[float, Array]:
    """The noise sd that suits a point fit's held-out errors best, and each row's log score under it."""
    from scipy.optimize import minimize_scalar

    def scores(log_sd: float) -> Array:
        return likelihood.log_density(Given(mean[:, None], math.exp(log_sd)), y)

    rms = math.log(over_rows.mean(np.square(y - mean)) or 1e-200) / 2
    best = minimize_scalar(lambda log_sd: -over_rows.mean(scores(log_sd)), bounds=(rms - 25, rms + 2)).x
    return math.exp(best), scores(best)
