"""The functions that a model can fit: networks, linear models and polynomials."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.checks import choice, count
from priorreg.model.activations import ACTIVATIONS
from priorreg.values import assign


@dataclass(frozen=True)
class Network:
    """A fully connected network. `hidden=()` is a linear model; `bias=False` drops every bias."""

    hidden: tuple[int, ...] = (24,)
    activation: str = "tanh"
    bias: bool = True

    degree = 1

    def __post_init__(self) -> None:
        widths = self.hidden if isinstance(self.hidden, Iterable) else (self.hidden,)
        assign(self, hidden=tuple(count("A hidden layer's width", width) for width in widths))
        choice("activation", self.activation, ACTIVATIONS)
        assign(self, bias=bool(self.bias))


@dataclass(frozen=True)
class Polynomial:
    """Powers 1 to `degree` of each feature in turn, with no products of features."""

    degree: int

    hidden = ()
    activation = "identity"
    bias = True

    def __post_init__(self) -> None:
        assign(self, degree=count("degree", self.degree))


def forward(activation: str, weights: Sequence[Any], biases: Sequence[Any], inputs: Any, xp: Any = np) -> Any:
    """The outputs, shape (row, output), in NumPy or PyTensor. A bias may be None."""
    values = inputs
    for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if layer:
            values = ACTIVATIONS[activation].apply(values, xp)
        values = values @ weight if bias is None else values @ weight + bias
    return values
