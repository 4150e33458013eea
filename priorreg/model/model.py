"""The model: a function, its priors, a likelihood and a scaling."""

from dataclasses import dataclass
from typing import Any

from priorreg.checks import choice
from priorreg.data import Dataset, as_dataset
from priorreg.errors import InputError
from priorreg.functions import Function, Network
from priorreg.functions.scaling import SCALINGS
from priorreg.likelihoods import GaussianNoise, Likelihood
from priorreg.priors import Flat, Gaussian, Prior
from priorreg.values import assign


def _require(name: str, value: Any, kind: Any, example: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} is {value!r}; give {example}.")


@dataclass(frozen=True)
class Model:
    """An immutable description of what to fit. Priors act on the parameters of the scaled problem.

    `prior` is on the weights: one prior, or a list with one for each layer. `bias_prior` is on the hidden
    biases, likewise; None follows that layer's `prior`. `intercept_prior` is on the output bias.
    """

    function: Function = Network()
    prior: Any = Gaussian()
    bias_prior: Any = None
    intercept_prior: Prior = Flat()
    likelihood: Likelihood = GaussianNoise()
    scaling: str = "standard"

    def __post_init__(self) -> None:
        _require("function", self.function, Function, "a Network(...) or a Polynomial(...)")
        _require("intercept_prior", self.intercept_prior, Prior, "a prior, such as Flat()")
        _require("likelihood", self.likelihood, Likelihood, "a likelihood, such as GaussianNoise()")
        choice("scaling", self.scaling, SCALINGS)
        n_hidden = len(self.function.hidden)
        for name, n_layers in (("prior", n_hidden + 1), ("bias_prior", n_hidden)):
            given = getattr(self, name)
            if isinstance(given, list | tuple):
                if len(given) != n_layers:
                    raise InputError(f"{name} lists {len(given)} priors; give one for each of {n_layers} layers.")
                assign(self, **{name: tuple(given)})
            for prior in given if isinstance(given, list | tuple) else [given]:
                if prior is not None or name == "prior":
                    _require(name, prior, Prior, "a prior, such as Gaussian(sd=1) or L2(0.1)")

    def weight_prior_of(self, layer: int) -> Prior:
        """The prior on a layer's weights."""
        return self.prior[layer] if isinstance(self.prior, tuple) else self.prior

    def bias_prior_of(self, layer: int) -> Prior:
        """The prior on a layer's biases, which for the last layer are the intercept."""
        if layer == len(self.function.hidden):
            return self.intercept_prior
        given = self.bias_prior[layer] if isinstance(self.bias_prior, tuple) else self.bias_prior
        return self.weight_prior_of(layer) if given is None else given


def dataset_for(model: Model, X: Any, y: Any, drop_missing: bool = False, sample_weight: Any = None) -> Dataset:
    """The checked table, with its target read the way this model needs."""
    _require("model", model, Model, "a priorreg.Model")
    wants_classes = model.likelihood.has_classes
    data = as_dataset(X, y, classes=wants_classes, drop_missing=drop_missing, sample_weight=sample_weight)
    if (data.classes is not None) != wants_classes:
        raise InputError(f"The table's target was read for another likelihood than {model.likelihood!r}.")
    return data
