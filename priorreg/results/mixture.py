"""Sums and quantiles over an equal mixture of draws. The draw axis comes first."""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.likelihoods import Noise


def log_mean_exp(values: Array) -> Array:
    """SciPy's `logsumexp` takes several times as long."""
    top = np.maximum(values.max(axis=0), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(values - top).mean(axis=0))


def _lower_quantile(noise: Noise, centres: Array, sds: Array, tail: float, point: Array) -> Array:
    """Newton's method inside a bracket, on the noise's own quantile scale, where the mixture is nearly straight."""
    reach = noise.quantile(tail)
    own = centres + reach * sds
    low, high = own.min(axis=0), own.max(axis=0)
    point, rows, inverse = np.clip(point, low, high), np.arange(len(point)), 1 / sds
    for _ in range(100 if len(centres) > 1 else 0):
        here = point[rows]
        z = (here - centres) * inverse
        mass = noise.cdf(z).mean(axis=0)
        low, high = np.where(mass < tail, here, low), np.where(mass < tail, high, here)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            level, density = noise.quantile(mass), (np.exp(noise.log_pdf(z)) * inverse).mean(axis=0)
            newton = here - (level - reach) * np.exp(noise.log_pdf(level)) / density
        inside = (newton >= low) & (newton <= high)
        point[rows] = np.where(inside, newton, (low + high) / 2)
        open_rows = ~inside | (np.abs(mass - tail) > 1e-2 * tail)  # one more step would move it by about 1e-6
        if not open_rows.any():
            break
        rows, low, high, centres = rows[open_rows], low[open_rows], high[open_rows], centres[:, open_rows]
        inverse = inverse if inverse.shape[1] == 1 else inverse[:, open_rows]
    return point


def mixture_quantiles(noise: Noise, means: Array, sds: Array, tail: float) -> Array:
    """The `tail` and 1 - `tail` quantiles, shape (2, row). `sds` has shape (draw, row) or (draw, 1)."""
    centre = means.mean(axis=0)
    reach = noise.quantile(tail) * np.sqrt(means.var(axis=0) + np.square(sds).mean(axis=0))
    # The noise is symmetric, so the upper end is a lower one mirrored.
    return np.stack([sign * _lower_quantile(noise, sign * means, sds, tail, sign * centre + reach) for sign in (1, -1)])
