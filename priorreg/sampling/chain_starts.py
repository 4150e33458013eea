"""Where chains begin: each in a good basin that it found for itself."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.kernel.cost import gradient_work
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.training.basins import EXPLORING_STEPS, explore
from priorreg.training.evidence import Evidence
from priorreg.training.minibatch import batches_pay, descend_in_batches
from priorreg.training.objective import Objective
from priorreg.training.polish import climb, curvature_work
from priorreg.training.starts import plain_start, random_start, start_width

#: A network's chain begins at the best of up to this many short descents, if this much work allows.
MOST_DESCENTS, DESCENT_WORK = 8, 0.03
#: At most this share of a chain's budget goes to its start.
START_SHARE = 0.3


class Start(NamedTuple):
    """`work` is what it took from the chain's budget."""

    theta: Array
    log_scales: Array
    work: float


def inside(problem: Problem, theta: Array, margin: Array) -> Array:
    """Parameters moved at least a margin, or a tenth of the interval, from their bounds."""
    low, high = problem.unit_penalty.low, problem.unit_penalty.high
    margin = np.minimum(margin, (high - low) / 10)
    return np.clip(theta, low + margin, high - margin)


def _with_steady_noise(problem: Problem) -> Problem:
    """Under one noise sd and the default priors. Columns keep their own, which decide what inputs there are."""
    model = problem.model
    steady = Model(
        model.function, model.column_priors or None, scaling=model.scaling, impute=model.impute, monotone=model.monotone
    )
    return Problem(steady, problem.data)


def _from_steady_noise(problem: Problem, steady: Problem, mean: Array, log_scales: Array) -> tuple[Objective, Array]:
    """The same function as a fit to the `steady` problem, and the same noise sd on every row."""
    theta = np.zeros(problem.n_parameters)
    for sources, targets in zip(steady.design.unpack(mean), problem.design.unpack(theta), strict=True):
        for source, target in zip(sources, targets, strict=True):
            target[..., : source.shape[-1]] = source
    problem.design.unpack(theta)[1][-1][1] = np.log(steady.likelihood_scale(log_scales))
    theta = np.clip(theta, problem.unit_penalty.low, problem.unit_penalty.high)
    objective = Objective(problem, problem.typical_log_scales)
    if problem.n_scales:
        Evidence(objective).settle(theta, 0.2)
    return objective, theta


def linear_centre(problem: Problem) -> tuple[Objective, Array]:
    """A rough mode of a linear model, and its objective at the learned values found. A spike holds no mass."""
    objective = Objective(problem, problem.typical_log_scales)
    if objective.has_kinks:
        objective.round_corners(0.1)
    theta = climb(Evidence(objective), plain_start(problem), 12).theta
    if objective.spike(theta):
        objective, theta = linear_centre(steady := _with_steady_noise(problem))
        return _from_steady_noise(problem, steady, theta, objective.log_scales)
    return objective, theta


def _descended(problem: Problem, rng: np.random.Generator, chain: int, budget: float) -> Start:
    if batches_pay(problem):
        return Start(*descend_in_batches(problem, rng, START_SHARE * budget))
    each = gradient_work(problem, single=True)
    n_starts = int(np.clip(DESCENT_WORK / (600 * each), 1, MOST_DESCENTS))
    descent_work = EXPLORING_STEPS * each + curvature_work(problem) * bool(problem.n_scales)
    starts = [random_start(problem, rng, start_width(chain * n_starts + k)) for k in range(n_starts)]
    best, n_descents = explore(problem, starts, int(np.clip(START_SHARE * budget / descent_work, 1, 3)))
    return Start(best.theta, best.log_scales, n_descents * descent_work)


def network_start(problem: Problem, rng: np.random.Generator, chain: int, budget: float) -> Start:
    """For a chain with this budget. Chains share nothing, so that their agreement is evidence."""
    if not problem.likelihood.has_spikes:
        return _descended(problem, rng, chain, budget)
    # The mean is fitted first, since a varying noise would excuse whatever is not yet fitted.
    found = _descended(steady := _with_steady_noise(problem), rng, chain, budget)
    objective, theta = _from_steady_noise(problem, steady, found.theta, found.log_scales)
    return Start(theta, objective.log_scales, found.work)
