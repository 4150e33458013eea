"""The form in which the engines see priors: coefficients and bounds for each term."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array


class Penalty(NamedTuple):
    """The density exp(-a·θ² - b·|θ| - c·θ) on [low, high]. Fields are numbers or arrays."""

    a: Any = 0.0
    b: Any = 0.0
    c: Any = 0.0
    low: Any = -np.inf
    high: Any = np.inf

    @property
    def groups(self) -> Any:
        """None, unless this is a `GroupPenalty`."""
        return None

    @property
    def sizes(self) -> Any:
        """Of each term's group."""
        return 1

    def totals(self, values: Array) -> Array:
        """For each term, the sum over its group."""
        return values

    def among(self, terms: Array) -> "Penalty":
        return Penalty(*(part[terms] for part in self))

    @property
    def is_gaussian(self) -> bool:
        """Whether no term has a kink or a bound. A flat term counts as a Gaussian without end."""
        return not np.any(self.b) and bool(np.isinf([self.low, self.high]).all())

    @property
    def precision(self) -> Any:
        """Roughly one over each term's variance: exactly so for a Gaussian, a Laplace or a box alone."""
        return 2 * self.a + self.b**2 / (1 + self.sizes) + 12 / (self.high - self.low) ** 2

    def energy(self, theta: Any) -> Any:
        """The negative log density of each term, without its constant and ignoring the bounds."""
        return (self.a * theta + self.c) * theta + self.b * abs(theta)

    def proximal(self, point: Array, step: Any) -> Array:
        """The minimiser of energy(θ) + (θ - point)² / (2·step) within the bounds."""
        moved = point - step * self.c
        reach = step * self.b
        shrunk = moved - np.minimum(np.maximum(moved, -reach), reach)
        return np.minimum(np.maximum(shrunk / (1 + 2 * step * self.a), self.low), self.high)

    def least_subgradient(self, theta: Array, gradient: Array) -> Array:
        """The smallest subgradient of a loss with this gradient plus the energy: zero at a mode."""
        smooth = gradient + 2 * self.a * theta + self.c
        right = smooth + np.where(theta >= 0, self.b, -self.b)
        left = smooth + np.where(theta > 0, self.b, -self.b)
        return np.minimum(right, 0) * (theta < self.high) + np.maximum(left, 0) * (theta > self.low)

    def free(self, theta: Array) -> Array:
        """Which terms sit neither on a bound nor at the kink."""
        return (theta > self.low) & (theta < self.high) & ((theta != 0) | (self.b == 0))
