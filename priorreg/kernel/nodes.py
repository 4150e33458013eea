"""What happens at single nodes, over one block of rows: the activations."""

import math
from typing import Any

from priorreg.functions.activations import Shape
from priorreg.kernel.compiling import helper
from priorreg.kernel.simd import above, exp2, lanes, load, maximum, splat, store
from priorreg.kernel.tiles import line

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
