"""The Gaussian prior, whose penalty is L2."""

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
class Gaussian(Shrinkage):
    """Normal(0, sd²). With `sd` left out, or given as a scale prior, the sd is learned."""

    sd: Any = None
    per_input: bool = False

    saved_as = "gaussian: per_input sd"
    scale_power = -2.0

    def __post_init__(self) -> None:
        assign(self, sd=widths("Gaussian sd", self.sd))
        if self.per_input and self.scale_prior(1.0) is None:
            raise InputError("per_input=True learns an sd for each input, so leave the Gaussian's sd out.")

    @property
    def is_random_effect(self) -> bool:
        return not self.per_input

    def times(self, factor: float) -> "Gaussian":
        """The prior of the values multiplied by a factor."""
        return Gaussian(
            self.sd.times(factor) if isinstance(self.sd, ScalePrior) else self.sd and np.multiply(self.sd, factor)
        )

    def coefficients(self) -> tuple[Any, Any]:
        return 0.5 / np.square(self.sd), 0.0

    def scale_prior(self, typical: float) -> ScalePrior | None:
        return prior_on(self.sd, typical)

    def at(self, value: Any) -> Prior:
        return self if self.scale_prior(1.0) is None else Gaussian(sd=value)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.normal(0, self.sd, shape)

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        import pymc as pm

        if value is None and np.isinf(self.sd).any():
            return super().to_pymc(name, shape)
        return pm.Normal(name, 0, np.asarray(self.sd) if value is None else value, shape=shape)
