"""Gaussian noise, whose loss is the squared error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given
from priorreg.likelihoods.noise import Noise


class Normal(Noise):
    """Noise with a normal z, whatever sets its sd."""

    error_name = "mean squared error"
    least_nodes = 20

    def log_pdf(self, z: Array) -> Array:
        return -0.5 * z * z - 0.5 * math.log(2 * math.pi)

    def standard_cdf(self, z: Array) -> Array:
        from scipy.special import ndtr

        return ndtr(z)

    def standard_quantile(self, level: Any) -> Any:
        from scipy.special import ndtri

        return ndtri(level)

    def errors(self, predicted: Array, y: Array, exposure: Array | None) -> Array:
        misses = predicted - y
        return np.square(misses, out=misses)

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Normal, {"mu": self.mean(given), "sigma": self.row_sd(given)}


@dataclass(frozen=True, repr=False)
class GaussianNoise(Normal):
    """Squared error. `sd` is in the target's units; left out, or given as a scale prior, it is learned."""

    sd: Any = None

    saved_as = "gaussian_noise: sd"
    loss_power = 2
    is_quadratic = True

    def loss_per_nat(self, scale: Any) -> Any:
        return 2 * scale**2

    def losses(self, given: Given, y: Array) -> Array:
        return self.errors(self.mean(given), y, None)

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        z = (y - xp.load(outputs, 0)) * plan.inverse_scale
        xp.store(outputs, 0, z * plan.inverse_scale)
        return z * z * -0.5, z * z
