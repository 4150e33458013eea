"""Numerical derivatives for a prior whose terms are not independent, from its log density alone."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from priorreg.arrays import Array


@lru_cache(maxsize=256)
def couples_terms(log_density: Callable[[Array], Any], shape: tuple[int, ...]) -> bool:
    """Whether a term of a prior's bound `log_density` moves with another parameter than its own.

    Any two positions differ in a binary digit, so moving the parameters by each digit in turn tries every pair.
    """
    low, high = (np.broadcast_to(bound, shape) for bound in log_density.__self__.support)  # type: ignore[attr-defined]
    centre, reach = (
        np.clip(0, low + np.minimum(1, (high - low) / 2), high - np.minimum(1, (high - low) / 2)),
        np.minimum(1, (high - low) / 2),
    )
    first, second = centre + reach * np.random.default_rng(0).uniform(-1, 1, (2, *shape))
    if np.shape(before := log_density(first)) != shape:
        return True
    places = np.arange(first.size).reshape(shape)
    masks = [places >> digit & 1 == value for digit in range(first.size.bit_length()) for value in (0, 1)]
    return any(
        not np.allclose(log_density(np.where(mask, second, first))[~mask], before[~mask], 1e-12, 0) for mask in masks
    )


def partial_derivatives(function: Callable[[Array], Any], theta: Array, step: float, low: Any, high: Any) -> Array:
    """Central differences in one parameter at a time, shape (parameter, ...), within the bounds."""
    steps, moved = step * np.maximum(np.abs(theta), 0.1), np.array(theta, float)
    below, above, found = np.maximum(theta - steps, low), np.minimum(theta + steps, high), []
    for place in np.ndindex(theta.shape):
        moved[place] = above[place]
        rise = function(moved)
        moved[place] = below[place]
        found.append((rise - function(moved)) / (above[place] - below[place]))
        moved[place] = theta[place]
    return np.array(found)
