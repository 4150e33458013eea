"""`fit_map`: the search for the best mode, from many starts."""

import dataclasses
import math
from typing import Any, Literal

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count, positive, seed_or_fresh
from priorreg.errors import InputError
from priorreg.jobs import Progress, check_n_jobs, one_blas_thread, run_jobs
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.progress import shown
from priorreg.results.map_fit import MapFit, is_long_network
from priorreg.training.ascent import Point
from priorreg.training.assess import history_of, record_fit, warn_if_unconverged
from priorreg.training.basins import hop, race, random_point, same_peak
from priorreg.training.block_priors import coupled_work
from priorreg.training.evidence import Evidence
from priorreg.training.minibatch import batches_pay, descend_in_batches
from priorreg.training.objective import Objective
from priorreg.training.polish import explorer, mode_depends_on_scales, polish, round_work
from priorreg.training.starts import plain_start

#: The work, in the units of `kernel.cost`, of each stage under the default budget.
BATCH_WORK, RACE_WORK, HOP_WORK, FINISH_WORK = 10.0, 1.5, 3.0, 40.0
MOST_STARTS, MOST_CLIMBS, MOST_ROUNDS = 160, 90, 400
#: With no learned values to climb, a search seldom needs more rounds than this.
FIXED_ROUNDS = 100
#: The most rounds of one climb of the evidence. It typically takes a third of them.
CLIMB_ROUNDS = 44
#: Peaks of the evidence that score within this many nats of the best are its rivals.
NEAR_TIE = 3.0


def _finish(problem: Problem, start: Point, n_rounds: int, details: dict[str, Any]) -> tuple[MapFit, Point]:
    is_rough = is_long_network(problem.design, problem.n_rows)
    evidence = Evidence((explorer if is_rough else Objective)(problem, start.log_scales))
    path, log_scales = polish(evidence, start.theta, n_rounds), evidence.objective.log_scales
    evidence = Evidence(Objective(problem, log_scales)) if is_rough else evidence
    fit = record_fit(evidence, path[-1], history=history_of(problem, path, log_scales), method="search", **details)
    return fit, Point(path[-1], log_scales, evidence.score)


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

        def first_starts(n_starts: int, n_rounds: int) -> list[Point]:
            points = [random_point(problem, seed, index) for index in range(n_starts)]
            if n_rounds * a_round > FINISH_WORK and batches_pay(problem):  # full batches may not get there
                rngs = np.random.default_rng(seed).spawn(n_starts)
                tasks = [(problem, rng, budget * BATCH_WORK / n_starts) for rng in rngs]
                found = run_jobs(descend_in_batches, tasks, n_jobs, progress, "Descending in mini-batches")
                points = [Point(theta, log_scales) for theta, log_scales, _ in found]
            return points if start is None else [points[0]._replace(theta=start), *points[1:]]

        work, a_round = gradient_work(problem, single=True) + coupled_work(problem), round_work(problem)
        affordable = budget * FINISH_WORK / a_round  # rounds. On a large table, the search takes no more than this too.
        # Under varying noise the highest density is a spike on one row, so there too basins are ranked by their mass.
        if mode_depends_on_scales(problem) or problem.likelihood.has_spikes:
            n_starts = starts or 2 * max(1, int(budget * min(HOP_WORK / (CLIMB_ROUNDS / 3 * a_round), MOST_CLIMBS) / 2))
            n_fresh, n_each = max(min(n_starts, 4), n_starts // 3), int(min(affordable / 3, CLIMB_ROUNDS))
            rng = np.random.default_rng(seed)
            peaks, n_best = hop(
                problem, first_starts(n_fresh, MOST_ROUNDS), n_starts - n_fresh, n_each, rng, n_jobs, progress
            )
            peaks = [peak for peak in peaks if peak.score >= peaks[0].score - NEAR_TIE]
        else:
            n_starts = starts or int(np.clip(budget * RACE_WORK / (600 * work), 4, budget * MOST_STARTS + 4))
            steps = int(min(np.clip(budget * RACE_WORK / (n_starts * work), 300, 600), 25 * affordable + 1))
            winner, n_best = race(problem, first_starts(n_starts, FIXED_ROUNDS), steps, n_jobs, progress)
            peaks = [winner]
        n_rounds = int(min(affordable / len(peaks), budget * MOST_ROUNDS))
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
    progress: Progress | Literal[False] | None = None,
) -> MapFit:
    """Find the best mode of the posterior: the penalised fit.

    Args:
        starts: How many starts a network gets. Left out, it follows from the size of the problem.
        start: A fit, or a pair of lists (weights, biases), to use as one of the starts.
        budget: A multiple of the default amount of work.
        n_jobs: How many cores to use. It never changes the result.
        sample_weight: What each row's loss is multiplied by.
        drop_missing: Leave out rows with missing values, which are otherwise an error.
        progress: Called with a description of the stage and the share of it that is done. Left out, long work
            is shown on standard error; False shows nothing.
    """
    problem = bind(model, X, y, drop_missing, sample_weight)
    check_n_jobs(n_jobs)
    with shown(progress) as progress:
        fit = find_mode(
            problem,
            seed_or_fresh(seed),
            starts=None if starts is None else count("starts", starts),
            start=None if start is None else start_from(problem, start),
            budget=positive("budget", budget),
            n_jobs=n_jobs,
            progress=progress,
        )
    return warn_if_unconverged(fit)
