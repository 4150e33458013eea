"""Least-squares weights under known prior variances: their marginal likelihood, and exact draws of them.

The algebra is in the smaller dimension. With more terms than rows, a draw is a prior draw corrected through the
rows-by-rows system (Bhattacharya, Chakraborty and Mallick, 2016).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from priorreg.arrays import Array
from priorreg.training.curvature import cholesky


def algebra_work(n_terms: int, n_rows: int) -> tuple[float, float]:
    """The cost of forming a Gram matrix and of factorising it, in the units of `kernel.cost`."""
    size = min(n_terms, n_rows)
    return 1e-9 * n_terms * n_rows * (0.02 * size + 1), 1e-9 * size**2 * (0.01 * size + 4)


class Factorised(NamedTuple):
    """The identity plus the Gram matrix in units of prior and noise sds, as `cholesky` returns it."""

    factor: Array
    scaling: Array

    def half_solve(self, vector: Array) -> Array:
        return blas.dtrsv(self.factor, vector * self.scaling, lower=True)

    def back_solve(self, vector: Array) -> Array:
        return blas.dtrsv(self.factor, vector, lower=True, trans=True) * self.scaling


class Solved(NamedTuple):
    """`log_marginal` leaves out the noise's own normaliser."""

    variances: Array
    sd: float
    target: Array
    system: Factorised
    half: Array
    log_marginal: float


class Conditional:
    """For `columns` of shape (term, row). A run of terms between two `ends` tends to change variance in proportion."""

    def __init__(self, columns: Array, ends: Array) -> None:
        self.columns, self.is_wide = columns, len(columns) > columns.shape[1]
        self._runs = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False) if start < end]
        self._grams: dict[int, tuple[Array, Array]] = {}
        self._gram = None if self.is_wide else columns @ columns.T
        self.work = 0.0 if self.is_wide else algebra_work(*columns.shape)[0]

    def _row_gram(self, run: slice, variances: Array) -> tuple[float, Array]:
        """As a multiple of the last one that was formed for these terms, if it is one."""
        if run.start in self._grams:
            before, gram = self._grams[run.start]
            ratios = variances / before
            if np.ptp(ratios) <= 1e-13 * ratios[0]:
                return ratios[0], gram
        scaled = self.columns[run] * np.sqrt(variances)[:, None]
        self._grams[run.start] = variances, scaled.T @ scaled
        self.work += algebra_work(*scaled.shape)[0]
        return 1.0, self._grams[run.start][1]

    def solve(self, variances: Array, sd: float, target: Array) -> Solved:
        if not len(variances):
            nothing = Factorised(np.empty((0, 0)), variances)
            return Solved(variances, sd, target, nothing, variances, -float(target @ target) / sd**2 / 2)
        if self._gram is None:
            parts = (self._row_gram(run, variances[run]) for run in self._runs)
            first, *rest = (gram * (multiple / sd**2) for multiple, gram in parts)
            matrix = sum(rest, first)
        else:
            widths = np.sqrt(variances) / sd
            matrix = self._gram * widths * widths[:, None]
        matrix.flat[:: len(matrix) + 1] += 1
        system = Factorised(*cholesky(matrix))
        self.work += algebra_work(*self.columns.shape)[1]
        if self.is_wide:
            half = system.half_solve(target / sd)
            misfit = half @ half
        else:  # from the residuals, which keeps its digits when the fit is close
            half = system.half_solve(widths * (self.columns @ target) / sd)
            standard = system.back_solve(half)
            residuals = target / sd - (standard * widths) @ self.columns
            misfit = residuals @ residuals + standard @ standard
        log_root = np.log(np.diag(system.factor) / system.scaling).sum()
        return Solved(variances, sd, target, system, half, -float(misfit / 2 + log_root))

    def draw(self, solved: Solved, rng: np.random.Generator) -> Array:
        variances, sd, target, system, half, _ = solved
        normals = rng.standard_normal(len(variances))
        if not self.is_wide:
            return np.sqrt(variances) * system.back_solve(half + normals) if len(normals) else normals
        from_prior = np.sqrt(variances) * normals
        misses = (target - from_prior @ self.columns) / sd - rng.standard_normal(len(target))
        return from_prior + variances * (self.columns @ system.back_solve(system.half_solve(misses))) / sd
