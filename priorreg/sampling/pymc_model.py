"""The PyMC model, which is the reference that the other routes are held to."""

import math
from typing import Any

import numpy as np

from priorreg.functions import forward
from priorreg.likelihoods import Given
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import anchors

SHARED_INTERCEPTS = "class_intercepts"


def variable_name(problem: Problem, block_name: str) -> str:
    """The name of a block's free variable. Three or more classes' intercepts are centred afterwards."""
    shared = problem.shares_intercepts and block_name == list(problem.blocks)[-1]
    return SHARED_INTERCEPTS if shared else block_name


def _parameters(problem: Problem, scale: Any) -> dict[str, Any]:
    """A variable for each layer's weights and biases, by name. `scale` is the likelihood's own, scaled."""
    import pymc as pm
    import pytensor.tensor as pt

    anchored, priors, layers = anchors(problem), problem.scale_priors, dict[str, list[Any]]()
    for block in problem.blocks.values():
        name, prior, value = variable_name(problem, block.name), block.prior, None
        if block.scales:
            value = math.prod(
                priors[each.name].to_pymc(each.name, each.index.shape) / each.unit for each in block.scales
            )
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


def build(problem: Problem) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    likelihood, design, rows, own = problem.likelihood, problem.design, problem.rows, problem.own_scale
    with pm.Model() as model:
        scale = problem.likelihood_scale(problem.typical_log_scales)
        if own:
            scale = problem.scale_priors[own.name].to_pymc(own.name, ()) / own.unit
        variables, layers = _parameters(problem, scale), range(len(design.sizes) - 1)
        weights, biases = ([variables.get(f"{kind}_{k}") for k in layers] for kind in ("weights", "biases"))
        outputs = forward(design.function.activation, weights, biases, pt.as_tensor(problem.X), pt)
        given = Given(pt.specify_shape(outputs, (None, design.sizes[-1])), scale, rows.exposure)
        distribution, arguments = likelihood.to_pymc(given)
        y = rows.y.astype(int) if likelihood.has_classes or likelihood.is_discrete else rows.y
        distribution("y", **arguments, observed=y)
        if rows.counts is not None:
            pm.Potential("y_repeats", (rows.counts - 1) @ pm.logp(distribution.dist(**arguments), y))
    return model


def to_pymc(model: Model, X: Any, y: Any = None, *, sample_weight: Any = None) -> Any:
    """An ordinary `pm.Model` of the scaled problem, with variables `weights_0`, `biases_0`, `weights_1`, ...

    A learned noise sd is `noise_sd`, in the target's units, and a learned scale is like `weights_0_scale`.
    A model with no proper posterior is built too, as it still has a mode.
    """
    return build(bind(model, X, y, sample_weight=sample_weight))
