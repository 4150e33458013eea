"""Small matrix products over one block of rows, tiled so that the sums stay in registers.

A block holds one line of `line(pointer)` numbers for each node, so rows are the innermost loop.
`n` is the number of rows in use, rounded up to two vectors.
"""

from typing import Any

from priorreg.kernel.compiling import helper
from priorreg.kernel.simd import VECTOR_BYTES, at, lanes, load, splat, store

LINE_BYTES = 512
LINE_VECTORS = LINE_BYTES // VECTOR_BYTES


@helper
def line(pointer: Any) -> int:
    """How many rows make a block."""
    return LINE_VECTORS * lanes(pointer)


@helper
def _put(target: Any, index: int, first: Any, second: Any, multiply: bool) -> None:
    if multiply:
        first, second = first * load(target, index), second * load(target, index + lanes(target))
    store(target, index, first)
    store(target, index + lanes(target), second)


@helper
def combine(
    target: Any,
    n_out: int,
    source: Any,
    n_in: int,
    matrix: Any,
    out_step: int,
    in_step: int,
    n: int,
    multiply: bool,
) -> None:
    """Set line j of target to Σᵢ matrix[j·out_step + i·in_step]·(line i of source), or multiply it by that."""
    v, width = lanes(source), line(source)
    zero = splat(source, 0.0)
    for j in range(0, n_out - 3, 4):
        for row in range(0, n, 2 * v):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = zero
            for i in range(n_in):
                x0, x1 = load(source, i * width + row), load(source, i * width + row + v)
                w = at(matrix, j * out_step + i * in_step)
                a0, a1 = a0 + x0 * w[0], a1 + x1 * w[0]
                b0, b1 = b0 + x0 * w[out_step], b1 + x1 * w[out_step]
                c0, c1 = c0 + x0 * w[2 * out_step], c1 + x1 * w[2 * out_step]
                d0, d1 = d0 + x0 * w[3 * out_step], d1 + x1 * w[3 * out_step]
            _put(target, j * width + row, a0, a1, multiply)
            _put(target, (j + 1) * width + row, b0, b1, multiply)
            _put(target, (j + 2) * width + row, c0, c1, multiply)
            _put(target, (j + 3) * width + row, d0, d1, multiply)
    for j in range(n_out - n_out % 4, n_out):
        w = at(matrix, j * out_step)
        for row in range(0, n, 2 * v):
            a0 = a1 = b0 = b1 = zero
            for i in range(0, n_in - 1, 2):
                x = at(source, i * width + row)
                w0, w1 = w[i * in_step], w[(i + 1) * in_step]
                a0, a1 = a0 + load(x, 0) * w0, a1 + load(x, v) * w0
                b0, b1 = b0 + load(x, width) * w1, b1 + load(x, width + v) * w1
            if n_in % 2:
                x, w0 = at(source, (n_in - 1) * width + row), w[(n_in - 1) * in_step]
                a0, a1 = a0 + load(x, 0) * w0, a1 + load(x, v) * w0
            _put(target, j * width + row, a0 + b0, a1 + b1, multiply)


@helper
def correlate(sums: Any, left: Any, n_left: int, right: Any, n_right: int, n: int, lower: bool) -> None:
    """Add (line i of left)·(line j of right), lane by lane, to vector i·n_right + j of sums.

    With `lower`, sums for j > i may be skipped. A tile that overhangs the last line repeats it, which is
    harmless as all its loads come before its stores.
    """
    v, width = lanes(left), line(left)
    last, stride = n_left - 1, n_right * v
    for j in range(0, n_right - 2, 3):
        y = at(right, j * width)
        for i in range(j if lower else 0, n_left, 3):
            i1, i2 = min(i + 1, last), min(i + 2, last)
            p, q, r = (
                at(sums, i * stride + j * v),
                at(sums, i1 * stride + j * v),
                at(sums, i2 * stride + j * v),
            )
            p0, p1, p2 = load(p, 0), load(p, v), load(p, 2 * v)
            q0, q1, q2 = load(q, 0), load(q, v), load(q, 2 * v)
            r0, r1, r2 = load(r, 0), load(r, v), load(r, 2 * v)
            for row in range(0, n, v):
                y0, y1, y2 = load(y, row), load(y, width + row), load(y, 2 * width + row)
                x = load(left, i * width + row)
                p0, p1, p2 = p0 + x * y0, p1 + x * y1, p2 + x * y2
                x = load(left, i1 * width + row)
                q0, q1, q2 = q0 + x * y0, q1 + x * y1, q2 + x * y2
                x = load(left, i2 * width + row)
                r0, r1, r2 = r0 + x * y0, r1 + x * y1, r2 + x * y2
            _put(p, 0, p0, p1, False)
            _put(q, 0, q0, q1, False)
            _put(r, 0, r0, r1, False)
            store(p, 2 * v, p2)
            store(q, 2 * v, q2)
            store(r, 2 * v, r2)
    for j in range(n_right - n_right % 3, n_right):
        y, column = at(right, j * width), at(sums, j * v)
        for i in range(j if lower else 0, n_left, 4):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            p0, p1 = load(column, i * stride), load(column, i1 * stride)
            p2, p3 = load(column, i2 * stride), load(column, i3 * stride)
            for row in range(0, n, v):
                y0 = load(y, row)
                p0, p1 = p0 + load(left, i * width + row) * y0, p1 + load(left, i1 * width + row) * y0
                p2, p3 = p2 + load(left, i2 * width + row) * y0, p3 + load(left, i3 * width + row) * y0
            store(column, i * stride, p0)
            store(column, i1 * stride, p1)
            store(column, i2 * stride, p2)
            store(column, i3 * stride, p3)
