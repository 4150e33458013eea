"""The smoothness prior, whose penalty is a curve's integrated squared second derivative."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.errors import InputError
from priorreg.priors.base import Prior
from priorreg.priors.gaussian import Gaussian
from priorreg.priors.scales import LogNormal, ScalePrior
from priorreg.priors.shrinkage import terms
from priorreg.priors.strengths import Strength
from priorreg.values import assign

#: The sd of the logarithm of a learned scale. Two of them reach from a straight line to a dozen waves.
SCALE_SPREAD = 3.0
#: Over a length L, bends of the scale √(this / L³) move a curve by about half of the target's sd.
TYPICAL_ROUGHNESS = 125.0


@dataclass(frozen=True, repr=False)
class Smooth(Strength):
    """Summed loss + strength·∫f″² for each curve of `Splines`, on the scaled problem.

    `strength` is one number, or one for each column of X. Left out, it is learned for each curve. Straight lines and
    linear terms are free, unless `lines` gives them a prior.

    As a density it is that of a curve's bends, whose squares sum to ∫f″².
    """

    strength: Any = None
    lines: Prior | None = None

    saved_as = "smooth: strength lines"

    def __post_init__(self) -> None:
        if self.strength is None:
            assign(self, is_strength=False, scale_power=Gaussian.scale_power)
        else:
            advice = "a finite number, zero or above, or one for each column"
            allowed = lambda x: (x >= 0) & (x < np.inf) & (x.ndim < 2)  # noqa: E731
            assign(self, strength=terms("Smooth strength", self.strength, advice, allowed))
        if not isinstance(self.lines, Prior | None) or isinstance(self.lines, Smooth):
            raise InputError(f"Smooth lines is {self.lines!r}; give a prior for single weights, such as Gaussian().")

    def coefficients(self) -> tuple[Any, Any]:
        return self.strength, 0.0

    def scale_prior(self, typical: float) -> ScalePrior | None:
        return LogNormal(typical, SCALE_SPREAD) if self.strength is None else None

    def at(self, value: Any) -> Prior:
        return Gaussian(value) if self.strength is None else super().at(value)

    def of_curve(self, column: int, n_columns: int, length: float) -> Prior:
        """The prior on the bends of one column's curve, which has this length on the scaled problem."""
        if self.strength is None:
            return Gaussian(self.scale_prior(float(f"{TYPICAL_ROUGHNESS**0.5 * length**-1.5:.3g}")))
        if np.shape(self.strength) not in ((), (n_columns,)):
            raise InputError(
                f"Smooth strength has {len(self.strength)} values; give one, or one for each of {n_columns} columns."
            )
        return Smooth(np.broadcast_to(self.strength, n_columns)[column])
