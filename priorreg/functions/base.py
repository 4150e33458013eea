"""What every function provides, and the forward pass through its layers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.functions.activations import ACTIVATIONS
from priorreg.functions.basis import Step


class Function(ABC):
    """Unless a subclass says otherwise, it is linear in its basis and has an intercept."""

    hidden: tuple[int, ...] = ()
    activation = "identity"
    bias = True

    @abstractmethod
    def n_inputs(self, n_features: int) -> int:
        """At most how many terms the basis will have, found without making them."""

    @abstractmethod
    def fit_basis(self, X: Array, scaling: str, weights: Array | None) -> tuple[Step, ...]:
        """The steps from features to the first layer's inputs, learned from these rows."""

    @abstractmethod
    def describe(self, sizes: tuple[int, ...]) -> str:
        """Its name in a report, given the sizes of its layers."""

    @property
    def inputs_name(self) -> str:
        """What a report calls the first layer's inputs."""
        return "features"


def forward(activation: str, weights: Sequence[Any], biases: Sequence[Any], inputs: Any, xp: Any = np) -> Any:
    """The outputs, shape (row, output), in NumPy or PyTensor. A bias may be None."""
    values = inputs
    for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if layer:
            values = ACTIVATIONS[activation].apply(values, xp)
        values = values @ weight if bias is None else values @ weight + bias
    return values
