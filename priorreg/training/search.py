"""`fit_map`: the search for the best mode, from many starts."""

import math
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count, function_or_none, positive, seed_or_fresh
from priorreg.errors import InputError
from priorreg.jobs import Progress, check_n_jobs, child_seed, one_blas_thread, run_jobs
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.results.map_fit import MapFit
from priorreg.training.assess import history_of, record_fit, warn_if_unconverged
from priorreg.training.basins import explore, race
from priorreg.training.objective import Objective
from priorreg.training.polish import ROUND_STEPS, mode_depends_on_scales, polish
from priorreg.training.starts import plain_start, random_start, start_width

#: The work, in the units of `kernel.cost`, of each stage under the default budget.
PILOT_WORK, RACE_WORK, POLISH_WORK = 1.5, 1.5, 12.0
MOST_STARTS = 160
#: Under varying noise, this many basins are finished at most.
MOST_FINISHED = 4
#: A problem that can afford this many pilots also races from more than one set of learned values.
MANY_PILOTS = 16


def _finish(
    problem: Problem, theta: Array, log_scales: Array, n_rounds: int, seed: int, n_starts: int = 1, n_best: int = 1
) -> tuple[MapFit, float]:
    """The fit, and its evidence times the priors of its learned values."""
    objective = Objective(problem, log_scales)
    theta, evidence, path = polish(objective, theta, n_rounds)
    history = history_of(problem, path[-1:] if problem.design.is_linear else path, objective.log_scales)
    fit = record_fit(evidence, theta, history=history, method="search", n_starts=n_starts, n_best=n_best, seed=seed)
    return fit, evidence.score


def _best(finished: list[tuple[MapFit, float]]) -> MapFit:
    return max(finished, key=lambda pair: (math.isfinite(pair[0].excess), pair[0].converged, pair[1]))[0]


def _promising_scales(problem: Problem, pilots: list[tuple[Array, Array, float]]) -> list[Array]:
    """The best pilot's learned values and, in a small problem, a stronger and a weaker penalty than those.

    The evidence can have several peaks, each with a mode of its own, and short pilots rank them poorly.
    """
    signs = np.where(~problem.of_priors, -1, 1)
    best = max(pilots, key=lambda pilot: pilot[2])[1]
    return [best + signs * step for step in ((0, -0.35, 0.35) if len(pilots) >= MANY_PILOTS else (0,))]


def _finish_by_evidence(problem: Problem, pilots: list[tuple[Array, Array, float]], n_rounds: int, seed: int) -> MapFit:
    """Under varying noise the highest density is a spike on one row, so basins are ranked by their mass."""
    fits = []
    for theta, log_scales, _ in sorted(pilots, key=lambda pilot: -pilot[2])[:MOST_FINISHED]:
        fits.append(_finish(problem, theta, log_scales, n_rounds, seed, len(pilots)))
        if len(fits) > 1 and fits[-1][0].converged:
            break
    return _best(fits)


def find_mode(
    problem: Problem,
    seed: int,
    *,
    starts: int | None = None,
    start: Array | None = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> MapFit:
    """`fit_map` for a bound problem."""
    with one_blas_thread():
        log_scales = problem.typical_log_scales
        if problem.design.is_linear:
            return _finish(problem, plain_start(problem) if start is None else start, log_scales, 30, seed)[0]
        from priorreg.kernel.cost import gradient_work

        work = gradient_work(problem, single=True)
        n_starts = starts or int(np.clip(budget * RACE_WORK / (600 * work), 4, budget * MOST_STARTS + 4))
        n_rounds = int(np.clip(budget * POLISH_WORK / (3 * ROUND_STEPS * work), budget * 40, budget * 150)) + 1
        rngs = (np.random.default_rng(child_seed(seed, index)) for index in range(n_starts))
        points = [random_start(problem, rng, start_width(index)) for index, rng in enumerate(rngs)]
        if start is not None:
            points[0] = start
        candidates, finished = [log_scales], []
        varying = problem.likelihood.has_spikes
        if varying or mode_depends_on_scales(Objective(problem, log_scales)):
            n_pilots = min(n_starts, int(np.clip(budget * PILOT_WORK / (3000 * work + 0.02), 2, 16)))
            widenings: tuple[float, ...] = (-1.0, -0.25, 0.5) if varying else (0.5, -0.5, 1.25, 2.0)
            tasks = [
                (problem, theta, 8, 200, widenings[k % len(widenings)], True)
                for k, theta in enumerate(points[:n_pilots])
            ]
            pilots = run_jobs(explore, tasks, n_jobs, progress, "Learning the scales")
            if varying:
                return _finish_by_evidence(problem, pilots, n_rounds, seed)
            points[:n_pilots] = [pilot[0] for pilot in pilots]
            candidates = _promising_scales(problem, pilots)
        steps = int(np.clip(budget * RACE_WORK / (n_starts * work), 300, 600))
        for log_scales in candidates:
            theta, n_best = race(problem, log_scales, points, steps, n_jobs, progress)
            if progress:
                progress("Finishing the mode", 0.0)
            finished.append(_finish(problem, theta, log_scales, n_rounds, seed, n_starts, n_best))
        return _best(finished)


def start_from(problem: Problem, start: Any) -> Array:
    """A parameter vector from a fit, or from a pair of lists (weights, biases), moved inside any bounds."""
    layers = (start.weights, start.biases) if isinstance(start, MapFit) else start
    if not isinstance(layers, tuple | list) or len(layers) != 2:
        raise InputError("start must be a MapFit, or a pair (weights, biases) of lists by layer.")
    return np.clip(problem.design.pack(*layers), problem.unit_penalty.low, problem.unit_penalty.high)


def fit_map(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    seed: int | None = None,
    starts: int | None = None,
    start: Any = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> MapFit:
    """Find the best mode of the posterior: the penalised fit.

    Args:
        starts: How many starts a network gets. Left out, it follows from the size of the problem.
        start: A fit, or a pair of lists (weights, biases), to use as one of the starts.
        budget: A multiple of the default amount of work.
        n_jobs: How many cores to use. It never changes the result.
        sample_weight: What each row's loss is multiplied by.
        drop_missing: Leave out rows with missing values, which are otherwise an error.
        progress: Called with a description of the stage and the share of it that is done.
    """
    problem = bind(model, X, y, drop_missing, sample_weight)
    check_n_jobs(n_jobs)
    function_or_none("progress", progress)
    fit = find_mode(
        problem,
        seed_or_fresh(seed),
        starts=None if starts is None else count("starts", starts),
        start=None if start is None else start_from(problem, start),
        budget=positive("budget", budget),
        n_jobs=n_jobs,
        progress=progress,
    )
    return warn_if_unconverged(fit, "Raise `budget`, or use a narrower prior if weights are growing without end.")
