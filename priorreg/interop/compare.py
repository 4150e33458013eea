"""The public `compare`, which also takes a fitted scikit-learn estimator."""

from dataclasses import replace
from functools import partial, wraps
from numbers import Integral
from typing import Any

from priorreg.comparison.compare import Tuned
from priorreg.comparison.compare import compare as compare_model
from priorreg.comparison.result import Comparison
from priorreg.data import Dataset
from priorreg.data.groups import split_off
from priorreg.interop.from_sklearn import CHOSEN_ON_THESE_ROWS, fit_if_estimator, from_sklearn
from priorreg.model.model import Model
from priorreg.progress import shown
from priorreg.results.map_fit import MapFit

CHOSEN_AGAIN = "Its settings were chosen by cross-validation, so they are chosen again within each fold."
#: What stands in for an estimator's own splits where those cannot be used on a fold's rows.
INNER_FOLDS = 5


def as_fit(model: Any, X: Any, y: Any, options: dict[str, Any]) -> Any:
    """As `fit_if_estimator`. A column named as `groups` is a feature only if the estimator was fitted with it."""
    if isinstance(groups := options.get("groups"), str) and hasattr(model, "get_params"):
        X = split_off(X, groups, keep=groups in getattr(model, "feature_names_in_", ()))[0]
    return fit_if_estimator(model, X, y, options.get("drop_missing", False))


def _choose_again(estimator: Any, rows: Dataset) -> Model:
    """The model that the estimator settles on when it sees these rows alone."""
    from sklearn.base import clone

    y = rows.y if rows.classes is None else rows.classes[rows.y.astype(int)]
    fresh = clone(estimator)
    for name, splits in fresh.get_params().items():
        if name.rpartition("__")[2] != "cv" or splits is None or isinstance(splits, Integral):
            continue
        # Lists of positions, and splitters that need groups or fixed places, describe the whole table.
        if not hasattr(splits, "split") or any(word in type(splits).__name__ for word in ("Group", "Predefined")):
            fresh.set_params(**{name: INNER_FOLDS})
    return from_sklearn(fresh.fit(rows.X, y), rows, None).given_model


@wraps(compare_model, assigned=("__doc__",))
def compare(model: Any, X: Any, y: Any = None, **options: Any) -> Comparison:
    fit = as_fit(model, X, y, options)
    if fit is not model and isinstance(fit, MapFit) and CHOSEN_ON_THESE_ROWS in fit.notes:
        notes = tuple(note for note in fit.notes if note != CHOSEN_ON_THESE_ROWS)
        fit = replace(fit, notes=notes + (CHOSEN_AGAIN,) * (options.get("test") is None))
        fit = Tuned(fit, partial(_choose_again, model))
    with shown(options.pop("progress", None)) as progress:
        return compare_model(fit, X, y, progress=progress, **options)
