"""The Python side of the passes: packing rows, sizing buffers and calling the compiled code."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.functions import dense_part
from priorreg.functions.activations import ACTIVATIONS
from priorreg.kernel.passes import PLAN, Task, entry, repeated_outputs
from priorreg.kernel.records import Record, aligned_zeros
from priorreg.kernel.scores import callbacks
from priorreg.kernel.simd import VECTOR_BYTES
from priorreg.kernel.tiles import LINE_BYTES
from priorreg.likelihoods import Likelihood
from priorreg.model.design import Design
from priorreg.model.problem import Problem
from priorreg.model.rows import Rows

#: Collapsing keeps every block's hidden values between its two passes if they fit in this many bytes.
KEPT_BYTES = 2**23
#: Jacobians come in pieces of this many rows, which stay in the processor's cache, or of this many numbers if fewer.
JACOBIAN_ROWS, JACOBIAN_CELLS = 2048, 2**21


class Packed(NamedTuple):
    """Rows in blocks. `statistics` are what the likelihood's normaliser reads."""

    blocks: Array
    n_rows: int
    statistics: Array
    is_weighted: bool = False
    n_codes: int = 0


def _blocks(given: Any, dtype: Any, *extra: Any) -> Array:
    """`extra` has the lines of ones, weights, targets and exposures, with None for a line of ones."""
    inputs = dense_part(given)
    n_rows, n_inputs = inputs.shape
    rest = np.ones((n_rows, 4))
    if inputs is not given:
        rest = np.hstack([rest, (given.codes + n_inputs + 1) * (given.codes >= 0)])
    width = LINE_BYTES // np.dtype(dtype).itemsize
    n_full, n_blocks = n_rows // width, -(-n_rows // width)
    blocks = aligned_zeros(n_blocks * (n_inputs + rest.shape[1]) * width, dtype).reshape(n_blocks, -1, width)
    for column, values in zip(rest.T, extra, strict=False):
        if values is not None:
            column[:] = values
    for lines, columns in ((blocks[:, :n_inputs], inputs), (blocks[:, n_inputs:], rest)):
        lines[:n_full] = columns[: n_full * width].reshape(n_full, width, columns.shape[1]).swapaxes(1, 2)
        lines[n_full:, :, : n_rows % width] = columns[n_full * width :].T
    return blocks


def _n_codes(inputs: Any) -> int:
    return 0 if dense_part(inputs) is inputs else len(inputs.widths)


def pack_inputs(inputs: Any, dtype: Any = np.float64) -> Packed:
    """For outputs alone."""
    return Packed(_blocks(inputs, dtype), len(inputs), np.empty(0), False, _n_codes(inputs))


def statistics_of(rows: Rows, likelihood: Likelihood, share: float = 1.0) -> Array:
    """For this share of the rows."""
    return likelihood.statistics(rows.y, share * (np.ones(len(rows.y)) if rows.counts is None else rows.counts))


def pack(rows: Rows, likelihood: Likelihood, dtype: Any = np.float64, collapse: bool = False) -> Packed:
    lines = rows.weights, rows.y, rows.exposure
    if collapse and rows.weights is not None:
        lines = None, rows.y * np.sqrt(rows.weights), np.sqrt(rows.weights)
    blocks = _blocks(rows.inputs, dtype, None, *lines)
    return Packed(blocks, len(rows.y), statistics_of(rows, likelihood), rows.weights is not None, _n_codes(rows.inputs))


def rows_of(problem: Problem, dtype: Any, collapse: bool = False) -> Packed:
    """A problem's rows, packed once. A least-squares problem needs only its R factor."""
    known, key = problem.memo, (dtype, collapse and problem.rows.weights is not None)
    if key not in known and problem.is_least_squares:
        factor = problem.r_factor
        blocks = _blocks(factor[:, : problem.X.shape[1]], dtype, factor[:, -2], None, factor[:, -1])
        known[key] = Packed(blocks, len(factor), statistics_of(problem.rows, problem.likelihood))
    elif key not in known:
        known[key] = pack(problem.rows, problem.likelihood, *key)
    return known[key]


