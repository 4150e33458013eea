"""`from_sklearn`: a fitted estimator's own weights, with the model that they are the mode of."""

from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.conventions import Conversion
from priorreg.conventions.convert import SHORT_BATCH, spell_penalty
from priorreg.conventions.table import CONVENTIONS
from priorreg.data import Dataset, encode_target
from priorreg.data.names import listing
from priorreg.errors import InputError
from priorreg.functions import Network, Preprocessed, Preprocessing, TargetTransform
from priorreg.functions.preprocessing import labels_of
from priorreg.functions.transformer import leaves, repeatable, unfitted
from priorreg.interop.adopt import adopt
from priorreg.interop.sklearn_cells import SAME_ROWS
from priorreg.interop.sklearn_penalties import check_supported, conversion_of, layers_of, with_class_weights
from priorreg.interop.sklearn_rows import Reading, read_for
from priorreg.interop.sklearn_steps import Parts, kind_of, require_fitted, take_apart, terms_of
from priorreg.likelihoods import Poisson
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.results.map_fit import MapFit
from priorreg.training.assess import check_same_rows, record_given
from priorreg.training.search import find_mode

#: The rows on which the predictions are checked against the estimator's.
CHECKED_ROWS = 200
CHOSEN_ON_THESE_ROWS = (
    "Its settings were chosen by cross-validation on these rows, so scores on folds flatter both fits a little."
)
OF_ITS_TERMS = "Coefficients are those of the pipeline's terms, after any scaling that it does."
REFITTED = "The pipeline's steps may learn from the target, so they are fitted again within each fold."
CROSS_FITTED = (
    "A TargetEncoder shuffles the rows that it encodes for training. Unless it was seeded that shuffle is lost, and "
    "the weights are only near the mode."
)
TRANSFORMED_TARGET = (
    "Coefficients, priors and the noise sd are on the scale of the transformed target. Predictions and intervals are "
    "transformed back, so a prediction is a median and not a mean."
)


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


def _as_weighted(final: Any, data: Dataset, y: Any, sample_weight: Any) -> tuple[Dataset, int]:
    """The rows with any class weights, and how many others the estimator saw with a weight of zero."""
    weightless = [] if sample_weight is None else np.ravel(y)[np.broadcast_to(sample_weight, len(y)) == 0]
    if data.classes is not None:
        data = with_class_weights(final, data, _class_order(final, data), weightless)
    return data, len(weightless)


def _behind(parts: Parts, rows: Reading, model: Model) -> Model:
    """The model with the pipeline's steps in front of its function."""
    if rows.cells is None:
        return replace(model, function=replace(model.function, terms=terms_of(parts.steps[:-1])))  # type: ignore[type-var]
    if type(function := model.function) is not Network or model.likelihood.exposure_column not in (None, rows.exposure):
        raise InputError("A pipeline's steps can stand in front only of a Network that takes no exposure or trials.")
    target = None if parts.target is None else TargetTransform.of(parts.target, rows.data.y)
    if target and not model.likelihood.scales_target:
        raise InputError(f"A transformed target needs a model of noise, and not {model.likelihood!r}.")
    steps = Preprocessing.of(rows.cells, parts.front, rows.data)
    return replace(model, function=Preprocessed(**vars(function), steps=steps, target=target), impute=rows.impute)


