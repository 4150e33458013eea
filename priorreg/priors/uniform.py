"""The uniform prior, whose penalty is a box."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.advice import Either, advise
from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.priors.shrinkage import Shrinkage, terms
from priorreg.values import assign


def check_order(name: str, low: Any, high: Any) -> None:
    """Refuse an empty interval."""
    try:
        ordered = np.all(np.less(low, high))
    except ValueError:
        raise InputError(f"{name} low and high have shapes that do not match; give the same shape.") from None
    if not ordered:
        raise InputError(f"{name} low is {low!r} and high is {high!r}; low must be below high.")


@dataclass(frozen=True, repr=False)
class Uniform(Shrinkage):
    """Every value from `low` to `high` is equally likely, and no other is possible."""

    low: Any
    high: Any

    saved_as = "uniform: high low"

    def __post_init__(self) -> None:
        advice = advise("a finite number{}", Either(", or use Truncated(Flat(), ...) for a bound on one side"))
        assign(self, low=terms("Uniform low", self.low, advice, np.isfinite))
        assign(self, high=terms("Uniform high", self.high, advice, np.isfinite))
        check_order("Uniform", self.low, self.high)

    @property
    def support(self) -> tuple[Any, Any]:
        return np.asarray(self.low), np.asarray(self.high)

    def coefficients(self) -> tuple[Any, Any]:
        return 0.0, 0.0

    def _log_mass(self) -> Any:
        return np.log(np.subtract(self.high, self.low))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.uniform(self.low, self.high, shape)

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        import pymc as pm

        return pm.Uniform(name, *self.support, shape=shape)
