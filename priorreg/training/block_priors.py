"""What a mode search needs of priors that are more than a `Penalty`: those that couple terms or have their own step."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.model.layout import Layout

#: The work of one call to a prior's own Python, in the units of `kernel.cost`.
CALL_WORK = 1e-5


def coupled_work(layout: Layout) -> float:
    """What the coupled priors add to the work of a gradient, if each needs differences in every parameter."""
    return CALL_WORK * sum(2 * layout.blocks[name].index.size for name in layout.coupled)


def has_coupled_kinks(layout: Layout) -> bool:
    """A coupled prior that brings its own proximal step is taken to have kinks, which only that step can find."""
    return any(layout.blocks[name].prior.has_own_proximal for name in layout.coupled)


def coupled_terms(layout: Layout, log_scales: Array) -> Callable[[Array, Array], float]:
    """A function of (theta, gradient) that returns the coupled priors' log density, and adds their gradient."""
    priors = [
        (prior, layout.blocks[name].index)
        for name, prior in layout.priors(log_scales).items()
        if name in layout.coupled
    ]

    def add(theta: Array, gradient: Array) -> float:
        for prior, index in priors:
            gradient[index] += prior.gradient(theta[index])
        return -sum(float(np.sum(prior.penalty(theta[index]))) for prior, index in priors)

    return add


def coupled_precision(layout: Layout, log_scales: Array, theta: Array, known: dict[str, Any]) -> Array | None:
    """The Hessian of the coupled priors' penalty over all parameters, or None if there are none.

    Differences make it dear, so a block's last one is kept in `known` while it still predicts the gradient.
    """
    if not layout.coupled:
        return None
    whole, priors = np.zeros((len(theta), len(theta))), layout.priors(log_scales)
    for name in layout.coupled:
        index = layout.blocks[name].index
        values, gradient = theta[index].ravel(), priors[name].gradient(theta[index]).ravel()
        then, before, precision = known.get(name, (values, np.nan, np.zeros((index.size, index.size))))
        if not np.linalg.norm(gradient - before + precision @ (values - then)) <= 1e-3 * np.linalg.norm(
            gradient - before
        ):
            precision = priors[name].precision(theta[index])
            known[name] = values, gradient, precision
        whole[np.ix_(index.ravel(), index.ravel())] = precision
    return whole


def proximal_step(layout: Layout, log_scales: Array, theta: Array, point: Array, step: Any) -> Array:
    """From `point`, by each block's own step if it has one, and else by the penalty that matches it at `theta`."""
    moved = layout.penalty(log_scales, theta).proximal(point, step)
    for name, prior in layout.priors(log_scales).items():
        if prior.has_own_proximal:
            index = layout.blocks[name].index
            moved[index] = prior.proximal(point[index], step[index] if np.ndim(step) else step)
    return moved


def proximal_descent(
    layout: Layout,
    log_scales: Array,
    log_likelihood: Callable[[Array], Any],
    theta: Array,
    steps: int,
    tolerance: float,
) -> Array:
    """Accelerated proximal gradient steps (FISTA), with backtracking, and a restart whenever the momentum misleads."""
    ahead, momentum, length = theta, 1.0, 1.0
    for _ in range(steps):
        stop_if_abandoned()
        value, gradient = log_likelihood(ahead)[:2]
        for _ in range(100):
            move = (moved := proximal_step(layout, log_scales, ahead, ahead + length * gradient, length)) - ahead
            if log_likelihood(moved)[0] >= value + gradient @ move - move @ move / (2 * length) - 1e-14 * abs(value):
                break
            length /= 2
        if move @ move / length < tolerance**2 or not np.isfinite(move).all():
            return moved if np.isfinite(move).all() else theta
        momentum = momentum if move @ (moved - theta) >= 0 else 1.0
        last, momentum = momentum, (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        ahead, theta = moved + (last - 1) / momentum * (moved - theta), moved
    return theta
