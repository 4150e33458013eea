"""What likelihoods for numbers share: quantiles and grids, derived from the moments and the distribution function."""

from abc import abstractmethod
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given, Likelihood

#: Each row's densities are integrated over this many points, which thin out into the tails.
N_NODES = 64
#: Bisection uses at most this many draws. Their error in the mean is a twentieth of the posterior's own sd.
BISECTED_DRAWS = 400


def inverse_log_link(outputs: Array) -> Array:
    """The first output's exponential, kept where its square can be computed."""
    return np.exp(outputs[..., 0].clip(-300, 300))


def normalised(log_masses: Array) -> Array:
    """Where the nodes resolve a point fit, normalising it cancels the error of the quadrature."""
    total = np.exp(log_masses).sum(axis=-1, keepdims=True)
    return log_masses - np.log(np.where(np.abs(total - 1) < 0.02, total, 1))


class Ordered(Likelihood):
    """A likelihood for numbers. Unless a subclass says otherwise, they are never negative."""

    @abstractmethod
    def variance(self, given: Given) -> Any:
        """Of a target, in a shape that broadcasts to (..., row)."""

    @abstractmethod
    def cdf(self, given: Given, y: Array) -> Array:
        """The probability of a target no higher than `y`."""

    def moments(self, mixture: Given) -> tuple[Array, Array]:
        """The mean and sd of each row."""
        means = self.mean(mixture)
        return means.mean(axis=0), np.sqrt(means.var(axis=0) + np.mean(self.variance(mixture), axis=0))

    def shift_and_widening(self, mixture: Given, point: Given) -> Array:
        mean, sd = self.moments(mixture)
        return np.stack([np.abs(mean - self.mean(point)) / sd, sd / np.sqrt(self.variance(point))])

    def quantiles(self, mixture: Given, tail: float, tabulate: Any = None) -> Array:
        """The `tail` and 1 - `tail` quantiles, shape (2, row), by bisection on a logarithmic scale.

        `tabulate` is `kernel.mixtures.tabulated` where the rows are many, for a likelihood that can use it.
        """
        some = slice(None, None, -(-len(mixture.outputs) // BISECTED_DRAWS))
        mixture = Given(mixture.outputs[some], mixture.scale[some], mixture.exposure)
        (mean, sd), levels = self.moments(mixture), np.array([[tail], [1 - tail]])
        # Cantelli's inequality brackets any quantile.
        low = np.maximum(mean - sd * np.sqrt((1 - levels) / levels), 0 if self.is_discrete else 1e-100 * mean)
        high = mean + sd * np.sqrt(levels / (1 - levels))
        if self.is_discrete:
            low, high = np.ceil(low) - 1, np.ceil(high)
        for _ in range(100):
            if not (high - low > np.maximum(self.is_discrete, 1e-7 * high)).any():
                break
            if self.is_discrete:
                middle = np.minimum(np.maximum(np.floor(np.sqrt((low + 1) * (high + 1))) - 1, low + 1), high)
            else:
                middle = np.sqrt(low * high)
            is_below = self.cdf(mixture, middle[:, None]).mean(axis=1) < levels
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return high

    def grid(self, groups: Given) -> tuple[Array, Array]:
        """Nodes and their widths, shape (node, row) or (node, 1), that cover the mixtures."""
        raise NotImplementedError

    def masses(self, groups: Given, point: Given) -> tuple[Array, Array]:
        nodes, widths = self.grid(groups)
        masses = np.exp(self.log_density(groups, nodes[:, None, None])).mean(axis=2) * widths[:, None]
        log_masses = np.maximum(self.log_density(point, nodes), -1e30) + np.log(np.maximum(widths, 1e-300))
        return np.moveaxis(masses, 0, -1), normalised(log_masses.T)
