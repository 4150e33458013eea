"""Taking a fitted search or pipeline apart, into its final estimator and the terms that it sees."""

from dataclasses import replace
from typing import Any, NamedTuple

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


class Parts(NamedTuple):
    """The `steps` in order, whether a search chose any, and the fitted transformer of the `target`, if any."""

    steps: list[Any]
    searched: bool = False
    target: Any = None

    @property
    def ends_in_ours(self) -> bool:
        """Whether the last step is a `PriorRegressor` or a `PriorClassifier`."""
        return any(kind.__module__ == "priorreg.estimators" for kind in type(self.steps[-1]).__mro__)

    @property
    def front(self) -> Any:
        """The steps before the last, as one transformer."""
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import FunctionTransformer

        steps = self.steps[:-1] or [FunctionTransformer()]
        return Pipeline([(f"step{place}", step) for place, step in enumerate(steps)])


def _unwrap(estimator: Any) -> Parts:
    if estimator is None or isinstance(estimator, str):
        return Parts([])
    if kind_of(estimator) == "Pipeline":
        parts = [_unwrap(step) for _, step in estimator.steps]
        steps = [step for part in parts for step in part.steps]
        return Parts(steps, any(part.searched for part in parts), parts[-1].target)
    if kind_of(estimator).endswith("SearchCV"):
        require_fitted(estimator)
        if not hasattr(estimator, "best_estimator_"):
            raise InputError(f"This {kind_of(estimator)} has refit=False, so it holds no weights; use refit=True.")
        return _unwrap(estimator.best_estimator_)._replace(searched=True)
    if kind_of(estimator) == "TransformedTargetRegressor":
        require_fitted(estimator)
        if (inner := _unwrap(estimator.regressor_)).target is not None:
            raise InputError("The target is transformed twice; join the two transforms in one.")
        return inner._replace(target=estimator.transformer_)
    return Parts([estimator])


def take_apart(estimator: Any) -> Parts:
    """An estimator without the pipelines and searches around its steps."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params") or not (parts := _unwrap(estimator)).steps:
        raise InputError(f"estimator is {estimator!r:.60}; give a fitted scikit-learn estimator.")
    return parts


def are_terms(steps: list[Any]) -> bool:
    """Whether the steps only shift, scale and multiply columns, so that coefficients can be had in their units."""
    kinds = [kind_of(step) for step in steps if not getattr(step, "clip", False)]
    plain = [kind for kind in kinds if kind in ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")]
    return len(plain) + ("PolynomialFeatures" in kinds) == len(steps)


def _centre_and_scale(step: Any) -> tuple[Any, Any]:
    """A scaler as (x - centre) / scale."""
    if kind_of(step) == "MinMaxScaler":
        return -step.min_ / step.scale_, 1 / step.scale_
    centre = getattr(step, "mean_" if getattr(step, "with_mean", False) else "center_", None)
    return 0.0 if centre is None else centre, 1.0 if step.scale_ is None else step.scale_


def terms_of(steps: list[Any]) -> Terms | None:
    """What steps that `are_terms` do, or None if there are none."""
    terms, expanded = Terms(), False
    for step in steps:
        if kind_of(step) == "PolynomialFeatures":
            lowest, degree = step.degree if np.ndim(step.degree) else (1, step.degree)
            shape = {"powers": not step.interaction_only, "constant": step.include_bias}
            terms, expanded = replace(terms, degree=degree, lowest=max(lowest, 1), **shape), True
        else:
            require_fitted(step)
            centre, scale = (np.asarray(part, float) for part in _centre_and_scale(step))
            names = ("term_centre", "term_scale") if expanded else ("centre", "scale")
            first_centre, first_scale = (np.asarray(getattr(terms, name)) for name in names)
            both = first_centre + centre * first_scale, first_scale * scale
            terms = replace(terms, **dict(zip(names, both, strict=True)))
    return None if terms == Terms() else terms