def _check_predictions(parts: Parts, fit: MapFit, rows: Reading, order: Array | None) -> None:
    """A subclass or an unknown option may compute something else than its weights say."""
    some, final = rows.data.take(slice(0, None, -(-rows.data.n_rows // CHECKED_ROWS))), parts.steps[-1]
    terms = parts.front.transform(rows.table(some, getattr(parts.steps[0], "feature_names_in_", None)))
    if order is None:
        theirs = fit.design.unscale_target(np.ravel(final.predict(terms)))
        theirs = theirs if rows.exposure is None else theirs * fit.design.exposure(some)
    else:
        theirs = final.predict_proba(terms)[:, order]
    if not np.allclose(fit.predict(some), theirs, rtol=1e-6, atol=1e-3 * rows.data.y.std()):
        raise InputError(
            f"This {type(final).__name__} predicts something else than its weights imply, so its model is "
            "unknown; give the weights and a Model to `from_weights`."
        )


def _pipeline_notes(parts: Parts, model: Model) -> tuple[str, ...]:
    notes = [CHOSEN_ON_THESE_ROWS] * (parts.searched or kind_of(parts.steps[-1]).endswith("CV"))
    if isinstance(function := model.function, Preprocessed):
        notes += [OF_ITS_TERMS] * bool(function.steps.transformer.description and not function.hidden)
        notes += [REFITTED] * bool(function.steps.digest) + [TRANSFORMED_TARGET] * bool(function.target)
    return tuple(notes)


def _penalty_notes(kind: str, conversion: Conversion) -> tuple[str, ...]:
    strength = "" if kind == "LinearRegression" else f" with {spell_penalty(conversion)}"
    note = f"The model is that of scikit-learn's {kind}{strength}."
    if kind.startswith("LogisticRegression"):
        note += f" {CONVENTIONS['sklearn.LogisticRegression'].note}"
    return note, *[SHORT_BATCH] * (SHORT_BATCH in conversion.notes)


def _conversion(final: Any, rows: Reading, n_weightless: int, noise_sd: float | None) -> Conversion:
    data = rows.data
    if rows.exposure is not None:  # which the estimator had as row weights
        exposure = data.X[:, data.columns.position(rows.exposure, "exposure")]
        data = replace(data, weights=exposure if data.weights is None else exposure * data.weights)
    conversion = conversion_of(final, data, n_weightless, noise_sd)
    if conversion.likelihood != Poisson():
        if rows.exposure is not None:
            raise InputError(advise("{} is for counts, and a {} fits none.", Argument("exposure"), kind_of(final)))
        return conversion
    if (data.y != data.y.round()).any():
        template = (
            "The target has fractions, so it holds no counts. If the estimator was fitted to rates, with each row's "
            "exposure as its weight, give the counts as y and name the exposure's column of X as {}."
        )
        raise InputError(advise(template, Argument("exposure")))
    return replace(conversion, likelihood=Poisson(rows.exposure))


def _of_their_estimator(parts: Parts, rows: Reading, n_weightless: int = 0, noise_sd: float | None = None) -> MapFit:
    final, (weights, biases) = parts.steps[-1], layers_of(parts.steps[-1])
    order = None if rows.data.classes is None else _class_order(final, rows.data)
    if order is not None:
        for layers in (weights, biases):  # two classes share one logit, which changes sign if they swap
            layers[-1] = layers[-1][..., order] if len(order) > 2 else layers[-1] * (1 - 2 * order[0])
    activation = getattr(final, "activation", "identity").replace("logistic", "sigmoid")
    hidden, bias = tuple(layer.shape[1] for layer in weights[:-1]), getattr(final, "fit_intercept", True)
    conversion = _conversion(final, rows, n_weightless, noise_sd)
    model = _behind(parts, rows, conversion.model(Network(hidden, activation, bias)))
    notes = _penalty_notes(kind_of(final), conversion) + _pipeline_notes(parts, model)
    fit = adopt(Problem(model, rows.data), weights, biases, notes)
    _check_predictions(parts, fit, rows, order)
    shuffled = not fit.converged and any(kind_of(step) == "TargetEncoder" for step in leaves(parts.front))
    return replace(fit, notes=fit.notes + (CROSS_FITTED,) * shuffled)


def _of_our_estimator(parts: Parts, problem: Problem) -> MapFit:
    """Its own mode, or the mode of the model whose posterior it sampled."""
    final, notes = parts.steps[-1], _pipeline_notes(parts, problem.model)
    if not isinstance(final.result_, MapFit):
        fit = find_mode(problem, final.result_.seed, n_jobs=final.n_jobs)
        return replace(fit, notes=notes + fit.notes)
    if isinstance(problem.model.function, Preprocessed):
        return record_given(problem, final.result_.parameters, notes)
    check_same_rows(problem, final.result_)
    return replace(final.result_, notes=notes + final.result_.notes)


def from_sklearn(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    noise_sd: float | None = None,
    drop_missing: bool = False,
    sample_weight: Any = None,
    exposure: str | None = None,
) -> MapFit:
    """A `MapFit` that holds a fitted estimator's own weights. Its `.converged` says whether they are a mode.

    Args:
        estimator: A penalised linear model or MLP, alone, in a search, or at the end of any pipeline.
        X, y: The rows that it was fitted to, as they were given to it.
        noise_sd: For regression, in the target's units. Left out, it is learned with the prior tied to it.
        drop_missing: Leave out rows with missing values, which the estimator cannot have seen.
        sample_weight: The row weights that its `fit` was given. Its `class_weight` is read, and multiplies them.
        exposure: For a Poisson fit of count/exposure with the exposure as its weight: the name of that column of X.
            `y` is then the counts.
    """
    parts, options = take_apart(estimator), {"drop_missing": drop_missing, "sample_weight": sample_weight}
    final = parts.steps[-1]
    if parts.ends_in_ours:
        require_fitted(final)
        if noise_sd is not None or exposure is not None:
            raise InputError(f"A {type(final).__name__} has its own model; leave out noise_sd and exposure.")
        if len(parts.steps) == 1 and parts.target is None:
            return _of_our_estimator(parts, bind(final.model_, X, y, drop_missing, sample_weight))
        rows = read_for(parts, X, y, None, **options)
        return _of_our_estimator(parts, Problem(_behind(parts, rows, final.model_), rows.data))
    check_supported(final)
    rows = read_for(parts, X, y, exposure, **options)
    if isinstance(X, Dataset):  # its weights are final
        return _of_their_estimator(parts, rows, 0, noise_sd)
    data, n_weightless = _as_weighted(final, rows.data, y, sample_weight)
    return _of_their_estimator(parts, rows._replace(data=data), n_weightless, noise_sd)


def row_weights(estimator: Any, X: Any, y: Any, drop_missing: bool, sample_weight: Any) -> Any:
    """`sample_weight` times the estimator's class weights, for each row of X."""
    parts = take_apart(estimator)
    if getattr(parts.steps[-1], "class_weight", None) is None or isinstance(X, Dataset):
        return sample_weight
    data = read_for(parts, X, y, None, drop_missing=drop_missing, sample_weight=sample_weight).data
    weights = np.full(len(y), 1.0 if sample_weight is None else sample_weight, float)
    weights[slice(None) if data.kept is None else data.kept] = _as_weighted(parts.steps[-1], data, y, sample_weight)[
        0
    ].weights
    return weights


def _weight_argument(estimator: Any) -> str:
    """What `fit` calls the row weights of the final step."""
    if hasattr(estimator, "steps"):
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator.steps[-1][1])}"
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return "sample_weight" if inner is None else _weight_argument(inner)


def refit(estimator: Any, model: Model, data: Dataset) -> Model:
    """What a clone of the estimator settles on, given some of the rows on which it settled on `model`."""
    fresh, options, function = unfitted(estimator), {}, model.function
    rows = Reading(data, function.steps.cells if isinstance(function, Preprocessed) else None, model.impute, None)
    if data.weights is not None:  # they include any class weights
        fresh.set_params(**{name: None for name in fresh.get_params() if name.endswith("class_weight")})
        options = {_weight_argument(fresh): data.weights}
    with repeatable():
        parts = take_apart(fresh.fit(rows.table(data), labels_of(data), **options))
    if parts.ends_in_ours:
        return _behind(parts, rows, parts.steps[-1].model_) if rows.cells else parts.steps[-1].model_
    return _of_their_estimator(parts, rows).given_model
