"""Least-squares weights under known prior variances: their marginal likelihood, and exact draws of them.

The algebra is in the smaller dimension. With more terms than rows, a draw is a prior draw corrected through the
rows-by-rows system (Bhattacharya, Chakraborty and Mallick, 2016).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from priorreg.arrays import Array
from priorreg.training.curvature import cholesky

#: A float32 Gram matrix serves while the inverse of its equilibrated system has a smaller norm than the first of these,
#: and the noise sd is above the second as a share of the prior's for a row. Its error is then about 0.001 sds at most.
MOST_INVERSE_NORM, LEAST_NOISE = 1e3, 1e-4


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

    @property
    def inverse_norm(self) -> float:
        return 1 / (lapack.dpocon(self.factor, 1.0, "L")[0] or 1e-300)


class Solved(NamedTuple):
    """`log_marginal` leaves out the noise's own normaliser."""

    variances: Array
    sd: float
    target: Array
    system: Factorised
    half: Array
    log_marginal: float


class Conditional:
    """For `columns` of shape (term, row). A run of terms between two `ends` tends to change variance in proportion.

    If it `recurs`, with new variances each time, a wide Gram matrix is formed in float32 where that is safe.
    """

    def __init__(self, columns: Array, ends: Array, recurs: bool = False) -> None:
        self.columns, self.is_wide = columns, len(columns) > columns.shape[1]
        self._singles = columns.astype(np.float32) if recurs and self.is_wide else None
        self._runs = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False) if start < end]
        self._grams: dict[tuple[int, bool], tuple[Array, Array]] = {}
        self._gram = None if self.is_wide else columns @ columns.T
        self.work = 0.0 if self.is_wide else algebra_work(*columns.shape)[0]

    def _row_gram(self, run: slice, variances: Array, is_single: bool) -> tuple[float, Array]:
        """As a multiple of the last one that was formed for these terms, if it is one."""
        if (key := (run.start, is_single)) in self._grams:
            before, gram = self._grams[key]
            ratios = variances / before
            if np.ptp(ratios) <= 1e-13 * ratios[0]:
                return ratios[0], gram
        columns = self._singles if is_single and self._singles is not None else self.columns
        scaled = columns[run] * np.sqrt(variances).astype(columns.dtype)[:, None]
        self._grams[key] = variances, (scaled.T @ scaled).astype(float, copy=False)
        self.work += algebra_work(*scaled.shape)[0] / (1 + is_single)
        return 1.0, self._grams[key][1]

    def _factorise(self, matrix: Array) -> Factorised:
        matrix.flat[:: len(matrix) + 1] += 1
        self.work += algebra_work(*self.columns.shape)[1]
        return Factorised(*cholesky(matrix))

    def _row_system(self, variances: Array, sd: float, is_single: bool) -> Factorised:
        parts = (self._row_gram(run, variances[run], is_single) for run in self._runs)
        first, *rest = (gram * (multiple / sd**2) for multiple, gram in parts)
        system = self._factorise(sum(rest, first))
        if is_single and system.scaling.min() < MOST_INVERSE_NORM**-0.5:  # else the identity alone bounds that norm
            if not system.inverse_norm < MOST_INVERSE_NORM:
                self._singles = None
            if self._singles is None or not system.scaling.min() > LEAST_NOISE:
                return self._row_system(variances, sd, False)
        return system

    def solve(self, variances: Array, sd: float, target: Array) -> Solved:
        if not len(variances):
            nothing = Factorised(np.empty((0, 0)), variances)
            return Solved(variances, sd, target, nothing, variances, -float(target @ target) / sd**2 / 2)
        if self._gram is None:
            system = self._row_system(variances, sd, self._singles is not None)
            half = system.half_solve(target / sd)
            misfit = half @ half
        else:  # from the residuals, which keeps its digits when the fit is close
            widths = np.sqrt(variances) / sd
            system = self._factorise(self._gram * widths * widths[:, None])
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
