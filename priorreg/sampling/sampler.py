"""The interface of a sampler: what it is asked for, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.model.problem import Problem


class Run(NamedTuple):
    """One stretch of sampling. The settings after `draws` are those of trajectories, which other samplers ignore.

    It `shortens` a network's trajectories to what its predictions need, if the sampler can. It `is_rationed` if the
    budget is what limits a network's `max_depth`.
    """

    tune: int
    draws: int
    max_depth: int = 0
    target_accept: float = 0.8
    shortens: bool = False
    is_rationed: bool = False

    @property
    def has_set_length(self) -> bool:
        """Whether trajectories are expected to end before they turn."""
        return self.shortens or self.is_rationed


class Trace(NamedTuple):
    """One chain's positions (draw, coordinate), the statistics of each draw, and the gradients used in all."""

    positions: Array
    stats: dict[str, Array]
    n_gradients: int
    is_cut: bool = False


class Batch(NamedTuple):
    """Draws behind (chain, draw). `stats` holds at least the log density, "lp".

    `work` is what they cost, tuning included, in the units of `kernel.cost`. It `is_cut` if shortening ended most
    trajectories of a chain.
    """

    parameters: Array
    log_scales: Array
    stats: dict[str, Array]
    work: float
    is_cut: bool = False

    @property
    def n_draws(self) -> int:
        return self.parameters.shape[1]

    def take(self, chains: Any, step: int) -> "Batch":
        """Every step-th draw of some chains."""
        parameters, log_scales, *stats = (
            np.ascontiguousarray(array[chains, ::step]) for array in (*self[:2], *self.stats.values())
        )
        return Batch(parameters, log_scales, dict(zip(self.stats, stats, strict=True)), self.work)


def join(batches: Sequence[Batch], axis: int) -> Batch:
    """Batches side by side as chains (axis 0) or end to end (axis 1)."""
    return Batch(
        np.concatenate([batch.parameters for batch in batches], axis),
        np.concatenate([batch.log_scales for batch in batches], axis),
        {name: np.concatenate([batch.stats[name] for batch in batches], axis) for name in batches[0].stats},
        sum(batch.work for batch in batches),
        any(batch.is_cut for batch in batches),
    )


class Unavailable(Exception):
    """A sampler's library is missing or has changed, so the next one that suits should be used."""


@dataclass
class Sampler(ABC):
    """One way to draw from a posterior. A chain's whole state, with its random stream, is a value of the sampler's own.

    Draws that are `independent` take one run. An iteration takes at most 2**`max_depth` steps.
    """

    problem: Problem
    seed: int
    n_jobs: int | None = -1
    progress: Progress | None = None

    name: ClassVar[str]
    independent: ClassVar[bool] = False
    max_depth: ClassVar[int] = 0

    @staticmethod
    @abstractmethod
    def suits(problem: Problem) -> bool:
        """Whether it can sample this problem, and should if no sampler before it does."""

    @abstractmethod
    def start(self, indices: range, budget: float) -> tuple[list[Any], float]:
        """The states of the chains with these numbers, each of which has this budget, and the work that it took."""

    @abstractmethod
    def step_work(self, chain: Any) -> float:
        """The cost of one step of a chain."""

    @abstractmethod
    def advance(self, chains: list[Any], run: Run, label: str) -> tuple[Batch, list[Any]]:
        """Draws that continue these chains, and their states afterwards."""

    def rng(self, index: int) -> np.random.Generator:
        return np.random.default_rng(child_seed(self.seed, index))

    def each(self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], label: str) -> list[Any]:
        """`function(problem, *task)` for each task, as parallel jobs."""
        return run_jobs(function, [(self.problem, *task) for task in tasks], self.n_jobs, self.progress, label)
