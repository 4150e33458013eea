"""The log posterior density and its gradient, over the unconstrained position that a sampler moves.

A position holds a coordinate for each sampled parameter and then the log of each learned value. It reaches a
parameter in three steps: an optional linear map, the transform for its bounds, and a power of its scale.
"""

import math
from typing import Any

import numpy as np
from numba import types

from priorreg.kernel.compiling import compiled, helper
from priorreg.kernel.passes import PLAN, Task
from priorreg.kernel.records import record_type
from priorreg.kernel.simd import at, call, doubles, integers, record

DENSITY = record_type(
    "plan n_parameters n_sampled n_scales own_scale bounded elastic n_runs run_ends run_owners run_slabs a b low high "
    "scales shift whitening n_mixed n_columns whitened slopes jacobian_slopes z_gradient groups norms",
    "log_scale",
)
#: The columns of `scales`, which has a row for each learned value and a last row for fixed priors.
CENTRE, LINEAR, NORMAL, CAUCHY, SQUARE, POWER, NONCENTRING, SLOPE, FACTOR, GROWTH, GRADIENT = range(11)
N_COLUMNS = 11


@helper
def _bound(z: float, low: float, high: float) -> tuple[float, float, float, float]:
    """The bounded value, its derivative, and the log of that derivative's size with its own derivative."""
    if low > -math.inf and high < math.inf:
        small = math.exp(-abs(z))
        near = small / (1 + small)
        value = high - (high - low) * near if z > 0 else low + (high - low) * near
        return (
            value,
            (high - low) * near * (1 - near),
            -abs(z) - 2 * math.log1p(small),
            math.copysign(1 - 2 * near, -z),
        )
    if low > -math.inf:
        return low + math.exp(z), math.exp(z), z, 1.0
    if high < math.inf:
        return high - math.exp(z), -math.exp(z), z, 1.0
    return z, 1.0, 0.0, 0.0


@helper
def _log_erfcx(x: float) -> tuple[float, float]:
    """log(exp(x²)·erfc(x)) and its derivative, for x ≥ 0."""
    if x < 25:
        value = x * x + math.log(math.erfc(x))
        return value, 2 * x - 2 / math.sqrt(math.pi) * math.exp(-value)
    u = 0.5 / (x * x)
    tail = u * (-1 + u * (3 + u * (-15 + u * (105 - u * 945))))
    return math.log1p(tail) - math.log(x * math.sqrt(math.pi)), 2 * x * tail / (1 + tail)


@helper
def _scale_terms(density: Any, log_scales: Any) -> float:
    """The priors of the learned values and the normalisers that depend on them."""
    value = 0.0
    for h in range(density.n_scales):
        row, t = at(doubles(density.scales), h * N_COLUMNS), log_scales[h]
        d = t - row[CENTRE]
        square = math.exp(2 * d)
        value += row[LINEAR] * d - row[NORMAL] * square - row[CAUCHY] * math.log1p(square)
        value += row[SLOPE] * t - row[SQUARE] * d * d
        row[GRADIENT] = row[LINEAR] + row[SLOPE] - 2 * square * (row[NORMAL] + row[CAUCHY] / (1 + square))
        row[GRADIENT] -= 2 * row[SQUARE] * d
        row[FACTOR], row[GROWTH] = math.exp(row[POWER] * t), math.exp(row[NONCENTRING] * t)
    return value


@helper
def _owners(density: Any, run: int) -> tuple[Any, Any]:
    """The rows of `scales` for the two learned values that a run of parameters depends on."""
    scales, owners = doubles(density.scales), at(integers(density.run_owners), 2 * run)
    return at(scales, owners[0] * N_COLUMNS), at(scales, owners[1] * N_COLUMNS)


@helper
def _widths(density: Any, run: int) -> tuple[float, float, float]:
    """What a run's coordinates and its energy are multiplied by, and the share of the latter that is not a slab's."""
    first, second = _owners(density, run)
    growth, factor = first[GROWTH] * second[GROWTH], first[FACTOR] * second[FACTOR]
    slab = doubles(density.run_slabs)[run]
    if slab == 0:
        return growth, factor, 1.0
    share = factor / (factor + slab)
    return growth * share ** (0.5 * second[NONCENTRING]), factor + slab, share


