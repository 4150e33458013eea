"""Short, cheap descents from many starts, to find which basin of a network is worth finishing."""

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import Progress, run_jobs
from priorreg.model.problem import Problem
from priorreg.training.evidence import Evidence
from priorreg.training.objective import Objective

#: Starts that end within this many nats of the best count as having reached it.
SAME_VALUE = 0.01
#: Starts are handed to workers in at most this many jobs.
N_BATCHES = 8
#: A sampler makes up fewer nats than this by itself, while it tunes.
CLEAR_GAIN = 15.0


def _explorer(problem: Problem, log_scales: Array) -> Objective:
    """Single precision is enough to find a basin."""
    objective = Objective(problem, log_scales).coarse()
    if problem.likelihood.has_kink:
        objective.round_corners(0.1)
    return objective


def explore(
    problem: Problem, theta: Array, n_updates: int, steps: int, widening: float = 0.5, best: bool = False
) -> tuple[Array, Array, float]:
    """Descend from a start while the evidence moves the learned values. Returns both, and their score.

    They are the last ones reached or, with `best`, those that scored highest.
    """
    log_scales = problem.typical_log_scales.copy()
    # A weak penalty at first lets nodes find their work; a strong one keeps them from fitting the noise.
    log_scales += np.where(problem.of_priors, widening, -1.0 * (widening > 0) * problem.likelihood.scales_target)
    objective = _explorer(problem, log_scales)
    evidence = Evidence(objective)
    visited = []
    for _ in range(n_updates):
        theta, log_scales = objective.descend(theta, steps, 1e-4)[0], objective.log_scales
        moved = evidence.update(theta, objective.curvature(theta))
        visited.append((theta, log_scales, evidence.score))
        if moved < 0.03:
            break
    return max(visited, key=lambda found: found[2]) if best else (theta, objective.log_scales, evidence.score)


def deepen(problem: Problem, theta: Array, log_scales: Array, n_rounds: int, steps: int) -> tuple[Array, Array, int]:
    """Go on from what `explore` found while each round gains clearly. Returns the rounds that did, too."""
    objective = _explorer(problem, log_scales)
    evidence = Evidence(objective)
    for done in range(n_rounds):
        before = objective.value(theta)
        theta, after = objective.descend(theta, steps, CLEAR_GAIN / steps)
        if before - after < CLEAR_GAIN:
            return theta, objective.log_scales, done
        if problem.n_scales:
            evidence.update(theta, objective.curvature(theta))
    return theta, objective.log_scales, n_rounds


def _advance(problem: Problem, log_scales: Array, starts: list[Array], steps: int) -> list[tuple[Array, float]]:
    objective = _explorer(problem, log_scales)
    return [objective.descend(theta, steps, 1e-5) for theta in starts]


def race(
    problem: Problem,
    log_scales: Array,
    starts: list[Array],
    steps: int,
    n_jobs: int | None,
    progress: Progress | None,
) -> tuple[Array, int]:
    """Advance every start, then the best quarter for longer, and so on. Returns the winner and its ties."""
    points, values = list(starts), np.zeros(len(starts))
    running = np.arange(len(starts))
    while True:
        batches = np.array_split(running, min(N_BATCHES, len(running)))
        tasks = [(problem, log_scales, [points[i] for i in batch], steps) for batch in batches]
        results = run_jobs(_advance, tasks, n_jobs, progress, f"Descending from {len(running)} starts")
        for index, (theta, value) in zip(running, (pair for batch in results for pair in batch), strict=True):
            points[index], values[index] = theta, value
        running = running[np.argsort(values[running], kind="stable")]
        if len(running) <= 4:
            return points[running[0]], int((values <= values[running[0]] + SAME_VALUE).sum())
        running, steps = running[: max(2, len(running) // 4)], 2 * steps
