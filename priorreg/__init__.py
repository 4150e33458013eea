"""A penalty is a prior: compare a penalised fit with the posterior of the same model.

Names load on first use, so importing the package is quick.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_NAMES = {
    "errors": "ConvergenceWarning FitError ImproperPosteriorError InputError",
    "priors": "ElasticNet Flat Gaussian L1 L1L2 L2 Laplace Prior Truncated Uniform HalfCauchy HalfNormal LogNormal",
    "functions": "Network Polynomial Splines Terms",
    "priors.smooth": "Smooth",
    "priors.group_lasso": "GroupL1 GroupLaplace",
    "priors.horseshoe": "Horseshoe",
    "likelihoods": "Binomial Categorical Gamma GaussianNoise LaplaceNoise NegativeBinomial Poisson StudentNoise "
    "VaryingNoise",
    "model.model": "Model",
    "data": "as_dataset",
    "conventions": "Conversion equivalents to_penalty to_prior",
    "results.map_fit": "MapFit",
    "results.posterior": "Posterior",
    "training.descent": "train",
    "training.rules": "StepDecay",
    "training.steps": "TrainingState",
    "training.assess": "from_weights",
    "training.search": "fit_map",
    "training.prune": "prune",
    "sampling.diagnostics": "diagnose",
    "sampling.prior_draws": "sample_prior",
    "sampling.pymc_model": "to_pymc",
    "sampling.sample": "sample_posterior",
    "interop.compare": "compare",
    "interop.studies": "compare_priors sweep trace_overfitting",
    "interop.from_sklearn": "from_sklearn",
    "interop.attach": "attach",
    "interop.torch": "from_torch",
    "estimators": "PriorClassifier PriorRegressor",
    "comparison.prior_checks": "check_prior",
    "comparison.result": "Comparison",
    "studies.sweep_result": "Sweep",
    "studies.prior_table": "PriorTable",
    "studies.overfitting_result": "Overfitting",
    "interop.storage.netcdf": "load save",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
_MODULES = ("datasets", "plots")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"priorreg.{name}")
    if name in _HOMES:
        return getattr(import_module(f"priorreg.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'priorreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
