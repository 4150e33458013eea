"""The kernel route: chains of nutpie on the compiled density, run as independent jobs."""

import math
from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.kernel.target import Parametrisation, Target
from priorreg.model.problem import Problem
from priorreg.sampling.batch import Batch, Run, join
from priorreg.sampling.chain_starts import inside, linear_centre, network_start
from priorreg.sampling.nuts import load_nutpie, run_chain
from priorreg.sampling.parametrise import in_double, parametrise, plain_choice, prior_precision, prior_sds, step_work
from priorreg.training.objective import Objective

#: Single precision is tried if its error in the log density has an sd below the first of these, in nats, at the
#: start. Its draws are kept if that sd is below the second over all of them; otherwise they are made again.
ROUNDING_AT_START, ROUNDING_OVER_DRAWS = 0.01, 0.1
#: The work of nutpie and of bookkeeping for each draw.
DRAW_WORK = 3e-5
#: A few short trajectories, which take a chain off its mode and show how far a step carries it.
PILOT = Run(tune=36, draws=6, max_depth=4, target_accept=0.8, is_capped=False)
LEAST_DEPTH = 4


class Chain(NamedTuple):
    """All that a chain carries from one run to the next. `stride` is a step's move, in prior sds."""

    how: Parametrisation
    position: Array
    stride: float | None = None


def _linear_chains(problem: Problem, seed: int, n_chains: int) -> list[Chain]:
    objective, theta = linear_centre(problem)
    log_scales, curvature = objective.log_scales, objective.curvature(theta)
    theta = inside(problem, theta, 0.5 / np.sqrt(curvature.diagonal + prior_precision(problem, log_scales) + 1e-100))
    how = parametrise(problem, theta, log_scales, curvature)
    centre = Target(problem, in_double(how)).position(theta, log_scales)
    spread = np.where(np.arange(len(centre)) < len(theta), 1e-3 if how.whitening is None else 1.0, 0.1)
    rngs = (np.random.default_rng(child_seed(seed, chain)) for chain in range(n_chains))
    return [Chain(how, centre + spread * rng.standard_normal(len(centre))) for rng in rngs]


def _network_chain(problem: Problem, seed: int, index: int, budget: float) -> tuple[Chain, float]:
    theta, log_scales, work = network_start(problem, seed, index, budget)
    how = plain_choice(problem)
    if len(problem.scales) > problem.learns_noise:
        how = parametrise(problem, theta, log_scales, Objective(problem, log_scales).curvature(theta))
    return Chain(how, Target(problem, in_double(how)).position(theta, log_scales)), work


def _rounding_error(single: Target, double: Target, position: Array, rng: np.random.Generator) -> float:
    nearby = position * (1 + 1e-6 * rng.standard_normal((8, len(position))))
    return float(np.std(single.expand(nearby, rng)[1] - double.expand(nearby, rng)[1]))


def _centring_jacobian(target: Target) -> Array:
    """What each log scale would add to the log density if its parameters were wholly non-centred.

    Chains choose their own centring, and their densities can be compared only in the same coordinates.
    """
    problem = target.problem
    counts = np.bincount(problem.owner[: target.n_sampled] + 1, minlength=len(problem.scales) + 1)[1:]
    counts[: int(problem.learns_noise)] = 0
    return counts * (1 - target.noncentring)


def _pilot(target: Target, position: Array, seed: int) -> tuple[Array, float, float]:
    """The chain's new position, its stride, and the work done."""
    positions, _, n_steps = run_chain(target, position, PILOT, seed)
    moves = np.diff(target.expand(positions, np.random.default_rng(seed))[0], axis=0)
    sizes = np.sqrt(np.square(moves).mean(axis=0)) / prior_sds(target.problem, positions[-1, target.n_sampled :])
    stride = max(float(np.median(sizes[: target.n_sampled])), 1e-9) / 2**PILOT.max_depth
    return positions[-1], stride, n_steps * step_work(target.problem, target.how)


def _advance(
    problem: Problem, chain: Chain | None, run: Run, seed: int, index: int, budget: float
) -> tuple[Batch, Chain]:
    """One run of one chain. `budget` is for all of its runs."""
    (how, position, stride), work = (chain, 0.0) if chain else _network_chain(problem, seed, index, budget)
    rng, work = np.random.default_rng(child_seed(seed, index, 1)), work + (run.tune + run.draws) * DRAW_WORK
    target = double = Target(problem, in_double(how))
    if how.dtype == np.float32:
        single = Target(problem, how)
        if _rounding_error(single, double, position, rng) < ROUNDING_AT_START:
            target = single
        else:  # the run was planned at the price of single precision
            run = run._replace(max_depth=run.max_depth - run.is_capped)
    longest = run.max_depth
    if run.reach < math.inf:
        if stride is None:
            position, stride, pilot_work = _pilot(target, position, child_seed(seed, index, 3))
            work += pilot_work
        depth = max(math.ceil(math.log2(run.reach / stride)), LEAST_DEPTH)
        run = run._replace(max_depth=depth, is_capped=False) if depth < longest else run
    is_short = run.max_depth < longest
    while True:
        positions, stats, n_steps = run_chain(target, position, run, child_seed(seed, index, 2))
        work += n_steps * step_work(problem, target.how)
        parameters, log_density = double.expand(positions, rng)
        if target is double or np.std(stats["logp"] - log_density) < ROUNDING_OVER_DRAWS:
            break
        target, position, how = double, positions[-1], in_double(how)
        run = run._replace(max_depth=run.max_depth - run.is_capped)
    del stats["logp"]
    log_density += positions[:, double.n_sampled :] @ _centring_jacobian(double)
    is_cut = is_short and np.median(stats["n_steps"]) >= 2**run.max_depth - 1
    stats = {name: values[None] for name, values in (stats | {"lp": log_density}).items()}
    batch = Batch(parameters[None], positions[None, :, double.n_sampled :], stats, work, bool(is_cut))
    return batch, Chain(how, positions[-1], stride)


class KernelRoute:
    """Each call to `run` continues every chain from where the last one left it."""

    name = "kernel"

    def __init__(self, problem: Problem, n_chains: int, seed: int, n_jobs: int | None, budget: float) -> None:
        load_nutpie()  # before the threads, which would otherwise race to import it
        self.problem, self.seed, self.n_jobs, self.n_runs = problem, seed, n_jobs, 0
        self.chain_budget = budget / n_chains
        self.chains: list[Chain | None] = [None] * n_chains
        if problem.design.is_linear:
            self.chains[:] = _linear_chains(problem, seed, n_chains)
        self.step_work = step_work(problem, plain_choice(problem))

    def run(self, run: Run, progress: Progress | None, label: str) -> Batch:
        seed, self.n_runs = child_seed(self.seed, self.n_runs, 0, 0), self.n_runs + 1
        tasks = [(self.problem, chain, run, seed, index, self.chain_budget) for index, chain in enumerate(self.chains)]
        batches, self.chains[:] = zip(*run_jobs(_advance, tasks, self.n_jobs, progress, label), strict=True)
        return join(batches, axis=0)
