"""The marginal route: independence Metropolis on a few learned values, and then exact draws of the weights."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.kernel.cost import gradient_work
from priorreg.model.problem import Problem
from priorreg.sampling.integrated import Integrated, inner_parameters
from priorreg.sampling.proposal import Proposal, fit_proposal
from priorreg.sampling.sampler import Batch, Run, Sampler

#: The most learned values, and the most numbers in the matrices of `Integrated`.
MOST_SCALES, MOST_CELLS = 16, 2**25
#: NUTS takes about this many gradients for what one step gives here, and at least this much work.
GRADIENTS_WORTH, LEAST_WORK = 100, 3e-4
#: The work of drawing one weight.
WEIGHT_WORK = 4e-8
#: The steps before a chain's first draw.
FIRST_STEPS = 50
#: The search for the peak moves no logarithm further than this before whitening afresh, and does that so often.
STRIDE, MOST_STRIDES = 3.0, 10
#: The step of its central differences.
DIFFERENCE = 1e-3


class Chain(NamedTuple):
    rng: np.random.Generator
    log_scales: Array
    log_weight: float


def _algebra(problem: Problem) -> tuple[float, float]:
    """The numbers in the matrices of `Integrated`, and the work of one density."""
    is_inner = inner_parameters(problem)
    n_matrices, size = min(is_inner.sum(), problem.n_rows), (~is_inner).sum() + 1
    if problem.design.has_codes:  # levels that weigh the same share a matrix
        totals = problem.X.indicators[:, problem.X.largest].T @ np.broadcast_to(
            1.0 if problem.rows.weights is None else problem.rows.weights, problem.n_rows
        )
        n_matrices = len(np.unique(totals / problem.unit_penalty.a[is_inner]))
    cells = float((n_matrices + problem.n_scales + 2) * size**2)
    return cells, 1e-9 * (1000 + 20 * n_matrices + 0.1 * cells + size**2 * (5 + 0.02 * size))


def _at_peak(problem: Problem) -> tuple[Integrated, Array]:
    """The density, whitened at the peak that is reached from the typical learned values; and that peak."""
    centre = problem.typical_log_scales
    steps = DIFFERENCE * np.eye(len(centre))
    integrated, offsets = Integrated(problem, centre), np.vstack([np.zeros(len(centre)), steps, -steps])

    def loss(point: Array) -> tuple[float, Array]:
        values = -integrated.log_density(point + offsets)
        return values[0], np.subtract(*np.split(values[1:], 2)) / (2 * DIFFERENCE)

    for _ in range(MOST_STRIDES if len(centre) else 0):
        bounds = optimize.Bounds(centre - STRIDE, centre + STRIDE)
        peak = optimize.minimize(loss, centre, jac=True, bounds=bounds, options={"ftol": 0, "gtol": 0.02}).x
        integrated, moved, centre = Integrated(problem, peak), np.abs(peak - centre).max(), peak
        if moved < 0.99 * STRIDE:
            break
    return integrated, centre


class MarginalSampler(Sampler):
    """Chains share a proposal, which is fitted once. A poor one takes more steps for each draw."""

    name, max_depth = "marginal", 3

    @staticmethod
    def suits(problem: Problem) -> bool:
        is_gaussian = problem.closed_form and problem.unit_penalty.is_gaussian
        is_few = problem.n_scales <= MOST_SCALES and all(len(block.scales) < 2 for block in problem.blocks.values())
        if not (problem.design.is_linear and problem.likelihood.is_quadratic and is_gaussian and is_few):
            return False
        cells, work = _algebra(problem)
        return cells <= MOST_CELLS and work < max(GRADIENTS_WORTH * gradient_work(problem, single=False), LEAST_WORK)

    @cached_property
    def _fitted(self) -> tuple[Integrated, Proposal, int, float, float]:
        """Also the steps for each draw, the work of a step, and the work of fitting."""
        problem, work = self.problem, _algebra(self.problem)[1]
        integrated, centre = _at_peak(problem)
        proposal, efficiency, n_points = fit_proposal(integrated.log_density, centre, np.random.default_rng(self.seed))
        return integrated, proposal, int(np.clip(round(1 / efficiency), 1, 2**self.max_depth)), work, n_points * work

    def _walk(self, chain: Chain, n_steps: int) -> tuple[Array, Chain]:
        integrated, proposal, *_ = self._fitted
        points, log_weights = proposal.weighted(integrated.log_density, chain.rng, n_steps)
        places, place, log_weight = [], 0, chain.log_weight
        for step, (new, slack) in enumerate(zip(log_weights, chain.rng.exponential(size=n_steps), strict=True)):
            if new + slack > log_weight:
                place, log_weight = step + 1, new
            places.append(place)
        path = np.vstack([chain.log_scales, points])[places]
        return path, Chain(chain.rng, path[-1], log_weight)

    def start(self, indices: range, budget: float) -> tuple[list[Chain], float]:
        chains = (Chain(self.rng(index), self.problem.typical_log_scales, -np.inf) for index in indices)
        return [self._walk(chain, FIRST_STEPS)[1] for chain in chains], self._fitted[-1] * (indices.start == 0)

    def step_work(self, chain: Chain) -> float:
        return self._fitted[3]

    def advance(self, chains: list[Chain], run: Run, label: str) -> tuple[Batch, list[Chain]]:
        (integrated, _, n_steps, work, _), shape, ends = self._fitted, (len(chains), run.draws), []
        parameters, log_scales = (np.empty((*shape, n)) for n in (self.problem.n_parameters, self.problem.n_scales))
        log_density = np.empty(shape)
        for chain, weights, values, lp in zip(chains, parameters, log_scales, log_density, strict=True):
            stop_if_abandoned()
            path, end = self._walk(chain, run.draws * n_steps)
            values[:] = path[n_steps - 1 :: n_steps]
            chain.rng.standard_normal(out=weights)
            lp[:] = integrated.draw(values, weights)
            ends.append(end)
            if self.progress:
                self.progress(label, len(ends) / len(chains))
        work = log_density.size * (n_steps + 1) * work + WEIGHT_WORK * parameters.size
        return Batch(parameters, log_scales, {"lp": log_density}, work), ends
