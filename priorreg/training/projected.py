"""A quadratic plus a penalty, by coordinate descent and projected Newton steps.

It serves groups, and wide problems in which too many terms are free for a solver that drops them one at a time.
"""

from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.priors import Penalty
from priorreg.training.curvature import Curvature

#: A point is a minimum when no step could gain this many nats.
NEGLIGIBLE = 1e-22
#: With more free terms than this, and than the curvature has numbers, the groups' Hessian is bounded by its diagonal.
MOST_DENSE = 2000


def _newton_step(curvature: Curvature, penalty: Any, theta: Array, least: Array) -> Array:
    free, precision = penalty.free(theta), 2 * penalty.a
    if penalty.groups is None:
        return -curvature.local(precision, free).solve(least)
    if free.sum() ** 2 > max(MOST_DENSE**2, curvature.matrix.size):
        return -curvature.local(precision + penalty.bends(theta), free).solve(least)
    step, whole = np.zeros(len(theta)), Curvature(curvature.among(free) + penalty.hessian(theta, free))
    step[free] = -whole.local(precision[free], free[free]).solve(least[free])
    return step


def _projected(curvature: Curvature, slope: Array, penalty: Penalty, theta: Array, step: Array) -> Array:
    """The longest part of the step that does no harm, when whatever it takes past a bound or a kink stops there."""
    energy = penalty.energy(theta)
    for length in 0.5 ** np.arange(40):
        tried = np.clip(theta + length * step, penalty.low, penalty.high)
        tried[(penalty.b > 0) & (penalty.totals(tried * theta) < 0)] = 0
        move = tried - theta
        change = move @ (slope + curvature.times(move) / 2) + (penalty.energy(tried) - energy).sum()
        if change <= 1e-15 * np.abs(energy).sum():
            return tried
    return theta


def minimise_projected(curvature: Curvature, gradient: Array, penalty: Penalty, start: Array) -> Array:
    """The minimum of the penalty's energy plus a quadratic with this curvature, and this gradient at `start`."""
    from priorreg.kernel.descent import coordinate_descent

    theta, slope, bounds = start, gradient, curvature.bounds(penalty.groups)
    value = np.inf
    for _ in range(200):
        theta = coordinate_descent(curvature.matrix, slope, penalty, theta, 30, bounds, curvature.is_low_rank)
        gain = np.inf
        for _ in range(20):
            stop_if_abandoned()
            slope = gradient + curvature.times(theta - start)
            least = penalty.least_subgradient(theta, slope)
            step = _newton_step(curvature, penalty, theta, least)
            last, gain = gain, -float(least @ step)
            if is_still := gain <= NEGLIGIBLE or last / 2 < gain < 1e-12:  # or else rounding has taken over
                break
            theta = _projected(curvature, slope, penalty, theta, step)
        slope = gradient + curvature.times(theta - start)
        last, value = value, (gradient + slope) @ (theta - start) / 2 + penalty.energy(theta).sum()
        if value >= last or (is_still and (least**2 <= NEGLIGIBLE * bounds)[~penalty.free(theta)].all()):
            break
    return theta
