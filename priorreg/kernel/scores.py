"""A likelihood's own functions, compiled into the two callbacks that the passes make."""

from typing import Any

import numpy as np
from numba import types

from priorreg.kernel import ops
from priorreg.kernel.compiling import compiled
from priorreg.kernel.passes import PLAN
from priorreg.kernel.simd import at, doubles, lanes, load, record, singles, splat, store, total
from priorreg.kernel.tiles import line
from priorreg.likelihoods import Likelihood

# Each compiled copy of the two functions below has its own values of these.
own: Any = None
pointer: Any = None


def _score_block(address: int, outputs_at: int, rows_at: int, n: int) -> float:
    """Replace a block's outputs by the log-likelihood's derivatives in them, and return its value."""
    plan, outputs, rows = record(address, PLAN), pointer(outputs_at), pointer(rows_at)
    width = line(outputs)
    values = slopes = splat(outputs, 0.0)
    for k in range(0, n, lanes(outputs)):
        weight = load(rows, k)
        value, slope = own(ops, at(outputs, k), load(rows, width + k), load(rows, 2 * width + k), plan)
        for j in range(plan.n_outputs):
            store(outputs, j * width + k, load(outputs, j * width + k) * weight)
        values += value * weight
        slopes += slope * weight
    plan.scale_slope += total(slopes)
    return total(values)


def _normalise(address: int) -> float:
    plan = record(address, PLAN)
    value, slope = own(ops, plan.log_scale, doubles(plan.statistics))
    plan.scale_slope += slope
    return value


def callbacks(likelihood: Likelihood, dtype: Any) -> dict[str, int]:
    """Their addresses, by the names of the plan's fields."""
    reader = singles if dtype == np.float32 else doubles
    signature, name = types.float64(*[types.intp] * 4), np.dtype(dtype).name
    return {
        "score": compiled(_score_block, signature, own=likelihood.score, variant=name, pointer=reader).address,
        "normaliser": compiled(_normalise, types.float64(types.intp), own=likelihood.normaliser).address,
    }
