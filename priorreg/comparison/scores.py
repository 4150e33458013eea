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


def _auc_rows(chances: Array, y: Array, shares: Array) -> Array:
    """Values whose mean is the AUC and whose spread gives DeLong's error. Of several classes, each against the rest."""
    found = []
    for code in np.unique(y).astype(int):
        places, is_case = np.unique(chances[:, code], return_inverse=True)[1], y == code
        sides = shares * is_case, shares * ~is_case
        cases, others = (np.bincount(places, side) / side.sum() for side in sides)
        wins = np.where(is_case, (others.cumsum() - others / 2)[places], (1 - cases.cumsum() + cases / 2)[places])
        auc = np.average(wins, weights=sides[0])
        found.append(auc + (wins - auc) / np.where(is_case, sides[0].sum(), sides[1].sum()))
    return np.mean(found, axis=0)


def row_scores(
    predictions: Predictions, likelihood: Likelihood, y: Array, exposure: Array | None, over_rows: Averaging
) -> dict[str, Array]:
    """By name, values whose mean over the rows is the score. The first is the error."""
    assert predictions.log_score is not None
    mean = predictions.mean
    if likelihood.has_classes:
        misses = np.square(mean - (y[:, None] == np.arange(mean.shape[1]))).sum(axis=1)
        scores = {"error_rate": 1.0 * (mean.argmax(axis=1) != y), "log_score": predictions.log_score}
        scores["brier"] = misses / 2 if mean.shape[1] == 2 else misses
        return scores | ({"auc": _auc_rows(mean, y, over_rows.shares)} if np.ptp(y) else {})
    squares = (mean - y) ** 2
    root = math.sqrt(over_rows.mean(squares)) or 1e-300
    linearised = root / 2 + squares / (2 * root)  # so that the mean over rows is the root and errors carry over
    deviance = {} if likelihood.scales_target else {"deviance": likelihood.errors(mean, y, exposure)}
    return deviance | {"rmse": linearised, "log_score": predictions.log_score, "coverage": predictions.covered}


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


def with_held_out_noise(
    likelihood: Likelihood, mean: Array, y: Array, precision: Array | None, over_rows: Averaging
) -> tuple[float, Array]:
    """The noise sd that suits a point fit's held-out errors best, and each row's log score under it."""
    from scipy.optimize import minimize_scalar

    def scores(log_sd: float) -> Array:
        return likelihood.log_density(Given(mean[:, None], math.exp(log_sd), precision), y)

    rms = math.log(over_rows.mean(np.square(y - mean) * (1 if precision is None else precision)) or 1e-200) / 2
    best = minimize_scalar(lambda log_sd: -over_rows.mean(scores(log_sd)), bounds=(rms - 25, rms + 2)).x
    return math.exp(best), scores(best)
