"""The forward and backward passes over all rows. This is the one hand-written backward pass.

Packed data: each block has a line for every input, then lines of ones, weights, targets and exposures.
Levels that are held as codes have no lines of their own. Instead a last line for each factor holds the place of
each row's level among the inputs, plus one, or else zero. Their `gap` weights are read from `theta` itself, and in
`weights` and `sums` the first layer's other weights move up over them to meet its biases.
Rows that pad the last block are zero in all of them.
Work space: each layer has a line for every node and, with biases, a line of ones, so that a bias is one more
weight. The slopes of all these lines follow in the same order. Going back, slopes turn into derivatives.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numba import types

from priorreg.kernel.compiling import compiled, helper
from priorreg.kernel.nodes import activate
from priorreg.kernel.records import record_type
from priorreg.kernel.simd import (
    address_of,
    alike,
    at,
    call,
    doubles,
    integers,
    lanes,
    load,
    record,
    singles,
    splat,
    store,
    total,
)
from priorreg.kernel.tiles import combine, correlate, line

PLAN = record_type(
    "address entry score normaliser statistics n_layers n_outputs sizes offsets lines bias shape n_rows data work "
    "work_step weights sums theta gradient out out_step factors first_block end_block is_weighted precisions moments "
    "moment_sums double_lines covariance back n_codes gap",
    "gain height offset constant rounding log_scale scale inverse_scale scale_slope",
)
#: Single-precision sums move to float64 after this many blocks.
FLUSH_BLOCKS = 32
#: Where the rows could outweigh a collapsed layer's prior by this factor, its moments are summed in float64. Rounding
#: them would swamp the prior along the directions in which hidden nodes nearly repeat one another.
MOST_SINGLE_WEIGHT = 3e4


class Task(IntEnum):
    GRADIENT = 0
    COLLAPSED = 1
    OUTPUTS = 2
    JACOBIAN = 3
    CONDITIONAL = 4


@helper
def _gather(plan: Any, data: Any, target: Any, n: int) -> None:
    """Add the weights of each row's levels to the first layer's lines."""
    width, n_nodes = line(data), integers(plan.sizes)[1]
    for factor in range(plan.n_codes):
        codes = at(data, (integers(plan.sizes)[0] + 4 + factor) * width)
        for k in range(n):
            place = np.intp(codes[k]) * n_nodes
            if place > 0:
                if n_nodes == 1:
                    target[k] += doubles(plan.theta)[place - 1]
                else:
                    for j in range(n_nodes):
                        target[j * width + k] += doubles(plan.theta)[place - n_nodes + j]


@helper
def _scatter(plan: Any, data: Any, deltas: Any, n: int) -> None:
    """Add the derivatives in the first layer's lines to the gradient of each row's levels."""
    width, n_nodes = line(data), integers(plan.sizes)[1]
    for factor in range(plan.n_codes):
        codes = at(data, (integers(plan.sizes)[0] + 4 + factor) * width)
        for k in range(n):
            place = np.intp(codes[k]) * n_nodes
            if place > 0:
                if n_nodes == 1:
                    doubles(plan.gradient)[place - 1] += deltas[k]
                else:
                    for j in range(n_nodes):
                        doubles(plan.gradient)[place - n_nodes + j] += deltas[j * width + k]


@helper
def _forward(plan: Any, data: Any, work: Any, first: int, end: int, n: int) -> None:
    sizes, offsets, lines, width = (
        integers(plan.sizes),
        integers(plan.offsets),
        integers(plan.lines),
        line(data),
    )
    slopes = at(work, lines[plan.n_layers] * width)
    for layer in range(first, end):
        source = at(work, lines[layer - 1] * width) if layer else data
        target, n_out = at(work, lines[layer] * width), sizes[layer + 1]
        weights = at(alike(data, plan.weights), offsets[layer])
        combine(target, n_out, source, sizes[layer] + plan.bias, weights, 1, n_out, n, False)
        if not layer:
            _gather(plan, data, target, n)
        if layer < plan.n_layers - 1:
            activate(plan, target, at(slopes, lines[layer] * width), n_out, n)
            for k in range(0, n * plan.bias, lanes(data)):
                store(target, n_out * width + k, load(data, sizes[0] * width + k))


@helper
def _backward(plan: Any, data: Any, work: Any, n: int, task: int, out: Any) -> None:
    """From derivatives in the outputs to sums for the gradient, or to each row's own gradient in `out`."""
    sizes, offsets, lines, width = (
        integers(plan.sizes),
        integers(plan.offsets),
        integers(plan.lines),
        line(data),
    )
    last = plan.n_layers - 1
    slopes, deltas = at(work, lines[last + 1] * width), at(work, lines[last] * width)
    for layer in range(last, -1, -1):
        source = at(work, lines[layer - 1] * width) if layer else data
        n_in, n_out = sizes[layer] + plan.bias, sizes[layer + 1]
        collapsed = task == Task.COLLAPSED.value and layer == last
        if task == Task.JACOBIAN.value:
            for i in range(n_in):
                for j in range(n_out):
                    own = at(out, (offsets[layer] - plan.gap + i * n_out + j) * plan.out_step)
                    for k in range(0, n, lanes(data)):
                        store(own, k, load(source, i * width + k) * load(deltas, j * width + k))
        elif not collapsed:
            sums = at(alike(data, plan.sums), offsets[layer] * lanes(data))
            correlate(sums, source, n_in, deltas, n_out, n, False)
        if layer:
            matrix = at(alike(data, plan.weights), offsets[layer])
            if collapsed:  # the output's line follows the last hidden layer's, so one product covers both
                deltas, n_out, matrix = source, n_in + 1, alike(data, plan.back)
            below = at(slopes, lines[layer - 1] * width)
            combine(below, sizes[layer], deltas, n_out, matrix, n_out, 1, n, True)
            deltas = below
    if task != Task.JACOBIAN.value:
        _scatter(plan, data, deltas, n)
    elif plan.n_codes:
        for j in range(sizes[1]):
            for k in range(0, n, lanes(data)):
                store(out, (offsets[last + 1] - plan.gap + j) * plan.out_step + k, load(deltas, j * width + k))


