"""The PyMC model, which is the reference that the other routes are held to."""

import math
from typing import Any

import numpy as np

from priorreg.functions import Preprocessed, forward
from priorreg.likelihoods import Given
from priorreg.model.layout import Learned
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import anchors
from priorreg.priors import ScalePrior
from priorreg.results.export import SHARED_INTERCEPTS, variable_name


def _learned(value: Learned, prior: ScalePrior) -> Any:
    """A variable in users' units and in the shape of `.learned`, turned into the one that the scaled problem needs."""
    return prior.to_pymc(value.name, value.shape).reshape(value.index.shape) / value.unit


def _parameters(problem: Problem, scale: Any) -> dict[str, Any]:
    """A variable for each layer's weights and biases, by name. `scale` is the likelihood's own, scaled."""
    import pymc as pm
    import pytensor.tensor as pt

    anchored, priors, layers = anchors(problem), problem.scale_priors, dict[str, list[Any]]()
    for block in problem.blocks.values():
        name, prior, value = variable_name(problem, block.name), block.prior, None
        if block.scales:
            value = math.prod(_learned(each, priors[each.name]) for each in block.scales)
        elif block.is_tied:
            value = problem.likelihood.loss_per_nat(scale)
        else:
            prior = prior.at(problem.loss_per_nat(problem.typical_log_scales))
        variable = prior.to_pymc(name, block.index.shape, value)
        if (idle := np.flatnonzero(anchored[block.index])).size:
            pm.Potential(f"{name}_anchor", -0.5 * pt.sum(variable.ravel()[idle] ** 2))
        part = variable - variable.mean() if name == SHARED_INTERCEPTS else variable
        layers.setdefault(f"{'biases' if block.is_bias else 'weights'}_{block.layer}", []).append((part, block.index))
    variables = {}
    for name, parts in layers.items():
        variables[name] = parts[0][0]
        if variables[name].name != name:
            order = np.argsort(np.concatenate([index.reshape(len(index), -1)[:, 0] for _, index in parts]))
            variables[name] = pm.Deterministic(name, pt.concatenate([part for part, _ in parts])[order])
    return variables


def _data(problem: Problem) -> tuple[Any, Any, Any]:
    """The inputs, exposures and targets, from variables that `pm.set_data` can change."""
    import pymc as pm
    import pytensor.tensor as pt

    data, design, likelihood = problem.data, problem.design, problem.likelihood
    X = pm.Data("X", np.nan_to_num(data.X))
    X.set_value(data.X)  # PyMC refuses missing cells, which the basis fills
    exposure = None if design.mean_weight is None else pm.Data("sample_weight", data.weights)
    if design.exposure_feature is not None:
        exposure = X[:, design.exposure_feature]
    y = pm.Data("y_observed", data.y.astype(int) if likelihood.has_classes or likelihood.is_discrete else data.y)
    return design.basis.transform(X, pt), exposure, y


def build(problem: Problem, takes_new_rows: bool = False) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    likelihood, design, rows = problem.likelihood, problem.design, problem.rows
    with pm.Model() as model:
        if takes_new_rows and not isinstance(design.function, Preprocessed):  # a pipeline's steps are not symbolic
            inputs, exposure, y = _data(problem)
        else:
            inputs, exposure, y = (
                problem.X if design.has_codes else pt.as_tensor(problem.X),
                rows.exposure,
                problem.data.y,
            )
            y = design.target_transform.forward(y) if design.target_transform else y
        scale = problem.likelihood_scale(problem.typical_log_scales)
        if own := problem.own_scale:
            scale = _learned(own, problem.scale_priors[own.name])
        variables, layers = _parameters(problem, scale), range(len(design.sizes) - 1)
        weights, biases = ([variables.get(f"{kind}_{k}") for k in layers] for kind in ("weights", "biases"))
        factor, shift = likelihood.output_units(design.target_centre, design.target_scale)
        outputs = forward(design.function.activation, weights, biases, inputs, pt) * factor + shift
        given = Given(pt.specify_shape(outputs, (None, design.sizes[-1])), scale * problem.scale_unit, exposure)
        distribution, arguments = likelihood.to_pymc(given)
        distribution("y", **arguments, observed=y, shape=(inputs.shape[0],))
        if rows.counts is not None:
            pm.Potential("y_repeats", (rows.counts - 1) @ pm.logp(distribution.dist(**arguments), y))
    return model


def to_pymc(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None) -> Any:
    """An ordinary `pm.Model`, with the scaled problem's variables `weights_0`, `biases_0`, `weights_1`, ...

    The observed `y` is in the target's units. `pm.set_data` takes new rows as "X", in their own units and with
    text as positions among its levels, and new targets as "y_observed".
    A learned noise sd is `noise_sd`, in the target's units, and a learned scale is like `weights_0_scale`.
    A model with no proper posterior is built too, as it still has a mode.
    """
    return build(bind(model, X, y, sample_weight=sample_weight), takes_new_rows=True)
