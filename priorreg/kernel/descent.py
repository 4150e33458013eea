"""Compiled inner loops for finding modes under an energy a·θ² + b·|θ| + c·θ with bounds.

SciPy's L-BFGS-B has no L1 term or preconditioner, and holds the interpreter for tens of microseconds a step,
which is many times the gradient of a small network.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from priorreg.arrays import Array
from priorreg.kernel.compiling import compiled, helper
from priorreg.kernel.likelihood import Kernel
from priorreg.kernel.passes import PLAN, Task
from priorreg.kernel.records import Record, record_type
from priorreg.kernel.simd import at, call, doubles, integers, record, singles
from priorreg.priors import Penalty

DESCENT = record_type(
    "plan size steps a b c low high theta diagonal dense work extra n_groups order ends rates rank moved "
    "factor scratch",
    "tolerance",
)
#: How many past steps L-BFGS remembers.
MEMORY = 12
FULL_SWEEP_EVERY = 10


@helper
def _dot(x: Any, y: Any, size: int) -> float:
    value = 0.0
    for i in range(size):
        value += x[i] * y[i]
    return value


@helper
def _add(x: Any, factor: float, y: Any, size: int) -> None:
    for i in range(size):
        x[i] += factor * y[i]


@helper
def _terms(job: Any, group: int) -> Any:
    """The places of a group's terms in `order`."""
    return range(integers(job.ends)[group], integers(job.ends)[group + 1])


@helper
def _group_dot(job: Any, group: int, x: Any, y: Any) -> float:
    value = 0.0
    for k in _terms(job, group):
        value += x[integers(job.order)[k]] * y[integers(job.order)[k]]
    return value


@helper
def _set_group(job: Any, group: int, x: Any, factor: float, y: Any) -> None:
    for k in _terms(job, group):
        x[integers(job.order)[k]] = factor * y[integers(job.order)[k]]


@helper
def _evaluate(job: Any, x: Any, smooth: Any, least: Any) -> float:
    """The objective. Writes the gradient of its smooth part, and its smallest subgradient."""
    plan = record(job.plan, PLAN)
    a, b, c, low, high = doubles(job.a), doubles(job.b), doubles(job.c), doubles(job.low), doubles(job.high)
    theta, gradient = doubles(plan.theta), doubles(plan.gradient)
    for i in range(job.size):
        theta[i] = x[i]
    value = -call(plan.entry, (job.plan, np.intp(Task.GRADIENT.value)))
    if job.extra:
        value -= call(job.extra, (job.plan,))
    for i in range(job.size):
        value += (a[i] * x[i] + c[i]) * x[i] + b[i] * abs(x[i])
        smooth[i] = slope = 2 * a[i] * x[i] + c[i] - gradient[i]
        right, left = slope + (b[i] if x[i] >= 0 else -b[i]), slope + (b[i] if x[i] > 0 else -b[i])
        least[i] = (right if right < 0 and x[i] < high[i] else 0.0) + (left if left > 0 and x[i] > low[i] else 0.0)
    for group in range(job.n_groups):
        rate, norm = doubles(job.rates)[group], math.sqrt(_group_dot(job, group, x, x))
        value += rate * norm
        kept = 1.0 if norm > 0 else max(1 - rate / math.sqrt(_group_dot(job, group, smooth, smooth)), 0.0)
        for k in _terms(job, group):
            i = integers(job.order)[k]
            smooth[i] += rate * x[i] / norm if norm > 0 else 0.0
            least[i] = kept * smooth[i]
    return value


@helper
def _precondition(job: Any, q: Any, out: Any) -> None:
    """Two triangular solves. In float32 the factor stays in the processor's cache, and any factor gives a descent."""
    size, scales, x = job.size, doubles(job.diagonal), singles(job.scratch)
    for i in range(size):
        x[i] = scales[i] * q[i]
    for i in range(size):
        row, rest = at(singles(job.factor), i * (size + 1)), at(x, i)
        rest[0] = value = rest[0] / row[0]
        row, rest = at(row, 1), at(rest, 1)
        for j in range(size - i - 1):
            rest[j] -= value * row[j]
    for i in range(size - 1, -1, -1):
        row, rest, value = at(singles(job.factor), i * (size + 1) + 1), at(x, i + 1), np.float32(0)
        for j in range(size - i - 1):
            value += row[j] * rest[j]
        x[i] = (x[i] - value) / row[-1]
        out[i] = scales[i] * x[i]


