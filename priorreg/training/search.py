"""`fit_map`: the search for the best mode, from many starts."""

import dataclasses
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
from priorreg.training.ascent import Point
from priorreg.training.assess import history_of, record_fit, warn_if_unconverged
from priorreg.training.basins import hop, race, same_peak
from priorreg.training.objective import Objective
from priorreg.training.polish import mode_depends_on_scales, polish, round_work
from priorreg.training.starts import plain_start, random_start, start_width

#: The work, in the units of `kernel.cost`, of each stage under the default budget.
RACE_WORK, HOP_WORK, FINISH_WORK = 1.5, 2.5, 60.0
MOST_STARTS, MOST_CLIMBS, MOST_ROUNDS = 160, 90, 150
#: Peaks of the evidence that score within this many nats of the best are its rivals.
NEAR_TIE = 3.0


def _finish(problem: Problem, start: Point, n_rounds: int, details: dict[str, Any]) -> tuple[MapFit, Point]:
    objective = Objective(problem, start.log_scales)
    theta, evidence, path = polish(objective, start.theta, n_rounds)
    history = history_of(problem, path[-1:] if problem.design.is_linear else path, objective.log_scales)
    fit = record_fit(evidence, theta, history=history, method="search", **details)
    return fit, Point(theta, objective.log_scales, evidence.score)


def _best_with_rivals(problem: Problem, finished: list[tuple[MapFit, Point]]) -> MapFit:
    (best, top), *others = sorted(finished, key=lambda pair: (math.isinf(pair[0].excess), -pair[1].score))
    rivals, peaks = [], [top]
    for fit, point in others:
        is_close = math.isfinite(fit.excess) and point.score > top.score - NEAR_TIE
        if is_close and not any(same_peak(problem, peak, point) for peak in peaks):
            rivals.append(fit)
            peaks.append(point)
    return dataclasses.replace(best, rivals=tuple(rivals))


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
        if problem.design.is_linear:
            point = Point(plain_start(problem) if start is None else start, problem.typical_log_scales)
            return _finish(problem, point, 30, {"seed": seed})[0]
        from priorreg.kernel.cost import gradient_work

        def first_starts(n_starts: int) -> list[Array]:
            rngs = (np.random.default_rng(child_seed(seed, index)) for index in range(n_starts))
            points = [random_start(problem, rng, start_width(index)) for index, rng in enumerate(rngs)]
            return points if start is None else [start, *points[1:]]

        work, a_round = gradient_work(problem, single=True), round_work(problem)
        # Under varying noise the highest density is a spike on one row, so there too basins are ranked by their mass.
        if mode_depends_on_scales(problem) or problem.likelihood.has_spikes:
            n_starts = starts or max(2, int(budget * min(HOP_WORK / (8 * a_round), MOST_CLIMBS)))
            n_fresh = max(min(n_starts, 4), n_starts // 3)
            rng = np.random.default_rng(seed)
            peaks, n_best = hop(problem, first_starts(n_fresh), n_starts - n_fresh, rng, n_jobs, progress)
            peaks = [peak for peak in peaks if peak.score >= peaks[0].score - NEAR_TIE]
        else:
            n_starts = starts or int(np.clip(budget * RACE_WORK / (600 * work), 4, budget * MOST_STARTS + 4))
            steps = int(np.clip(budget * RACE_WORK / (n_starts * work), 300, 600))
            winner, n_best = race(problem, first_starts(n_starts), steps, n_jobs, progress)
            peaks = [winner]
        n_rounds = int(budget * min(FINISH_WORK / (len(peaks) * a_round), MOST_ROUNDS)) + 1
        tasks = [(problem, peak, n_rounds, {"seed": seed, "n_starts": n_starts, "n_best": n_best}) for peak in peaks]
        return _best_with_rivals(problem, run_jobs(_finish, tasks, n_jobs, progress, "Finishing the mode"))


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
