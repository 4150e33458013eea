"""The kernel route: choosing a parametrisation, and running chains of it as independent jobs."""

import dataclasses
import os

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.kernel.cost import gradient_work
from priorreg.kernel.target import Parametrisation, Target, can_collapse
from priorreg.model.problem import Problem
from priorreg.model.propriety import anchors
from priorreg.sampling.batch import Batch, Run, join
from priorreg.sampling.chain_starts import inside, linear_centre, network_start
from priorreg.sampling.nuts import load_nutpie, run_chain
from priorreg.training.curvature import cholesky

#: Single precision is kept only while its error in the log density has an sd below this many nats.
ROUNDING_NATS = 0.02
#: The widest last hidden layer, and the most linear terms, for which dense algebra at each step pays.
WIDEST_COLLAPSE, MOST_MIXED = 64, 1000
#: The work of nutpie and of bookkeeping for each draw.
DRAW_WORK = 3e-5


def _stretch(problem: Problem, collapse: bool) -> Array:
    """Half-centring for a network's scales. The noise sd, and the scale of a collapsed layer, need none."""
    stretch = np.full(len(problem.scales), float(os.environ.get("STRETCH", 0.5)))
    stretch[: int(problem.learns_noise)] = 0
    if collapse:
        stretch[[owner for owner in set(problem.owner[problem.design.offsets[-2] :]) if owner >= 0]] = 0
    return stretch


def _linear_parametrisation(problem: Problem) -> tuple[Parametrisation, Array, Array]:
    """Coordinates in which the posterior is near a standard normal, with its centre and learned values."""
    landscape, theta = linear_centre(problem)
    log_scales, curvature = landscape.log_scales, landscape.curvature(theta)
    form = problem.form(log_scales)
    prior_precision = 2 * form.a + form.b**2 / 2 + anchors(problem)
    theta = inside(problem, theta, 0.5 / np.sqrt(curvature.diagonal + prior_precision + 1e-100))
    # The less the data say about a scale's parameters, the less centred they are.
    slots, n_slots = problem.owner + 1, len(problem.scales) + 1
    vague = prior_precision / (curvature.diagonal + prior_precision + 1e-100)
    stretch = (np.bincount(slots, vague, n_slots) / np.maximum(np.bincount(slots, minlength=n_slots), 1))[1:]
    stretch[: int(problem.learns_noise)] = 0
    how = Parametrisation(np.float64 if problem.is_least_squares else np.float32, stretch=stretch)
    if problem.n_parameters > MOST_MIXED:
        return how, theta, log_scales
    target = Target(problem, dataclasses.replace(how, dtype=np.float64))
    nearest = np.minimum(theta - form.low, form.high - theta)
    growth = np.exp(np.append(stretch * log_scales, 0.0))[problem.owner]
    slope = np.where(np.isinf(nearest), growth, nearest * np.where(np.isinf(form.low), -1, 1))
    slope = slope * (1 - np.where(np.isinf(nearest), 0, nearest) / (form.high - form.low))
    precision = (curvature.dense + np.diag(prior_precision)) * slope * slope[:, None]
    precision += np.diag(0.5 * np.isfinite(nearest))
    factor, scaling = cholesky(precision[::-1, ::-1])  # reversed, so that the inverse root is lower triangular
    mixing = np.tril((scaling[:, None] * np.linalg.inv(factor).T)[::-1, ::-1])
    return (
        dataclasses.replace(how, shift=target.coordinates(theta, log_scales), mixing=mixing),
        theta,
        log_scales,
    )


def _rounding_error(single: Target, double: Target, position: Array, rng: np.random.Generator) -> float:
    nearby = position * (1 + 1e-6 * rng.standard_normal((8, len(position))))
    return float(np.std(single.expand(nearby, rng)[1] - double.expand(nearby, rng)[1]))


def _chain(
    problem: Problem, how: Parametrisation, start: Array | None, run: Run, seed: int, chain: int
) -> tuple[Batch, Array]:
    """One stretch of one chain, and the position where it ends."""
    rng = np.random.default_rng(child_seed(seed, chain, 1))
    double = Target(problem, dataclasses.replace(how, dtype=np.float64))
    if start is None:
        start = double.position(*network_start(problem, seed, chain))
    target, work = double, 0.0
    if how.dtype == np.float32:
        single = Target(problem, how)
        target = single if _rounding_error(single, double, start, rng) < ROUNDING_NATS / 2 else double
    while True:
        positions, stats, n_steps = run_chain(target, start, run, child_seed(seed, chain, 2))
        work += n_steps * gradient_work(problem, single=target is not double, collapse=how.collapse)
        parameters, log_density = double.expand(positions, rng)
        if target is double or np.std(stats["logp"] - log_density) < ROUNDING_NATS:
            break
        target, start = double, positions[-1]
    del stats["logp"]
    stats = {name: values[None] for name, values in (stats | {"lp": log_density}).items()}
    work += (run.tune + run.draws) * DRAW_WORK
    return Batch(parameters[None], positions[None, :, double.n_sampled :], stats, work), positions[-1]


class KernelRoute:
    """Each call to `run` continues every chain from where the last one left it."""

    name = "kernel"

    def __init__(self, problem: Problem, n_chains: int, seed: int, n_jobs: int | None) -> None:
        load_nutpie()  # before the threads, which would otherwise race to import it
        self.problem, self.seed, self.n_jobs, self.n_runs = problem, seed, n_jobs, 0
        self.starts: list[Array | None] = [None] * n_chains
        if problem.design.is_linear:
            self.how, theta, log_scales = _linear_parametrisation(problem)
            centre = Target(problem, dataclasses.replace(self.how, dtype=np.float64)).position(theta, log_scales)
            spread = np.where(np.arange(len(centre)) < len(theta), 1e-3 if self.how.mixing is None else 1.0, 0.1)
            rngs = (np.random.default_rng(child_seed(seed, chain)) for chain in range(n_chains))
            self.starts = [centre + spread * rng.standard_normal(len(centre)) for rng in rngs]
        else:
            collapse = (
                can_collapse(problem)
                and problem.design.sizes[-2] <= WIDEST_COLLAPSE
                and os.environ.get("COLLAPSE") != "0"
            )
            self.how = Parametrisation(np.float32, collapse, _stretch(problem, collapse))
        self.step_work = gradient_work(problem, single=self.how.dtype == np.float32, collapse=self.how.collapse)

    def run(self, run: Run, progress: Progress | None, label: str) -> Batch:
        seed, self.n_runs = child_seed(self.seed, self.n_runs, 0, 0), self.n_runs + 1
        tasks = [(self.problem, self.how, start, run, seed, chain) for chain, start in enumerate(self.starts)]
        batches, ends = zip(*run_jobs(_chain, tasks, self.n_jobs, progress, label), strict=True)
        self.starts = list(ends)
        return join(batches, axis=0)
