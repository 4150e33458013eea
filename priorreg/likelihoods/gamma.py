"""Positive amounts whose sd is proportional to their mean."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given, OwnScale
from priorreg.likelihoods.ordered import N_NODES, Ordered, inverse_log_link
from priorreg.priors import LogNormal


@dataclass(frozen=True, repr=False)
class Gamma(Ordered):
    """The mean μ is exp(output), and the variance μ²/shape. Left out, `shape` is learned."""

    shape: Any = None

    saved_as = "gamma: shape"
    error_name = "mean gamma deviance"
    own_scale = OwnScale("shape", "shape", LogNormal(3.0, 2.0), width_power=-0.5)
    loss_power = -1

    def faults(self, y: Array, exposure: Array | None) -> dict[str, Array]:
        return {"targets above zero": y <= 0}

    def coefficient_meaning(self, classes: Array | None) -> str:
        return "log ratios of the mean"

    def level(self, y: Array, exposure: Array | None) -> Any:
        return math.log(y.mean())

    def loss_per_nat(self, scale: Any) -> Any:
        return 2 / scale

    def losses(self, given: Given, y: Array) -> Array:
        """The deviance, so that a strength fixes the mode at any shape."""
        return self.errors(self.mean(given), y, None)

    def mean(self, given: Given) -> Array:
        return inverse_log_link(given.outputs)

    def variance(self, given: Given) -> Array:
        return self.mean(given) ** 2 / given.scale

    def log_density(self, given: Given, y: Array) -> Array:
        from scipy.special import gammaln

        rate = given.scale / self.mean(given)
        return given.scale * np.log(rate) - gammaln(given.scale) + (given.scale - 1) * np.log(y) - rate * y

    def log_constant(self, y: Array, exposure: Array | None) -> Any:
        return -np.log(y)

    def information_factors(self, given: Given) -> Array:
        return np.full((1, len(given.outputs), 1), math.sqrt(given.scale))

    def cdf(self, given: Given, y: Array) -> Array:
        from scipy.special import gammainc

        return gammainc(given.scale, given.scale * y / self.mean(given))

    def draw(self, given: Given, rng: np.random.Generator) -> Array:
        return np.maximum(rng.gamma(given.scale, self.mean(given) / given.scale), 1e-300)

    def errors(self, predicted: Array, y: Array, exposure: Array | None) -> Array:
        return 2 * (y / predicted - 1 - np.log(y / predicted))

    def grid(self, groups: Given) -> tuple[Array, Array]:
        """Evenly in the logarithm near the centre, and ever wider apart into the tails."""
        from scipy.special import gammaincinv

        shape = np.quantile(groups.scale, 0.01)
        first, low, centre, high, last = np.quantile(groups.outputs[..., 0], [0, 0.16, 0.5, 0.84, 1], axis=(0, 1))
        ends = np.log(np.maximum(gammaincinv(shape, [1e-7, 1 - 1e-7]) / shape, 1e-100))
        core = np.hypot((high - low) / 2, min(np.median(groups.scale) ** -0.5, 2))
        first, last = np.arcsinh(([first, last] + ends[:, None] - centre) / core)
        steps = np.linspace(first, last, N_NODES)
        nodes = np.exp((centre + core * np.sinh(steps)).clip(-300, 300))
        return nodes, nodes * core * np.cosh(steps) * (steps[1] - steps[0])

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Gamma, {"alpha": given.scale, "beta": given.scale / self.mean(given)}

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        log_ratio = xp.log(y) - xp.load(outputs, 0)
        excess = xp.exp(log_ratio) - 1.0
        xp.store(outputs, 0, excess * plan.scale)
        return (log_ratio - excess) * plan.scale, (log_ratio - excess) * plan.scale

    @staticmethod
    def normaliser(xp: Any, log_scale: float, statistics: Any) -> tuple[float, float]:
        shape, n = math.exp(log_scale), statistics[0]
        return n * (shape * (log_scale - 1) - math.lgamma(shape)), n * shape * (log_scale - xp.digamma(shape))
