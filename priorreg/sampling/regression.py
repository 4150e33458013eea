"""A linear model as the Gibbs route sees it: least squares on terms whose priors are scale mixtures of Gaussians."""

import math
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.model.propriety import anchors, flat_parameters
from priorreg.priors.mixture import ScaleMixture
from priorreg.priors.scales import LogScaleDensity
from priorreg.sampling.conditional import Conditional
from priorreg.sampling.local_scales import LocalScales, blocks_with_local_scales
from priorreg.sampling.polya_gamma import draw_polya_gamma

#: Terms with their own scales stay out of the joint draw while the data's precision is below this share of
#: their prior's, for each term and along the direction that they have most in common.
LEFT_OUT = 0.25


def mixtures(problem: Problem) -> list[tuple[Array, Any]]:
    """Each block's places and its prior as a mixture, or None for that, with every learned value at 1."""
    blocks = zip(problem.blocks.values(), problem.priors(np.zeros(problem.n_scales)).values(), strict=True)
    return [(block.index.ravel(), prior.scale_mixture(block.index.shape)) for block, prior in blocks]


def trials_of(problem: Problem) -> Array | None:
    """Each row's weighted number of trials, if the model is a logistic regression on dense inputs."""
    design, rows = problem.design, problem.rows
    trials = problem.likelihood.logistic_trials(rows.exposure, design.sizes[-1])
    if trials is None or not design.is_linear or design.has_codes:
        return None
    return np.broadcast_to(trials * (1.0 if rows.weights is None else rows.weights), problem.n_rows)


def _stable_rank(columns: Array) -> float:
    """Roughly how many directions the columns spread over: their sum of squares over its largest principal part."""
    direction = np.random.default_rng(0).standard_normal(columns.shape[1])
    for _ in range(8):
        direction = columns @ (direction / (np.linalg.norm(direction) or 1)) @ columns
    return float(np.vdot(columns, columns) / (np.linalg.norm(direction) or 1))


class Regression:
    """The problem with its flat terms rotated out, and the others in the order of their blocks."""

    trials: Array | None
    whole: Conditional | None

    def __init__(self, problem: Problem) -> None:
        self.problem, anchored = problem, anchors(problem)
        is_flat, fixed = flat_parameters(problem) & ~anchored, problem.slab_precisions
        self.parts: list[tuple[slice, ScaleMixture]] = []
        order, end = [np.empty(0, int)], 0
        for places, (a, b, groups) in mixtures(problem):
            if (kept := ~is_flat[places]).any():
                mixture = ScaleMixture((a - fixed[places] / 2)[kept], b[kept], None if groups is None else groups[kept])
                self.parts.append((slice(end, end := end + int(kept.sum())), mixture))
                order.append(places[kept])
        self.places, self.flat = np.concatenate(order), np.flatnonzero(is_flat)
        self.fixed_precisions = (fixed + anchored)[self.places]
        self.ends = np.array([part.stop for part, _ in self.parts], int)

        self.n_free, self.trials = problem.n_observed - len(self.flat), trials_of(problem)
        if self.trials is None:
            table = problem.r_factor
        else:
            rows, trials = problem.rows, self.trials
            table = np.column_stack([rows.inputs, *[np.ones(len(rows.y))] * problem.model.function.bias, rows.y])
            table[:, -1] = rows.y * (1.0 if rows.weights is None else rows.weights) - trials / 2
            table, self.trials = table[trials > 0], trials[trials > 0]
        table = np.ascontiguousarray(table.T[np.r_[self.flat, self.places, -1]])
        if self.trials is not None:
            self._table = table.copy()

        self.local, self.shared = None, np.arange(problem.n_scales)
        if blocks_with_local_scales(problem):
            self.local = LocalScales(problem, self.places, self.fixed_precisions, self.n_free)
            self.shared = np.setdiff1d(self.shared, self.local.places)
        self.shared_densities = LogScaleDensity(*np.array(problem.scale_densities)[:, self.shared])
        powers = problem.powers * (self.shared[:, None] == np.arange(problem.n_scales))
        self.shared_powers = np.ascontiguousarray(problem.to_parameters(powers, self.places))
        self.weighed = [k for k, (_, mixture) in enumerate(self.parts) if mixture.is_elastic.any()]
        self._reduce(table)
        self.stable_rank = _stable_rank(self.columns) if self.local else 1.0

    def _reduce(self, table: Array) -> None:
        """Rotate the rows, in place, so that the flat terms lie in the first few, and set those rows aside.

        `table` has shape (term, row), with the flat terms, then the others, and last the target.
        """
        n_flat = len(self.flat)
        for k in range(n_flat):  # Householder reflections
            normal = table[k, k:].copy()
            normal[0] += math.copysign(np.linalg.norm(normal), normal[0])
            table[k:, k:] -= np.outer(table[k:, k:] @ normal, 2 * normal / (normal @ normal))
        self._flat_rows = table[n_flat:, :n_flat].T.copy()
        self._flat_inverse = np.linalg.inv(np.triu(table[:n_flat, :n_flat].T))
        self.columns, self.target = np.ascontiguousarray(table[n_flat:-1, n_flat:]), table[-1, n_flat:].copy()
        self.whole = None
        if self.local:
            self.local.set_columns(self.columns)
        else:
            recurs = self.trials is not None or any(mixture.b.any() for _, mixture in self.parts)
            self.whole = Conditional(self.columns, self.ends, recurs and self.problem.is_well_scaled)

    def _logits(self, parameters: Array) -> Array:
        return parameters[np.r_[self.flat, self.places]] @ self._table[:-1]

    def redraw_rows(self, parameters: Array, rng: np.random.Generator) -> None:
        """A logistic regression becomes weighted least squares, under fresh weights that depend on the parameters."""
        if self.trials is None:
            return
        roots = np.sqrt(draw_polya_gamma(self.trials, self._logits(parameters), rng))
        table = self._table * roots
        table[-1] = self._table[-1] / roots
        self._reduce(table)

    def log_likelihood(self, parameters: Array, sd: float) -> float:
        """Up to a constant. For least squares it leaves out the normaliser, and the rows of the flat terms."""
        if self.trials is None:
            misses = (self.target - parameters[self.places] @ self.columns) / sd
            return -float(misses @ misses) / 2
        logits = self._logits(parameters)
        return float(self._table[-1] @ logits - self.trials @ np.logaddexp(logits / 2, -logits / 2))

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
        rest = self._flat_rows[:, -1] - self._flat_rows[:, :-1] @ theta
        whole[self.flat] = self._flat_inverse @ (rest + sd * rng.standard_normal(len(self.flat)))
        return whole
