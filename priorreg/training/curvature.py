"""The Gauss-Newton curvature of a likelihood, and the Gaussian approximation that it gives with a prior."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from priorreg.arrays import Array
from priorreg.priors import Penalty
from priorreg.priors.groups import Groups

#: Added to the unit diagonal of an equilibrated matrix, so that a singular one can be factorised.
JITTER = 1e-13


def cholesky(matrix: Array) -> tuple[Array, Array]:
    """The lower factor L of a positive semi-definite matrix scaled to unit diagonal, and that scaling."""
    diagonal = np.diag(matrix)
    scaling = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    unit = matrix * scaling
    unit *= scaling[:, None]
    for power in range(8):
        unit.flat[:: len(unit) + 1] = 1 + JITTER * 100.0**power
        with suppress(np.linalg.LinAlgError):  # SciPy's would hold the interpreter lock, and so every other thread
            return np.linalg.cholesky(unit.T, upper=True).T, scaling
    return np.full_like(unit, np.nan), scaling


@dataclass(frozen=True)
class Curvature:
    """A matrix H, held whole or, when it is large and of low rank, as a factor F with H = F @ F.T."""

    matrix: Array
    is_low_rank: bool = False

    @staticmethod
    def of_factor(factor: Array) -> "Curvature":
        """In whichever form is the quicker to work with."""
        is_wide = len(factor) > max(2 * factor.shape[1], 200)
        return Curvature(np.ascontiguousarray(factor) if is_wide else factor @ factor.T, is_wide)

    @cached_property
    def diagonal(self) -> Array:
        return np.einsum("pr,pr->p", self.matrix, self.matrix) if self.is_low_rank else np.diag(self.matrix)

    @cached_property
    def dense(self) -> Array:
        return self.matrix @ self.matrix.T if self.is_low_rank else self.matrix

    def among(self, terms: Array) -> Array:
        """A new matrix, of the rows and columns in this mask."""
        if self.is_low_rank:
            return (factor := self.matrix[terms]) @ factor.T
        return self.matrix.copy() if terms.all() else self.matrix[np.ix_(terms, terms)]

    def bounds(self, groups: Groups | None) -> Array:
        """For each term, the greatest curvature along any direction within its group."""
        bounds = self.diagonal.copy()
        for size in np.unique(groups.sizes[groups.sizes > 1]) if groups else ():
            terms = groups.order[groups.sizes[groups.order] == size].reshape(-1, size)  # type: ignore[union-attr]
            if self.is_low_rank:
                blocks = (factors := self.matrix[terms]) @ factors.swapaxes(1, 2)
            else:
                blocks = self.matrix[terms[:, :, None], terms[:, None]]
            bounds[terms] = np.linalg.eigvalsh(blocks)[:, -1:]
        return bounds

    def plus(self, matrix: Array | None) -> "Curvature":
        return self if matrix is None else Curvature(self.dense + matrix)

    def times(self, vector: Array) -> Array:
        return self.matrix @ (vector @ self.matrix if self.is_low_rank else vector)

    def scaled(self, factor: float) -> "Curvature":
        return Curvature(self.matrix * (factor**0.5 if self.is_low_rank else factor), self.is_low_rank)

    def local(self, precision: Array, free: Array) -> "LocalGaussian":
        return LocalGaussian(self, precision, free)

    def minimise(self, solver: Callable[..., Array], gradient: Array, penalty: Penalty, start: Array) -> Array:
        """`solver` takes a curvature and the rest of these. It may get a smaller problem that settles this one."""
        return solver(self, gradient, penalty, start)


class LocalGaussian:
    """The Gaussian with precision H + diag(precision) over the free parameters; the others are held still."""

    def __init__(self, curvature: Curvature, precision: Array, free: Array) -> None:
        self.curvature, self.free, self._precision = curvature, free, precision
        self._is_wide = curvature.is_low_rank and free.sum() > curvature.matrix.shape[1] * 1.5
        if self._is_wide:
            floor = 1e-8 * curvature.diagonal[free]
            self._scaling = 1 / np.sqrt(np.maximum(np.maximum(precision[free], floor), 1e-100))
            self._low_rank = curvature.matrix[free] * self._scaling[:, None]
            inner = self._low_rank.T @ self._low_rank + np.eye(self._low_rank.shape[1])
            self._factor = linalg.cholesky(inner, lower=True, check_finite=False)
        else:
            whole = curvature.among(free)
            whole[np.diag_indices_from(whole)] += precision[free]
            self._factor, self._scaling = cholesky(whole)

    @property
    def log_determinant(self) -> float:
        """Of the precision."""
        return float(2 * (np.log(np.diag(self._factor)).sum() - np.log(self._scaling).sum()))

    def _scatter(self, values: Array) -> Array:
        whole = np.zeros(len(self.free))
        whole[self.free] = values
        return whole

    def solve(self, vector: Array) -> Array:
        """The covariance times a vector."""
        scaled = vector[self.free] * self._scaling
        if self._is_wide:
            scaled -= self._low_rank @ linalg.cho_solve(
                (self._factor, True), scaled @ self._low_rank, check_finite=False
            )
        elif len(scaled):
            scaled = linalg.cho_solve((self._factor, True), scaled, check_finite=False)
        return self._scatter(scaled * self._scaling)

    @cached_property
    def _whitened(self) -> Array:
        if self._is_wide:
            return linalg.solve_triangular(self._factor, self._low_rank.T, lower=True, check_finite=False)
        return linalg.lapack.dtrtri(self._factor, lower=True)[0] if len(self._factor) else self._factor

    @cached_property
    def variances(self) -> Array:
        squares = np.einsum("rp,rp->p", self._whitened, self._whitened)
        return self._scatter((np.maximum(1 - squares, 0) if self._is_wide else squares) * self._scaling**2)

    def preconditioner(self) -> tuple[Array, Array]:
        """Scales s and a float32 upper factor U, with the covariance about s·(UᵀU)⁻¹·s. Held terms have s = 0."""
        if self._is_wide:
            return self._whole().preconditioner()
        factor = self._factor.T.astype(np.float32)
        factor *= np.abs(factor) > 1e-15  # or its products would be subnormal, and slow
        if not self.free.all():
            factor, among = np.eye(len(self.free), dtype=np.float32), factor
            factor[np.ix_(self.free, self.free)] = among
        return self._scatter(self._scaling), factor

    def _whole(self) -> "LocalGaussian":
        return LocalGaussian(Curvature(self.curvature.dense), self._precision, self.free)

    def covariance(self) -> Array:
        """As a matrix over all parameters, zero for those held still."""
        inner = self._whitened.T @ self._whitened
        if self._is_wide:
            inner = np.eye(len(inner)) - inner
        inner *= self._scaling * self._scaling[:, None]
        if self.free.all():
            return inner
        whole = np.zeros((len(self.free), len(self.free)))
        whole[np.ix_(self.free, self.free)] = inner
        return whole
