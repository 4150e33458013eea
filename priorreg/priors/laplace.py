"""The Laplace prior, whose penalty is L1."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.priors.base import Prior
from priorreg.priors.scales import ScalePrior
from priorreg.priors.shrinkage import Shrinkage, prior_on, widths
from priorreg.values import assign


@dataclass(frozen=True, repr=False)
class Laplace(Shrinkage):
    """Laplace(0, scale), with sd = √2 · scale. Give either; with neither, the sd is learned."""

    sd: Any = None
    scale: Any = None
    per_input: bool = False

    saved_as = "laplace: per_input scale sd"
    scale_power = -1.0

    def __post_init__(self) -> None:
        if self.sd is not None and self.scale is not None:
            raise InputError("Laplace got both an sd and a scale; give one, as sd = √2 · scale.")
        assign(self, sd=widths("Laplace sd", self.sd), scale=widths("Laplace scale", self.scale))
        if self.per_input and self.scale_prior(1.0) is None:
            raise InputError("per_input=True learns a scale for each input, so leave the Laplace's out.")

    def _scale(self, value: Any = None) -> Any:
        if self.scale is None:
            return (np.asarray(self.sd) if value is None else value) / math.sqrt(2)
        return np.asarray(self.scale) if value is None else value

    def coefficients(self) -> tuple[Any, Any]:
        return 0.0, 1 / self._scale()

    def scale_prior(self, typical: float) -> ScalePrior | None:
        return prior_on(self.sd if self.scale is None else self.scale, typical)

    def at(self, value: Any) -> Prior:
        if self.scale_prior(1.0) is None:
            return self
        return Laplace(sd=value) if self.scale is None else Laplace(scale=value)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.laplace(0, self._scale(), shape)

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        import pymc as pm

        if value is None and np.isinf(self._scale()).any():
            return super().to_pymc(name, shape)
        return pm.Laplace(name, 0, self._scale(value), shape=shape)
