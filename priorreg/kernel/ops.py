"""The operations that a likelihood's compiled functions reach through their argument `xp`."""

import math
from typing import Any

from priorreg.kernel.compiling import helper
from priorreg.kernel.simd import above, exp, load, log, maximum, splat, sqrt, store
from priorreg.kernel.tiles import line

__all__ = ["above", "digamma", "exp", "line", "load", "log", "maximum", "softplus", "splat", "sqrt", "store"]


@helper
def softplus(x: Any) -> tuple[Any, Any]:
    """log(1 + exp(x)) and its derivative, the sigmoid, for a vector."""
    top, is_positive = maximum(x, 0.0), above(x, 0.0)
    small = exp(x - top - top)
    return top + log(small + 1.0), (is_positive + (1.0 - is_positive) * small) / (small + 1.0)


@helper
def digamma(x: float) -> float:
    """For one positive number, by the recurrence and then the asymptotic series."""
    value = 0.0
    while x < 12:
        value, x = value - 1 / x, x + 1
    u = 1 / (x * x)
    return value + math.log(x) - 0.5 / x - u * (1 / 12 - u * (1 / 120 - u * (1 / 252 - u * (1 / 240 - u / 132))))
