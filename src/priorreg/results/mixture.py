"""Sums and quantiles over an equal mixture of draws. The draw axis comes first."""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.likelihoods import Noise


def log_mean_exp(values: Array) -> Array:
    top = values.max(axis=0)
    return top + np.log(np.exp(values - top).mean(axis=0))


def mixture_quantiles(noise: Noise, means: Array, sds: Array, tail: float) -> Array:
    """The `tail` and 1 - `tail` quantiles, shape (2, row), by Newton's method kept inside a bracket."""
    sds = np.broadcast_to(sds, means.shape)
    reach = noise.quantile(tail)
    found = np.empty((2, means.shape[1]))
    spread = np.sqrt(means.var(axis=0) + np.einsum("dr,dr->r", sds, sds) / len(sds))
    for side, sign in enumerate((1, -1)):  # the noise is symmetric, so the upper end is a lower one mirrored
        centres, widths = sign * means, sds
        own = centres + reach * sds
        low, high = own.min(axis=0), own.max(axis=0)
        point = np.clip(centres.mean(axis=0) + reach * spread, low, high)
        rows = np.arange(len(point))
        for _ in range(100 if len(means) > 1 else 0):
            z = (point[rows] - centres) / widths
            miss = noise.cdf(z).mean(axis=0) - tail
            low, high = np.where(miss < 0, point[rows], low), np.where(miss < 0, high, point[rows])
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                newton = point[rows] - miss / (np.exp(noise.log_pdf(z)) / widths).mean(axis=0)
            inside = (newton >= low) & (newton <= high)
            point[rows] = np.where(inside, newton, (low + high) / 2)
            open_rows = ~inside | (np.abs(miss) > 1e-3 * tail)  # one more step would move it by about 1e-6
            if not open_rows.any():
                break
            rows, low, high = rows[open_rows], low[open_rows], high[open_rows]
            centres, widths = centres[:, open_rows], widths[:, open_rows]
        found[side] = sign * point
    return found
