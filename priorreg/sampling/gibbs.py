"""The Gibbs route: least squares under priors that are scale mixtures of Gaussians.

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
from priorreg.model.propriety import anchors, flat_parameters
from priorreg.priors.mixture import ScaleMixture
from priorreg.priors.scales import LogScaleDensity
from priorreg.sampling.conditional import Conditional, Solved, algebra_work
from priorreg.sampling.local_scales import N_SWEEPS, LocalScales, blocks_with_local_scales
from priorreg.sampling.sampler import Batch, Run, Sampler, join

#: Metropolis steps of each shared scale in an iteration, and the share of them that tuning aims to accept.
N_PROPOSALS, ACCEPTANCE = 2, 0.4
#: Terms with their own scales stay out of the joint draw while the data's precision is below this share of
#: their prior's, for each term and along the direction that they have most in common.
LEFT_OUT = 0.25
#: An iteration is worth about this many of NUTS's gradients on a table that is too wide to whiten well.
GRADIENTS_WORTH = 400
#: With fewer terms than this, or than this multiple of the rows, whitened NUTS is as quick.
LEAST_TERMS, LEAST_MULTIPLE = 100, 1.25


class Chain(NamedTuple):
    """`steps` are the sds of proposals for the shared scales, and `reference` the values at which tuning left those."""

    rng: np.random.Generator
    theta: Array
    log_scales: Array
    steps: Array
    reference: Array | None = None


def _mixtures(problem: Problem) -> list[tuple[Array, Any]]:
    """Each block's places and its prior as a mixture, or None for that, with every learned value at 1."""
    blocks = zip(problem.blocks.values(), problem.priors(np.zeros(problem.n_scales)).values(), strict=True)
    return [(block.index.ravel(), prior.scale_mixture(block.index.shape)) for block, prior in blocks]


def _n_proposals(problem: Problem) -> int:
    """In an iteration, of all the shared scales. Sweeps over local scales move those too, so that fewer are needed."""
    n_local = sum(block.index.size for block in blocks_with_local_scales(problem))
    return (problem.n_scales - n_local) * (1 if n_local else N_PROPOSALS)


def _plain_work(problem: Problem) -> float:
    """Of an iteration, beside its dense algebra."""
    n_terms, n_rows = problem.n_parameters, min(problem.n_rows, problem.n_parameters)
    each = 1e-4 + 1e-9 * n_terms * (40 + 0.15 * n_rows)
    return each * (2 + _n_proposals(problem) + 3 * N_SWEEPS * bool(blocks_with_local_scales(problem)))


def _iteration_work(problem: Problem) -> float:
    """Beforehand. Under local scales, the joint draw is taken to hold a few dozen terms."""
    n_joint = problem.n_parameters - sum(max(each.index.size - 64, 0) for each in blocks_with_local_scales(problem))
    gram, factorise = algebra_work(n_joint, min(problem.n_rows, problem.n_parameters))
    return _plain_work(problem) + gram * (n_joint > problem.n_rows) + factorise * (1 + _n_proposals(problem))


def _stable_rank(columns: Array) -> float:
    """Roughly how many directions the columns spread over: their sum of squares over its largest principal part."""
    direction = np.random.default_rng(0).standard_normal(columns.shape[1])
    for _ in range(8):
        direction = columns @ (direction / (np.linalg.norm(direction) or 1)) @ columns
    return float(np.vdot(columns, columns) / (np.linalg.norm(direction) or 1))


