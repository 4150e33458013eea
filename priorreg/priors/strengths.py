"""Penalties written as strengths. Each becomes a prior once the noise level is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.priors.base import Prior
from priorreg.priors.elastic_net import ElasticNet
from priorreg.priors.flat import Flat
from priorreg.priors.gaussian import Gaussian
from priorreg.priors.laplace import Laplace
from priorreg.priors.shrinkage import Shrinkage, terms
from priorreg.values import assign


def _checked(name: str, strength: Any) -> Any:
    return terms(name, strength, "a finite number, zero or above", lambda x: (x >= 0) & (x < np.inf))


class Strength(Shrinkage):
    """Adds l2·Σθ² + l1·Σ|θ| to the summed loss; `coefficients` gives l2 and l1."""

    is_strength = True
    scale_power = -1.0

    def at(self, value: Any) -> Prior:
        l2, l1 = (np.asarray(strength, float) for strength in self.coefficients())
        with np.errstate(divide="ignore"):
            sd, scale = np.sqrt(value / (2 * l2)), value / l1
        if l2.any():
            return ElasticNet(sd, scale) if l1.any() else Gaussian(sd)
        return Laplace(scale=scale) if l1.any() else Flat()


@dataclass(frozen=True, repr=False)
class L2(Strength):
    """Summed loss + strength·Σθ²: ridge, or weight decay."""

    strength: Any

    saved_as = "l2: strength"

    def __post_init__(self) -> None:
        assign(self, strength=_checked("L2 strength", self.strength))

    @property
    def is_random_effect(self) -> bool:
        return bool(np.any(self.strength))

    def coefficients(self) -> tuple[Any, Any]:
        return self.strength, 0.0


@dataclass(frozen=True, repr=False)
class L1(Strength):
    """Summed loss + strength·Σ|θ|: the lasso."""

    strength: Any

    saved_as = "l1: strength"

    def __post_init__(self) -> None:
        assign(self, strength=_checked("L1 strength", self.strength))

    def coefficients(self) -> tuple[Any, Any]:
        return 0.0, self.strength


@dataclass(frozen=True, repr=False)
class L1L2(Strength):
    """Summed loss + l1·Σ|θ| + l2·Σθ²: the elastic net."""

    l1: Any
    l2: Any

    saved_as = "l1l2: l1 l2"

    def __post_init__(self) -> None:
        assign(self, l1=_checked("L1L2 l1", self.l1), l2=_checked("L1L2 l2", self.l2))

    def coefficients(self) -> tuple[Any, Any]:
        return self.l2, self.l1
