"""What the routes are asked for, and what they hand back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array


class Run(NamedTuple):
    """The settings for one stretch of NUTS. It `is_capped` when the budget set its `max_depth`.

    A trajectory also stops doubling once it moves a typical parameter by `reach` prior sds.
    """

    tune: int
    draws: int
    max_depth: int
    target_accept: float
    is_capped: bool
    reach: float = math.inf


class Batch(NamedTuple):
    """Draws behind (chain, draw). `work` is what they cost, tuning included, in the units of `kernel.cost`.

    It `is_cut` if the run's reach ended most trajectories of a chain.
    """

    parameters: Array
    log_scales: Array
    stats: dict[str, Array]
    work: float
    is_cut: bool = False

    @property
    def n_draws(self) -> int:
        return self.parameters.shape[1]


def join(batches: Sequence[Batch], axis: int, step: int = 1) -> Batch:
    """Batches side by side as chains (axis 0) or end to end (axis 1), keeping every step-th draw."""

    def joined(arrays: list[Array]) -> Array:
        return np.ascontiguousarray(np.concatenate(arrays, axis)[:, ::step])

    return Batch(
        joined([batch.parameters for batch in batches]),
        joined([batch.log_scales for batch in batches]),
        {name: joined([batch.stats[name] for batch in batches]) for name in batches[0].stats},
        sum(batch.work for batch in batches),
        any(batch.is_cut for batch in batches),
    )
