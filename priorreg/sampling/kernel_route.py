"""The kernel route: Hamiltonian chains on the compiled density, run as independent jobs."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.kernel.target import Parametrisation, Target
from priorreg.model.problem import Problem
from priorreg.sampling import hmc, nuts
from priorreg.sampling.chain_starts import inside, linear_centre, network_start
from priorreg.sampling.parametrise import (
    in_double,
    parametrise,
    plain_choice,
    prior_precision,
    prior_sds,
    step_work,
    whiten_inputs,
)
from priorreg.sampling.sampler import Batch, Run, Sampler, join
from priorreg.training.minibatch import batches_pay
from priorreg.training.objective import Objective

#: Single precision is tried if its error in the log density has an sd below the first of these, in nats, at the
#: start. Its draws are kept if that sd is below the second over so many of them; otherwise they are made again.
ROUNDING_AT_START, ROUNDING_OVER_DRAWS, N_CHECKED = 0.01, 0.1, 24
#: The work of bookkeeping for each draw.
DRAW_WORK = 3e-5


class Chain(NamedTuple):
    rng: np.random.Generator
    how: Parametrisation
    position: Array


def _chain(problem: Problem, rng: np.random.Generator, how: Parametrisation, position: Array) -> Chain:
    """A chain in single precision if that is accurate here."""
    if how.dtype == np.float32:
        nearby = position * (1 + 1e-6 * rng.standard_normal((8, len(position))))
        how = how if _rounding(problem, how, nearby) < ROUNDING_AT_START else in_double(how)
    return Chain(rng, how, position)


def _linear_chains(problem: Problem, rngs: list[np.random.Generator]) -> list[Chain]:
    objective, theta = linear_centre(problem)
    log_scales, curvature = objective.log_scales, objective.curvature(theta)
    theta = inside(problem, theta, 0.5 / np.sqrt(curvature.diagonal + prior_precision(problem, log_scales) + 1e-100))
    how = parametrise(problem, theta, log_scales, curvature)
    centre = Target(problem, in_double(how)).position(theta, log_scales)
    spread = np.where(np.arange(len(centre)) < len(theta), 1e-3 if how.whitening is None else 1.0, 0.1)
    return [_chain(problem, rng, how, centre + spread * rng.standard_normal(len(centre))) for rng in rngs]


def _network_chain(problem: Problem, rng: np.random.Generator, index: int, budget: float) -> tuple[Chain, float]:
    theta, log_scales, work = network_start(problem, rng, index, budget)
    theta = inside(problem, theta, 0.01 * prior_sds(problem, log_scales))
    how = plain_choice(problem)
    if batches_pay(problem):
        how = whiten_inputs(problem, log_scales)
    elif problem.learns_prior_scales:
        how = parametrise(problem, theta, log_scales, Objective(problem, log_scales).curvature(theta))
    return _chain(problem, rng, how, Target(problem, in_double(how)).position(theta, log_scales)), work


def _centring_jacobian(target: Target) -> Array:
    """What each log scale would add to the log density if its parameters were wholly non-centred.

    Chains choose their own centring, and their densities can be compared only in the same coordinates.
    """
    problem = target.problem
    counts = problem.of_priors * problem.to_values(np.arange(problem.n_parameters) < target.n_sampled)
    return counts * (1 - target.noncentring)


def _rounding(problem: Problem, how: Parametrisation, positions: Array) -> float:
    """The sd of the error that single precision makes in the log density."""
    targets = Target(problem, how), Target(problem, in_double(how))
    single, double = np.array([[target.log_density(position)[0] for position in positions] for target in targets])
    return float(np.std(single - double))


def _advance(problem: Problem, chain: Chain, run: Run) -> tuple[Batch, Chain]:
    rng, how, position = chain
    target = Target(problem, how)
    trace = (hmc if run.has_set_length else nuts).run_chain(target, position, run, rng)
    positions, stats = trace.positions, trace.stats
    work = trace.n_gradients * step_work(problem, how) + (run.tune + run.draws) * DRAW_WORK
    chain, checked = Chain(rng, how, positions[-1].copy()), positions[:: -(-run.draws // N_CHECKED)]
    if how.dtype == np.float32 and not _rounding(problem, how, checked) < ROUNDING_OVER_DRAWS:
        run = run._replace(max_depth=run.max_depth - (4 < run.max_depth < 10))  # as steps now cost double
        batch, chain = _advance(problem, chain._replace(how=in_double(how)), run)
        return batch._replace(work=work + batch.work), chain
    log_scales = positions[:, target.n_sampled :].copy()  # a view would keep the whole trace alive
    stats["lp"] = stats.pop("logp") + log_scales @ _centring_jacobian(target)
    stats = {name: values[None] for name, values in stats.items()}
    return Batch(target.expand(positions, rng)[None], log_scales[None], stats, work, trace.is_cut), chain


class KernelSampler(Sampler):
    name, max_depth = "kernel", 10

    @staticmethod
    def suits(problem: Problem) -> bool:
        return problem.closed_form

    def start(self, indices: range, budget: float) -> tuple[list[Chain], float]:
        if self.problem.design.is_linear:
            return _linear_chains(self.problem, [self.rng(index) for index in indices]), 0.0
        found = self.each(_network_chain, [(self.rng(index), index, budget) for index in indices], "Starting chains")
        return [chain for chain, _ in found], sum(work for _, work in found)

    def step_work(self, chain: Chain) -> float:
        return step_work(self.problem, chain.how)

    def advance(self, chains: list[Chain], run: Run, label: str) -> tuple[Batch, list[Chain]]:
        if not run.has_set_length:
            nuts.load_nutpie()  # before the threads, which would otherwise race to import it
        found = self.each(_advance, [(chain, run) for chain in chains], label)
        return join([batch for batch, _ in found], axis=0), [chain for _, chain in found]