@helper
def _direction(job: Any, least: Any, history: Any, n_kept: int, gamma: float, q: Any, out: Any) -> None:
    """The L-BFGS two-loop recursion."""
    size = job.size
    rho, alpha = at(history, 2 * MEMORY * size), at(history, 2 * MEMORY * size + MEMORY)
    for i in range(size):
        q[i] = -least[i]
    for k in range(n_kept - 1, max(n_kept - MEMORY, 0) - 1, -1):
        slot = k % MEMORY
        alpha[slot] = rho[slot] * _dot(at(history, 2 * slot * size), q, size)
        _add(q, -alpha[slot], at(history, (2 * slot + 1) * size), size)
    if job.factor:
        _precondition(job, q, out)
    else:
        for i in range(size):
            out[i] = gamma * doubles(job.diagonal)[i] * q[i]
    for k in range(max(n_kept - MEMORY, 0), n_kept):
        slot = k % MEMORY
        beta = rho[slot] * _dot(at(history, (2 * slot + 1) * size), out, size)
        _add(out, alpha[slot] - beta, at(history, 2 * slot * size), size)


def _quasi_newton(address: int) -> float:
    """L-BFGS in which a step stops at a bound, or at zero under an L1 term. Returns the objective."""
    job = record(address, DESCENT)
    size, x, work = job.size, doubles(job.theta), doubles(job.work)
    b, low, high = doubles(job.b), doubles(job.low), doubles(job.high)
    smooth, least, trial, new_smooth = work, at(work, size), at(work, 2 * size), at(work, 3 * size)
    new_least, direction, history = at(work, 4 * size), at(work, 5 * size), at(work, 6 * size)
    value = _evaluate(job, x, smooth, least)
    n_kept = n_slow = n_used = 0
    gamma = 1 / math.sqrt(_dot(least, least, size) + 1)
    while n_used < job.steps and n_slow < 8:
        _direction(job, least, history, n_kept, gamma, trial, direction)
        for i in range(size):
            held = x[i] <= low[i] or x[i] >= high[i] or (x[i] == 0 and b[i] > 0)
            if held and direction[i] * least[i] >= 0:
                direction[i] = 0.0
        for group in range(job.n_groups):  # a group leaves zero only along its subgradient
            if _group_dot(job, group, x, x) == 0:
                along = min(_group_dot(job, group, direction, least), 0.0)
                _set_group(job, group, direction, along / max(_group_dot(job, group, least, least), 1e-300), least)
        slope = _dot(direction, least, size)
        step, short, long, accepted, new_value = 1.0, 0.0, math.inf, False, value
        for attempt in range(30 if slope < 0 else 0):  # weak Wolfe, which also copes with kinks
            promised, stopped = 0.0, False
            for i in range(size):
                wanted = x[i] + step * direction[i]
                trial[i] = min(max(0.0 if b[i] > 0 and wanted * x[i] < 0 else wanted, low[i]), high[i])
                stopped |= trial[i] != wanted
            for group in range(job.n_groups):
                if _group_dot(job, group, trial, x) < 0:
                    _set_group(job, group, trial, 0.0, x)
                    stopped = True
            for i in range(size):
                promised += least[i] * (trial[i] - x[i])
            new_value = _evaluate(job, trial, new_smooth, new_least)
            n_used += 1
            accepted = new_value < value + 1e-4 * min(promised, 0.0)
            if not accepted:
                long = step
            elif stopped or attempt > 10 or _dot(direction, new_least, size) > 0.9 * slope:
                break
            else:
                short = step
            step = 3 * step if long == math.inf else short + (long - short) * (0.5 if short else 0.3)
        if not accepted:
            if n_kept == 0:
                break
            n_kept, n_slow = 0, n_slow + 3
            continue
        curvature = norm = 0.0
        for i in range(size):
            direction[i] = trial[i] - x[i]
            smooth[i] = new_smooth[i] - smooth[i] if direction[i] != 0 else 0.0
            curvature += direction[i] * smooth[i]
            norm += smooth[i] * smooth[i] * doubles(job.diagonal)[i]
        if curvature > 0 and norm > 0:
            slot = n_kept % MEMORY
            for i in range(size):
                history[2 * slot * size + i], history[(2 * slot + 1) * size + i] = direction[i], smooth[i]
            history[2 * MEMORY * size + slot], gamma, n_kept = 1 / curvature, curvature / norm, n_kept + 1
        for i in range(size):
            x[i], smooth[i], least[i] = trial[i], new_smooth[i], new_least[i]
        n_slow = n_slow + 1 if value - new_value < job.tolerance else 0
        value = new_value
    return value