@helper
def _parameters(density: Any, z: Any, theta: Any) -> float:
    """Fill theta from the coordinates z, and return the log Jacobian of the bounds."""
    plan, n_sampled = record(density.plan, PLAN), density.n_sampled
    ends, a = integers(density.run_ends), doubles(density.a)
    log_jacobian = 0.0
    if density.bounded:
        low, high = doubles(density.low), doubles(density.high)
        for i in range(n_sampled):
            theta[i], doubles(density.slopes)[i], term, doubles(density.jacobian_slopes)[i] = _bound(
                z[i], low[i], high[i]
            )
            log_jacobian += term
        z = theta
    for run in range(density.n_runs):
        growth, factor, _ = _widths(density, run)
        for i in range(ends[run], min(ends[run + 1], n_sampled)):
            theta[i] = z[i] * growth
        for i in range(max(ends[run], n_sampled), ends[run + 1]):
            doubles(plan.precisions)[i - n_sampled] = 2 * a[i] * factor
    return log_jacobian


@helper
def _prior_terms(density: Any, theta: Any, gradient: Any, z_gradient: Any) -> float:
    """The log prior of theta. Turns the likelihood's gradient in theta into the whole gradient in z."""
    plan, n_sampled = record(density.plan, PLAN), density.n_sampled
    ends, a, b = integers(density.run_ends), doubles(density.a), doubles(density.b)
    diagonal = (density.n_parameters - n_sampled + 8) // 8 * 8 + 1
    value, groups, norms = 0.0, integers(density.groups), doubles(density.norms)
    if density.groups:  # `norms` are squared
        for i in range(n_sampled):
            norms[groups[i]] = 0.0
        for i in range(n_sampled):
            norms[groups[i]] += theta[i] * theta[i]
    for run in range(density.n_runs):
        first, second = _owners(density, run)
        growth, factor, share = _widths(density, run)
        energy = along_theta = spread = 0.0
        for i in range(ends[run], min(ends[run + 1], n_sampled)):
            x = theta[i]
            kink_slope = math.copysign(b[i], x)
            if density.groups:
                kink_slope = b[i] * x / math.sqrt(norms[groups[i]] + 1e-300)
            energy += (a[i] * x + kink_slope) * x
            total_slope = gradient[i] - factor * (2 * a[i] * x + kink_slope)
            along_theta += total_slope * x
            z_gradient[i] = total_slope * growth
        for i in range(max(ends[run], n_sampled), ends[run + 1]):
            energy += a[i] * theta[i] * theta[i]
            spread -= a[i] * doubles(plan.covariance)[(i - n_sampled) * diagonal]
        value -= factor * energy
        factor_slope = share * factor * (energy + spread)
        if share < 1:  # a slab changes the normaliser, and the size of a non-centred step
            n_moved = max(min(ends[run + 1], n_sampled) - ends[run], 0)
            weight = 0.5 * (second[NONCENTRING] * n_moved - (ends[run + 1] - ends[run]))
            value += weight * math.log(share)
            factor_slope -= (1 - share) * (weight + 0.5 * second[NONCENTRING] * along_theta)
        if density.elastic and integers(density.run_owners)[2 * run] < density.n_scales:
            for i in range(ends[run], ends[run + 1]):
                if a[i] > 0 and b[i] > 0:
                    x = 0.5 * b[i] * math.sqrt(factor / a[i])
                    term, slope = _log_erfcx(x)
                    value -= term
                    factor_slope += 0.5 * x * slope
        first[GRADIENT] += first[NONCENTRING] * along_theta - first[POWER] * factor_slope
        second[GRADIENT] += second[NONCENTRING] * along_theta - second[POWER] * factor_slope
    if density.bounded:
        for i in range(n_sampled):
            z_gradient[i] = z_gradient[i] * doubles(density.slopes)[i] + doubles(density.jacobian_slopes)[i]
    return value


@helper
def _unwhiten(density: Any, position: Any, z: Any) -> None:
    """Apply the linear map, as `Parametrisation` describes it."""
    size, n_columns, whitening = density.n_mixed, density.n_columns, doubles(density.whitening)
    for i in range(size * n_columns, density.n_sampled):
        z[i] = position[i]
    for column in range(n_columns):
        source = at(position, column * size)
        for i in range(size):
            value = doubles(density.shift)[i * n_columns + column]
            for j in range(i + 1):
                value += whitening[i * size + j] * source[j]
            z[i * n_columns + column] = value


