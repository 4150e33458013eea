"""Gaussian noise whose sd differs from row to row."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given
from priorreg.likelihoods.gaussian import Normal
from priorreg.priors import Gaussian, Prior

#: A row whose log sd lies this far below the lower quartile is a spike in the density, not a fit.
SPIKE_DEPTH = math.log(300)


@dataclass(frozen=True, repr=False)
class VaryingNoise(Normal):
    """Gaussian noise whose log sd is a second output of the function."""

    saved_as = "varying_noise"
    own_scale = None
    has_spikes = True
    is_loss_positive = False

    def output_names(self, classes: Array | None) -> list[str]:
        return ["mean", "log sd"]

    def output_units(self, centre: float, scale: float) -> tuple[Any, Any]:
        return np.array([scale, 1.0]), np.array([centre, math.log(scale)])

    def intercept_priors(self, prior: Prior) -> dict[str, Prior]:
        return {"mean_intercept": prior, "log_sd_intercept": Gaussian(sd=3.0)}

    def level(self, y: Array, exposure: Array | None) -> Any:
        return np.array([y.mean(), math.log(self.spread(y))])

    def row_sd(self, given: Given) -> Any:
        return np.exp(given.outputs[..., 1].astype(float).clip(-300, 300))

    def information_factors(self, given: Given) -> Array:
        factors = np.zeros((2, len(given.outputs), 2))
        factors[0, :, 0] = 1 / self.row_sd(given)
        factors[1, :, 1] = math.sqrt(2)
        return factors

    def why_degenerate(self, given: Given) -> str:
        log_sds = given.outputs[:, 1]
        if log_sds.min() >= np.quantile(log_sds, 0.25) - SPIKE_DEPTH:
            return ""
        return "The noise sd collapses onto a few rows, so no useful mode was found; narrow the prior."

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        log_sd = xp.load(outputs, xp.line(outputs))
        inverse = xp.exp(log_sd * -1.0)
        z = (y - xp.load(outputs, 0)) * inverse
        xp.store(outputs, 0, z * inverse)
        xp.store(outputs, xp.line(outputs), z * z - 1.0)
        return z * z * -0.5 - log_sd, xp.splat(outputs, 0.0)
