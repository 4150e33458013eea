"""The public `compare`, which also takes a fitted scikit-learn estimator."""

from functools import wraps
from typing import Any

from priorreg.comparison.compare import compare as compare_model
from priorreg.comparison.result import Comparison
from priorreg.interop.from_sklearn import from_sklearn


@wraps(compare_model, assigned=("__doc__",))
def compare(model: Any, X: Any, y: Any = None, **options: Any) -> Comparison:
    if hasattr(model, "get_params"):
        model = from_sklearn(model, X, y, drop_missing=options.get("drop_missing", False))
    return compare_model(model, X, y, **options)
