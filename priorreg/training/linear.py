"""Modes of linear and polynomial models, to full precision."""

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.priors import Penalty
from priorreg.training.block_priors import has_coupled_kinks
from priorreg.training.curvature import Curvature, LocalGaussian
from priorreg.training.objective import DENSE_PARAMETERS, Objective
from priorreg.training.projected import minimise_projected

#: A Newton step that gains fewer nats than this ends the search.
NEGLIGIBLE = 1e-13


def _least_squares(objective: Objective, penalty: Penalty, theta: Array, free: Array) -> Array:
    """The step to the exact mode over the free terms, without squaring the condition number.

    Where flat terms are collinear it is the shortest such step.
    """
    r_factor = objective.problem.r_factor / objective.scale
    ridge = np.sqrt(2 * penalty.a[free])
    matrix = np.vstack([r_factor[:, :-1][:, free], np.diag(ridge)[ridge > 0]])
    misfit = np.concatenate([r_factor[:, -1] - r_factor[:, :-1] @ theta, -(ridge * theta[free])[ridge > 0]])
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    step = np.zeros(len(theta))
    step[free] = np.linalg.lstsq(matrix / norms, misfit, rcond=1e-13)[0] / norms
    return step


def _move(theta: Array, step: Array, penalty: Penalty) -> tuple[Array, bool]:
    """Take a step, or as much of it as brings a term to a bound or to its kink. Returns whether it was whole."""
    low = np.where((penalty.b > 0) & (theta > 0), np.maximum(penalty.low, 0), penalty.low)
    high = np.where((penalty.b > 0) & (theta < 0), np.minimum(penalty.high, 0), penalty.high)
    wall = np.where(step > 0, high, low)
    room = np.divide(wall - theta, step, out=np.full(len(step), np.inf), where=step != 0)
    length = min(room.min(), 1.0)
    return np.clip(np.where(room <= length, wall, theta + length * step), low, high), length == 1


def _idle_step(local: LocalGaussian, theta: Array, kinked: Array) -> Array | None:
    """A step that hands an L1 term's weight to terms that are collinear with it, and so changes no prediction."""
    ease = local.variances * kinked / np.maximum(theta**2, 1e-200)
    if not ease.any():
        return None
    term = ease.argmax()
    step = local.solve(np.arange(len(theta)) == term)
    step = -theta[term] * (step / step[term])
    return step if step @ local.curvature.times(step) < 1e-15 * step**2 @ local.curvature.diagonal else None


def _minimise_quadratic(curvature: Curvature, gradient: Array, penalty: Penalty, start: Array) -> Array:
    """The minimum of the penalty's energy plus a quadratic with this curvature, and this gradient at `start`.

    Coordinate descent finds which terms are free, and solves over those finish what it is slow at.
    Where collinear L1 terms could share a weight in many ways, as few as possible keep it.
    """
    if penalty.is_gaussian:
        local = LocalGaussian(curvature, 2 * penalty.a, np.ones(len(start), bool))
        theta = start
        for _ in range(3):  # repeating the solve removes the jitter that lets a singular matrix factorise
            theta = theta - local.solve(gradient + curvature.times(theta - start) + 2 * penalty.a * theta + penalty.c)
        return theta
    is_lasso = not (penalty.a.any() or np.isfinite(penalty.high - penalty.low).any())
    if penalty.groups is not None or (curvature.is_low_rank and not is_lasso):
        return minimise_projected(curvature, gradient, penalty, start)
    from priorreg.kernel.descent import coordinate_descent

    whole = curvature if is_lasso else curvature.plus(np.diag(2 * penalty.a))
    l1_only = penalty._replace(a=np.zeros(len(start)), c=np.zeros(len(start)))
    at_start = gradient + 2 * penalty.a * start + penalty.c
    theta, value = start, np.inf
    for attempt in range(200):
        # Long runs of sweeps let in many collinear terms, which the solves must then drop one at a time.
        sweeps = 50 if attempt == 0 and not start[penalty.b > 0].any() else 2
        slope, sweeps = at_start + whole.times(theta - start), sweeps * (10 if whole.is_low_rank else 1)
        theta = coordinate_descent(whole.matrix, slope, l1_only, theta, sweeps, whole.diagonal, whole.is_low_rank)
        for _ in range(len(theta) + 1):
            stop_if_abandoned()
            local = LocalGaussian(whole, np.zeros(len(theta)), penalty.free(theta))
            least = l1_only.least_subgradient(theta, at_start + whole.times(theta - start))
            theta, is_whole = _move(theta, -local.solve(least), penalty)
            if is_whole:
                if (idle := _idle_step(local, theta, penalty.b > 0)) is None:
                    break
                theta = _move(theta, idle, penalty)[0]
        slope = at_start + whole.times(theta - start)
        last, value = value, (at_start + slope) @ (theta - start) / 2 + penalty.b @ np.abs(theta)
        settled = l1_only.least_subgradient(theta, slope) ** 2 <= NEGLIGIBLE * whole.diagonal
        if settled[~penalty.free(theta)].all() or last - value <= 1e-15 * abs(value):
            break
    return theta


def newton_descent(objective: Objective, theta: Array) -> tuple[Array, Curvature]:
    """Proximal Newton steps from `theta`. Returns their end, and the curvature before the last."""
    problem, value = objective.problem, objective.value(theta)
    for _ in range(200):
        stop_if_abandoned()
        penalty = problem.penalty(objective.log_scales, theta)
        curvature = objective.curvature(theta, local=True).plus(objective.coupling(theta))
        target = curvature.minimise(_minimise_quadratic, -objective.log_likelihood(theta)[1], penalty, theta)
        theta, new_value = objective.backtrack(theta, value, target)
        value, gain = new_value, value - new_value
        small = max(NEGLIGIBLE * max(1, abs(value)), 0.01 * objective.rounding)
        if gain <= small or (problem.likelihood.is_quadratic and problem.closed_form) or objective.spike(theta):
            break
        if gain < 1e-3 and penalty.groups is None and not objective.newton(theta, curvature)[1] > NEGLIGIBLE:
            break  # close to the mode the last curvature serves for this test, which saves a pass over the rows
    return theta, curvature


def linear_mode(objective: Objective, theta: Array) -> Array:
    """The mode at the objective's learned values."""
    if has_coupled_kinks(objective.problem):
        return objective.descend(theta, 10_000, 1e-10)[0]
    return newton_descent(objective, theta)[0]


def refine(objective: Objective, theta: Array) -> Array:
    """Recover the digits that normal equations lose on an ill-conditioned least-squares problem."""
    problem = objective.problem
    penalty = problem.penalty(objective.log_scales, theta)
    if not (problem.is_least_squares and problem.closed_form) or penalty.b.any():
        return theta
    free, curvature = penalty.free(theta), objective.curvature(theta)
    if free.sum() * (penalty.a[free] > 0).sum() > max(DENSE_PARAMETERS**2, 2 * problem.r_factor.size):
        return theta  # the system would be far larger than a wide table, and repeated solves have done its job
    variances = LocalGaussian(curvature, 2 * penalty.a, free).variances
    if (variances * (curvature.diagonal + 2 * penalty.a)).max() < 1e4:
        return theta
    refined = np.where(free, 0.0, theta)
    for _ in range(2):
        refined = refined + _least_squares(objective, penalty, refined, free)
    return refined if (penalty.free(refined) == free).all() else theta
