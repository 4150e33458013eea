"""Successes out of a known number of trials."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.likelihoods.base import Given
from priorreg.likelihoods.counts import Counts, half_deviance, log_factorial


def _chance(logits: Array) -> Array:
    from scipy.special import expit

    return expit(logits.clip(-300, 300))


@dataclass(frozen=True, repr=False)
class Binomial(Counts):
    """The output is the log odds of a success. `trials` names the column of X that counts them, or its position."""

    trials: str | int

    saved_as = "binomial: trials"
    error_name = "mean binomial deviance"
    exposure_field = "trials"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trials is None:
            raise InputError(
                advise("A binomial needs {}, the column that counts each row's trials.", Argument("trials"))
            )

    def faults(self, y: Array, exposure: Array | None) -> dict[str, Array]:
        return super().faults(y, exposure) | {"no more successes than trials": y > exposure}

    def exposure_faults(self, exposure: Array) -> dict[str, Array]:
        return {"a whole number of trials, at least 1": (exposure < 1) | (exposure % 1 != 0)}

    def coefficient_meaning(self, classes: Array | None) -> str:
        return "log odds ratios"

    def highest(self, exposure: Array | None) -> Any:
        return exposure

    def logistic_trials(self, exposure: Array | None, n_outputs: int) -> Any:
        return exposure

    def level(self, y: Array, exposure: Any) -> Any:
        return math.log((y.sum() + 0.5) / ((exposure - y).sum() + 0.5))

    def mean(self, given: Given) -> Array:
        return given.exposure * _chance(given.outputs[..., 0])

    def variance(self, given: Given) -> Array:
        return self.mean(given) * _chance(-given.outputs[..., 0])

    def log_density(self, given: Given, y: Array) -> Array:
        logits = given.outputs[..., 0]
        return y * logits - given.exposure * np.logaddexp(0, logits) + self.log_constant(y, given.exposure)

    def log_constant(self, y: Array, exposure: Any) -> Any:
        return np.where(
            y <= exposure, log_factorial(exposure) - log_factorial(y) - log_factorial(exposure - y), -np.inf
        )

    def information_factors(self, given: Given) -> Array:
        return np.sqrt(self.variance(given))[None, :, None]

    def cdf(self, given: Given, y: Array) -> Array:
        from scipy.special import betainc

        failures = given.exposure - y
        return np.where(failures > 0, betainc(np.maximum(failures, 1), y + 1, _chance(-given.outputs[..., 0])), 1.0)

    def draw(self, given: Given, rng: np.random.Generator) -> Array:
        return rng.binomial(given.exposure.astype(int), _chance(given.outputs[..., 0]))

    def errors(self, predicted: Array, y: Array, exposure: Any) -> Array:
        return 2 * (half_deviance(y, predicted) + half_deviance(exposure - y, exposure - predicted))

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Binomial, {"n": given.exposure.astype("int64"), "logit_p": given.outputs[:, 0]}

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        logit = xp.load(outputs, 0)
        log_total, chance = xp.softplus(logit)
        xp.store(outputs, 0, y - exposure * chance)
        return y * logit - exposure * log_total, xp.splat(outputs, 0.0)
