"""The flat prior, which is no penalty."""

from dataclasses import dataclass
from typing import Any

from priorreg.priors.shrinkage import Shrinkage


@dataclass(frozen=True, repr=False)
class Flat(Shrinkage):
    """No preference. It is improper, so the data alone must pin these parameters down."""

    saved_as = "flat:"

    def coefficients(self) -> tuple[Any, Any]:
        return 0.0, 0.0

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        import pymc as pm

        return pm.Flat(name, shape=shape)
