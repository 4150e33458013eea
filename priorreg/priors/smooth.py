"""The smoothness prior, whose penalty is a curve's integrated squared second derivative."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.errors import InputError
from priorreg.priors.base import Prior
from priorreg.priors.gaussian import Gaussian
from priorreg.priors.scales import LogNormal
from priorreg.priors.shrinkage import terms
from priorreg.priors.strengths import L2
from priorreg.values import assign, short_repr

#: The sd of the logarithm of a learned scale. Two of them reach from a straight line to a dozen waves.
SCALE_SPREAD = 3.0


@dataclass(frozen=True, repr=False)
class Smooth(Prior):
    """Summed loss + strength·∫f″² for each curve of `Splines`, on the scaled problem.

    `strength` is one number, or one for each column of X. Left out, it is learned for each curve. Straight lines and
    linear terms are free, unless `lines` gives them a prior. With several outputs they default to `Gaussian()`.
    """

    strength: Any = None
    lines: Prior | None = None

    saved_as = "smooth: strength lines"

    def __post_init__(self) -> None:
        if self.strength is not None:
            advice = "a finite number, zero or above, or one for each column"
            allowed = lambda x: (x >= 0) & (x < np.inf) & (x.ndim < 2)  # noqa: E731
            assign(self, strength=terms("Smooth strength", self.strength, advice, allowed), is_strength=True)
        if not isinstance(self.lines, Prior | None) or isinstance(self.lines, Smooth):
            raise InputError(f"Smooth lines is {self.lines!r}; give a prior for single weights, such as Gaussian().")

    def __repr__(self) -> str:
        return short_repr(self)

    def log_density(self, theta: Any, xp: Any = np) -> Any:
        raise InputError(f"{self!r} has no fixed density for single weights; take a block's from a fit's `.layout`.")

    def of_curve(self, column: int, n_columns: int) -> Prior:
        """The prior on the bends of one column's curve: a Gaussian, since their squares sum to ∫f″²."""
        if self.strength is None:
            return Gaussian(LogNormal(1.0, SCALE_SPREAD))
        if np.shape(self.strength) not in ((), (n_columns,)):
            raise InputError(
                f"Smooth strength has {len(self.strength)} values; give one, or one for each of {n_columns} columns."
            )
        return L2(np.broadcast_to(self.strength, n_columns)[column])
