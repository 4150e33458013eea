"""Fully connected networks, and linear models, which have no hidden layer."""

from collections.abc import Iterable
from dataclasses import dataclass

from priorreg.arrays import Array
from priorreg.checks import choice, count
from priorreg.errors import InputError
from priorreg.functions.activations import ACTIVATIONS
from priorreg.functions.base import Function
from priorreg.functions.basis import Basis, Step
from priorreg.functions.scaling import learn_scaling
from priorreg.functions.terms import Terms
from priorreg.values import assign


@dataclass(frozen=True, repr=False)
class Network(Function):
    """A fully connected network. `hidden=()` is a linear model; `bias=False` drops every bias.

    With `terms`, its inputs are those terms in place of the features, and the model's scaling applies to them.
    """

    hidden: tuple[int, ...] = (32,)
    activation: str = "tanh"
    bias: bool = True
    terms: Terms | None = None

    saved_as = "network: hidden activation bias terms"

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

    def n_inputs(self, n_features: int) -> int:
        return self.terms.size(n_features) if self.terms else n_features

    def fit_basis(self, X: Array, scaling: str, weights: Array | None) -> tuple[Step, ...]:
        fixed = self.terms.steps(X.shape[1]) if self.terms else ()
        return *fixed, learn_scaling(Basis(fixed).transform(X), scaling, weights)

    def describe(self, sizes: tuple[int, ...]) -> str:
        kind = f"Network {'-'.join(map(str, sizes))} with {self.activation}" if self.hidden else "Linear model"
        if self.terms is None:
            return kind
        degree = self.terms.degree
        return f"{kind} on {'shifted and scaled features' if degree == 1 else f'products of up to {degree} features'}"

    @property
    def inputs_name(self) -> str:
        return "model's input terms" if self.terms else "features"
