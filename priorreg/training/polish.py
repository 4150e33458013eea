"""Taking one start all the way to a mode, while the learned values settle."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.training.evidence import EVIDENCE_DRIFT, Evidence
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


def mode_depends_on_scales(objective: Objective) -> bool:
    """False when the only learned value is a noise sd that every prior is tied to."""
    problem = objective.problem
    if problem.learns_prior_scales:
        return True
    untied = (problem.unit_penalty.a + problem.unit_penalty.b > 0) & (~problem.tied)
    return bool(problem.own_scale) and bool(
        untied.any() or not problem.closed_form or not problem.likelihood.loss_power
    )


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


def learn_scales(evidence: Evidence, theta: Array, n_updates: int, path: list[Array]) -> Array:
    """For a linear model: alternate modes with evidence updates until the learned values stand still."""
    objective = evidence.objective
    for _ in range(n_updates):
        theta = _descend(objective, theta, 1, 1e-6, path)
        if evidence.update(theta, objective.curvature(theta)) < 1e-7:
            break
    return theta


class _Visit(NamedTuple):
    score: float
    theta: Array
    log_scales: Array
    move: Array


def climb_evidence(evidence: Evidence, theta: Array, n_visits: int, path: list[Array]) -> Array:
    """For a network: follow the updates while they keep the evidence up, and otherwise search around the best.

    The updates ignore that the curvature moves with the mode. Left alone they can narrow one layer and widen
    the next without end, into a fit that is ever more overfitted and has ever less evidence.
    """
    objective, problem = evidence.objective, evidence.problem

    def visit(theta: Array, log_scales: Array) -> _Visit:
        objective.log_scales = log_scales
        theta = _descend(objective, theta, VISIT_ROUNDS, 0.01, path)
        evidence.update(theta, objective.curvature(theta))
        return _Visit(evidence.score, theta, log_scales, objective.log_scales - log_scales)

    best = here = visit(theta, objective.log_scales)
    while n_visits > 0 and here.score > best.score - EVIDENCE_DRIFT and np.abs(here.move).max() > 2e-3:
        here, n_visits = visit(here.theta, here.log_scales + here.move.clip(-0.5, 0.5)), n_visits - 1
        best = max(best, here, key=lambda found: found.score)
    if here.score <= best.score - EVIDENCE_DRIFT:
        here = best
        of_priors = problem.of_priors
        of_last = np.isin(np.arange(problem.n_scales), problem.owners[:, problem.design.last_layer]) & of_priors
        steps = [-0.5 * of_priors, -0.5 * of_last, 0.3 * (of_priors & ~of_last), 0.3 * of_priors]
        n_failed = 0
        while n_visits > 0 and n_failed < len(steps) and of_priors.any():
            tried, n_visits = visit(here.theta, here.log_scales + steps[0] + here.move * ~of_priors), n_visits - 1
            if tried.score > here.score + 0.5:
                here, n_failed = tried, 0
            else:
                steps, n_failed = [*steps[1:], steps[0]], n_failed + 1
    objective.log_scales = here.log_scales
    return here.theta


def polish(objective: Objective, theta: Array, n_rounds: int) -> tuple[Array, Evidence, list[Array]]:
    """The nearest mode, the evidence there, and the points passed on the way."""
    problem, evidence, path = objective.problem, Evidence(objective), [theta]
    linear, absolute = problem.design.is_linear, problem.likelihood.has_kink
    if absolute:
        objective.round_corners(ROUNDINGS[1])
    learns_first = mode_depends_on_scales(objective)
    if learns_first and linear:
        theta = learn_scales(evidence, theta, 300, path)
    elif learns_first:
        theta = climb_evidence(evidence, theta, min(40, n_rounds // 4), path)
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
