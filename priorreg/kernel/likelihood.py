"""The Python side of the passes: packing rows, sizing buffers and calling the compiled code."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from priorreg.arrays import Array
from priorreg.kernel.passes import PLAN, Task, entry, repeated_outputs
from priorreg.kernel.records import Record, aligned_zeros
from priorreg.kernel.simd import VECTOR_BYTES
from priorreg.kernel.tiles import LINE_BYTES
from priorreg.model.activations import ACTIVATIONS
from priorreg.model.design import Design
from priorreg.model.likelihoods import GaussianNoise, Likelihood
from priorreg.model.problem import Problem

#: Collapsing keeps every block's hidden values between its two passes if they fit in this many bytes.
KEPT_BYTES = 2**20
#: Jacobians are produced in pieces of about this many numbers.
JACOBIAN_CELLS = 2**21


class Rows(NamedTuple):
    """Rows packed into blocks. `n_observed` differs from `n_rows` for a least-squares R factor."""

    blocks: Array
    n_rows: int
    n_observed: int


def pack(inputs: Array, y: Any = 0.0, dtype: Any = np.float64, ones: Any = 1.0, n_observed: int = 0) -> Rows:
    n_rows, n_inputs = inputs.shape
    width = LINE_BYTES // np.dtype(dtype).itemsize
    n_full, n_blocks = n_rows // width, -(-n_rows // width)
    blocks = aligned_zeros(n_blocks * (n_inputs + 3) * width, dtype).reshape(n_blocks, -1, width)
    extra = np.empty((n_rows, 3))
    extra[:, 0], extra[:, 1], extra[:, 2] = ones, 1.0, y
    for lines, columns in ((blocks[:, :n_inputs], inputs), (blocks[:, n_inputs:], extra)):
        lines[:n_full] = columns[: n_full * width].reshape(n_full, width, columns.shape[1]).swapaxes(1, 2)
        lines[n_full:, :, : n_rows % width] = columns[n_full * width :].T
    return Rows(blocks, n_rows, n_observed or n_rows)


_packed: WeakKeyDictionary[Problem, dict[Any, Rows]] = WeakKeyDictionary()


def rows_of(problem: Problem, dtype: Any) -> Rows:
    """A problem's rows, packed once. A least-squares problem needs only its R factor."""
    known = _packed.setdefault(problem, {})
    if dtype not in known:
        if problem.is_least_squares:
            r_factor, n_inputs = problem.r_factor, problem.X.shape[1]
            known[dtype] = pack(r_factor[:, :n_inputs], r_factor[:, -1], dtype, r_factor[:, -2], problem.n_rows)
        else:
            known[dtype] = pack(problem.X, problem.y, dtype)
    return known[dtype]


class Kernel:
    """A function and likelihood on packed rows, with buffers of its own: use one for each thread.

    Log-likelihoods leave out constants.
    """

    def __init__(
        self, design: Design, rows: Rows, likelihood: Likelihood | None = None, collapse: bool = False
    ) -> None:
        likelihood = likelihood or GaussianNoise()
        self.design, self.dtype = design, rows.blocks.dtype
        n_blocks, _, self.width = rows.blocks.shape
        n_parameters, bias = design.n_parameters, design.function.bias
        activation = ACTIVATIONS[design.function.activation]
        lanes = VECTOR_BYTES // self.dtype.itemsize
        lines = np.cumsum([0, *(size + bias for size in design.sizes[1:])], dtype=np.int64)
        work = 2 * int(lines[-1]) * self.width
        keep = collapse and n_blocks * work * self.dtype.itemsize <= KEPT_BYTES
        self.theta, self.gradient = aligned_zeros(n_parameters + 1), aligned_zeros(n_parameters + 1)
        function = entry(self.dtype)
        self._call = function.ctypes
        self.plan = Record(
            PLAN,
            entry=function.address,
            n_layers=len(design.sizes) - 1,
            sizes=np.array(design.sizes, np.int64),
            offsets=np.array(design.offsets, np.int64),
            lines=lines,
            bias=bias,
            shape=activation.shape,
            gain=activation.gain,
            height=activation.height,
            offset=activation.offset,
            loss=likelihood.loss,
            df=likelihood.df,
            work=aligned_zeros(work * (n_blocks if keep else 1), self.dtype),
            work_step=work * keep,
            weights=aligned_zeros(n_parameters, self.dtype),
            sums=aligned_zeros(n_parameters * lanes, self.dtype),
            theta=self.theta,
            gradient=self.gradient,
        )
        self.use(rows)
        if collapse:
            size = design.sizes[-2] + bias
            self.plan.set(
                precisions=aligned_zeros(size),
                moments=aligned_zeros((size + 1) * size),
                moment_sums=aligned_zeros((size + 1) * size * lanes, self.dtype),
                covariance=aligned_zeros((size + 2) * (size + 8)),
                back=aligned_zeros((size + 1) * size, self.dtype),
            )

    @classmethod
    def of(cls, problem: Problem, dtype: Any = np.float64, collapse: bool = False) -> "Kernel":
        return cls(problem.design, rows_of(problem, dtype), problem.likelihood, collapse)

    def use(self, rows: Rows) -> None:
        """Work on other rows from now on."""
        self.rows = rows
        self.plan.set(data=rows.blocks, n_rows=rows.n_rows, n_observed=rows.n_observed, end_block=len(rows.blocks))

    def evaluate(self, parameters: Array, log_sd: float) -> tuple[float, Array]:
        """The log-likelihood and its gradient. The next call overwrites that array."""
        self.theta[:-1], self.theta[-1] = parameters, log_sd
        return self._call(self.plan.address, Task.GRADIENT), self.gradient[:-1]

    def outputs(self, draws: Array) -> Array:
        """The outputs for each of several parameter vectors, shape (draw, row, output)."""
        n_outputs, padded = self.design.sizes[-1], len(self.rows.blocks) * self.width
        out = np.empty((len(draws), n_outputs, padded), self.dtype)
        self.plan.set(out_step=padded)
        draws = np.ascontiguousarray(draws, np.float64)
        repeated_outputs()(self.plan.address, draws.ctypes.data, len(draws), out.ctypes.data, out.strides[0])
        return out[:, :, : self.rows.n_rows].swapaxes(1, 2)

    def jacobians(self, parameters: Array, factors: Array) -> Iterator[Array]:
        """Pieces, shape (parameter, row), of each row's gradient of root·outputs, for roots (row, output)."""
        n_blocks, n_rows = len(self.rows.blocks), self.rows.n_rows
        step = max(1, JACOBIAN_CELLS // (len(parameters) * self.width))
        try:
            for first in range(0, n_blocks, step):
                end = min(first + step, n_blocks)
                some = factors[first * self.width : min(end * self.width, n_rows)]
                padded = np.zeros((factors.shape[1], (end - first) * self.width), self.dtype)
                padded[:, : len(some)] = some.T
                out = np.empty((len(parameters), padded.shape[1]), self.dtype)
                self.theta[:-1] = parameters
                self.plan.set(first_block=first, end_block=end, factors=padded, out=out, out_step=padded.shape[1])
                self._call(self.plan.address, Task.JACOBIAN)
                yield out[:, : len(some)]
        finally:
            self.plan.set(first_block=0, end_block=n_blocks)
