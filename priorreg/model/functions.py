"""The functions that a model can fit: networks, linear models and polynomials."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.checks import choice, count
from priorreg.errors import InputError
from priorreg.model.activations import ACTIVATIONS
from priorreg.model.terms import Terms
from priorreg.values import assign


@dataclass(frozen=True, repr=False)
class Network:
    """A fully connected network. `hidden=()` is a linear model; `bias=False` drops every bias.

    With `terms`, its inputs are those terms in place of the features, and the model's scaling applies to them.
    """

    hidden: tuple[int, ...] = (32,)
    activation: str = "tanh"
    bias: bool = True
    terms: Terms | None = None

    degree = 1

    def __post_init__(self) -> None:
        widths = self.hidden if isinstance(self.hidden, Iterable) else (self.hidden,)
        assign(self, hidden=tuple(count("A hidden layer's width", width) for width in widths))
        choice("activation", self.activation, ACTIVATIONS)
        assign(self, bias=bool(self.bias))
        if not isinstance(self.terms, Terms | None):
            raise InputError(f"terms is {self.terms!r}; give Terms(...), such as Terms(degree=2).")

    def __repr__(self) -> str:
        terms = "" if self.terms is None else f", terms={self.terms!r}"
        return f"Network(hidden={self.hidden!r}, activation={self.activation!r}, bias={self.bias!r}{terms})"


@dataclass(frozen=True)
class Polynomial:
    """Powers 1 to `degree` of each feature in turn, with no products of features."""

    degree: int

    hidden = ()
    activation = "identity"
    bias = True
    terms = None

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
