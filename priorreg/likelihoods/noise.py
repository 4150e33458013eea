"""What noise likelihoods share: target = mean + sd·z, where z is symmetric and has variance 1."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given, OwnScale
from priorreg.likelihoods.ordered import N_NODES, Ordered, normalised
from priorreg.priors import HalfCauchy


class Noise(Ordered):
    """A subclass gives the density, distribution function and quantiles of z."""

    sd: Any = None

    error_name = "mean absolute error"
    own_scale: OwnScale | None = OwnScale("noise_sd", "sd", HalfCauchy(1.0))
    scales_target = True
    #: The Fisher information of the mean when the sd is 1.
    information = 1.0
    #: This many nodes do as well as `N_NODES` where the draws overlap so much that they are nearly one.
    least_nodes = N_NODES

    @abstractmethod
    def log_pdf(self, z: Array) -> Array: ...

    @abstractmethod
    def standard_cdf(self, z: Array) -> Array: ...

    @abstractmethod
    def standard_quantile(self, level: Any) -> Any: ...

    def row_sd(self, given: Given) -> Any:
        """In a shape that broadcasts to (..., row)."""
        return given.scale if given.exposure is None else given.scale / given.exposure**0.5

    def level(self, y: Array, exposure: Array | None) -> Any:
        return y.mean()

    def spread(self, y: Array) -> float:
        return float(y.std()) or 1.0

    def mean(self, given: Given) -> Array:
        return given.outputs[..., 0]

    def variance(self, given: Given) -> Any:
        return self.row_sd(given) ** 2

    def log_density(self, given: Given, y: Array) -> Array:
        sd = self.row_sd(given)
        return self.log_pdf((y - self.mean(given)) / sd) - np.log(sd)

    def log_constant(self, y: Array, exposure: Array | None) -> Any:
        return self.log_pdf(np.zeros(())) + (0.0 if exposure is None else np.log(exposure) / 2)

    def information_factors(self, given: Given) -> Array:
        return np.broadcast_to(math.sqrt(self.information) / self.row_sd(given), (1, len(given.outputs)))[..., None]

    def cdf(self, given: Given, y: Array) -> Array:
        return self.standard_cdf((y - self.mean(given)) / self.row_sd(given))

    def draw(self, given: Given, rng: np.random.Generator) -> Array:
        means = self.mean(given)
        return means + self.row_sd(given) * self.standard_quantile(rng.uniform(size=means.shape))

    def errors(self, predicted: Array, y: Array, exposure: Array | None) -> Array:
        return np.abs(predicted - y)

    def quantiles(self, mixture: Given, tail: float) -> Array:
        means, sds, (centre, sd) = self.mean(mixture), self.row_sd(mixture), self.moments(mixture)
        reach = self.standard_quantile(tail) * sd
        # The noise is symmetric, so the upper end is a lower one mirrored.
        return np.stack([s * self._lower_quantile(s * means, sds, tail, s * centre + reach) for s in (1, -1)])

    def _lower_quantile(self, centres: Array, sds: Array, tail: float, point: Array) -> Array:
        """Newton's method inside a bracket, on the noise's own quantile scale, where the mixture is nearly straight."""
        reach = self.standard_quantile(tail)
        own = centres + reach * sds
        low, high = own.min(axis=0), own.max(axis=0)
        point, rows, inverse = np.clip(point, low, high), np.arange(len(point)), 1 / sds
        for _ in range(100 if len(centres) > 1 else 0):
            here = point[rows]
            z = (here - centres) * inverse
            mass = self.standard_cdf(z).mean(axis=0)
            low, high = np.where(mass < tail, here, low), np.where(mass < tail, high, here)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                level, density = self.standard_quantile(mass), (np.exp(self.log_pdf(z)) * inverse).mean(axis=0)
                newton = here - (level - reach) * np.exp(self.log_pdf(level)) / density
            inside = (newton >= low) & (newton <= high)
            point[rows] = np.where(inside, newton, (low + high) / 2)
            open_rows = ~inside | (np.abs(mass - tail) > 1e-2 * tail)  # one more step would move it by about 1e-6
            if not open_rows.any():
                break
            rows, low, high, centres = rows[open_rows], low[open_rows], high[open_rows], centres[:, open_rows]
            inverse = inverse if inverse.shape[1] == 1 else inverse[:, open_rows]
        return point

    def masses(self, groups: Given, point: Given) -> tuple[Array, Array]:
        means, mean = self.mean(groups), self.mean(point)
        sd = np.broadcast_to(self.row_sd(point), mean.shape)
        low, centre, high = np.quantile(means, [0.16, 0.5, 0.84], axis=(0, 1))
        spread = (high - low) / 2
        # Draws far sharper than their spread would fall between nodes; this adds at most 1% to the variance.
        sds = np.maximum(self.row_sd(groups), 0.1 * spread)
        core = np.hypot(spread, np.quantile(sds, 0.25, axis=(0, 1)))
        reach = (np.abs(means - centre) - self.standard_quantile(1e-7) * sds).max(axis=(0, 1))
        overlap = (reach < 9 * np.minimum(sds.min(axis=(0, 1)), sd)).all()
        steps = np.arcsinh(reach / core)[:, None] * np.linspace(-1, 1, self.least_nodes if overlap else N_NODES)
        nodes = core[:, None] * np.sinh(steps)
        widths = core[:, None] * np.cosh(steps) * (steps[:, 1:2] - steps[:, :1])

        inverse = (1 / sds).astype(np.float32)[..., None]
        z = (nodes / core[:, None]).astype(np.float32) - ((means - centre) / core).astype(np.float32)[..., None]
        z *= inverse * core[:, None].astype(np.float32)
        masses = (np.exp(np.maximum(self.log_pdf(z), -60)) * inverse).mean(axis=1, dtype=float) * widths
        log_masses = self.log_pdf((nodes + (centre - mean)[:, None]) / sd[:, None]) + np.log(widths / sd[:, None])
        return masses, normalised(log_masses)
