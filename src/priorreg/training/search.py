"""`fit_map`: the search for the best mode, from many starts."""

from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count, positive, seed_or_fresh
from priorreg.jobs import Progress, check_n_jobs, child_seed, one_blas_thread, run_jobs
from priorreg.model.likelihoods import Loss
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.results.map_fit import MapFit
from priorreg.training.assess import history_of, record_fit, warn_if_unconverged
from priorreg.training.evidence import Evidence
from priorreg.training.landscape import Landscape
from priorreg.training.polish import ROUND_STEPS, mode_depends_on_scales, polish
from priorreg.training.starts import plain_start, random_start, start_width

#: The work, in the units of `kernel.cost`, of each stage under the default budget.
PILOT_WORK, RACE_WORK, POLISH_WORK = 1.5, 1.5, 12.0
MOST_STARTS = 160
#: Starts that end within this many nats of the best count as having reached it.
SAME_VALUE = 0.01
#: Starts are handed to workers in at most this many jobs.
N_BATCHES = 8


def _explorer(problem: Problem, log_scales: Array) -> Landscape:
    """Single precision is enough to find a basin, unless the data are unscaled or nearly free of noise."""
    coarse = problem.model.scaling != "none" and problem.noise_sd(log_scales) > 1e-3
    landscape = Landscape(problem, log_scales, np.float32 if coarse else np.float64)
    if problem.likelihood.loss is Loss.ABSOLUTE:
        landscape.round_corners(0.1)
    return landscape


def explore(
    problem: Problem, theta: Array, n_updates: int, steps: int, widening: float = 0.5
) -> tuple[Array, Array, float]:
    """Descend from a start while the evidence moves the learned values. Returns both, and their score."""
    log_scales = problem.typical_log_scales.copy()
    # Starting with a weak penalty lets nodes find their work before the evidence can remove them.
    log_scales += [-1.0 if scale.name == "noise_sd" else widening for scale in problem.scales]
    landscape = _explorer(problem, log_scales)
    evidence = Evidence(landscape)
    for _ in range(n_updates):
        theta, _ = landscape.descend(theta, steps, 1e-4)
        if evidence.update(theta, landscape.curvature(theta)) < 0.03:
            break
    return theta, landscape.log_scales, evidence.score


def _advance(problem: Problem, log_scales: Array, starts: list[Array], steps: int) -> list[tuple[Array, float]]:
    landscape = _explorer(problem, log_scales)
    return [landscape.descend(theta, steps, 1e-5) for theta in starts]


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
        landscape = Landscape(problem, problem.typical_log_scales)
        theta, n_starts, n_best, n_rounds = plain_start(problem) if start is None else start, 1, 1, 30
        if not problem.design.is_linear:
            from priorreg.kernel.cost import gradient_work

            work = gradient_work(problem, single=True)
            n_starts = starts or int(np.clip(budget * RACE_WORK / (600 * work), 4, budget * MOST_STARTS + 4))
            points = [
                random_start(problem, np.random.default_rng(child_seed(seed, index)), start_width(index))
                for index in range(n_starts)
            ]
            if start is not None:
                points[0] = start
            if mode_depends_on_scales(landscape):
                n_pilots = min(n_starts, int(np.clip(budget * PILOT_WORK / (3000 * work + 0.02), 2, 16)))
                tasks = [
                    (problem, theta, 8, 200, 0.5 + index % 3 * 0.75) for index, theta in enumerate(points[:n_pilots])
                ]
                pilots = run_jobs(explore, tasks, n_jobs, progress, "Learning the scales")
                points[:n_pilots] = [pilot[0] for pilot in pilots]
                landscape.log_scales = max(pilots, key=lambda pilot: pilot[2])[1]
            steps = int(np.clip(budget * RACE_WORK / (n_starts * work), 300, 600))
            theta, n_best = race(problem, landscape.log_scales, points, steps, n_jobs, progress)
            n_rounds = int(np.clip(budget * POLISH_WORK / (3 * ROUND_STEPS * work), budget * 40, budget * 150)) + 1
        if progress:
            progress("Finishing the mode", 0.0)
        theta, evidence, path = polish(landscape, theta, n_rounds)
        history = history_of(problem, path[1:] if problem.design.is_linear else path, landscape.log_scales)
        return record_fit(
            evidence, theta, history=history, method="search", n_starts=n_starts, n_best=n_best, seed=seed
        )


def start_from(problem: Problem, start: Any) -> Array:
    """A parameter vector from a fit, or from a pair of lists (weights, biases), moved inside any bounds."""
    layers = (start.weights, start.biases) if isinstance(start, MapFit) else start
    return np.clip(problem.design.pack(*layers), problem.unit_form.low, problem.unit_form.high)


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
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> MapFit:
    """Find the best mode of the posterior: the penalised fit.

    Args:
        starts: How many starts a network gets. Left out, it follows from the size of the problem.
        start: A fit, or a pair of lists (weights, biases), to use as one of the starts.
        budget: A multiple of the default amount of work.
        n_jobs: How many cores to use. It never changes the result.
        drop_missing: Leave out rows with missing values, which are otherwise an error.
        progress: Called with a description of the stage and the share of it that is done.
    """
    problem = bind(model, X, y, drop_missing)
    check_n_jobs(n_jobs)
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
