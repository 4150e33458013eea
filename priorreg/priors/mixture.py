"""Priors as scale mixtures of Gaussians: given a latent variance for each term or group, the terms are normal."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array


def log_normaliser(a: Any, b: Any, xp: Any = np, sizes: Any = 1) -> Any:
    """The log of the integral of exp(-a·θ² - b·|θ|) over the line, or 0 where both are zero.

    For a term of a group with one of these `sizes`, it is an equal share of that of exp(-b·‖θ_group‖).
    """
    if np.any(sizes > 1):
        from scipy.special import gammaln

        sphere = np.log(2) + sizes * np.log(np.pi) / 2 - gammaln(sizes / 2)
        return log_normaliser(a, b) + (sphere + gammaln(sizes)) / sizes - np.log(2)
    if xp is np:
        from scipy.special import erfcx

        where = np.where
    else:
        erfcx, where = xp.erfcx, xp.switch
    root = xp.sqrt(where(a > 0, a, 1.0))
    curved = xp.log(np.sqrt(np.pi) / root * erfcx(b / (2 * root)))
    return where(a > 0, curved, xp.log(2 / where(b > 0, b, 2.0)))


class ScaleMixture(NamedTuple):
    """The density exp(-factor·(a·θ² + b·‖θ_group‖)) of a flat vector, where learned values set the factor.

    Each group's latent variance is in units of 1 / (factor·b)², so that it keeps its meaning as they move.
    `groups` numbers each term's group from zero; a term stands alone if it is None.
    """

    a: Array
    b: Array
    groups: Array | None = None

    def draw_latent(self, theta: Array, factor: Array, rng: np.random.Generator) -> Any:
        """Given the terms. Its reciprocal is inverse Gaussian, drawn in a form that holds as a norm goes to zero."""
        if not self.b.any():
            return 1.0
        size = np.abs(factor * self.b * theta)
        if self.groups is not None:
            size = np.sqrt(np.bincount(self.groups, size * size))
        square = rng.standard_normal(len(size)) ** 2
        root = size + square / 2 + np.sqrt(square * (size + square / 4))
        latent = np.where(rng.random(len(size)) * (root + size) <= root, root, size * size / root)
        return latent if self.groups is None else latent[self.groups]

    def precisions(self, latent: Any, factor: Array) -> Array:
        """Of the terms, given the latent variances."""
        return factor * (2 * self.a + factor * self.b**2 / latent)

    @property
    def is_elastic(self) -> Array:
        """Which terms have both an a and a b."""
        return self.a * self.b > 0

    def log_weight(self, latent: Any, factor: Array) -> float:
        """What the latent variances' own log density owes to the factor. It is constant unless a term `is_elastic`."""
        both = self.is_elastic
        widths = log_normaliser(factor * self.a, factor * self.b)[both]
        return -float(np.log(self.precisions(latent, factor)[both]).sum() / 2 + widths.sum())
