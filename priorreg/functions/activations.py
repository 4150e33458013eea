"""The activations, for NumPy and PyTensor alike, each with the numbers that the kernel needs."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple


class Shape(IntEnum):
    """The curves that the kernel can compute."""

    LOGISTIC = 0
    RELU = 1
    SILU = 2
    IDENTITY = 3


class Activation(NamedTuple):
    """`apply(z, xp)` computes it. A logistic one is height·sigmoid(gain·z) + offset."""

    apply: Callable[[Any, Any], Any]
    shape: Shape
    gain: float = 1.0
    height: float = 1.0
    offset: float = 0.0


def _sigmoid(z: Any, xp: Any) -> Any:
    return xp.sigmoid(z) if hasattr(xp, "sigmoid") else 0.5 + 0.5 * xp.tanh(0.5 * z)


ACTIVATIONS = {
    "tanh": Activation(lambda z, xp: xp.tanh(z), Shape.LOGISTIC, gain=2.0, height=2.0, offset=-1.0),
    "sigmoid": Activation(_sigmoid, Shape.LOGISTIC),
    "centered_sigmoid": Activation(lambda z, xp: _sigmoid(z, xp) - 0.5, Shape.LOGISTIC, offset=-0.5),
    "relu": Activation(lambda z, xp: xp.maximum(z, 0), Shape.RELU),
    "silu": Activation(lambda z, xp: z * _sigmoid(z, xp), Shape.SILU),
    "identity": Activation(lambda z, xp: z, Shape.IDENTITY),
}