class _Regression:
    """The problem with its flat terms rotated out, and the others in the order of their blocks."""

    def __init__(self, problem: Problem) -> None:
        self.problem, anchored = problem, anchors(problem)
        is_flat, fixed = flat_parameters(problem) & ~anchored, problem.slab_precisions
        self.parts: list[tuple[slice, ScaleMixture]] = []
        order, end = [np.empty(0, int)], 0
        for places, (a, b, groups) in _mixtures(problem):
            if (kept := ~is_flat[places]).any():
                mixture = ScaleMixture((a - fixed[places] / 2)[kept], b[kept], None if groups is None else groups[kept])
                self.parts.append((slice(end, end := end + int(kept.sum())), mixture))
                order.append(places[kept])
        self.places, self.flat = np.concatenate(order), np.flatnonzero(is_flat)
        self.fixed_precisions = (fixed + anchored)[self.places]
        self.ends = np.array([part.stop for part, _ in self.parts], int)

        rotated = problem.r_factor
        if n_flat := len(self.flat):
            rotated = np.linalg.qr(rotated[:, self.flat], mode="complete")[0].T @ rotated
        self.flat_rows, self.n_free = rotated[:n_flat].copy(), problem.n_observed - n_flat
        self.flat_inverse = np.linalg.inv(self.flat_rows[:, self.flat])
        self.columns, self.target = np.ascontiguousarray(rotated[n_flat:].T[self.places]), rotated[n_flat:, -1].copy()

        self.local, self.shared = None, np.arange(problem.n_scales)
        if blocks_with_local_scales(problem):
            self.local = LocalScales(problem, self.places, self.columns, self.fixed_precisions, self.n_free)
            self.shared = np.setdiff1d(self.shared, self.local.places)
        self.shared_densities = LogScaleDensity(*(part[self.shared] for part in problem.scale_densities))
        powers = problem.powers * (self.shared[:, None] == np.arange(problem.n_scales))
        self.shared_powers = np.ascontiguousarray(problem.to_parameters(powers, self.places))
        self.weighed = [k for k, (_, mixture) in enumerate(self.parts) if (mixture.a * mixture.b).any()]
        self.stable_rank = _stable_rank(self.columns) if self.local else 1.0
        has_latents = any(mixture.b.any() for _, mixture in self.parts)
        self.whole = None if self.local else Conditional(self.columns, self.ends, recurs=has_latents)

    def factors(self, log_scales: Array) -> Array:
        """What the learned values multiply each term's energy by."""
        return np.exp(self.problem.to_parameters(self.problem.powers * log_scales)[self.places])

    def precisions(self, latents: list[Any], factors: Array) -> Array:
        """Without `fixed_precisions`."""
        pairs = zip(self.parts, latents, strict=True)
        return np.concatenate([mixture.precisions(latent, factors[part]) for (part, mixture), latent in pairs])

    def log_prior(self, latents: list[Any], log_scales: Array, factors: Array) -> float:
        """The terms in the shared scales that the weights have no part in."""
        weight = sum(self.parts[k][1].log_weight(latents[k], factors[self.parts[k][0]]) for k in self.weighed)
        own = float(self.shared_densities.log_density(log_scales[self.shared]).sum())
        return weight + own - self.n_free * math.log(self.problem.likelihood_scale(log_scales))

    def joint_terms(self, latents: list[Any], log_scales: Array) -> Array:
        """Which terms the data bear on enough to need drawing together."""
        assert self.local is not None
        precisions = self.precisions(latents, self.factors(log_scales)) + self.fixed_precisions
        determined = (self.local.squares / precisions)[self.local.terms]
        most = LEFT_OUT * self.problem.likelihood_scale(log_scales) ** 2
        together = most * self.stable_rank
        while determined @ (determined <= most) > together:
            most /= 2
        is_joint = np.ones(len(precisions), bool)
        is_joint[self.local.terms] = determined > most
        return is_joint

    def parameters(self, theta: Array, sd: float, rng: np.random.Generator) -> Array:
        """In the problem's layout, with the flat terms drawn given the others."""
        whole = np.zeros(self.problem.n_parameters)
        whole[self.places] = theta
        rest = self.flat_rows[:, -1] - self.flat_rows[:, :-1] @ whole
        whole[self.flat] = self.flat_inverse @ (rest + sd * rng.standard_normal(len(self.flat)))
        return whole


class _State(NamedTuple):
    log_scales: Array
    sds: Array
    solved: Solved
    score: float


