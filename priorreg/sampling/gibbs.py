"""The Gibbs route: least squares, or a logistic regression, under priors that are scale mixtures of Gaussians.

An iteration has the priors draw their latent variances, moves the scales that many terms share with the weights
integrated out, and then draws the weights all at once.
"""

import math
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.kernel.cost import gradient_work
from priorreg.model.problem import Problem
from priorreg.model.propriety import flat_parameters
from priorreg.sampling.conditional import Conditional, Solved, algebra_work
from priorreg.sampling.local_scales import N_SWEEPS, blocks_with_local_scales
from priorreg.sampling.regression import Regression, mixtures, trials_of
from priorreg.sampling.sampler import Batch, Run, Sampler, join

#: Metropolis steps of each shared scale in an iteration, and the share of them that tuning aims to accept.
N_PROPOSALS, ACCEPTANCE = 2, 0.4
#: An iteration is worth about this many of NUTS's gradients on a table that is too wide to whiten well.
GRADIENTS_WORTH = 400
#: With fewer terms than this, or than this multiple of the rows, whitened NUTS is as quick.
LEAST_TERMS, LEAST_MULTIPLE = 100, 1.25
#: The multiple for a logistic regression, which counts only the terms whose prior has a kink.
LOGISTIC_MULTIPLE = 4


class Chain(NamedTuple):
    """`steps` are the sds of proposals for the shared scales, and `reference` the values at which tuning left those."""

    rng: np.random.Generator
    parameters: Array
    log_scales: Array
    steps: Array
    reference: Array | None = None


def _n_proposals(problem: Problem) -> int:
    """In an iteration, of all the shared scales. Sweeps over local scales move those too, so that fewer are needed."""
    n_local = sum(block.index.size for block in blocks_with_local_scales(problem))
    return (problem.n_scales - n_local) * (1 if n_local else N_PROPOSALS)


def _plain_work(problem: Problem) -> float:
    """Of an iteration, beside its dense algebra."""
    n_terms, n_rows = problem.n_parameters, min(problem.n_rows, problem.n_parameters)
    each = 1e-4 + 1e-9 * n_terms * (40 + 0.15 * n_rows)
    for_rows = 0 if problem.is_least_squares else 12
    return each * (2 + for_rows + _n_proposals(problem) + 3 * N_SWEEPS * bool(blocks_with_local_scales(problem)))


def _iteration_work(problem: Problem) -> float:
    """Beforehand. Under local scales, the joint draw is taken to hold a few dozen terms."""
    n_joint = problem.n_parameters - sum(max(each.index.size - 64, 0) for each in blocks_with_local_scales(problem))
    gram, factorise = algebra_work(n_joint, min(problem.n_rows, problem.n_parameters))
    return _plain_work(problem) + gram * (n_joint > problem.n_rows) + factorise * (1 + _n_proposals(problem))


class _State(NamedTuple):
    log_scales: Array
    sds: Array
    solved: Solved
    score: float


def _iterate(model: Regression, chain: Chain, n_proposals: int, rate: float) -> tuple[Chain, float, float]:
    """The next state, its log density with every term in units of its prior sd, and the work of the dense algebra.

    `rate` is how far the steps adapt.
    """
    rng, log_scales, steps = chain.rng, chain.log_scales.copy(), chain.steps.copy()
    model.redraw_rows(chain.parameters, rng)
    theta = chain.parameters[model.places]
    problem, factors = model.problem, model.factors(log_scales)
    latents = [mixture.draw_latent(theta[part], factors[part], rng) for part, mixture in model.parts]
    joint: Any = slice(None)
    conditional, standard = model.whole, None
    if model.local:
        residuals, sd = model.target - theta @ model.columns, problem.likelihood_scale(log_scales)
        model.local.sweep(theta, log_scales, residuals, model.precisions(latents, factors), sd, rng)
        # The choice of terms must not depend on the scales that are about to move.
        at_reference = log_scales.copy()
        if chain.reference is not None:
            at_reference[model.shared] = chain.reference
        factors = model.factors(log_scales)
        joint = model.joint_terms(latents, at_reference)
        conditional = Conditional(model.columns[joint], np.cumsum(joint)[model.ends - 1])
        precisions = model.precisions(latents, factors) + model.fixed_precisions
        standard = ~joint * theta * np.sqrt(precisions)
    assert conditional is not None
    at_start, shared_at_start = factors, log_scales[model.shared]

    def state(log_scales: Array) -> _State:
        """Terms outside the joint draw keep their size in prior sds."""
        factors = at_start * np.exp(np.dot(log_scales[model.shared] - shared_at_start, model.shared_powers))
        variances = 1 / (model.precisions(latents, factors) + model.fixed_precisions)
        sds = np.sqrt(variances)
        target = model.target if standard is None else model.target - (standard * sds) @ model.columns
        solved = conditional.solve(variances[joint], problem.likelihood_scale(log_scales), target)
        return _State(log_scales, sds, solved, solved.log_marginal + model.log_prior(latents, log_scales, factors))

    now = state(log_scales)
    for k in islice(cycle(range(len(steps))), n_proposals):
        moved = now.log_scales.copy()
        moved[model.shared[k]] += steps[k] * rng.standard_normal()
        tried = state(moved)
        chance = math.exp(min(tried.score - now.score, 0)) if math.isfinite(tried.score) else 0.0
        now = tried if rng.random() < chance else now
        steps[k] = min(steps[k] * math.exp(rate * (chance - ACCEPTANCE)), 3.0)
    if standard is not None:
        theta = standard * now.sds
    theta[joint] = conditional.draw(now.solved, rng)
    parameters = model.parameters(theta, now.solved.sd, rng)
    log_prior = now.score - now.solved.log_marginal - np.square(theta / now.sds).sum() / 2
    log_density = log_prior + model.log_likelihood(parameters, now.solved.sd)
    work, conditional.work = conditional.work, 0.0
    return Chain(rng, parameters, now.log_scales, steps, chain.reference), float(log_density), work


