"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al., 2021), of many quantities at once.

ArviZ gives the same numbers one quantity at a time, which takes as long as sampling a small model does.
"""

import numpy as np
from scipy import fft, special

from priorreg.arrays import Array


def _normal_scores(values: Array) -> Array:
    """Of the ranks within each quantity, for shape (quantity, chain, draw). Ties share their mean rank."""
    flat, n = values.reshape(len(values), -1), values[0].size
    order, places = flat.argsort(axis=1), np.arange(n)
    rises = np.diff(np.take_along_axis(flat, order, 1), prepend=-np.inf, append=np.inf) > 0
    first = np.maximum.accumulate(places * rises[:, :-1], axis=1)
    last = np.minimum.accumulate(np.where(rises[:, 1:], places, n)[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, special.ndtri((np.arange(2 * n) / 2 + 0.625) / (n + 0.25))[first + last], 1)
    return scores.reshape(values.shape)


def _variances(scores: Array) -> tuple[Array, Array]:
    """Within chains, and overall."""
    within, n = scores.var(axis=2, ddof=1).mean(axis=1), scores.shape[2]
    return within, within * (n - 1) / n + scores.mean(axis=2).var(axis=1, ddof=1)


def _effective_size(scores: Array) -> Array:
    """By Geyer's initial monotone sequence."""
    (within, overall), (n_quantities, n_chains, n) = _variances(scores), scores.shape
    spectrum = fft.rfft(scores - scores.mean(axis=2, keepdims=True), size := fft.next_fast_len(2 * n, real=True))
    covariances = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), size)[:, :n] / n
    correlations = 1 - (within[:, None] - covariances) / overall[:, None]
    correlations[:, 0] = 1
    pairs = correlations[:, : (n - 1) // 2 * 2].reshape(n_quantities, -1, 2).sum(axis=2)
    is_summed = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    n_summed, each = is_summed.sum(axis=1), np.arange(n_quantities)
    following = correlations[each, 2 * n_summed]
    time = 2 * (np.minimum.accumulate(pairs[:, :-1], axis=1) * is_summed).sum(axis=1) - 1
    time += following * ((following > 0) | (pairs[each, n_summed] >= 0))
    return n_chains * n / np.maximum(time, 1 / np.log10(n_chains * n))


def r_hat_and_ess(draws: Array) -> tuple[Array, Array]:
    """For finite draws of shape (chain, draw, quantity), with at least eight in each chain."""
    half, by_quantity = draws.shape[1] // 2, np.moveaxis(draws, 2, 0)
    split = np.concatenate([by_quantity[..., :half], by_quantity[..., -half:]], axis=1)
    bulk, tails = _normal_scores(split), _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (overall / within for within, overall in map(_variances, (bulk, tails)))
        return np.sqrt(np.fmax(*ratios)), _effective_size(bulk)
