"""Reading a fitted scikit-learn estimator's convention, strength, function and weights."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.conventions import NO_PRIOR, Conversion, to_prior
from priorreg.conventions.table import CONVENTIONS
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.interop.sklearn_steps import kind_of, require_fitted

Reading = tuple[str, dict[str, Any]]


def _refuse(estimator: Any, setting: str, reason: str) -> InputError:
    return InputError(f"{kind_of(estimator)} with {setting} has no exact prior: {reason}.")


def _chosen(estimator: Any, name: str) -> float:
    """The value that cross-validation chose, or else the one that was set."""
    value = getattr(estimator, f"{name}_") if hasattr(estimator, f"{name}_") else getattr(estimator, name)
    return float(np.ravel(value)[0] or 0.0)


def _least_squares(convention: str, *names: str) -> Callable[[Any, int], Reading]:
    def read(estimator: Any, n_rows: int) -> Reading:
        strengths = {name: _chosen(estimator, name) for name in names} or {"alpha": 0.0}
        return convention, strengths | {"lower": 0.0 if getattr(estimator, "positive", False) else None}

    return read


def _logistic(estimator: Any, n_rows: int) -> Reading:
    settings = estimator.get_params()
    if not settings.get("refit", True):
        raise _refuse(estimator, "refit=False", "its weights are an average of fits with different strengths")
    # Version 1.10 renamed C to alpha, its inverse, and marks an argument that was left out with a word.
    uses_alpha = hasattr(estimator, "alpha_") or ("alpha" in settings and isinstance(settings["C"], str))
    strength = {"alpha": _chosen(estimator, "alpha")} if uses_alpha else {"C": _chosen(estimator, "C")}
    penalty = settings.get("penalty", "elasticnet")
    if penalty is None:
        strength = {"alpha": 0.0}
    strength["l1_ratio"] = float(penalty == "l1") if penalty in ("l1", "l2", None) else _chosen(estimator, "l1_ratio")
    if estimator.solver != "liblinear":
        return "sklearn.LogisticRegression", strength
    scaling = settings.get("intercept_scaling")
    # The CV form scores its folds with intercept_scaling, and then refits without it.
    given = estimator.fit_intercept and not isinstance(scaling, str) and kind_of(estimator) == "LogisticRegression"
    return "sklearn.liblinear", strength | {"intercept_scaling": scaling if given else None}


def _require_loss(estimator: Any, wanted: str) -> None:
    if (loss := getattr(estimator, "loss", wanted)) != wanted:
        reason = f"that loss is not the likelihood of any model here; refit with loss={wanted!r}"
        raise _refuse(estimator, f"loss={loss!r}", reason)


def _sgd(estimator: Any, n_rows: int) -> Reading:
    classes = getattr(estimator, "classes_", ())
    _require_loss(estimator, "log_loss" if len(classes) else "squared_error")
    if len(classes) > 2:
        reason = "it fits each class against the rest, which is not one likelihood; use LogisticRegression"
        raise _refuse(estimator, f"{len(classes)} classes", reason)
    share = estimator.l1_ratio if estimator.penalty == "elasticnet" else float(estimator.penalty == "l1")
    alpha = 0.0 if estimator.penalty is None else estimator.alpha
    return f"sklearn.{kind_of(estimator)}", {"alpha": alpha, "l1_ratio": share}


def _mlp(estimator: Any, n_rows: int) -> Reading:
    counts = getattr(estimator, "loss", None) == "poisson"
    if not counts:
        _require_loss(estimator, "log_loss" if hasattr(estimator, "classes_") else "squared_error")
    size = n_rows if estimator.solver == "lbfgs" else None if estimator.batch_size == "auto" else estimator.batch_size
    return f"sklearn.{kind_of(estimator)}{'_poisson' * counts}", {"alpha": estimator.alpha, "batch_size": size}


def _glm(estimator: Any, n_rows: int) -> Reading:
    power, link = getattr(estimator, "power", None), getattr(estimator, "link", "log")
    if power not in (None, 1, 2) or link == "identity":
        raise _refuse(estimator, f"power={power}, link={link!r}", "only powers 1 and 2 with a log link are read")
    kind = {1: "PoissonRegressor", 2: "GammaRegressor", None: kind_of(estimator)}[power]
    return f"sklearn.{kind}", {"alpha": estimator.alpha}


READERS: dict[str, Callable[[Any, int], Reading]] = {
    name: reader
    for names, reader in {
        "LinearRegression": _least_squares("sklearn.Ridge"),
        "Ridge RidgeCV": _least_squares("sklearn.Ridge", "alpha"),
        "Lasso LassoCV LassoLars LassoLarsCV LassoLarsIC": _least_squares("sklearn.Lasso", "alpha"),
        "ElasticNet ElasticNetCV": _least_squares("sklearn.ElasticNet", "alpha", "l1_ratio"),
        "LogisticRegression LogisticRegressionCV": _logistic,
        "PoissonRegressor GammaRegressor TweedieRegressor": _glm,
        "SGDRegressor SGDClassifier": _sgd,
        "MLPRegressor MLPClassifier": _mlp,
    }.items()
    for name in names.split()
}


def check_supported(estimator: Any) -> None:
    """Refuse an estimator that is not a fitted, penalised likelihood for one target."""
    if kind_of(estimator) not in READERS:
        raise InputError(
            f"{kind_of(estimator)} has no exact prior here: it is not a penalised likelihood "
            f"that priorreg can read. Give a priorreg.Model, or one of {', '.join(READERS)}."
        )
    require_fitted(estimator)
    if getattr(estimator, "early_stopping", False) and getattr(estimator, "solver", None) != "lbfgs":
        raise _refuse(estimator, "early_stopping=True", NO_PRIOR["early_stopping"])
    n_outputs = layers_of(estimator)[0][-1].shape[1]
    softmax = hasattr(estimator, "classes_") and getattr(estimator, "out_activation_", "softmax") == "softmax"
    if n_outputs > 1 and not softmax:
        raise InputError(f"This {kind_of(estimator)} has {n_outputs} targets; fit one estimator to each.")


def with_class_weights(estimator: Any, data: Dataset, order: Array, weightless: Any) -> Dataset:
    """The rows with the weights that the estimator gave them.

    `order` places each class among the estimator's, and `weightless` has the labels of rows of zero weight.
    """
    if getattr(estimator, "class_weight", None) is None:
        return data
    from sklearn.utils.class_weight import compute_class_weight

    classes, places = estimator.classes_, order[data.y.astype(int)]
    labels, counted = classes[places], data.weights
    if kind_of(estimator) == "SGDClassifier":  # its "balanced" counts rows, and not their weights
        labels, counted = np.concatenate([labels, np.asarray(weightless, labels.dtype)]), None
    weights = compute_class_weight(estimator.class_weight, classes=classes, y=labels, sample_weight=counted)
    if not weights.all():
        raise _refuse(estimator, "a class_weight of zero", "that class then has no rows; leave it out and refit")
    return replace(data, weights=weights[places] * (1.0 if data.weights is None else data.weights))


def conversion_of(estimator: Any, data: Dataset, n_weightless: int, noise_sd: float | None) -> Conversion:
    """The priors that the estimator's penalty stands for. It also saw so many rows of zero weight."""
    n_rows = data.n_rows + n_weightless
    convention, arguments = READERS[kind_of(estimator)](estimator, n_rows)
    if noise_sd is not None and CONVENTIONS[convention].scale_fact != "noise_sd":
        raise InputError(f"noise_sd is {noise_sd!r}, but a {kind_of(estimator)} has no noise sd; leave it out.")
    total_weight = data.n_rows if data.weights is None else data.weights.sum()
    return to_prior(convention, n_rows=n_rows, total_weight=total_weight, noise_sd=noise_sd, **arguments)


def layers_of(estimator: Any) -> tuple[list[Array], list[Array]]:
    """The weights (in, out) and biases (out,) by layer."""
    if hasattr(estimator, "coefs_"):
        return list(estimator.coefs_), list(estimator.intercepts_)
    coefficients = estimator.coef_.toarray() if hasattr(estimator.coef_, "toarray") else estimator.coef_
    weights = np.atleast_2d(coefficients).T
    return [weights], [np.broadcast_to(estimator.intercept_, weights.shape[1:])]
