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

    def mixture_cdf(self, points: Array, centres: Array, inverse_sds: Array) -> tuple[Array, Array]:
        """The distribution function and density at each row's point, for components of shape (draw, row)."""
        z = (points - centres) * inverse_sds
        return self.standard_cdf(z).mean(axis=0), (np.exp(self.log_pdf(z)) * inverse_sds).mean(axis=0)

    def quantiles(self, mixture: Given, tail: float, tabulate: Any = None) -> Array:
        means, sds, (centre, sd) = self.mean(mixture), self.row_sd(mixture), self.moments(mixture)
        cdf = tabulate(self.standard_cdf) if tabulate else self.mixture_cdf
        # The noise is symmetric, so the upper end is a lower one mirrored.
        low, mirrored = (
            self._lower_quantile(cdf, *each, sd, 1 / sds, tail) for each in ((means, centre), (-means, -centre))
        )
        return np.stack([low, -mirrored])

    def _lower_quantile(self, cdf: Any, centres: Array, mean: Array, sd: Array, inverse: Array, tail: float) -> Array:
        """Newton's method in Cantelli's bracket, on the noise's quantile scale, where a mixture is nearly straight."""
        reach, odds = self.standard_quantile(tail), math.sqrt(tail / (1 - tail))
        low, point, high, rows = mean - sd / odds, mean + reach * sd, mean + sd * odds, np.arange(len(mean))
        for _ in range(100 if len(centres) > 1 else 0):
            here = point[rows]
            mass, density = cdf(here, centres, inverse)
            low, high = np.where(mass < tail, here, low), np.where(mass < tail, high, here)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                level = self.standard_quantile(mass)
                newton = here - (level - reach) * np.exp(self.log_pdf(level)) / density
            inside = (newton >= low) & (newton <= high)
            middle = np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)  # one wild draw can make the bracket vast
            point[rows] = np.where(inside, newton, middle)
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
