"""The regularised horseshoe, which expects most terms to be next to nothing and a few to be large."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.checks import positive
from priorreg.errors import InputError
from priorreg.priors.base import Prior
from priorreg.priors.gaussian import Gaussian
from priorreg.priors.scales import HalfCauchy, ScalePrior
from priorreg.priors.shrinkage import Shrinkage
from priorreg.values import assign

#: A term is said to matter once its sd on the scaled problem is about this large.
MATTERS = 0.1


@dataclass(frozen=True, repr=False)
class Horseshoe(Shrinkage):
    """Normal weights with the precision 1/(scale·local_scale)² + 1/slab², where both scales are learned.

    Each input of a layer has a half-Cauchy local scale, and the layer has one half-Cauchy scale, centred so that
    `expected` inputs matter. Left out, that guess is the square root of their number. `slab` is the sd of the
    weights that escape shrinkage.
    """

    expected: Any = None
    slab: float = 2.5

    saved_as = "horseshoe: expected slab"
    scale_power = -2.0

    def __post_init__(self) -> None:
        if self.expected is not None:
            assign(self, expected=positive("Horseshoe expected", self.expected))
        assign(self, slab=positive("Horseshoe slab", self.slab))
        assign(self, slab_precision=self.slab**-2)

    def coefficients(self) -> tuple[Any, Any]:
        raise InputError(f"{self!r} has no fixed density, as its scales are always learned.")

    def scale_prior(self, typical: float) -> ScalePrior:
        return HalfCauchy(typical)

    def learned_scales(self, shape: tuple[int, ...], typical: float, reads_inputs: bool) -> dict[str, Any]:
        expected = self.expected or math.sqrt(shape[0])
        odds = expected / max(shape[0] - expected, 1)
        return {
            "scale": (self.scale_prior(float(f"{MATTERS * odds:.3g}")), ()),
            "local_scale": (HalfCauchy(1.0), (shape[0], 1)),
        }

    def _sd(self, width: Any) -> Any:
        return width / (1 + self.slab_precision * width**2) ** 0.5

    def at(self, value: Any) -> Prior:
        return Gaussian(sd=self._sd(np.asarray(value)))

    def fitted_to(self, shape: tuple[int, ...]) -> Prior:
        """Biases are not sparse, so those that follow their layer's prior get one learned sd."""
        return self if len(shape) == 2 else Gaussian()

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        from priorreg.priors.noncentred import noncentred_normal

        return noncentred_normal(name, self._sd(value), shape)
