"""The PyMC model, which is the reference that the other routes are held to."""

from typing import Any

import numpy as np

from priorreg.model.functions import forward
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import anchors

SHARED_INTERCEPTS = "class_intercepts"


def variable_name(problem: Problem, block_name: str) -> str:
    """The name of a block's free variable. Three or more classes' intercepts are centred afterwards."""
    shared = problem.shares_intercepts and block_name == problem.blocks[-1].name
    return SHARED_INTERCEPTS if shared else block_name


def build(problem: Problem) -> Any:
    import pymc as pm
    import pytensor.tensor as pt

    likelihood, design, anchored = problem.likelihood, problem.design, anchors(problem)
    last = len(design.sizes) - 2
    with pm.Model() as model:
        sd = problem.noise_sd(problem.typical_log_scales)
        if problem.learns_noise:
            sd = problem.scale_priors["noise_sd"].to_pymc("noise_sd", ()) / design.scaler.y_scale
        variables = {}
        for block in problem.blocks:
            name, prior, value = variable_name(problem, block.name), block.prior, None
            if block.scale_prior is not None:
                value = block.scale_prior.to_pymc(block.scale_name, block.scale_shape)
            elif problem.owner[block.start] == 0:
                value = likelihood.loss_per_nat(sd)
            else:
                prior = prior.at(problem.loss_per_nat(problem.typical_log_scales))
            variables[name] = prior.to_pymc(name, block.shape, value)
            if anchored[block.span].any():
                idle = variables[name].ravel()[np.flatnonzero(anchored[block.span])]
                pm.Potential(f"{name}_anchor", -0.5 * pt.sum(idle**2))
        if SHARED_INTERCEPTS in variables:
            intercepts = variables[SHARED_INTERCEPTS]
            variables[f"biases_{last}"] = pm.Deterministic(f"biases_{last}", intercepts - intercepts.mean())
        if "mean_intercept" in variables:
            both = pt.concatenate([variables["mean_intercept"], variables["log_sd_intercept"]])
            variables[f"biases_{last}"] = pm.Deterministic(f"biases_{last}", both)
        weights, biases = ([variables.get(f"{kind}_{k}") for k in range(last + 1)] for kind in ("weights", "biases"))
        outputs = forward(design.function.activation, weights, biases, pt.as_tensor(problem.X), pt)
        likelihood.to_pymc("y", pt.specify_shape(outputs, (None, design.sizes[-1])), problem.y, sd)
    return model


def to_pymc(model: Model, X: Any, y: Any = None) -> Any:
    """An ordinary `pm.Model` of the scaled problem, with variables `weights_0`, `biases_0`, `weights_1`, ...

    A learned noise sd is `noise_sd`, in the target's units, and a learned scale is like `weights_0_scale`.
    A model with no proper posterior is built too, as it still has a mode.
    """
    return build(bind(model, X, y))
