"""What happens at single nodes, over one block of rows: activations and the likelihoods."""

import math
from typing import Any

from priorreg.kernel.compiling import helper
from priorreg.kernel.simd import above, exp2, lanes, load, log, maximum, splat, sqrt, store, total
from priorreg.kernel.tiles import line
from priorreg.model.activations import Shape
from priorreg.model.likelihoods import Loss

LOG2_E = math.log2(math.e)


@helper
def _one_plus_exp2(target: Any, source: Any, start: int, n: int, rate: Any) -> None:
    """A loop of its own, two vectors at a time, since an exponential is one long chain of dependent steps."""
    v = lanes(source)
    for k in range(start, start + n, 2 * v):
        first, second = exp2(load(source, k) * rate), exp2(load(source, k + v) * rate)
        store(target, k, first + 1.0)
        store(target, k + v, second + 1.0)


@helper
def activate(plan: Any, values: Any, slopes: Any, n_nodes: int, n: int) -> None:
    """Replace values by their activations, and write the activations' derivatives to slopes."""
    v, width, shape = lanes(values), line(values), plan.shape
    rate, height = splat(values, -plan.gain * LOG2_E), splat(values, plan.height)
    offset, steepness = splat(values, plan.offset), splat(values, plan.gain * plan.height)
    for start in range(0, n_nodes * width, width):
        if shape == Shape.LOGISTIC.value:
            _one_plus_exp2(values, values, start, n, rate)
            for k in range(start, start + n, v):
                s = 1.0 / load(values, k)
                store(values, k, s * height + offset)
                store(slopes, k, (s - s * s) * steepness)
        elif shape == Shape.SILU.value:
            _one_plus_exp2(slopes, values, start, n, rate)
            for k in range(start, start + n, v):
                s = 1.0 / load(slopes, k)
                value = load(values, k) * s
                store(values, k, value)
                store(slopes, k, s + value - value * s)
        elif shape == Shape.RELU.value:
            for k in range(start, start + n, v):
                z = load(values, k)
                store(values, k, maximum(z, 0.0))
                store(slopes, k, above(z, 0.0))
        else:
            for k in range(start, start + n, v):
                store(slopes, k, splat(values, 1.0))


@helper
def score(plan: Any, outputs: Any, n_outputs: int, y: Any, mask: Any, n: int, precision: float) -> tuple[float, float]:
    """Replace outputs by the log-likelihood's derivatives in them. `precision` is 1 / noise sd.

    Returns the log-likelihood and its derivative in the log noise sd, both without the term -log(sd).
    """
    v, width, loss = lanes(outputs), line(outputs), plan.loss
    df, rounding = plan.df, plan.rounding
    values = deltas = splat(outputs, 0.0)
    for k in range(0, n, v):
        live, target, first = load(mask, k), load(y, k), load(outputs, k)
        if loss <= Loss.STUDENT.value:
            z = (target - first) * precision
            if loss == Loss.SQUARED.value:
                value, slope = z * z * -0.5, z
            elif loss == Loss.ABSOLUTE.value:
                size = sqrt(z * z + (rounding * rounding + 1e-30))
                value, slope = size * -math.sqrt(2), z / size * math.sqrt(2)
            else:
                spread = z * z + (df - 2)
                value, slope = log(spread * (1 / (df - 2))) * (-0.5 * (df + 1)), z / spread * (df + 1)
            deltas += z * slope * live
            store(outputs, k, slope * live * precision)
        elif loss == Loss.VARYING.value:
            log_sd = load(outputs, width + k)
            inverse = exp2(log_sd * -LOG2_E)
            z = (target - first) * inverse
            value = z * z * -0.5 - log_sd
            store(outputs, k, z * inverse * live)
            store(outputs, width + k, (z * z - 1.0) * live)
        elif n_outputs == 1:
            sign = target * 2.0 - 1.0
            against = first * sign * -1.0
            top = maximum(against, 0.0)
            small = exp2((against - top - top) * LOG2_E)
            wrong = above(against, 0.0)
            value = (top + log(small + 1.0)) * -1.0
            store(outputs, k, sign * live * (wrong + (1.0 - wrong) * small) / (small + 1.0))
        else:
            top = first
            for c in range(1, n_outputs):
                top = maximum(top, load(outputs, c * width + k))
            mass = value = splat(outputs, 0.0)
            for c in range(n_outputs):
                shifted = load(outputs, c * width + k) - top
                value += shifted * (above(target, c - 0.5) - above(target, c + 0.5))
                odds = exp2(shifted * LOG2_E)
                mass += odds
                store(outputs, c * width + k, odds)
            value -= log(mass)
            for c in range(n_outputs):
                observed = above(target, c - 0.5) - above(target, c + 0.5)
                store(outputs, c * width + k, (observed - load(outputs, c * width + k) / mass) * live)
        values += value * live
    return total(values), total(deltas)