@helper
def _descend_group(job: Any, group: int) -> float:
    """One proximal step under the curvature bound in `diagonal`, which is exact for a lone term. Returns its gain."""
    x, order, rank, wanted = doubles(job.theta), integers(job.order), job.rank, at(doubles(job.work), job.size)
    first = order[integers(job.ends)[group]]
    bound = doubles(job.diagonal)[first]
    whole, gain = bound + 2 * doubles(job.a)[first], 0.0
    for k in _terms(job, group):
        i = order[k]
        wanted[i] = bound * x[i] - doubles(job.work)[i] - doubles(job.c)[i]
        wanted[i] -= _dot(at(doubles(job.dense), i * rank), doubles(job.moved), rank)
    norm, b = math.sqrt(_group_dot(job, group, wanted, wanted)), doubles(job.b)[first]
    if whole == 0 and b == 0:
        return 0.0
    factor = (1 - b / norm) / whole if norm > b and whole > 0 else 0.0
    for k in _terms(job, group):
        i = order[k]
        best = min(max(factor * wanted[i], doubles(job.low)[i]), doubles(job.high)[i])
        if best != x[i]:
            width = rank or job.size
            _add(doubles(job.moved if rank else job.work), best - x[i], at(doubles(job.dense), i * width), width)
            gain += whole * (best - x[i]) ** 2
            x[i] = best
    return gain


def _coordinate_descent(address: int) -> float:
    """Minimise a quadratic plus the energy, a term or a group at a time. `work` holds the quadratic's gradient.

    If `dense` is a factor of some `rank`, `work` stays as it was at the start, and `moved` holds the factor times the
    move since then. Even a term at zero then costs a product, so most sweeps pass over those.
    """
    job = record(address, DESCENT)
    x, gain = doubles(job.theta), 0.0
    for sweep in range(job.steps):
        is_full = job.rank == 0 or sweep % FULL_SWEEP_EVERY == 0 or gain <= job.tolerance
        gain = 0.0
        for group in range(job.n_groups):
            if is_full or x[integers(job.order)[integers(job.ends)[group]]] != 0:
                gain += _descend_group(job, group)
        if gain <= job.tolerance and is_full:
            break
    return gain


def _solve(function: Any, start: Array, penalty: Penalty, **fields: Any) -> tuple[Array, float]:
    theta = np.clip(start, penalty.low, penalty.high)
    job = Record(DESCENT, size=len(theta), theta=theta, **penalty._asdict(), **fields)
    return theta, compiled(function, types.float64(types.intp)).ctypes(job.address)


def quasi_newton(
    kernel: Kernel,
    log_scale: float,
    penalty: Penalty,
    start: Array,
    steps: int,
    tolerance: float,
    metric: tuple[Array, Array | None],
    extra: Callable[[Array, Array], float] | None = None,
) -> tuple[Array, float]:
    """Descend the negative log posterior for about `steps` gradients, or until gains fall below `tolerance`.

    `metric` estimates the inverse Hessian: as `LocalGaussian.preconditioner` does or, with None for the factor, as a
    diagonal whose overall size does not matter.
    `extra(theta, gradient)` returns a further log density, and adds its gradient.
    """
    raised: list[BaseException] = []

    @ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_ssize_t)
    def callback(_: int) -> float:
        try:
            return extra(kernel.theta, kernel.gradient) if extra and not raised else math.nan
        except BaseException as error:  # it cannot pass through compiled code
            raised.append(error)
            return math.nan

    kernel.theta[-1] = log_scale
    shape = {"diagonal": metric[0], "scratch": np.empty(len(start), np.float32)}
    shape |= {} if metric[1] is None else {"factor": metric[1]}
    work = np.empty((2 * MEMORY + 6) * len(start) + 2 * MEMORY)
    address = ctypes.cast(callback, ctypes.c_void_p).value if extra else 0
    fields = {"plan": kernel.plan.address, "steps": steps, "tolerance": tolerance, "work": work, "extra": address}
    if groups := penalty.groups:  # the compiled loops treat grouped terms as smooth, and then see to the groups
        is_grouped, sizes = groups.sizes > 1, np.diff(groups.ends)
        order, ends = groups.order[is_grouped[groups.order]], np.append(0, np.cumsum(sizes[sizes > 1]))
        fields |= {"n_groups": len(ends) - 1, "order": order, "ends": ends, "rates": penalty.b[order[ends[:-1]]]}
        penalty = penalty._replace(b=penalty.b * ~is_grouped)
    found = _solve(_quasi_newton, start, penalty, **fields, **shape)
    if raised:
        raise raised[0]
    return found


def coordinate_descent(
    matrix: Array, gradient: Array, penalty: Penalty, start: Array, sweeps: int, bounds: Array, is_low_rank: bool
) -> Array:
    """Descend a quadratic, with this gradient at `start`, plus the penalty.

    `matrix` is its Hessian or a low-rank factor of that, and `bounds` the greatest curvature within each term's group.
    """
    size, rank, groups = len(start), matrix.shape[1] * is_low_rank, penalty.groups
    order, ends = (groups.order, groups.ends) if groups else (np.arange(size), np.arange(size + 1))
    fields = {"n_groups": len(ends) - 1, "order": order, "ends": ends, "rank": rank, "moved": np.zeros(rank + 1)}
    fields |= {"dense": matrix, "diagonal": bounds, "work": np.append(gradient, np.empty(size))}
    return _solve(_coordinate_descent, start, penalty, steps=sweeps, tolerance=1e-14, **fields)[0]
