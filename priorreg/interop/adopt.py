"""Another library's weights as a `MapFit`, under a model that has a posterior."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.conventions.convert import bounded
from priorreg.errors import ImproperPosteriorError
from priorreg.model.problem import Problem
from priorreg.model.propriety import check_proper, flat_parameters
from priorreg.priors import Gaussian
from priorreg.results.map_fit import MapFit
from priorreg.training.assess import explained, record_given


def _power_of_ten(values: Any) -> Any:
    return 10.0 ** np.ceil(np.log10(values))


def _is_proper(problem: Problem) -> bool:
    try:
        check_proper(problem)
    except ImproperPosteriorError:
        return False
    return True


def _made_proper(problem: Problem, theta: Array) -> tuple[Problem, tuple[str, ...]]:
    """The problem with a wide prior in place of any flat one that leaves it without a posterior, and a note."""
    model, design = problem.model, problem.design
    if _is_proper(problem):
        return problem, ()
    flat_weights = design.unpack(flat_parameters(problem))[0][0].any()
    weights, biases = design.unpack(theta)

    def covering(layers: list[Array]) -> Gaussian:
        return Gaussian(float(math.ceil(max(10.0, *(3 * np.abs(values).max() for values in layers)))))

    if not design.is_linear:
        model = replace(
            model, bias_prior=covering(biases[:-1]), prior=covering(weights) if flat_weights else model.prior
        )
        change = f"The hidden biases are unpenalised, which leaves no proper posterior, so they get {model.bias_prior}"
        change += f" and the unpenalised weights get {model.prior}" * bool(flat_weights)
    elif flat_weights:
        reach, spreads = 100 * problem.y.std() if design.classes is None else 10.0, problem.X.std(axis=0)
        sizes = np.where(spreads > 1e-12 * np.abs(problem.X[0]), spreads, np.abs(problem.X[0]))
        sds = _power_of_ten(reach / np.where(sizes > 0, sizes, 1.0))
        wide = Gaussian(sds[:, None] if np.ptp(sds) else sds[0])
        model = replace(model, prior=bounded(wide, *model.prior.support))
        change = (
            "The data do not pin down the unpenalised weights, which leaves no proper posterior, so each gets a "
            f"Gaussian prior with an sd of at least {reach:.3g} over its column's sd"
        )
    else:
        return problem, ()
    wider = Problem(model, problem.data)
    note = f"{change}. That wide prior is an addition to the model that was fitted."
    return (wider, (note,)) if _is_proper(wider) else (problem, ())


def adopt(exact: Problem, weights: list[Array], biases: list[Array] | None, notes: tuple[str, ...]) -> MapFit:
    """`exact` is what the library minimised. A mode of that counts as converged, whatever prior has to be added."""
    theta = exact.design.pack(weights, biases)
    problem, added = _made_proper(exact, theta)
    fit = record_given(problem, theta, notes + added)
    if added and not fit.converged and (own := record_given(exact, theta)).converged:
        note = "The weights are a mode of the library's own objective, which is what `converged` reports."
        fit = replace(fit, converged=True, excess=own.excess, subgradient=own.subgradient, notes=(*fit.notes, note))
    return explained(fit)
