"""Taking a fitted search or pipeline apart, into its final estimator and the terms that it sees."""

from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.errors import InputError
from priorreg.functions.terms import Terms


def kind_of(thing: Any) -> str:
    """The name of the nearest class that scikit-learn itself defines, unless that is only a base."""
    for cls in type(thing).__mro__:
        if cls.__module__.startswith("sklearn.") and cls.__module__ != "sklearn.base":
            return type(thing).__name__ if cls.__name__.startswith("_") else cls.__name__
    return type(thing).__name__


def require_fitted(thing: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(thing)
    except NotFittedError:
        raise InputError(f"This {type(thing).__name__} is not fitted yet; call its `fit` on X and y first.") from None


def unwrap(estimator: Any) -> tuple[list[Any], bool]:
    """The steps in order, without the pipelines and searches around them, and whether a search chose any."""
    if estimator is None or isinstance(estimator, str):
        return [], False
    if kind_of(estimator) == "Pipeline":
        parts = [unwrap(step) for _, step in estimator.steps]
        return [step for steps, _ in parts for step in steps], any(searched for _, searched in parts)
    if kind_of(estimator).endswith("SearchCV"):
        require_fitted(estimator)
        if not hasattr(estimator, "best_estimator_"):
            raise InputError(f"This {kind_of(estimator)} has refit=False, so it holds no weights; use refit=True.")
        return unwrap(estimator.best_estimator_)[0], True
    return [estimator], False


def _centre_and_scale(step: Any) -> tuple[Any, Any]:
    """A scaler as (x - centre) / scale."""
    kind = kind_of(step)
    if getattr(step, "clip", False):
        raise InputError(f"{kind}(clip=True) is not a plain shift and scale on new rows; use clip=False.")
    if kind == "MinMaxScaler":
        return -step.min_ / step.scale_, 1 / step.scale_
    centre = getattr(step, "mean_" if getattr(step, "with_mean", False) else "center_", None)
    return 0.0 if centre is None else centre, 1.0 if step.scale_ is None else step.scale_


def terms_of(steps: list[Any]) -> Terms | None:
    """What the scalers and polynomial features in front of an estimator do, or None if there are none."""
    terms, expanded = Terms(), False
    for step in steps:
        kind = kind_of(step)
        if kind in ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"):
            require_fitted(step)
            centre, scale = (np.asarray(part, float) for part in _centre_and_scale(step))
            names = ("term_centre", "term_scale") if expanded else ("centre", "scale")
            first_centre, first_scale = (np.asarray(getattr(terms, name)) for name in names)
            both = first_centre + centre * first_scale, first_scale * scale
            terms = replace(terms, **dict(zip(names, both, strict=True)))
        elif kind == "PolynomialFeatures" and not expanded:
            lowest, degree = step.degree if np.ndim(step.degree) else (1, step.degree)
            shape = {"powers": not step.interaction_only, "constant": step.include_bias}
            terms, expanded = replace(terms, degree=degree, lowest=max(lowest, 1), **shape), True
        else:
            raise InputError(
                f"The pipeline's {kind} step is not supported: only scalers and one PolynomialFeatures can be part "
                "of the model. Give the final step, pipeline[-1], with the rows pipeline[:-1].transform(X)."
            )
    return None if terms == Terms() else terms
