"""Any built-in prior with bounds, such as a lasso whose weights must be positive."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.errors import InputError
from priorreg.priors.base import Prior
from priorreg.priors.scales import ScalePrior
from priorreg.priors.shrinkage import Shrinkage, terms
from priorreg.priors.uniform import check_order
from priorreg.values import assign


@dataclass(frozen=True, repr=False)
class Truncated(Shrinkage):
    """A prior cut to the interval from `low` to `high`. Its log density is not renormalised."""

    prior: Shrinkage
    low: Any = -math.inf
    high: Any = math.inf

    saved_as = "truncated: high low prior"

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Shrinkage) or np.isfinite(self.prior.support).any():
            raise InputError(f"Truncated prior is {self.prior!r}; give a built-in prior without bounds.")
        if self.prior.groups_inputs:
            raise InputError(f"Truncated prior is {self.prior!r}, whose groups take no bounds; give L1 or Laplace.")
        for name in ("low", "high"):
            bound = terms(f"Truncated {name}", getattr(self, name), "a number", lambda x: ~np.isnan(x))
            if np.isinf(bound).any() and np.isfinite(bound).any():
                raise InputError(f"Truncated {name} mixes finite and infinite bounds; use wide finite ones.")
            assign(self, **{name: bound})
        check_order("Truncated", self.low, self.high)
        inner = self.prior
        assign(self, is_strength=inner.is_strength, scale_power=inner.scale_power, slab_precision=inner.slab_precision)

    @property
    def support(self) -> tuple[Any, Any]:
        return np.asarray(self.low), np.asarray(self.high)

    def coefficients(self) -> tuple[Any, Any]:
        return self.prior.coefficients()

    def scale_prior(self, typical: float) -> ScalePrior | None:
        return self.prior.scale_prior(typical)

    def learned_scales(self, shape: tuple[int, ...], typical: float, reads_inputs: bool) -> dict[str, Any]:
        return self.prior.learned_scales(shape, typical, reads_inputs)

    def at(self, value: Any) -> Prior:
        return Truncated(self.prior.at(value), self.low, self.high)  # type: ignore[arg-type]
