"""Negative binomial counts, which vary more than Poisson ones."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given, OwnScale
from priorreg.likelihoods.counts import Counts, log_factorial
from priorreg.priors import LogNormal


@dataclass(frozen=True, repr=False)
class NegativeBinomial(Counts):
    """Counts with mean μ as for `Poisson`, and variance μ + μ²/dispersion. Left out, `dispersion` is learned."""

    dispersion: Any = None
    exposure: str | int | None = None

    saved_as = "negative_binomial: dispersion exposure"
    own_scale = OwnScale("dispersion", "dispersion", LogNormal(3.0, 2.0), width_power=-0.5)
    exposure_field = "exposure"

    def variance(self, given: Given) -> Array:
        mean = self.mean(given)
        return mean * (1 + mean / given.scale)

    def log_density(self, given: Given, y: Array) -> Array:
        odds, size = self.mean(given) / given.scale, given.scale
        ways = log_factorial(y + size - 1) - log_factorial(size - 1) - log_factorial(y)
        return ways + y * np.log(odds) - (y + size) * np.log1p(odds)

    def log_constant(self, y: Array, exposure: Array | None) -> Any:
        return -log_factorial(y)

    def scale_shares(self, given: Given) -> Array:
        mean = self.mean(given)
        return mean / (mean + given.scale)

    def information_factors(self, given: Given) -> Array:
        return np.sqrt(given.scale * self.scale_shares(given))[None, :, None]

    def cdf(self, given: Given, y: Array) -> Array:
        from scipy.special import betainc

        return betainc(given.scale, y + 1, given.scale / (given.scale + self.mean(given)))

    def draw(self, given: Given, rng: np.random.Generator) -> Array:
        return rng.poisson(np.minimum(rng.gamma(given.scale, self.mean(given) / given.scale), 1e15))

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.NegativeBinomial, {"mu": self.mean(given), "alpha": given.scale}

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        log_odds = xp.load(outputs, 0) + xp.log(exposure) - plan.log_scale
        log_total, share = xp.softplus(log_odds)
        slope = y - (y + plan.scale) * share
        xp.store(outputs, 0, slope)
        return y * log_odds - (y + plan.scale) * log_total, log_total * -plan.scale - slope

    def statistics(self, y: Array, counts: Array) -> Array:
        """How many distinct targets there are, and then each with its count."""
        values, places = np.unique(y, return_inverse=True)
        return np.append(len(values), np.column_stack([values, np.bincount(places, counts)]))

    @staticmethod
    def normaliser(xp: Any, log_scale: float, statistics: Any) -> tuple[float, float]:
        size, value, slope = math.exp(log_scale), 0.0, 0.0
        at_zero, slope_at_zero = math.lgamma(size), xp.digamma(size)
        for k in range(int(statistics[0])):
            y, count = statistics[2 * k + 1], statistics[2 * k + 2]
            value += count * (math.lgamma(y + size) - at_zero)
            slope += count * (xp.digamma(y + size) - slope_at_zero)
        return value, size * slope
