"""Step rules. Each gives the point that the loss alone leads to, and the length of the proximal step after it.

Using the same length for both keeps the mode as the fixed point under every rule.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count, fraction


class Plain:
    default_size = 0.1
    #: Whether a step that is too long for the curvature makes the rule unstable.
    feels_curvature = True

    def __init__(self, momentum: float) -> None:
        self.momentum = momentum

    def move(self, theta: Array, gradient: Array, size: float) -> tuple[Array, Any]:
        return theta - size * gradient, size


class Momentum(Plain):
    """Polyak's heavy ball."""

    previous: Array | None = None

    def move(self, theta: Array, gradient: Array, size: float) -> tuple[Array, Any]:
        velocity = 0.0 if self.previous is None else theta - self.previous
        self.previous = theta.copy()
        return theta - size * gradient + self.momentum * velocity, size


class Adam(Plain):
    """Kingma and Ba's rule, with the penalty applied in its metric, unlike AdamW."""

    default_size = 0.01
    feels_curvature = False
    SQUARES_DECAY = 0.999
    mean: Any = 0.0
    square: Any = 0.0
    n_steps = 0

    def move(self, theta: Array, gradient: Array, size: float) -> tuple[Array, Any]:
        self.n_steps += 1
        self.mean = self.momentum * self.mean + (1 - self.momentum) * gradient
        self.square = self.SQUARES_DECAY * self.square + (1 - self.SQUARES_DECAY) * gradient**2
        length = size / (np.sqrt(self.square / (1 - self.SQUARES_DECAY**self.n_steps)) + 1e-8)
        return theta - length * self.mean / (1 - self.momentum**self.n_steps), length


RULES = {"gd": Plain, "momentum": Momentum, "adam": Adam}
#: The point fitters that go by name: the mode search, and each rule.
FITTERS = ("search", *RULES)


@dataclass(frozen=True)
class StepDecay:
    """A schedule that multiplies the step size by `factor` after every `every` steps."""

    factor: float = 0.9
    every: int = 50_000

    def __post_init__(self) -> None:
        fraction("StepDecay factor", self.factor)
        count("StepDecay every", self.every)

    def __call__(self, step: int) -> float:
        return self.factor ** (step // self.every)
