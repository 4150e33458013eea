"""Choosing the coordinates that a chain moves in. The choice changes its speed, never its distribution."""

import dataclasses

import numpy as np

from priorreg.arrays import Array
from priorreg.kernel.cost import gradient_work
from priorreg.kernel.target import Parametrisation, Target, can_collapse
from priorreg.model.problem import Problem
from priorreg.model.propriety import prior_precision
from priorreg.training.curvature import Curvature, cholesky

#: The widest last hidden layer, and the most linear terms, for which dense algebra at each step pays.
WIDEST_COLLAPSE, MOST_WHITENED = 64, 1000
#: Roughly the precision that one row gives to a hidden node's input.
ROW_PRECISION = 0.1


def plain_choice(problem: Problem) -> Parametrisation:
    """The part of the choice that sets the cost of a gradient."""
    collapse = can_collapse(problem) and problem.design.sizes[-2] <= WIDEST_COLLAPSE
    if collapse and problem.design.function.activation == "relu" and not problem.learns_prior_scales:
        # Kinks limit the step size either way, and fixed scales leave no funnel to remove.
        collapse = gradient_work(problem, single=True, collapse=True) < 2 * gradient_work(problem, single=True)
    return Parametrisation(np.float64 if problem.is_least_squares else np.float32, collapse)


def is_whitened(problem: Problem) -> bool:
    return problem.design.is_linear and problem.n_parameters <= MOST_WHITENED


def step_work(problem: Problem, how: Parametrisation) -> float:
    return gradient_work(problem, single=how.dtype == np.float32, collapse=how.collapse, whitened=is_whitened(problem))


def in_double(how: Parametrisation) -> Parametrisation:
    return dataclasses.replace(how, dtype=np.float64)


def prior_sds(problem: Problem, log_scales: Array) -> Array:
    """Roughly, and at most 10."""
    return 1 / np.sqrt(prior_precision(problem, log_scales) + 1e-2)


def _noncentring(problem: Problem, curvature: Curvature, precision: Array, collapse: bool) -> Array:
    """Parameters that the data pin down stay centred; those that the prior rules move with their scale."""
    if not problem.learns_prior_scales:
        return np.zeros(problem.n_scales)
    vague = precision * curvature.local(precision, np.ones(len(precision), bool)).variances
    noncentring = np.minimum(2 * problem.to_values(vague) / np.maximum(problem.to_values(np.ones(len(vague))), 1), 1)
    is_integrated_out = problem.to_values(collapse * (np.arange(len(vague)) >= problem.design.last_layer.start)) > 0
    return noncentring * problem.of_priors * ~is_integrated_out


def _whitening(hessian: Array) -> Array:
    """A lower-triangular square root of the inverse."""
    factor, scaling = cholesky(hessian[::-1, ::-1])
    return np.tril((scaling[:, None] * np.linalg.inv(factor).T)[::-1, ::-1])


def parametrise(problem: Problem, theta: Array, log_scales: Array, curvature: Curvature) -> Parametrisation:
    """For a chain near `theta`. A linear model's coordinates make its posterior near a standard normal."""
    how, precision = plain_choice(problem), prior_precision(problem, log_scales)
    how = dataclasses.replace(
        how, noncentring=(noncentring := _noncentring(problem, curvature, precision, how.collapse))
    )
    if not is_whitened(problem):
        return how
    low, high = problem.unit_penalty.low, problem.unit_penalty.high
    nearest = np.minimum(theta - low, high - theta)
    bounded = np.isfinite(nearest)
    slope = np.exp(problem.to_parameters(noncentring * log_scales))  # of each parameter in its coordinate
    slope[bounded] = (np.where(np.isinf(low), -nearest, nearest)[bounded]) * (
        1 - nearest[bounded] / (high - low)[bounded]
    )
    hessian = (curvature.dense + np.diag(precision)) * slope * slope[:, None] + np.diag(0.5 * bounded)
    shift = Target(problem, in_double(how)).coordinates(theta, log_scales)
    return dataclasses.replace(how, shift=shift[:, None], whitening=_whitening(hessian))


def whiten_inputs(problem: Problem, log_scales: Array) -> Parametrisation:
    """For a network on a long table, whose rows rule its first layer. Every node gets the same whitening."""
    inputs = np.column_stack([problem.X, np.ones((problem.n_rows, int(problem.design.function.bias)))])
    precision = prior_precision(problem, log_scales)[: problem.design.offsets[1]].reshape(inputs.shape[1], -1)
    whitening = _whitening(ROW_PRECISION * inputs.T @ inputs + np.diag(precision.mean(axis=1)))
    return dataclasses.replace(plain_choice(problem), shift=np.zeros(precision.shape), whitening=whitening)
