"""Taking one start all the way to a mode, while the learned values settle."""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.likelihoods import Loss
from priorreg.training.evidence import Evidence
from priorreg.training.landscape import DENSE_PARAMETERS, Landscape
from priorreg.training.linear import linear_mode, refine

#: Gradients between one look at the curvature and the next.
ROUND_STEPS = 100
#: The rounding of absolute error, in noise sds, that a search passes through.
ROUNDINGS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


def mode_depends_on_scales(landscape: Landscape) -> bool:
    """False when the only learned value is a noise sd that every prior is tied to."""
    problem = landscape.problem
    if len(problem.scales) != problem.learns_noise:
        return True
    untied = (problem.unit_form.a + problem.unit_form.b > 0) & (problem.owner != 0)
    return problem.learns_noise and bool(untied.any() or not problem.closed_form or not problem.likelihood.sd_power)


def _round(landscape: Landscape, theta: Array, tolerance: float) -> tuple[Array, float]:
    """Quasi-Newton steps, preconditioned by the curvature where that is affordable. Returns the gain too."""
    before = landscape.value(theta)
    if len(theta) > DENSE_PARAMETERS:
        theta, after = landscape.descend(theta, 5 * ROUND_STEPS, tolerance)
    else:
        local, _ = landscape.newton(theta, landscape.curvature(theta, local=True), damping=1e-9)
        theta, after = landscape.descend(theta, max(ROUND_STEPS, len(theta) // 2), tolerance, local.covariance())
        if not landscape.problem.unit_form.free(theta).all():  # plain steps can free a held parameter
            theta, after = landscape.descend(theta, ROUND_STEPS // 2, tolerance)
    return theta, before - after


def _descend(landscape: Landscape, theta: Array, n_rounds: int, tolerance: float, path: list[Array]) -> Array:
    if landscape.problem.design.is_linear:
        theta = linear_mode(landscape, theta)
        if not landscape.rounding:
            return theta
    for _ in range(n_rounds):
        theta, gain = _round(landscape, theta, tolerance / 1000)
        path.append(theta)
        if gain < tolerance:
            break
    return theta


def learn_scales(evidence: Evidence, theta: Array, n_updates: int, path: list[Array]) -> Array:
    """Alternate descent with evidence updates until the learned values stand still."""
    landscape = evidence.landscape
    linear = landscape.problem.design.is_linear
    for update in range(n_updates):
        theta = _descend(landscape, theta, 1, 1e-6, path)
        # Late steps are shorter, which ends the cycles that come from nodes dying and reviving.
        damping = 1.0 if linear or 3 * update < 2 * n_updates else 0.5
        if evidence.update(theta, landscape.curvature(theta), damping) < (1e-7 if linear else 2e-3):
            break
    return theta


def polish(landscape: Landscape, theta: Array, n_rounds: int) -> tuple[Array, Evidence, list[Array]]:
    """The nearest mode, the evidence there, and the points passed on the way."""
    problem, evidence, path = landscape.problem, Evidence(landscape), [theta]
    linear, absolute = problem.design.is_linear, problem.likelihood.loss is Loss.ABSOLUTE
    if absolute:
        landscape.round_corners(ROUNDINGS[1])
    learns_first = mode_depends_on_scales(landscape)
    if learns_first:
        theta = learn_scales(evidence, theta, 300 if linear else max(5, min(40, n_rounds // 3)), path)
    elif problem.learns_noise and not problem.is_least_squares:
        # The mode is the same at any noise sd, but tolerances in nats are not.
        theta = _descend(landscape, theta, 1, 1e-6, path)
        evidence.settle(theta, 1e-2)
    for rounding in ROUNDINGS if absolute else ():
        landscape.round_corners(rounding)
        theta = _descend(landscape, theta, max(2, n_rounds // len(ROUNDINGS)), 1e-8 if linear else 1e-3, path)
    if absolute:
        landscape.round_corners(0.0)
    else:
        theta = _descend(landscape, theta, n_rounds, 1e-3 if landscape.has_kinks else 1e-7, path)
    if linear:
        theta = refine(landscape, theta)
    if not learns_first and (problem.learns_noise or np.any(problem.unit_form.b)):
        evidence.settle(theta)
    return theta, evidence, [*path, theta]
