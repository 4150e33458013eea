"""Poisson counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given
from priorreg.likelihoods.counts import Counts, log_factorial


@dataclass(frozen=True, repr=False)
class Poisson(Counts):
    """Counts whose variance is their mean, exposure·exp(output). `exposure` names a column of X, or its position."""

    exposure: str | int | None = None

    saved_as = "poisson: exposure"
    exposure_field = "exposure"

    def variance(self, given: Given) -> Array:
        return self.mean(given)

    def log_density(self, given: Given, y: Array) -> Array:
        return y * given.outputs[..., 0] - self.mean(given) + self.log_constant(y, given.exposure)

    def log_constant(self, y: Array, exposure: Array | None) -> Any:
        return (0.0 if exposure is None else y * np.log(exposure)) - log_factorial(y)

    def information_factors(self, given: Given) -> Array:
        return np.sqrt(self.mean(given))[None, :, None]

    def cdf(self, given: Given, y: Array) -> Array:
        from scipy.special import pdtr

        return pdtr(y, self.mean(given))

    def draw(self, given: Given, rng: np.random.Generator) -> Array:
        return rng.poisson(np.minimum(self.mean(given), 1e15))

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Poisson, {"mu": self.mean(given)}

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        log_rate = xp.load(outputs, 0)
        mean = xp.exp(log_rate) * exposure
        xp.store(outputs, 0, y - mean)
        return y * log_rate - mean, xp.splat(outputs, 0.0)
