"""Laplace noise, whose loss is the absolute error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given
from priorreg.likelihoods.noise import Noise


@dataclass(frozen=True, repr=False)
class LaplaceNoise(Noise):
    """Absolute error. `sd` is as for `GaussianNoise`."""

    sd: Any = None

    saved_as = "laplace_noise: sd"
    loss_power = 1
    has_kink = True
    information = 2.0

    def loss_per_nat(self, scale: Any) -> Any:
        return scale / math.sqrt(2)

    def losses(self, given: Given, y: Array) -> Array:
        return self.errors(self.mean(given), y, None)

    def log_pdf(self, z: Array) -> Array:
        return -math.sqrt(2) * np.abs(z) - 0.5 * math.log(2)

    def standard_cdf(self, z: Array) -> Array:
        return 0.5 - 0.5 * np.sign(z) * np.expm1(-math.sqrt(2) * np.abs(z))

    def standard_quantile(self, level: Any) -> Any:
        return -np.sign(level - 0.5) * np.log1p(-np.abs(2 * level - 1)) / math.sqrt(2)

    def rounded_factors(self, given: Given, y: Array, rounding: float) -> Array:
        z = (y - self.mean(given)) / given.scale
        return self.information_factors(given) * (2 * (z * z + rounding**2))[:, None] ** -0.25

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Laplace, {"mu": self.mean(given), "b": given.scale / math.sqrt(2)}

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        z = (y - xp.load(outputs, 0)) * plan.inverse_scale
        size = xp.sqrt(z * z + (plan.rounding * plan.rounding + 1e-30))
        slope = z / size * math.sqrt(2)
        xp.store(outputs, 0, slope * plan.inverse_scale)
        return size * -math.sqrt(2), z * slope
