"""The group lasso, as a strength and as the prior that it amounts to."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import positive
from priorreg.priors.base import Prior
from priorreg.priors.flat import Flat
from priorreg.priors.groups import GroupPenalty, Groups
from priorreg.priors.laplace import Laplace
from priorreg.priors.mixture import ScaleMixture, log_normaliser
from priorreg.priors.penalty import Penalty
from priorreg.priors.scales import ScalePrior
from priorreg.priors.shrinkage import Shrinkage, prior_on, terms
from priorreg.priors.strengths import L1
from priorreg.values import assign


class Grouped(Shrinkage):
    """A prior on the norms of groups of weights. Until it is told otherwise, each row of them is a group."""

    groups_inputs = True
    scale_power = -1.0
    groups: Groups | None = None

    def _under(self, groups: Groups | None) -> Any:
        assign(bound := copy.copy(self), groups=groups)
        return bound

    def grouped(self, labels: Array, n_outputs: int) -> Prior:
        return self._under(Groups.of(np.repeat(labels[:, None], n_outputs, axis=1)))

    def _for(self, shape: tuple[int, ...]) -> Any:
        """With groups that suit this shape. Terms that are not in a matrix stand alone."""
        if self.groups is not None and self.groups.numbers.shape == shape:
            return self
        if len(shape) == 2:
            return self.grouped(np.arange(shape[0]), shape[1])
        return self._under(Groups(np.arange(math.prod(shape)).reshape(shape)))

    @property
    def _root_sizes(self) -> Any:
        return 1.0 if self.groups is None else np.sqrt(self.groups.sizes)


@dataclass(frozen=True, repr=False)
class GroupLaplace(Grouped):
    """The density exp(-Σ √size·‖θ_group‖ / scale). With `scale` left out, or given as a scale prior, it is learned."""

    scale: Any = None

    saved_as = "group_laplace: scale"

    def __post_init__(self) -> None:
        if not isinstance(self.scale, ScalePrior | None):
            assign(self, scale=positive("GroupLaplace scale", self.scale))

    def coefficients(self) -> tuple[Any, Any]:
        return 0.0, self._root_sizes / self.scale

    def scale_prior(self, typical: float) -> ScalePrior | None:
        return prior_on(self.scale, typical)

    def at(self, value: Any) -> Prior:
        return self if self.scale_prior(1.0) is None else GroupLaplace(float(value))._under(self.groups)

    def fitted_to(self, shape: tuple[int, ...]) -> Prior:
        return self if len(shape) == 2 else Laplace(scale=self.scale)

    def for_smaller_groups(self, share: float) -> Prior:
        """The same rate on each group's norm, where groups keep this share of their terms."""
        return GroupLaplace(self.scale * math.sqrt(share))

    def as_penalty(self, theta: Any = None) -> Penalty:
        bound = self if theta is None else self._for(np.shape(theta))
        return GroupPenalty.of(Shrinkage.as_penalty(bound), bound.groups)

    def log_density(self, theta: Any, xp: Any = np) -> Any:
        penalty = self.as_penalty(theta)
        return -penalty.energy(np.asarray(theta, float)) - log_normaliser(0.0, penalty.b, sizes=penalty.sizes)

    def gradient(self, theta: Array) -> Array:
        return -self.as_penalty(theta).least_subgradient(theta, np.zeros(theta.shape))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Normal values, with a gamma variance for each group."""
        bound = self._for(shape[-2:])
        rates, groups = bound.as_penalty().b, bound.groups
        variances = rng.gamma((np.diff(groups.ends) + 1) / 2, 2, (*shape[:-2], len(groups.ends) - 1))
        return rng.standard_normal(shape) * np.sqrt(variances[..., groups.numbers]) / rates

    def scale_mixture(self, shape: tuple[int, ...]) -> ScaleMixture:
        bound = self._for(shape)
        return ScaleMixture(np.zeros(math.prod(shape)), bound.as_penalty().b.ravel(), bound.groups.numbers.ravel())

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        groups, scale = self._for(shape).groups, self.scale if value is None else value
        sizes = np.diff(groups.ends)
        variable = pm.Flat(name, shape=shape, initval=np.full(shape, 0.01))  # a norm has no gradient at zero
        squares = pt.zeros(len(sizes))[groups.numbers.ravel()].inc(variable.ravel() ** 2)
        pm.Potential(f"{name}_prior", -pt.sqrt(sizes * squares).sum() / scale - sizes.sum() * pt.log(scale))
        return variable


@dataclass(frozen=True, repr=False)
class GroupL1(Grouped):
    """Summed loss + strength·Σ √size·‖θ_group‖: the group lasso.

    A group is everything that leaves one input of a layer: a text column's indicators, a column's spline terms or
    powers, a node's outgoing weights. Biases that follow this prior get `L1`.
    """

    strength: Any

    saved_as = "group_l1: strength"
    is_strength = True

    def __post_init__(self) -> None:
        advice = "one finite number, zero or above"
        strength = terms("GroupL1 strength", self.strength, advice, lambda x: (x >= 0) & (x < np.inf) & (x.ndim == 0))
        assign(self, strength=strength)

    def coefficients(self) -> tuple[Any, Any]:
        return 0.0, self._root_sizes * self.strength

    def at(self, value: Any) -> Prior:
        return GroupLaplace(float(value) / self.strength)._under(self.groups) if self.strength else Flat()

    def fitted_to(self, shape: tuple[int, ...]) -> Prior:
        return self if len(shape) == 2 else L1(self.strength)

    def for_smaller_groups(self, share: float) -> Prior:
        return GroupL1(self.strength / math.sqrt(share))

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        return self.at(1.0).to_pymc(name, shape, value / self.strength if self.strength else None)
