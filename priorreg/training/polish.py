"""Taking one start all the way to a mode, while the learned values settle."""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.training.ascent import Ascent, Point
from priorreg.training.evidence import Evidence
from priorreg.training.linear import linear_mode, refine
from priorreg.training.objective import DENSE_PARAMETERS, Objective

#: Gradients between one look at the curvature and the next.
ROUND_STEPS = 100
#: The most rounds spent on the mode at each set of learned values that is tried.
VISIT_ROUNDS = 3
#: While rounds gain this many nats, single precision serves. A mode is always finished in double precision.
COARSE_GAIN = 0.01
#: The rounding of absolute error, in noise sds, that a search passes through.
ROUNDINGS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


def mode_depends_on_scales(problem: Problem) -> bool:
    """False when the only learned value is a noise sd that every prior is tied to."""
    if problem.learns_prior_scales:
        return True
    untied = (problem.unit_penalty.a + problem.unit_penalty.b > 0) & (~problem.tied)
    return bool(problem.own_scale) and bool(
        untied.any() or not problem.closed_form or not problem.likelihood.loss_power
    )


def round_work(problem: Problem) -> float:
    """What `_round` costs in the units of `kernel.cost`: its steps, its curvature, and the interpreter's share."""
    from priorreg.kernel.cost import gradient_work

    size, work = problem.n_parameters, gradient_work(problem, single=True)
    if size > DENSE_PARAMETERS:
        return 5 * ROUND_STEPS * work
    return max(ROUND_STEPS, size // 2) * gradient_work(problem, single=True, whitened=True) + work * size / 3 + 1e-3


def _round(objective: Objective, theta: Array, tolerance: float, coarse: bool) -> tuple[Array, float]:
    """Quasi-Newton steps, preconditioned by the curvature where that is affordable. Returns the gain too."""
    before, walker = objective.value(theta), objective.coarse() if coarse else objective
    if len(theta) > DENSE_PARAMETERS:
        theta, _ = walker.descend(theta, 5 * ROUND_STEPS, tolerance)
    else:
        local, _ = objective.newton(theta, objective.curvature(theta, local=True), damping=1e-9)
        theta, _ = walker.descend(theta, max(ROUND_STEPS, len(theta) // 2), tolerance, local.covariance())
        if not objective.problem.unit_penalty.free(theta).all():  # plain steps can free a held parameter
            theta, _ = walker.descend(theta, ROUND_STEPS // 2, tolerance)
    return theta, before - objective.value(theta)


def _descend(objective: Objective, theta: Array, n_rounds: int, tolerance: float, path: list[Array]) -> Array:
    if objective.problem.design.is_linear:
        theta = linear_mode(objective, theta)
        if not objective.rounding:
            return theta
    coarse = not objective.problem.design.is_linear and not objective.rounding
    for done in range(n_rounds):
        coarse = coarse and (tolerance >= COARSE_GAIN or done < n_rounds - 2)
        theta, gain = _round(objective, theta, tolerance / 1000, coarse)
        path.append(theta)
        if gain < tolerance and (tolerance >= COARSE_GAIN or not coarse):
            break
        coarse = coarse and gain >= COARSE_GAIN
    return theta


def climb(evidence: Evidence, theta: Array, n_steps: int, path: list[Array]) -> Point:
    """Alternate modes with steps of the learned values, until those stand still."""
    ascent, linear = Ascent(evidence, theta), evidence.problem.design.is_linear
    n_rounds, least_gain, least_move = (1, 1e-6, 1e-6) if linear else (VISIT_ROUNDS, 0.01, 0.01)
    for _ in range(n_steps):
        if ascent.step(_descend(evidence.objective, ascent.best.theta, n_rounds, least_gain, path)) < least_move:
            break
    return ascent.finish()


def polish(objective: Objective, theta: Array, n_rounds: int) -> tuple[Array, Evidence, list[Array]]:
    """The nearest mode, the evidence there, and the points passed on the way."""
    problem, evidence, path = objective.problem, Evidence(objective), [theta]
    linear, absolute = problem.design.is_linear, problem.likelihood.has_kink
    if absolute:
        objective.round_corners(ROUNDINGS[1])
    learns_first = mode_depends_on_scales(problem)
    if learns_first:
        theta = climb(evidence, theta, 300 if linear else n_rounds // 4 + 1, path).theta
    elif problem.own_scale and not problem.is_least_squares:
        # The mode is the same at any noise sd, but tolerances in nats are not.
        theta = _descend(objective, theta, 1, 1e-6, path)
        evidence.settle(theta, 1e-2)
    for rounding in ROUNDINGS if absolute else ():
        objective.round_corners(rounding)
        theta = _descend(objective, theta, max(2, n_rounds // len(ROUNDINGS)), 1e-8 if linear else 1e-3, path)
    if absolute:
        objective.round_corners(0.0)
    else:
        theta = _descend(objective, theta, n_rounds, 1e-3 if objective.has_kinks else 1e-7, path)
    if linear:
        theta = refine(objective, theta)
    if not learns_first and (problem.own_scale or np.any(problem.unit_penalty.b)):
        evidence.settle(theta)
    return theta, evidence, [*path, theta]
