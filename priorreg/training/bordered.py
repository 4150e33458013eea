"""The curvature of a model with many levels: a small block for each level, bordered by the other parameters.

No row has two levels of one factor, so those blocks stand alone, and solves go through their Schur complement.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.priors import Penalty
from priorreg.training.curvature import JITTER, Curvature, LocalGaussian

#: A network keeps the border if that and its corner each have at most this many cells. Else all levels stand alone.
BORDER_CELLS = 2**21


def _written_out(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _block_diagonal(blocks: Array) -> Any:
    return sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))


@dataclass(frozen=True)
class Bordered(Curvature):
    """[[corner, borderᵀ], [border, blocks]] over the `outer` and `inner` parameters. `matrix` holds the corner.

    `blocks` has shape (level, node, node). The inner parameters have Gaussian priors, so they are always free.
    """

    blocks: Any = None
    border: Any = None
    outer: Any = None
    inner: Any = None

    @cached_property
    def corner(self) -> Curvature:
        return Curvature(self.matrix, self.is_low_rank)

    def joined(self, outer: Array, inner: Array) -> Array:
        whole = np.empty(len(outer) + len(inner))
        whole[self.outer], whole[self.inner] = outer, inner
        return whole

    @cached_property
    def diagonal(self) -> Array:
        return self.joined(self.corner.diagonal, np.einsum("lii->li", self.blocks).ravel())

    @cached_property
    def dense(self) -> Array:
        border, order = _written_out(self.border), np.argsort(np.append(self.outer, self.inner))
        whole = np.block([[self.corner.dense, border.T], [border, _block_diagonal(self.blocks).toarray()]])
        return whole[np.ix_(order, order)]

    def times(self, vector: Array) -> Array:
        outer, inner = vector[self.outer], vector[self.inner]
        own = _block_diagonal(self.blocks) @ inner
        return self.joined(self.corner.times(outer) + inner @ self.border, self.border @ outer + own)

    def scaled(self, factor: float) -> "Bordered":
        corner, blocks, border = self.corner.scaled(factor).matrix, self.blocks * factor, self.border * factor
        return Bordered(corner, self.is_low_rank, blocks, border, self.outer, self.inner)

    def local(self, precision: Array, free: Array) -> "BorderedGaussian":
        return BorderedGaussian(self, precision, free)

    def minimise(self, solver: Callable[..., Array], gradient: Array, penalty: Penalty, start: Array) -> Array:
        local, outer = self.local(2 * penalty.a, np.ones(len(start), bool)), self.outer
        slope = (gradient + 2 * penalty.a * start + penalty.c)[self.inner]
        rest = penalty.among(outer)
        found = solver(local.schur, gradient[outer] - slope @ local.slopes, rest, start[outer]) if len(outer) else outer
        return self.joined(found, start[self.inner] - local.inverse @ slope - local.slopes @ (found - start[outer]))


class BorderedGaussian(LocalGaussian):
    """Given the outer parameters, the inner ones have the covariance `inverse`, and means that fall by `slopes`."""

    curvature: Bordered

    def __init__(self, curvature: Bordered, precision: Array, free: Array) -> None:
        self.curvature, self.free, self._precision = curvature, free, precision
        blocks = curvature.blocks.copy()
        diagonal = np.einsum("lii->li", blocks)
        diagonal += precision[curvature.inner].reshape(diagonal.shape) + JITTER * diagonal + 1e-100
        self._inner_log_determinant = float(np.linalg.slogdet(blocks)[1].sum())
        self.inverse = _block_diagonal(np.linalg.inv(blocks))
        self.slopes, self.schur = curvature.border, curvature.corner
        if curvature.border.size:
            self.slopes = self.inverse @ curvature.border
            self.schur = Curvature(self.schur.dense - _written_out(curvature.border.T @ self.slopes))

    @cached_property
    def _outer(self) -> LocalGaussian:
        return self.schur.local(self._precision[self.curvature.outer], self.free[self.curvature.outer])

    @property
    def log_determinant(self) -> float:
        return self._inner_log_determinant + self._outer.log_determinant

    def solve(self, vector: Array) -> Array:
        inner = vector[self.curvature.inner]
        outer = self._outer.solve(vector[self.curvature.outer] - inner @ self.slopes)
        return self.curvature.joined(outer, self.inverse @ inner - self.slopes @ outer)

    @cached_property
    def variances(self) -> Array:
        inner = self.inverse.diagonal()
        if self.slopes.size:
            covariance = self._outer.covariance()
            slopes = self.slopes.tocsr() if sparse.issparse(self.slopes) else self.slopes
            for start in range(0, len(inner), step := BORDER_CELLS // len(covariance)):
                some = slopes[start : start + step]
                inner[start : start + step] += (some * (some @ covariance)).sum(axis=1)
        return self.curvature.joined(self._outer.variances, inner)

    def covariance(self) -> Array:
        return self._whole().covariance()

    def preconditioner(self) -> tuple[Array, Array]:
        return self._whole().preconditioner()


def bordered(problem: Problem, pieces: Iterable[Array], plain: Callable[[Iterator[Array], int], Curvature]) -> Bordered:
    """From the kernel's Jacobians. `plain` makes a curvature from the pieces for this many dense parameters."""
    inputs, n_nodes, is_dense = problem.X, problem.design.sizes[1], problem.design.is_dense
    dense, coded = np.flatnonzero(is_dense), np.flatnonzero(~is_dense)
    is_inner = np.zeros((sum(inputs.widths), n_nodes), bool)
    is_inner[inputs.largest] = True
    n_outer = problem.n_parameters - is_inner.sum()
    has_border = problem.design.is_linear or n_outer * max(n_outer, is_inner.sum()) <= BORDER_CELLS
    is_inner = is_inner.ravel() | (not has_border)
    among = sparse.csr_array((len(coded), len(coded)))
    across = np.zeros((len(coded), len(dense))) if has_border else sparse.csr_array((len(coded), len(dense)))

    def dense_pieces() -> Iterator[Array]:
        nonlocal among, across
        row = 0
        for piece in pieces:
            own, deltas = piece[:-n_nodes], piece[-n_nodes:].T.astype(float)
            known = inputs.indicators[row : row + len(deltas)]
            values = np.repeat(deltas, np.diff(known.indptr), axis=0)[:, None]
            jacobian = sparse.bsr_array((values, known.indices, known.indptr), (len(deltas), len(coded))).tocsr()
            among, row = among + jacobian.T @ jacobian, (row + len(deltas)) % len(inputs)
            if has_border:
                across += jacobian.T @ own.T
            yield own

    corner, border, others = plain(dense_pieces(), len(dense)), across[is_inner], np.flatnonzero(~is_inner)
    if len(others):
        side = across[others]
        corner = Curvature(np.block([[corner.dense, side.T], [side, among[others][:, others].toarray()]]))
        border = sparse.hstack([sparse.csr_array(border), among[is_inner][:, others]], format="csr")
        among = among[is_inner][:, is_inner]
    among = among.tobsr((n_nodes, n_nodes))
    blocks = np.zeros((is_inner.sum() // n_nodes, n_nodes, n_nodes))
    levels = np.repeat(np.arange(len(blocks)), np.diff(among.indptr))
    blocks[levels[levels == among.indices]] = among.data[levels == among.indices]
    return Bordered(corner.matrix, corner.is_low_rank, blocks, border, np.append(dense, coded[others]), coded[is_inner])