@helper
def _whiten_gradient(density: Any, z_gradient: Any, out: Any) -> None:
    """Apply the transpose of the linear map."""
    size, n_columns, whitening = density.n_mixed, density.n_columns, doubles(density.whitening)
    for i in range(density.n_sampled):
        out[i] = 0.0 if i < size * n_columns else z_gradient[i]
    for column in range(n_columns):
        target = at(out, column * size)
        for i in range(size):
            slope = z_gradient[i * n_columns + column]
            for j in range(i + 1):
                target[j] += whitening[i * size + j] * slope


@helper
def _place(density: Any, position: Any) -> float:
    """Set the kernel's parameters from a position. Returns the terms of the log density that this gives."""
    theta, z, log_scales = doubles(record(density.plan, PLAN).theta), position, at(position, density.n_sampled)
    if density.whitening:
        z = doubles(density.whitened)
        _unwhiten(density, position, z)
    theta[density.n_parameters] = log_scales[density.own_scale] if density.own_scale >= 0 else density.log_scale
    return _scale_terms(density, log_scales) + _parameters(density, z, theta)


def _log_density(n_dim: int, position_at: int, gradient_at: int, value_at: int, address: int) -> int:
    """nutpie's density callback. Returning 1 marks a divergence."""
    density = record(address, DENSITY)
    plan, n_sampled = record(density.plan, PLAN), density.n_sampled
    theta, gradient = doubles(plan.theta), doubles(plan.gradient)
    z_gradient = doubles(density.z_gradient if density.whitening else gradient_at)
    value = _place(density, doubles(position_at))
    task = Task.GRADIENT.value if n_sampled == density.n_parameters else Task.COLLAPSED.value
    value += call(plan.entry, (density.plan, task)) + _prior_terms(density, theta, gradient, z_gradient)

    out = doubles(gradient_at)
    if density.whitening:
        _whiten_gradient(density, z_gradient, out)
    for h in range(density.n_scales):
        out[n_sampled + h] = doubles(density.scales)[h * N_COLUMNS + GRADIENT]
    if density.own_scale >= 0:
        out[n_sampled + density.own_scale] += gradient[density.n_parameters]
    doubles(value_at)[0] = value
    for i in range(n_dim):
        value += out[i]
        if out[i] == 0:  # nutpie fails at any point where a part of the gradient is exactly zero
            out[i] = 1e-12
    return 0 if math.isfinite(value) else 1


def _copy_position(n_dim: int, n_out: int, position: int, out: int, address: int) -> int:
    """nutpie's callback for what to store of a draw."""
    for i in range(n_dim):
        doubles(out)[i] = doubles(position)[i]
    return 0


@helper
def _draw_last_layer(density: Any, normals: Any, out: Any) -> None:
    """Add to a collapsed layer's mean a draw from the covariance that was last computed."""
    plan, size = record(density.plan, PLAN), density.n_parameters - density.n_sampled
    matrix, stride = doubles(plan.covariance), (size + 8) // 8 * 8
    for i in range(size):  # Cholesky, in place, of the covariance, which is stored negated
        for j in range(i + 1):
            rest = -matrix[i * stride + j]
            for k in range(j):
                rest -= matrix[i * stride + k] * matrix[j * stride + k]
            matrix[i * stride + j] = rest / matrix[j * stride + j] if j < i else math.sqrt(max(rest, 1e-300))
            out[density.n_sampled + i] += matrix[i * stride + j] * normals[j]


def _expand(address: int, n_draws: int, positions: int, normals: int, out: int) -> None:
    """Write the parameters at each position. With no normals, a collapsed layer is left as it was."""
    density = record(address, DENSITY)
    n_dim, size = density.n_sampled + density.n_scales, density.n_parameters - density.n_sampled
    for draw in range(n_draws):
        _place(density, at(doubles(positions), draw * n_dim))
        parameters = at(doubles(out), draw * density.n_parameters)
        if size and normals:
            call(record(density.plan, PLAN).entry, (density.plan, np.intp(Task.CONDITIONAL.value)))
        for i in range(density.n_parameters):
            parameters[i] = doubles(record(density.plan, PLAN).theta)[i]
        if size and normals:
            _draw_last_layer(density, at(doubles(normals), draw * size), parameters)


_CALLBACK = types.intc(*[types.intp] * 5)


def log_density() -> Any:
    return compiled(_log_density, _CALLBACK)


def copy_position() -> Any:
    return compiled(_copy_position, _CALLBACK)


def expand() -> Any:
    return compiled(_expand, types.void(*[types.intp] * 5))