def _advance(problem: Problem, chain: Chain, run: Run) -> tuple[Batch, Chain]:
    model, n_tune = Regression(problem), run.tune if chain.reference is None else 0
    parameters, log_scales = np.empty((run.draws, problem.n_parameters)), np.empty((run.draws, problem.n_scales))
    log_density, work, visited = np.empty(run.draws), (n_tune + run.draws) * _plain_work(problem), []
    n_proposals = _n_proposals(problem)
    for done in range(n_tune):
        stop_if_abandoned()
        chain, _, spent = _iterate(model, chain, n_proposals, (done + 1) ** -0.5)
        work += spent
        visited.append(chain.log_scales[model.shared])
    if visited:
        chain = chain._replace(reference=np.mean(visited[n_tune // 2 :], axis=0))
    for draw in range(run.draws):
        stop_if_abandoned()
        chain, log_density[draw], spent = _iterate(model, chain, n_proposals, 0.0)
        parameters[draw], log_scales[draw], work = chain.parameters, chain.log_scales, work + spent
    return Batch(parameters[None], log_scales[None], {"lp": log_density[None]}, work), chain


class GibbsSampler(Sampler):
    """A chain is tuned once, in its first run."""

    name = "gibbs"

    @staticmethod
    def can_sample(problem: Problem) -> bool:
        is_regression = problem.is_least_squares or trials_of(problem) is not None
        return is_regression and all(mixture is not None for _, mixture in mixtures(problem))

    @staticmethod
    def suits(problem: Problem) -> bool:
        if not GibbsSampler.can_sample(problem):
            return False
        if problem.is_least_squares:
            if problem.slab_precisions.any() or not problem.closed_form:  # NUTS would diverge, or go through PyMC
                return not flat_parameters(problem).all()
            is_wide = problem.n_parameters >= max(LEAST_TERMS, LEAST_MULTIPLE * problem.n_rows)
        else:
            n_kinks = sum(int(np.count_nonzero(mixture.b)) for _, mixture in mixtures(problem))
            is_wide = n_kinks >= max(LEAST_TERMS, LOGISTIC_MULTIPLE * problem.n_rows)
        return is_wide and _iteration_work(problem) < GRADIENTS_WORTH * gradient_work(problem, single=False)

    def start(self, indices: range, budget: float) -> tuple[list[Chain], float]:
        """From learned values scattered around their typical ones, and weights of the size that the priors expect."""
        problem, model, chains = self.problem, Regression(self.problem), []
        for rng in map(self.rng, indices):
            log_scales = problem.typical_log_scales + 0.5 * rng.standard_normal(problem.n_scales)
            precisions = model.precisions([1.0] * len(model.parts), model.factors(log_scales)) + model.fixed_precisions
            parameters = np.zeros(problem.n_parameters)
            parameters[model.places] = rng.standard_normal(len(precisions)) / np.sqrt(precisions)
            chains.append(Chain(rng, parameters, log_scales, np.full(len(model.shared), 0.5)))
        return chains, 0.0

    def step_work(self, chain: Chain) -> float:
        return _iteration_work(self.problem)

    def advance(self, chains: list[Chain], run: Run, label: str) -> tuple[Batch, list[Chain]]:
        found = self.each(_advance, [(chain, run) for chain in chains], label)
        return join([batch for batch, _ in found], axis=0), [chain for _, chain in found]
