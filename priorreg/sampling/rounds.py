"""How long to sample: the user's settings, and the schedule of rounds that follows from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorreg.checks import choice, count, fraction, positive
from priorreg.jobs import check_n_jobs
from priorreg.limits import LIMITS, check_limit
from priorreg.model.problem import Problem
from priorreg.model.propriety import check_proper
from priorreg.results.posterior import Posterior
from priorreg.sampling.diagnostics import DIVERGENT_SHARE
from priorreg.sampling.sampler import Batch, Run, Sampler
from priorreg.values import assign

#: The default budget for one posterior, in the units of `kernel.cost`.
DEFAULT_WORK = 80.0
#: Left to itself, sampling ends once it has converged with this many effective draws of every prediction.
ENOUGH_DRAWS = 400
#: For each chain: the draws of an independent sampler, the most that are made, and the most that thinning leaves.
INDEPENDENT_DRAWS, MOST_DRAWS, MOST_KEPT = 1000, 20_000, 2000
#: Trajectories are shortened until the budget pays for this many iterations of each chain.
LEAST_ITERATIONS = 400
#: Chains start near a mode, so they need little tuning unless learned scales must first settle.
SHORT_TUNE, LONG_TUNE = 120, 300
#: With fewer effective draws than this for each draw, short trajectories are a random walk, and are given up.
LEAST_EFFICIENCY = 0.1


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `sample_posterior`."""

    chains: int = 4
    draws: int | None = None
    tune: int | None = None
    backend: str = "auto"
    budget: float = 1.0
    target_accept: float | None = None
    max_depth: int | None = None
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        assign(self, chains=count("chains", self.chains), budget=positive("budget", self.budget))
        for name in ("draws", "tune", "max_depth"):
            if getattr(self, name) is not None:
                assign(self, **{name: count(name, getattr(self, name))})
        if self.target_accept is not None:
            assign(self, target_accept=fraction("target_accept", self.target_accept))
        choice("backend", self.backend, ("auto", "kernel", "pymc"))
        check_n_jobs(self.n_jobs)

    def check(self, problem: Problem) -> None:
        """Refuse a posterior that does not exist or would not fit."""
        stored = self.chains * (self.draws or 100) * problem.n_parameters
        check_limit("stored values", stored, "ask for fewer draws or chains, or use a smaller network")
        check_proper(problem)


class Round(NamedTuple):
    """A run of every chain. It `keeps` the draws before it, or else replaces them."""

    label: str
    run: Run
    keeps: bool = False


class Schedule:
    """Gives the first round, and what follows each one. It holds nothing that changes between them."""

    def __init__(self, sampler: Sampler, settings: Settings) -> None:
        self.sampler, self.settings, self.budget = sampler, settings, settings.budget * DEFAULT_WORK
        storable = LIMITS["stored values"] / (2 * settings.chains * sampler.problem.n_parameters)
        self.most_draws = min(MOST_DRAWS * max(1, settings.budget), storable)

    def thinning(self, n_draws: int) -> int:
        return -(-n_draws // (self.settings.draws or MOST_KEPT))

    def first(self, step_work: float, spent: float) -> Round:
        """A round that stays within the budget even if every trajectory is full length.

        `step_work` is the cost of one step of every chain.
        """
        problem, settings = self.sampler.problem, self.settings
        if self.sampler.independent:
            return Round("Sampling", Run(0, settings.draws or INDEPENDENT_DRAWS))
        n_steps, deepest = max(self.budget - spent, 0) / step_work, self.sampler.max_depth
        depth = max(int(math.log2(n_steps / LEAST_ITERATIONS + 1)), 5 if settings.draws is None else 7)
        depth = deepest and (settings.max_depth or min(depth, deepest))
        iterations = max(n_steps / 2**depth, 80)
        linear, learns_scales = problem.design.is_linear, problem.learns_prior_scales
        tune = LONG_TUNE if learns_scales else SHORT_TUNE
        if settings.draws is None:
            tune = int(min(tune, 0.4 * iterations))
        draws = int(min(500 if linear else 300, iterations - tune, self.most_draws))
        # Learned scales make funnels in a network, unless its last layer is integrated out.
        funnels = not linear and learns_scales and not problem.likelihood.is_quadratic
        accept = settings.target_accept or (0.9 if funnels and depth == deepest else 0.8)
        # Learned scales move slowly, and need the whole trajectory.
        shortens = not (linear or learns_scales or settings.max_depth)
        return Round("Sampling", Run(settings.tune or tune, settings.draws or draws, depth, accept, shortens))

    def after(
        self, run: Run, batch: Batch, n_kept: int, posterior: Posterior, enough: Callable[[Posterior], bool]
    ) -> Round | None:
        """What follows a run, given its own draws and the posterior so far. None if nothing would help or be afforded.

        Each run tunes afresh, as a job must be able to start anywhere.
        """
        if self.sampler.independent:
            return None
        settings, found = self.settings, posterior.diagnostics
        iteration_work, left = batch.work / (run.tune + run.draws), self.budget - posterior.work * DEFAULT_WORK
        run = run._replace(tune=settings.tune or min(run.tune, SHORT_TUNE), draws=n_kept)

        def affords(dearer: float) -> bool:
            return dearer * iteration_work * (run.tune + run.draws) < left

        troubled = found.status == "failed" or found.n_divergent > DIVERGENT_SHARE * found.n_draws
        if troubled and settings.target_accept is None and run.target_accept < 0.98 and affords(2):
            return Round("Sampling with smaller steps", run._replace(target_accept=1 - (1 - run.target_accept) / 3))
        if found.status == "failed" or (not settings.draws and enough(posterior)):
            return None
        wanders = found.status != "converged" and (found.ess or 0) < LEAST_EFFICIENCY * found.n_draws
        if batch.is_cut and wanders and affords(4):
            return Round("Sampling with whole trajectories", run._replace(shortens=False))
        wanted = n_kept * np.clip(1.3 * ENOUGH_DRAWS / (found.ess or 1) - 1, 1, 4)
        draws = int(min(wanted, left / iteration_work - run.tune, self.most_draws - n_kept))
        if settings.draws or draws < max(run.tune, n_kept / 4):
            return None
        # The earliest draws are the likeliest to remember their start, and are dropped where that costs little.
        return Round(f"Sampling {draws:,} more draws", run._replace(draws=draws), keeps=draws < 3 * n_kept)
