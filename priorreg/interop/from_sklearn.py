"""`from_sklearn`: a fitted estimator's own weights, with the model that they are the mode of."""

import math
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.conventions import Conversion
from priorreg.conventions.convert import SHORT_BATCH, spell_penalty
from priorreg.conventions.table import CONVENTIONS
from priorreg.data import Dataset, as_dataset, encode_target
from priorreg.data.names import listing, tidy_text
from priorreg.errors import InputError
from priorreg.functions import Indicators, Network
from priorreg.interop.adopt import adopt
from priorreg.interop.sklearn_penalties import check_supported, conversion_of, layers_of, with_class_weights
from priorreg.interop.sklearn_steps import kind_of, terms_of, unwrap
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit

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


def _check_predictions(estimator: Any, first_step: Any, fit: MapFit, data: Dataset, order: Array | None) -> None:
    """A subclass or an unknown option may compute something else than its weights say."""
    features = data.X[:: math.ceil(data.n_rows / CHECKED_ROWS)]
    rows = Indicators(data.columns.levels).transform(features)
    if hasattr(first_step, "feature_names_in_"):
        from pandas import DataFrame

        rows = DataFrame(rows, columns=first_step.feature_names_in_)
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
    estimator: Any,
    X: Any,
    y: Any,
    *,
    noise_sd: float | None = None,
    drop_missing: bool = False,
    sample_weight: Any = None,
) -> MapFit:
    """A `MapFit` that holds a fitted estimator's own weights. Its `.converged` says whether they are a mode.

    Args:
        estimator: A penalised linear model or MLP, alone, in a search, or after scalers and polynomial features.
        X, y: The rows that it was fitted to, as they were given to it.
        noise_sd: For regression, in the target's units. Left out, it is learned with the prior tied to it.
        drop_missing: Leave out rows with missing values, which the estimator cannot have seen.
        sample_weight: The row weights that its `fit` was given. Its `class_weight` is read, and multiplies them.
    """
    steps, searched = unwrap(estimator) if hasattr(estimator, "get_params") else ([], False)
    if not steps or isinstance(estimator, type):
        raise InputError(f"estimator is {estimator!r:.60}; give a fitted scikit-learn estimator.")
    *front, final = steps
    check_supported(final)
    classifies = hasattr(final, "classes_")
    terms = terms_of(front)
    data = as_dataset(X, y, classes=classifies, drop_missing=drop_missing, sample_weight=sample_weight)
    _check_columns(steps[0], data)
    weightless = [] if sample_weight is None else np.ravel(y)[np.broadcast_to(sample_weight, len(y)) == 0]

    weights, biases = layers_of(final)
    order = _class_order(final, data) if classifies else None
    if order is not None:
        data = data if isinstance(X, Dataset) else with_class_weights(final, data, order, weightless)
        for layers in (weights, biases):  # two classes share one logit, which changes sign if they swap
            layers[-1] = layers[-1][..., order] if len(order) > 2 else layers[-1] * (1 - 2 * order[0])
    conversion = conversion_of(final, data, len(weightless), noise_sd)
    activation = getattr(final, "activation", "identity").replace("logistic", "sigmoid")
    hidden = tuple(layer.shape[1] for layer in weights[:-1])
    exact = Problem(conversion.model(Network(hidden, activation, getattr(final, "fit_intercept", True), terms)), data)
    fit = adopt(exact, weights, biases, _notes(final, conversion, searched))
    _check_predictions(estimator, steps[0], fit, data, order)
    return fit


def fit_if_estimator(model: Any, X: Any, y: Any, drop_missing: bool, sample_weight: Any = None) -> Any:
    """An estimator as a `MapFit`, and anything else as it is."""
    if not hasattr(model, "get_params"):
        return model
    return from_sklearn(model, X, y, drop_missing=drop_missing, sample_weight=sample_weight)
