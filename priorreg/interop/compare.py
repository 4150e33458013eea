"""The public `compare`, which also takes a fitted scikit-learn estimator."""

from functools import wraps
from typing import Any

from priorreg.comparison.compare import compare as compare_model
from priorreg.comparison.result import Comparison
from priorreg.interop.from_sklearn import fit_if_estimator


@wraps(compare_model, assigned=("__doc__",))
def compare(model: Any, X: Any, y: Any = None, **options: Any) -> Comparison:
    return compare_model(fit_if_estimator(model, X, y, options.get("drop_missing", False)), X, y, **options)
