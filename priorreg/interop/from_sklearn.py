"""`from_sklearn`: a fitted estimator's own weights, with the model that they are the mode of."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.conventions import Conversion
from priorreg.conventions.convert import SHORT_BATCH, bounded, spell_penalty
from priorreg.conventions.table import CONVENTIONS
from priorreg.data import Dataset, as_dataset, encode_target
from priorreg.data.names import listing, tidy_text
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.functions import Network
from priorreg.interop.sklearn_penalties import check_supported, conversion_of, layers_of
from priorreg.interop.sklearn_steps import kind_of, terms_of, unwrap
from priorreg.model.problem import Problem
from priorreg.model.propriety import check_proper, flat_parameters
from priorreg.priors import Gaussian
from priorreg.results.map_fit import MapFit
from priorreg.training.assess import record_given

#: The rows on which the predictions are checked against the estimator's.
CHECKED_ROWS = 200
SAME_ROWS = "give the X and y that it was fitted to"
CHOSEN_ON_THESE_ROWS = (
    "Its settings were chosen by cross-validation on these rows, so scores on folds flatter both fits a little."
)


def _check_columns(first_step: Any, data: Dataset) -> None:
    ours, theirs = data.columns.feature_names, getattr(first_step, "feature_names_in_", None)
    if theirs is not None and data.columns.named and ours != tuple(map(tidy_text, theirs)):
        raise InputError(f"X has the features {listing(ours)}, and the estimator {listing(list(theirs))}; {SAME_ROWS}.")
    if len(ours) != first_step.n_features_in_:
        raise InputError(f"X has {len(ours)} feature(s), and the estimator {first_step.n_features_in_}; {SAME_ROWS}.")


def _class_order(estimator: Any, data: Dataset) -> Array:
    """For each of the table's classes, its position among the estimator's."""
    ours, theirs = np.asarray(data.classes), estimator.classes_
    try:
        if len(ours) == len(theirs):
            return np.argsort(encode_target(theirs, ours, len(theirs)))
    except InputError:
        pass
    raise InputError(
        f"y has the classes {listing(ours.tolist())}, and the estimator {listing(theirs.tolist())}; {SAME_ROWS}."
    )


def _power_of_ten(values: Any) -> Any:
    return 10.0 ** np.ceil(np.log10(values))


def _is_proper(problem: Problem) -> bool:
    try:
        check_proper(problem)
    except ImproperPosteriorError:
        return False
    return True


def _made_proper(problem: Problem, theta: Array) -> tuple[Problem, tuple[str, ...]]:
    """The problem with a wide prior in place of any flat one that leaves it without a posterior, and a note."""
    model, design = problem.model, problem.design
    if _is_proper(problem):
        return problem, ()
    flat_weights = design.unpack(flat_parameters(problem))[0][0].any()
    weights, biases = design.unpack(theta)

    def covering(layers: list[Array]) -> Gaussian:
        return Gaussian(float(math.ceil(max(10.0, *(3 * np.abs(values).max() for values in layers)))))

    if not design.is_linear:
        model = replace(
            model, bias_prior=covering(biases[:-1]), prior=covering(weights) if flat_weights else model.prior
        )
        change = f"The hidden biases are unpenalised, which leaves no proper posterior, so they get {model.bias_prior}"
        change += f" and the unpenalised weights get {model.prior}" * bool(flat_weights)
    elif flat_weights:
        reach, spreads = 100 * problem.y.std() if design.classes is None else 10.0, problem.X.std(axis=0)
        sizes = np.where(spreads > 1e-12 * np.abs(problem.X[0]), spreads, np.abs(problem.X[0]))
        sds = _power_of_ten(reach / np.where(sizes > 0, sizes, 1.0))
        wide = Gaussian(sds[:, None] if np.ptp(sds) else sds[0])
        model = replace(model, prior=bounded(wide, *model.prior.support))
        change = (
            "The data do not pin down the unpenalised weights, which leaves no proper posterior, so each gets a "
            f"Gaussian prior with an sd of at least {reach:.3g} over its column's sd"
        )
    else:
        return problem, ()
    wider = Problem(model, problem.data)
    note = f"{change}. That wide prior is an addition to the estimator's model."
    return (wider, (note,)) if _is_proper(wider) else (problem, ())


def _check_predictions(estimator: Any, first_step: Any, fit: MapFit, data: Dataset, order: Array | None) -> None:
    """A subclass or an unknown option may compute something else than its weights say."""
    rows = features = data.X[:: math.ceil(data.n_rows / CHECKED_ROWS)]
    if hasattr(first_step, "feature_names_in_"):
        from pandas import DataFrame

        rows = DataFrame(features, columns=first_step.feature_names_in_)
    theirs = np.ravel(estimator.predict(rows)) if order is None else estimator.predict_proba(rows)[:, order]
    if not np.allclose(fit.predict(fit.design.encoded(features)), theirs, rtol=1e-6, atol=1e-3 * data.y.std()):
        raise InputError(
            f"This {type(estimator).__name__} predicts something else than its weights imply, so its model is "
            "unknown; give the weights and a Model to `from_weights`."
        )


def _notes(final: Any, conversion: Conversion, searched: bool) -> tuple[str, ...]:
    kind = kind_of(final)
    strength = "" if kind == "LinearRegression" else f" with {spell_penalty(conversion)}"
    notes = [f"The model is that of scikit-learn's {kind}{strength}."]
    if kind.startswith("LogisticRegression"):
        notes[0] += f" {CONVENTIONS['sklearn.LogisticRegression'].note}"
    notes += [CHOSEN_ON_THESE_ROWS] * (searched or kind.endswith("CV"))
    return *notes, *[SHORT_BATCH] * (SHORT_BATCH in conversion.notes)


def from_sklearn(
    estimator: Any, X: Any, y: Any, *, noise_sd: float | None = None, drop_missing: bool = False
) -> MapFit:
    """A `MapFit` that holds a fitted estimator's own weights. Its `.converged` says whether they are a mode.

    Args:
        estimator: A penalised linear model or MLP, alone, in a search, or after scalers and polynomial features.
        X, y: The rows that it was fitted to, as they were given to it.
        noise_sd: For regression, in the target's units. Left out, it is learned with the prior tied to it.
        drop_missing: Leave out rows with missing values, which the estimator cannot have seen.
    """
    steps, searched = unwrap(estimator) if hasattr(estimator, "get_params") else ([], False)
    if not steps or isinstance(estimator, type):
        raise InputError(f"estimator is {estimator!r:.60}; give a fitted scikit-learn estimator.")
    *front, final = steps
    check_supported(final)
    classifies = hasattr(final, "classes_")
    if classifies and noise_sd is not None:
        raise InputError(f"noise_sd is {noise_sd!r}, but a classifier has no noise sd; leave it out.")
    terms = terms_of(front)
    data = as_dataset(X, y, classes=classifies, drop_missing=drop_missing)
    _check_columns(steps[0], data)
    conversion = conversion_of(final, data.n_rows, noise_sd)

    weights, biases = layers_of(final)
    order = _class_order(final, data) if classifies else None
    if order is not None:
        for layers in (weights, biases):  # two classes share one logit, which changes sign if they swap
            layers[-1] = layers[-1][..., order] if len(order) > 2 else layers[-1] * (1 - 2 * order[0])
    activation = getattr(final, "activation", "identity").replace("logistic", "sigmoid")
    hidden = tuple(layer.shape[1] for layer in weights[:-1])
    exact = Problem(conversion.model(Network(hidden, activation, getattr(final, "fit_intercept", True), terms)), data)
    theta = exact.design.pack(weights, biases)

    problem, added = _made_proper(exact, theta)
    fit = record_given(problem, theta, _notes(final, conversion, searched) + added)
    _check_predictions(estimator, steps[0], fit, data, order)
    if added and not fit.converged and (own := record_given(exact, theta)).converged:
        note = "The weights are a mode of the estimator's own objective, which is what `converged` reports."
        fit = replace(fit, converged=True, excess=own.excess, subgradient=own.subgradient, notes=(*fit.notes, note))
    return fit


def fit_if_estimator(model: Any, X: Any, y: Any, drop_missing: bool) -> Any:
    """An estimator as a `MapFit`, and anything else as it is."""
    return from_sklearn(model, X, y, drop_missing=drop_missing) if hasattr(model, "get_params") else model