class Kernel:
    """A function and likelihood on packed rows, with buffers of its own: use one for each thread.

    Log-likelihoods leave out constants. Without a likelihood it gives outputs alone.
    """

    def __init__(
        self, design: Design, rows: Packed, likelihood: Likelihood | None = None, collapse: bool = False
    ) -> None:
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
            n_outputs=design.sizes[-1],
            work=aligned_zeros(work * (n_blocks if keep else 1), self.dtype),
            work_step=work * keep,
            weights=aligned_zeros(n_parameters, self.dtype),
            sums=aligned_zeros(n_parameters * lanes, self.dtype),
            theta=self.theta,
            gradient=self.gradient,
        )
        self.plan.set(address=self.plan.address)
        if likelihood:
            self.plan.set(constant=likelihood.constant, **callbacks(likelihood, self.dtype))
        self.use(rows)
        if collapse:
            size = design.sizes[-2] + bias
            self.plan.set(
                precisions=aligned_zeros(size),
                moments=aligned_zeros((size + 1) * size),
                moment_sums=aligned_zeros((size + 1) * size * lanes, self.dtype),
                double_lines=aligned_zeros((size + 1) * LINE_BYTES // 8),
                covariance=aligned_zeros((size + 2) * (size + 8)),
                back=aligned_zeros((size + 1) * size, self.dtype),
            )

    @classmethod
    def of(cls, problem: Problem, dtype: Any = np.float64, collapse: bool = False) -> "Kernel":
        return cls(problem.design, rows_of(problem, dtype, collapse), problem.likelihood, collapse)

    def use(self, rows: Packed) -> None:
        """Work on other rows from now on."""
        self.rows = rows
        self.plan.set(data=rows.blocks, n_rows=rows.n_rows, end_block=len(rows.blocks))
        self.plan.set(statistics=rows.statistics, is_weighted=rows.is_weighted)
        sizes, n_dense = self.design.sizes, rows.blocks.shape[1] - 4 - rows.n_codes
        self._gap = (sizes[0] - n_dense) * sizes[1]
        self.plan.arrays["sizes"][0], self.plan.arrays["offsets"][0] = n_dense, self._gap
        self.plan.set(n_codes=rows.n_codes, gap=self._gap)

    def evaluate(self, parameters: Array, log_scale: float) -> tuple[float, Array]:
        """The log-likelihood and its gradient. The next call overwrites that array."""
        self.theta[:-1], self.theta[-1] = parameters, log_scale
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
        """Pieces, shape (parameter, row), of each row's gradient of factor·outputs, for factors (row, output).

        Levels that are held as codes are left out, and last lines have the derivatives in the first layer's nodes.
        """
        n_lines = len(parameters) - self._gap + bool(self.rows.n_codes) * self.design.sizes[1]
        n_blocks, n_rows = len(self.rows.blocks), self.rows.n_rows
        step = max(
            1, min(JACOBIAN_CELLS // n_lines, max(JACOBIAN_ROWS, self._gap // self.design.sizes[1])) // self.width
        )
        try:
            for first in range(0, n_blocks, step):
                end = min(first + step, n_blocks)
                some = factors[first * self.width : min(end * self.width, n_rows)]
                padded = np.zeros((factors.shape[1], (end - first) * self.width), self.dtype)
                padded[:, : len(some)] = some.T
                out = np.empty((n_lines, padded.shape[1]), self.dtype)
                self.theta[:-1] = parameters
                self.plan.set(first_block=first, end_block=end, factors=padded, out=out, out_step=padded.shape[1])
                self._call(self.plan.address, Task.JACOBIAN)
                yield out[:, : len(some)]
        finally:
            self.plan.set(first_block=0, end_block=n_blocks)
