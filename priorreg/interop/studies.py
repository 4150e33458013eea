"""The public studies, which also take a fit or a fitted scikit-learn estimator in place of a model."""

from functools import wraps
from typing import Any

from priorreg.data.groups import split_off
from priorreg.interop.compare import as_fit
from priorreg.progress import shown
from priorreg.results.map_fit import MapFit
from priorreg.studies.compare_priors import compare_priors as compare_priors_of_model
from priorreg.studies.overfitting import trace_overfitting as trace_model
from priorreg.studies.overfitting_result import Overfitting
from priorreg.studies.prior_table import PriorTable
from priorreg.studies.sweep import sweep as sweep_model
from priorreg.studies.sweep_result import Sweep


def _implied(model: Any, X: Any, y: Any, options: dict[str, Any]) -> Any:
    model = as_fit(model, X, y, options)
    if not isinstance(model, MapFit):
        return model
    if isinstance(groups := options.get("groups"), str) and groups in model.design.columns.names:
        options["groups"] = split_off(X, groups, keep=True)[1]  # the fit has it as a feature, so it stays one
    return model.given_model


@wraps(sweep_model, assigned=("__doc__",))
def sweep(model: Any, X: Any, y: Any = None, **options: Any) -> Sweep:
    with shown(options.pop("progress", None)) as progress:
        return sweep_model(_implied(model, X, y, options), X, y, progress=progress, **options)


@wraps(compare_priors_of_model, assigned=("__doc__",))
def compare_priors(model: Any, X: Any, y: Any = None, **options: Any) -> PriorTable:
    with shown(options.pop("progress", None)) as progress:
        return compare_priors_of_model(_implied(model, X, y, options), X, y, progress=progress, **options)


@wraps(trace_model, assigned=("__doc__",))
def trace_overfitting(model: Any, X: Any, y: Any = None, **options: Any) -> Overfitting:
    with shown(options.pop("progress", None)) as progress:
        return trace_model(_implied(model, X, y, options), X, y, progress=progress, **options)
