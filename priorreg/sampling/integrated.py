"""A linear model with Gaussian noise and Gaussian or flat priors, with its weights integrated out.

The inner weights are the largest set whose priors share a scale. In coordinates where the data's precision for them
is diagonal, they integrate out one by one. The precision of the outer weights, bordered by the target, is then a
sum of fixed matrices, each times a number that follows from the learned values. Every term is positive, and all are
whitened by their sum at a central point, so that neither close fits nor collinear columns lose digits.
"""

import numpy as np
from scipy import linalg

from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.model.propriety import anchors

#: Sets of learned values are taken in batches of about this many numbers.
BATCH_CELLS = 2**18


def _scale_groups(problem: Problem) -> Array:
    """A number for each parameter, shared by those whose priors depend on the same learned values."""
    return np.unique(np.ravel_multi_index(problem.owners, [problem.n_scales + 1] * 2), return_inverse=True)[1]


def inner_parameters(problem: Problem) -> Array:
    """Which are the inner ones."""
    is_inner = np.zeros(problem.n_parameters, bool)
    if problem.design.has_codes:
        is_inner[problem.design.n_dense :][problem.X.largest] = True
        return is_inner
    groups, is_proper = _scale_groups(problem), problem.unit_penalty.a > 0
    return is_proper & (groups == np.bincount(groups, is_proper).argmax())


class Integrated:
    """The posterior of the log learned values, and exact draws of the weights given them."""

    def __init__(self, problem: Problem, centre: Array) -> None:
        self.problem, self.is_inner = problem, inner_parameters(problem)
        precision, outer = 2 * problem.unit_penalty.a + anchors(problem), np.flatnonzero(~self.is_inner)
        self.inner_sds = precision[self.is_inner] ** -0.5
        self.slopes = problem.powers * problem.to_values(problem.unit_penalty.a > 0) / 2  # of the priors' normalisers
        if problem.design.has_codes:
            _, totals, self.between, within = problem.by_level
            self.rotation, self.gains = None, totals * self.inner_sds**2
        else:
            columns, rest = (problem.r_factor[:, np.append(self.is_inner, False) == side] for side in (True, False))
            left, singular, self.rotation = np.linalg.svd(columns * self.inner_sds, full_matrices=False)
            self.gains, self.between = singular**2, left.T @ rest
            within = rest - left @ self.between
        self.distinct, alike, self.repeats = np.unique(self.gains, return_inverse=True, return_counts=True)
        _, first, groups = np.unique(_scale_groups(problem)[outer], return_index=True, return_inverse=True)
        self.places = np.append(self.is_inner.argmax(), outer[first])  # a parameter that stands for each scale

        roots = np.vstack([within, self.between, np.eye(len(outer), len(outer) + 1) * np.sqrt(precision[outer, None])])
        terms = np.concatenate([np.zeros(len(within), int), 1 + alike, 1 + len(self.distinct) + groups])
        weighted = roots * np.sqrt(self._multiples(centre[None])[0][0, terms, None])
        # An exact fit leaves the target no residual, so it gets a row of its own. That adds a constant to the density.
        unit = np.eye(1, len(outer) + 1, len(outer))
        self.root = np.asarray(np.linalg.qr(np.vstack([weighted, unit]), mode="r"))
        whitened = linalg.solve_triangular(self.root, np.vstack([roots, unit]).T, trans="T").T
        pieces = np.split(whitened[np.argsort(terms, kind="stable")], np.cumsum(np.bincount(terms, minlength=1))[:-1])
        self.matrices = np.array([(piece.T @ piece).ravel() for piece in pieces])
        self.constant = np.outer(whitened[-1], whitened[-1])
        self.batch = max(1, BATCH_CELLS // max(self.matrices.shape))

    def _multiples(self, log_scales: Array) -> tuple[Array, Array, Array]:
        """For each set of values: the number for each matrix, the noise variance, and the inner priors' factor."""
        problem = self.problem
        factors = np.exp(problem.to_parameters(problem.powers * log_scales, self.places))
        noise = np.full((len(log_scales), 1), problem.likelihood_scale(np.zeros(problem.n_scales)) ** 2)
        if problem.own_scale:
            noise = np.exp(2 * log_scales[:, problem.own_scale.index, None])
        inner = factors[:, :1]
        return np.hstack([1 / noise, 1 / (noise + self.distinct / inner), factors[:, 1:]]), noise, inner

    def _factorised(self, log_scales: Array) -> tuple[Array, Array, Array]:
        """The same, with the Cholesky factors of the whitened sums first."""
        multiples, noise, inner = self._multiples(log_scales)
        sums = (multiples @ self.matrices).reshape(-1, *self.root.shape) + self.constant
        np.einsum("bii->bi", sums)[...] *= 1 + 1e-12
        return np.linalg.cholesky(sums), noise, inner

    def _log_density(self, log_scales: Array, factors: Array, noise: Array, inner: Array) -> Array:
        problem, diagonal = self.problem, np.einsum("bii->bi", factors)
        misfit = np.square(diagonal[:, -1] * self.root[-1, -1]) + np.log(noise[:, 0]) * problem.n_observed
        volume = np.log1p(self.distinct / (noise * inner)) @ self.repeats + np.log(inner[:, 0]) * len(self.inner_sds)
        prior = problem.scale_densities.log_density(log_scales).sum(axis=1) + log_scales @ self.slopes
        return prior - (misfit + volume) / 2 - np.log(diagonal[:, :-1]).sum(axis=1)

    def log_density(self, log_scales: Array) -> Array:
        """Up to a constant, for shape (set, value)."""
        batches = np.split(log_scales, range(self.batch, len(log_scales), self.batch))
        return np.concatenate([self._log_density(batch, *self._factorised(batch)) for batch in batches])

    def _draw(self, log_scales: Array, normals: Array) -> Array:
        (factors, noise, inner), is_inner, root = self._factorised(log_scales), self.is_inner, self.root
        log_density = self._log_density(log_scales, factors, noise, inner) - np.einsum("bp,bp->b", normals, normals) / 2
        solved = normals[:, ~is_inner] + factors[:, -1, :-1] * root[-1, -1]
        for i in reversed(range(solved.shape[1])):  # back substitution, for the whole batch at once
            solved[:, i] /= factors[:, i, i]
            solved[:, :i] -= factors[:, i, :i] * solved[:, i, None]
        outer = linalg.solve_triangular(root[:-1, :-1], (solved + root[:-1, -1]).T).T
        residuals = self.between[:, -1] - outer @ self.between[:, :-1].T
        precision, own = self.gains / noise + inner, normals[:, is_inner]
        along = own if self.rotation is None else own @ self.rotation.T
        drawn = np.sqrt(self.gains) / noise * residuals / precision + along / np.sqrt(precision)
        if self.rotation is not None:  # directions that no row sees keep their prior
            drawn = (drawn - along / np.sqrt(inner)) @ self.rotation + own / np.sqrt(inner)
        normals[:, ~is_inner], normals[:, is_inner] = outer, drawn * self.inner_sds
        return log_density

    def draw(self, log_scales: Array, normals: Array) -> Array:
        """Turn standard normals (set, parameter) into weights in place, and return each draw's log density."""
        step = max(1, min(self.batch, BATCH_CELLS // normals.shape[1]))
        cuts = range(step, len(log_scales), step)
        return np.concatenate(list(map(self._draw, np.split(log_scales, cuts), np.split(normals, cuts))))
