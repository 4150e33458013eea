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
from priorreg.interop.from_sklearn import CHOSEN_ON_THESE_ROWS, from_sklearn, refit, row_weights
from priorreg.model.model import Model
from priorreg.progress import shown
from priorreg.results.map_fit import MapFit

CHOSEN_AGAIN = "Its settings were chosen by cross-validation, so they are chosen again within each fold."
#: What stands in for an estimator's own splits where those cannot be used on a fold's rows.
INNER_FOLDS = 5


def as_fit(model: Any, X: Any, y: Any, options: dict[str, Any]) -> Any:
    """An estimator as a `MapFit`, and anything else as it is. Its class weights join the options' row weights.

    A column named as `groups` is a feature only if the estimator was fitted with it.
    """
    if not hasattr(model, "get_params"):
        return model
    if isinstance(groups := options.get("groups"), str):
        X = split_off(X, groups, keep=groups in getattr(model, "feature_names_in_", ()))[0]
    rows = {"drop_missing": options.get("drop_missing", False), "sample_weight": options.get("sample_weight")}
    fit = from_sklearn(model, X, y, **rows)
    if (weights := row_weights(model, X, y, **rows)) is not None:
        options["sample_weight"] = weights
    return fit


def _choose_again(estimator: Any, model: Model, rows: Dataset) -> Model:
    """The model that the estimator settles on when it sees these rows alone."""
    from sklearn.base import clone

    fresh = clone(estimator)
    for name, splits in fresh.get_params().items():
        if name.rpartition("__")[2] != "cv" or splits is None or isinstance(splits, Integral):
            continue
        # Lists of positions, and splitters that need groups or fixed places, describe the whole table.
        if not hasattr(splits, "split") or any(word in type(splits).__name__ for word in ("Group", "Predefined")):
            fresh.set_params(**{name: INNER_FOLDS})
    return refit(fresh, model, rows)


@wraps(compare_model, assigned=("__doc__",))
def compare(model: Any, X: Any, y: Any = None, **options: Any) -> Comparison:
    fit = as_fit(model, X, y, options)
    if fit is not model and isinstance(fit, MapFit) and CHOSEN_ON_THESE_ROWS in fit.notes:
        notes = tuple(note for note in fit.notes if note != CHOSEN_ON_THESE_ROWS)
        fit = replace(fit, notes=notes + (CHOSEN_AGAIN,) * (options.get("test") is None))
        fit = Tuned(fit, partial(_choose_again, model, fit.given_model))
    with shown(options.pop("progress", None)) as progress:
        return compare_model(fit, X, y, progress=progress, **options)
