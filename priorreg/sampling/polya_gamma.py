"""Pólya-Gamma variables, given which a logistic likelihood is Gaussian (Polson, Scott and Windle, 2013)."""

import numpy as np

from priorreg.arrays import Array

#: The variable is an infinite sum of gammas. So many are drawn, and one more with the mean and variance of the rest.
N_GAMMAS = 16


def draw_polya_gamma(trials: Array, logits: Array, rng: np.random.Generator) -> Array:
    """One for each row. `trials` are positive, but need not be whole."""
    half = np.maximum(np.abs(logits), 0.01) / 2  # nearer zero, the moments lose digits and no longer change
    slope = np.tanh(half) / half
    mean, variance = slope / 4, (slope - 1 + np.tanh(half) ** 2) / (16 * half**2)
    weights = 0.5 / (np.square(np.pi * (np.arange(N_GAMMAS) + 0.5)) + np.square(half)[:, None])
    mean, variance = mean - weights.sum(axis=1), variance - np.square(weights).sum(axis=1)
    first = rng.standard_gamma(np.broadcast_to(trials[:, None], weights.shape))
    return (first * weights).sum(axis=1) + rng.gamma(trials * mean**2 / variance, variance / mean)
