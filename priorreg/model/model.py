"""The model: a function, its priors, a likelihood and a scaling."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from priorreg.advice import Blamed, advise
from priorreg.checks import choice
from priorreg.data import Dataset, as_dataset
from priorreg.data.names import tidy_text
from priorreg.errors import InputError
from priorreg.functions import Function, Network, Preprocessed, Splines
from priorreg.functions.scaling import SCALINGS
from priorreg.likelihoods import Categorical, GaussianNoise, Likelihood
from priorreg.model.monotone import Directions, check_function
from priorreg.priors import Flat, Gaussian, Prior, Smooth
from priorreg.priors.by_column import ByColumn
from priorreg.values import assign


def _require(name: str, value: Any, kind: Any, example: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} is {value!r}; give {example}.")


def _check_smooth(name: str, prior: Any, is_on_curves: bool) -> None:
    if isinstance(prior, Smooth) and not is_on_curves:
        raise InputError(f"{name} is {prior!r}, which is for the curves of Splines(); use those, or another prior.")


@dataclass(frozen=True)
class Model:
    """An immutable description of what to fit. Priors act on the parameters of the scaled problem.

    `prior` is on the weights: one prior, or a list with one for each layer. For the first layer it may be a
    dictionary by column, in which `...` covers the rest. Left out, it is `Gaussian()`, or `Smooth()` for `Splines`.

    `bias_prior` is on the hidden biases; None follows that layer's `prior`. `intercept_prior` is on the output bias.
    With no `likelihood`, a target of words or of two values is classes, and any other has Gaussian noise. `impute`
    fills missing features from the training rows. `monotone` gives 1 for each column that predictions must rise with,
    and -1 for each that they must fall with.
    """

    function: Function = Network()
    prior: Any = None
    bias_prior: Any = None
    intercept_prior: Prior = Flat()
    likelihood: Any = None
    scaling: str = "standard"
    impute: bool = False
    monotone: Any = None

    def __post_init__(self) -> None:
        _require("function", self.function, Function, "a Network(...), a Polynomial(...) or Splines(...)")
        _require("intercept_prior", self.intercept_prior, Prior, "a prior, such as Flat()")
        _require("likelihood", self.likelihood, Likelihood | None, "a likelihood, such as GaussianNoise()")
        choice("scaling", self.scaling, SCALINGS)
        _require("impute", self.impute, bool, "True or False")
        if self.monotone is not None:
            assign(self, monotone=Directions(self.monotone) or None)
        if self.monotone and isinstance(self.function, Preprocessed):
            raise InputError("A pipeline's steps need not keep a column's order, so the model cannot be monotone.")
        if self.monotone:
            check_function(self.function)
        has_curves = isinstance(self.function, Splines)
        rest = {...: Smooth()} if has_curves else {}
        if self.prior is None:
            assign(self, prior=Smooth() if has_curves else Gaussian())
        elif isinstance(self.prior, Mapping):
            assign(self, prior=ByColumn.of({**rest, **self.prior}))
        elif isinstance(self.prior, list | tuple) and self.prior and isinstance(self.prior[0], Mapping):
            assign(self, prior=(ByColumn.of({**rest, **self.prior[0]}), *self.prior[1:]))
        n_hidden = len(self.function.hidden)
        for name, n_layers in (("prior", n_hidden + 1), ("bias_prior", n_hidden)):
            given = getattr(self, name)
            if isinstance(given, list | tuple):
                if len(given) != n_layers:
                    problem = f"{{}} lists {len(given)} priors; give one for each of {n_layers} layers."
                    raise InputError(advise(problem, Blamed(name)))
                assign(self, **{name: tuple(given)})
            priors = list(given) if isinstance(given, list | tuple) else [given]
            if name == "prior" and isinstance(priors[0], ByColumn):
                priors[:1] = priors[0].values()
            for prior in priors:
                if prior is not None or name == "prior":
                    _require(name, prior, Prior, "a prior, such as Gaussian(sd=1) or L2(0.1)")
                _check_smooth(name, prior, has_curves and name == "prior")
        _check_smooth("intercept_prior", self.intercept_prior, False)

    def suited_to(self, data: Dataset) -> "Model":
        """With a likelihood, if it named none."""
        return (
            self
            if self.likelihood
            else replace(self, likelihood=GaussianNoise() if data.classes is None else Categorical())
        )

    @property
    def column_priors(self) -> dict[Any, Prior]:
        """The priors of the columns that have their own, by name or position."""
        first = self.prior[0] if isinstance(self.prior, tuple) else self.prior
        return first.entries if isinstance(first, ByColumn) else {}

    def weight_prior_of(self, layer: int) -> Prior:
        """The prior on a layer's weights, besides those of `column_priors`."""
        prior = self.prior[layer] if isinstance(self.prior, tuple) else self.prior
        return prior.others if isinstance(prior, ByColumn) else prior

    def bias_prior_of(self, layer: int) -> Prior:
        """The prior on a layer's biases, which for the last layer are the intercept."""
        if layer == len(self.function.hidden):
            return self.intercept_prior
        given = self.bias_prior[layer] if isinstance(self.bias_prior, tuple) else self.bias_prior
        return self.weight_prior_of(layer) if given is None else given


def featureless(likelihood: Likelihood) -> Model:
    """For rows whose features are all zero. Any noise sd is learned, since a given one supposes the features."""
    return Model(
        Network(()), Gaussian(1.0), likelihood=likelihood.with_scale(None) if likelihood.own_scale else likelihood
    )


def dataset_for(model: Model, X: Any, y: Any, drop_missing: bool = False, sample_weight: Any = None) -> Dataset:
    """The checked table, with its target read the way this model needs."""
    _require("model", model, Model, "a priorreg.Model")
    classes, named = model.likelihood and model.likelihood.has_classes, [tidy_text(key) for key in model.column_priors]
    data = as_dataset(
        X,
        y,
        classes=classes,
        drop_missing=drop_missing,
        sample_weight=sample_weight,
        impute=model.impute,
        identifiers=named,
        columns=model.function.steps.cells.columns if isinstance(model.function, Preprocessed) else None,
    )
    if classes is not None and (data.classes is not None) != classes:
        raise InputError(f"The table's target was read for another likelihood than {model.likelihood!r}.")
    return data
