"""The exact route: independent draws for a linear model with Gaussian noise and Gaussian or flat priors."""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.sampling.row_space import RowSpace
from priorreg.sampling.sampler import Batch, Run, Sampler

GRID_POINTS = 2001


def is_exact(problem: Problem) -> bool:
    gaussian = problem.closed_form and problem.unit_penalty.is_gaussian
    return bool(problem.is_least_squares and gaussian and not problem.learns_prior_scales)


class _Conjugate:
    """Coordinates u, with parameters = basis @ u, that are independent at every noise sd.

    Coordinate k has the precision data[k] / sd² + prior[k], where `data` includes priors tied to the noise.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.space = RowSpace(problem)
        precision, tied = self.space.precision, self.space.tied
        self.reference = problem.likelihood_scale(problem.typical_log_scales)
        rows = np.vstack([self.space.inputs, np.diag(np.sqrt(precision))[tied]])
        targets = np.append(problem.r_factor[:, -1], np.zeros(tied.sum()))
        fixed = np.diag(np.sqrt(precision))[~tied & (precision > 0)] * self.reference
        q, r = np.linalg.qr(np.vstack([rows, fixed]))
        left, cosines, right = np.linalg.svd(q[: len(rows)], full_matrices=len(rows) < len(r))
        self.basis = np.linalg.solve(r, right.T)
        self.data = np.pad(cosines, (0, len(r) - len(cosines))) ** 2
        self.prior = np.square(q[len(rows) :] @ right.T).sum(axis=0) / self.reference**2
        self.projected = np.pad(targets @ left, (0, len(r) - len(cosines)))
        self.misfit = float(np.square(targets - left @ (targets @ left)).sum())
        self.n_terms = problem.n_observed + int((tied & (precision > 0)).sum())

    def log_marginal(self, log_sd: Array) -> Array:
        """The log posterior density of the log noise sd."""
        variance = np.exp(2 * log_sd)[:, None]
        precision = self.data / variance + self.prior
        chi_square = (self.misfit + (self.projected**2 * self.prior / precision).sum(axis=1)) / variance[:, 0]
        own = self.problem.scale_densities.log_density(log_sd)
        return own - self.n_terms * log_sd - (chi_square + np.log(precision).sum(axis=1)) / 2

    def noise_grid(self) -> tuple[Array, Array]:
        """The distribution function of the log noise sd, on a grid that has closed in on its mass."""
        grid = np.log(self.reference) + np.linspace(-45, 45, GRID_POINTS)
        for _ in range(2):
            density = self.log_marginal(grid)
            first, last = np.flatnonzero(density > density.max() - 30)[[0, -1]]
            grid = np.linspace(grid[max(first - 1, 0)], grid[min(last + 1, GRID_POINTS - 1)], GRID_POINTS)
        density = self.log_marginal((grid[1:] + grid[:-1]) / 2)
        mass = np.append(0, np.cumsum(np.exp(density - density.max())))
        return mass / mass[-1], grid


class ExactSampler(Sampler):
    """A chain is only its random stream."""

    name, independent = "exact", True
    suits = staticmethod(is_exact)

    def start(self, indices: range, budget: float) -> tuple[list[np.random.Generator], float]:
        return [self.rng(index) for index in indices], 0.0

    def step_work(self, chain: np.random.Generator) -> float:
        return 0.0

    def advance(
        self, chains: list[np.random.Generator], run: Run, label: str
    ) -> tuple[Batch, list[np.random.Generator]]:
        problem, n_chains, n_draws = self.problem, len(chains), run.draws
        conjugate = _Conjugate(problem)
        normals = np.stack([rng.standard_normal((n_draws, len(conjugate.data))) for rng in chains])
        log_scales, log_density = np.empty((n_chains, n_draws, 0)), -0.5 * np.square(normals).sum(axis=-1)
        variance = np.full((1, 1, 1), conjugate.reference**2)
        if problem.own_scale:
            log_scales = np.interp([rng.uniform(size=(n_draws, 1)) for rng in chains], *conjugate.noise_grid())
            variance = np.exp(2 * log_scales)
            log_density += conjugate.log_marginal(log_scales.ravel()).reshape(n_chains, n_draws)
        precision = conjugate.data / variance + conjugate.prior
        coordinates = np.sqrt(conjugate.data) * conjugate.projected / variance / precision + normals / np.sqrt(
            precision
        )
        stats = {"lp": log_density + np.log(precision).sum(axis=-1) / 2}
        parameters = conjugate.space.expand(coordinates @ conjugate.basis.T, np.sqrt(variance), chains)
        return Batch(parameters, log_scales, stats, 0.0), chains
