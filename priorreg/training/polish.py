"""Taking one start all the way to a mode, while the learned values settle."""

import math

import numpy as np

from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.training.ascent import Ascent, Point
from priorreg.training.block_priors import coupled_work
from priorreg.training.evidence import Evidence
from priorreg.training.linear import linear_mode, refine
from priorreg.training.objective import DENSE_PARAMETERS, SKETCH_RANK, Objective
from priorreg.training.pooled import pooled_blocks, update_pooled

#: Gradients between one look at the curvature and the next. In a network it goes stale within a few dozen.
ROUND_STEPS = 100
#: While a network's learned values are finished, each descent goes on until a round gains fewer nats than the first
#: of these. They stand still once no logarithm moves by the second.
VISIT_TOLERANCE, LEAST_MOVE = 1e-3, 0.03
#: The same for a linear model whose every descent takes several Newton steps. It leaves about 1e-5 nats of evidence.
LEAST_LINEAR_MOVE = 1e-3
#: After these rounds, a descent at trial values ends if its score is more nats than this below the best.
CHECKED_ROUNDS, HOPELESS = (2, 4, 8, 16, 32, 64), 5.0
#: The rounding of absolute error, in noise sds, that a search passes through.
ROUNDINGS = (1e-1, 1e-3, 1e-5, 1e-7)


def explorer(problem: Problem, log_scales: Array) -> Objective:
    """Single precision is enough to find a basin, unless the data are badly scaled or nearly free of noise."""
    is_easy = problem.is_well_scaled and problem.likelihood_scale(log_scales) > 1e-3
    objective = Objective(problem, log_scales, np.float32 if is_easy else np.float64)
    objective.round_corners(0.1)
    return objective


def mode_depends_on_scales(problem: Problem) -> bool:
    """False when the only learned value is a noise sd that every prior is tied to."""
    untied = (problem.unit_penalty.a + problem.unit_penalty.b > 0) & ~problem.tied
    all_tied = problem.closed_form and problem.likelihood.loss_power and not untied.any()
    return problem.learns_prior_scales or bool(problem.own_scale and not all_tied)


def curvature_work(problem: Problem) -> float:
    """What a network's curvature costs, as in `kernel.cost`. A large one is formed as a factor, and then solved."""
    from priorreg.kernel.cost import gradient_work

    size, n_outputs = problem.n_parameters, problem.design.sizes[-1]
    if size <= DENSE_PARAMETERS:
        return gradient_work(problem, single=True) * n_outputs * size / 3
    rank = problem.n_rows * n_outputs
    return 1e-9 * size * (10 * rank + 0.2 * min(rank, SKETCH_RANK) ** 2)


def round_work(problem: Problem) -> float:
    """What a round of `_descend` costs, as in `kernel.cost`: its steps, its curvature and its factor, and overhead."""
    from priorreg.kernel.cost import gradient_work

    size, work = problem.n_parameters, gradient_work(problem, single=True) + coupled_work(problem)
    if size > DENSE_PARAMETERS:
        return 5 * ROUND_STEPS * work + curvature_work(problem) / 2  # which only the learned values need
    return ROUND_STEPS * (work + 1.5e-10 * size**2) + curvature_work(problem) + 2e-11 * size**3 + 1e-3


def _descend(
    objective: Objective, theta: Array, n_rounds: int, tolerance: float, least_score: float = -math.inf
) -> list[Array]:
    """Rounds of quasi-Newton steps, preconditioned by the curvature where that is affordable. Returns their ends.

    A descent is given up once its evidence, which seldom rises much further, is seen to be below `least_score`.
    """
    if objective.problem.design.is_linear:
        theta = linear_mode(objective, theta)
        if not objective.rounding:
            return [theta]
    path, value = [], objective.value(theta)
    for _ in range(n_rounds):
        steps, metric = 5 * ROUND_STEPS, None
        if len(theta) <= DENSE_PARAMETERS:
            local, _ = objective.newton(theta, objective.curvature(theta, local=True), damping=1e-9)
            steps, metric = ROUND_STEPS, local.preconditioner()
        before, (theta, value) = value, objective.descend(theta, steps, tolerance / 1000, metric)
        if not objective.problem.unit_penalty.free(theta).all():  # plain steps can free a held parameter
            theta, value = objective.descend(theta, ROUND_STEPS // 2, tolerance / 1000)
        path.append(theta)
        if before - value < tolerance:
            break
        if len(path) in CHECKED_ROUNDS and len(path) < n_rounds and least_score > -math.inf:
            (evidence := Evidence(objective)).measure(theta, objective.curvature(theta))
            if evidence.score < least_score:
                break
    return path


def climb(evidence: Evidence, theta: Array, n_rounds: int, visit_rounds: int = 1, tolerance: float = 1e-6) -> Point:
    """Alternate descents with steps of the learned values, until those stand still or so many rounds are spent.

    Each descent ends after `visit_rounds`, or once a round gains less than the tolerance. Short of a mode the evidence
    is often tens of nats too high, so only the scores of descents that have ended by themselves can be compared.
    """
    if pooled_blocks(evidence.problem):  # their update climbs no score that could be checked
        for _ in range(n_rounds):
            if update_pooled(evidence, theta := linear_mode(evidence.objective, theta)) < 1e-4:
                break
        return Point(theta, evidence.objective.log_scales, evidence.score)
    ascent, least_move = Ascent(evidence, theta, narrows=True), LEAST_MOVE
    if evidence.problem.design.is_linear:
        least_move = tolerance if evidence.problem.likelihood.is_quadratic else LEAST_LINEAR_MOVE
    while n_rounds > 0:
        path = _descend(evidence.objective, ascent.best.theta, visit_rounds, tolerance, ascent.best.score - HOPELESS)
        n_rounds -= len(path)
        if ascent.step(path[-1]) < least_move or evidence.objective.spike(ascent.best.theta):
            break
    return ascent.finish()


def polish(evidence: Evidence, theta: Array, n_rounds: int) -> list[Array]:
    """The points passed on the way to the nearest mode, which is the last. The objective keeps its learned values."""
    objective, problem, learns_first = evidence.objective, evidence.problem, mode_depends_on_scales(evidence.problem)
    linear = problem.design.is_linear
    objective.round_corners(0.01)
    if learns_first and linear:
        theta = climb(evidence, theta, 300).theta
    elif learns_first:
        rough = Evidence(explorer(problem, objective.log_scales))
        rough.objective.round_corners(0.01)
        theta, objective.log_scales, _ = climb(rough, theta, n_rounds // 4 + 1, n_rounds // 4 + 1, VISIT_TOLERANCE)
    elif problem.own_scale and not problem.is_least_squares:
        # The mode is the same at any noise sd, but tolerances in nats are not.
        theta = _descend(objective, theta, 1, 1e-6)[-1]
        evidence.settle(theta, 1e-2)
    path, roundings = [theta], ROUNDINGS if problem.likelihood.has_kink else (0.0,)
    for rounding in roundings:
        objective.round_corners(rounding)
        tolerance = 1e-3 if objective.has_kinks and not linear else 1e-7
        path += _descend(objective, path[-1], n_rounds // len(roundings) + 1, tolerance)
    objective.round_corners(0.0)
    if linear:
        path = [refine(objective, path[-1])]
    if not learns_first and (problem.own_scale or np.any(problem.unit_penalty.b)):
        evidence.settle(path[-1])
    return path