def _iterate(model: _Regression, chain: Chain, rate: float) -> tuple[Chain, float, float]:
    """The next state, its log density with every term in units of its prior sd, and the work of the dense algebra.

    `rate` is how far the steps adapt.
    """
    rng, theta, log_scales, steps = chain.rng, chain.theta.copy(), chain.log_scales.copy(), chain.steps.copy()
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
    for k in islice(cycle(range(len(steps))), _n_proposals(problem)):
        moved = now.log_scales.copy()
        moved[model.shared[k]] += steps[k] * rng.standard_normal()
        tried = state(moved)
        chance = math.exp(min(tried.score - now.score, 0)) if math.isfinite(tried.score) else 0.0
        now = tried if rng.random() < chance else now
        steps[k] = min(steps[k] * math.exp(rate * (chance - ACCEPTANCE)), 3.0)
    if standard is not None:
        theta = standard * now.sds
    theta[joint] = conditional.draw(now.solved, rng)
    misses = (model.target - theta @ model.columns) / now.solved.sd
    log_density = now.score - now.solved.log_marginal - (misses @ misses + np.square(theta / now.sds).sum()) / 2
    work, conditional.work = conditional.work, 0.0
    return Chain(rng, theta, now.log_scales, steps, chain.reference), float(log_density), work


def _advance(problem: Problem, chain: Chain, run: Run) -> tuple[Batch, Chain]:
    model, n_tune = _Regression(problem), run.tune if chain.reference is None else 0
    parameters, log_scales = np.empty((run.draws, problem.n_parameters)), np.empty((run.draws, problem.n_scales))
    log_density, work, visited = np.empty(run.draws), (n_tune + run.draws) * _plain_work(problem), []
    for done in range(n_tune):
        stop_if_abandoned()
        chain, _, spent = _iterate(model, chain, (done + 1) ** -0.5)
        work += spent
        visited.append(chain.log_scales[model.shared])
    if visited:
        chain = chain._replace(reference=np.mean(visited[n_tune // 2 :], axis=0))
    for draw in range(run.draws):
        stop_if_abandoned()
        chain, log_density[draw], spent = _iterate(model, chain, 0.0)
        parameters[draw] = model.parameters(chain.theta, problem.likelihood_scale(chain.log_scales), chain.rng)
        log_scales[draw], work = chain.log_scales, work + spent
    return Batch(parameters[None], log_scales[None], {"lp": log_density[None]}, work), chain


class GibbsSampler(Sampler):
    """A chain is tuned once, in its first run."""

    name = "gibbs"

    @staticmethod
    def can_sample(problem: Problem) -> bool:
        return problem.is_least_squares and all(mixture is not None for _, mixture in _mixtures(problem))

    @staticmethod
    def suits(problem: Problem) -> bool:
        if not GibbsSampler.can_sample(problem):
            return False
        if problem.slab_precisions.any() or not problem.closed_form:  # NUTS would diverge, or have to go through PyMC
            return not flat_parameters(problem).all()
        is_wide = problem.n_parameters >= max(LEAST_TERMS, LEAST_MULTIPLE * problem.n_rows)
        return is_wide and _iteration_work(problem) < GRADIENTS_WORTH * gradient_work(problem, single=False)

    def start(self, indices: range, budget: float) -> tuple[list[Chain], float]:
        """From learned values scattered around their typical ones, and weights of the size that the priors expect."""
        problem, model, chains = self.problem, _Regression(self.problem), []
        for rng in map(self.rng, indices):
            log_scales = problem.typical_log_scales + 0.5 * rng.standard_normal(problem.n_scales)
            precisions = model.precisions([1.0] * len(model.parts), model.factors(log_scales)) + model.fixed_precisions
            theta = rng.standard_normal(len(precisions)) / np.sqrt(precisions)
            chains.append(Chain(rng, theta, log_scales, np.full(len(model.shared), 0.5)))
        return chains, 0.0

    def step_work(self, chain: Chain) -> float:
        return _iteration_work(self.problem)

    def advance(self, chains: list[Chain], run: Run, label: str) -> tuple[Batch, list[Chain]]:
        found = self.each(_advance, [(chain, run) for chain in chains], label)
        return join([batch for batch, _ in found], axis=0), [chain for _, chain in found]