@helper
def _flush(sums: Any, totals: Any, start: int, end: int) -> None:
    for i in range(start, end):
        totals[i] += total(load(sums, i * lanes(sums)))
        store(sums, i * lanes(sums), splat(sums, 0.0))


@helper
def _block(plan: Any, packed: Any, block: int) -> tuple[Any, Any, Any, int]:
    """A block's data, work space and row weights, and its rows rounded up to two vectors."""
    width, pair, n_inputs = line(packed), 2 * lanes(packed), integers(plan.sizes)[0]
    data = at(packed, block * (n_inputs + 4 + plan.n_codes) * width)
    n = min(width, (plan.n_rows - block * width + pair - 1) // pair * pair)
    return data, at(alike(packed, plan.work), block * plan.work_step), at(data, (n_inputs + 1) * width), n


@helper
def _hidden_features(plan: Any, data: Any, work: Any, row_lines: Any, n: int, block: int) -> Any:
    """Run the hidden layers, and return the last one's lines, each row times the square root of its weight.

    Rows packed for collapsing hold that factor in place of an exposure, and have it in their targets already.
    """
    last, width, lines = plan.n_layers - 1, line(data), integers(plan.lines)
    _forward(plan, data, work, 0, last, n)
    features = at(work, lines[last - 1] * width)
    slopes = at(features, lines[last + 1] * width)
    if plan.is_weighted or block == plan.end_block - 1:
        for k in range(0 if plan.is_weighted else max(n - 2 * lanes(data), 0), n, lanes(data)):
            factor = load(row_lines, 2 * width + k)
            for place in range(k, (lines[last] - lines[last - 1]) * width, width):
                store(features, place, load(features, place) * factor)
                store(slopes, place, load(slopes, place) * factor)
    return features


@helper
def _sweep(matrix: Any, size: int, stride: int, column: Any) -> float:
    """Sweep the first `size` pivots of a lower triangle [[A, ·], [bᵀ, ·]] into [[-A⁻¹, ·], [(A⁻¹b)ᵀ, ·]].

    Returns log det A.
    """
    log_determinant = 0.0
    for k in range(size):
        for i in range(size + 1):
            column[i] = matrix[max(i, k) * stride + min(i, k)]
        inverse = 1 / column[k]
        log_determinant += math.log(column[k])
        for i in range(size + 1):
            row, factor = at(matrix, i * stride), column[i] * inverse
            for j in range(0, i + 1, lanes(row)):
                store(row, j, load(row, j) - load(column, j) * factor)
        for i in range(size + 1):
            matrix[max(i, k) * stride + min(i, k)] = column[i] * inverse
        matrix[k * stride + k] = -inverse
    return log_determinant


@helper
def _correlate_doubles(plan: Any, features: Any, size: int, n: int) -> None:
    lines, width = doubles(plan.double_lines), line(features)
    for first in range(0, n, line(lines)):
        n_here = min(line(lines), n - first)
        for j in range(size + 1):
            source, target = at(features, j * width + first), at(lines, j * line(lines))
            for k in range(n_here):
                target[k] = source[k]
        correlate(doubles(plan.moment_sums), lines, size + 1, lines, size, n_here, True)


@helper
def _collapse(plan: Any, packed: Any, precision: float) -> tuple[float, float]:
    """Integrate out a Gaussian last layer under Gaussian noise.

    Its weights are set to their conditional mean, and `covariance` to minus their covariance C. Returns the
    corrections to the log-likelihood at that mean, ½·log det C, and to its derivative in the log noise sd.
    """
    last, width = plan.n_layers - 1, line(packed)
    n_hidden, start = integers(plan.sizes)[last], integers(plan.offsets)[last]
    size = n_hidden + plan.bias
    sums, moments = alike(packed, plan.moment_sums), doubles(plan.moments)
    is_weak = plan.n_rows * precision**2 > MOST_SINGLE_WEIGHT * doubles(plan.precisions)[0]
    widens = is_weak and lanes(packed) > lanes(moments)
    for i in range((size + 1) * size):
        moments[i] = 0.0
    for block in range(plan.end_block):
        data, work, row_lines, n = _block(plan, packed, block)
        features = _hidden_features(plan, data, work, row_lines, n, block)
        for k in range(0, n, lanes(data)):
            store(features, size * width + k, load(row_lines, width + k))
        if widens:
            _correlate_doubles(plan, features, size, n)
        else:
            correlate(sums, features, size + 1, features, size, n, True)
        if block % FLUSH_BLOCKS == FLUSH_BLOCKS - 1 or block == plan.end_block - 1:
            for i in range(size + 1):
                if widens:
                    _flush(doubles(plan.moment_sums), moments, i * size, i * size + min(i + 3, size))
                else:
                    _flush(sums, moments, i * size, i * size + min(i + 3, size))

    matrix, precisions, stride = doubles(plan.covariance), doubles(plan.precisions), (size + 8) // 8 * 8
    for i in range(size + 1):
        for j in range(stride):
            matrix[i * stride + j] = moments[i * size + j] * precision**2 if j <= min(i, size - 1) else 0.0
    for i in range(size):
        matrix[i * stride + i] += precisions[i]
    log_determinant = _sweep(matrix, size, stride, at(matrix, (size + 1) * stride))

    theta, weights, back = doubles(plan.theta), alike(packed, plan.weights), alike(packed, plan.back)
    n_determined = 0.0
    for i in range(size):
        weights[start + i] = theta[start + i] = matrix[size * stride + i]
        n_determined += 1 + precisions[i] * matrix[i * stride + i]
        back[i * (size + 1) + size] = theta[start + i]
        for j in range(i + 1):
            back[i * (size + 1) + j] = back[j * (size + 1) + i] = matrix[i * stride + j] * precision**2
    return -0.5 * log_determinant, n_determined


@helper
def _run(plan: Any, packed: Any, task: int) -> float:
    """Do a task at `theta`, which ends in the log scale of the likelihood, and return the log-likelihood."""
    last, width = plan.n_layers - 1, line(packed)
    n_parameters, n_outputs = integers(plan.offsets)[last + 1], integers(plan.sizes)[last + 1]
    theta, gradient, weights = doubles(plan.theta), doubles(plan.gradient), alike(packed, plan.weights)
    split = integers(plan.sizes)[0] * integers(plan.sizes)[1]
    for i in range(n_parameters):
        gradient[i] = 0.0
    for i in range(split):
        weights[plan.gap + i] = theta[i]
    for i in range(split + plan.gap, n_parameters):
        weights[i] = theta[i]
    plan.log_scale, plan.scale_slope = theta[n_parameters], 0.0
    plan.scale = math.exp(plan.log_scale)
    plan.inverse_scale, value = 1 / plan.scale, 0.0
    if task == Task.COLLAPSED.value or task == Task.CONDITIONAL.value:
        value, plan.scale_slope = _collapse(plan, packed, plan.inverse_scale)
    if task == Task.CONDITIONAL.value:  # a collapsed layer's Gaussian is all that is wanted
        return value

    for block in range(plan.first_block, plan.end_block):
        data, work, row_lines, n = _block(plan, packed, block)
        if task == Task.COLLAPSED.value and plan.work_step == 0 and plan.end_block > 1:
            _hidden_features(plan, data, work, row_lines, n, block)
        _forward(plan, data, work, last if task == Task.COLLAPSED.value else 0, last + 1, n)
        outputs = at(work, integers(plan.lines)[last] * width)
        out = at(alike(packed, plan.out), (block - plan.first_block) * width)
        if task <= Task.COLLAPSED.value:
            value += call(plan.score, (plan.address, address_of(outputs), address_of(row_lines), n))
        else:
            factors = at(alike(packed, plan.factors), (block - plan.first_block) * width)
            for j in range(n_outputs):
                for k in range(0, n, lanes(data)):
                    if task == Task.OUTPUTS.value:
                        store(out, j * plan.out_step + k, load(outputs, j * width + k))
                    else:
                        store(outputs, j * width + k, load(factors, j * plan.out_step + k))
        if task != Task.OUTPUTS.value:
            _backward(plan, data, work, n, task, out)
        if task <= Task.COLLAPSED.value and (block % FLUSH_BLOCKS == FLUSH_BLOCKS - 1 or block == plan.end_block - 1):
            _flush(at(alike(packed, plan.sums), plan.gap * lanes(packed)), gradient, 0, split)
            _flush(alike(packed, plan.sums), gradient, split + plan.gap, n_parameters)
    if task <= Task.COLLAPSED.value:
        value += call(plan.normaliser, (plan.address,))
    gradient[n_parameters] = plan.scale_slope
    return value


def _run_single(address: int, task: int) -> float:
    plan = record(address, PLAN)
    return _run(plan, singles(plan.data), task)


def _run_double(address: int, task: int) -> float:
    plan = record(address, PLAN)
    return _run(plan, doubles(plan.data), task)


def entry(dtype: Any) -> Any:
    """The compiled passes for one precision. Both are compiled together, so that users wait only once."""
    single, double = (compiled(run, types.float64(types.intp, types.intp), True) for run in (_run_single, _run_double))
    return single if dtype == np.float32 else double


def _repeat_outputs(address: int, draws: int, n_draws: int, out: int, out_bytes: int) -> None:
    plan = record(address, PLAN)
    n_parameters = integers(plan.offsets)[plan.n_layers]
    for draw in range(n_draws):
        for i in range(n_parameters):
            doubles(plan.theta)[i] = doubles(draws)[draw * n_parameters + i]
        plan.out = out + draw * out_bytes
        call(plan.entry, (address, np.intp(Task.OUTPUTS.value)))


def repeated_outputs() -> Any:
    """A compiled loop that writes the outputs of many parameter vectors."""
    return compiled(_repeat_outputs, types.void(*[types.intp] * 5)).ctypes
