"""How long to sample: the user's settings, and the schedule of rounds that follows from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from priorreg.checks import choice, count, fraction, positive
from priorreg.jobs import check_n_jobs
from priorreg.limits import LIMITS, check_limit
from priorreg.model.problem import Problem
from priorreg.model.propriety import check_proper
from priorreg.results.posterior import Posterior
from priorreg.sampling.diagnostics import APART_R_HAT, DIVERGENT_SHARE, PREDICTION_LIMITS
from priorreg.sampling.sampler import Batch, Run, Sampler
from priorreg.values import assign

#: The default budget for one posterior, in the units of `kernel.cost`.
DEFAULT_WORK = 80.0
#: Left to itself, sampling ends once it has converged with this many effective draws of every prediction.
ENOUGH_DRAWS = 400
#: For each chain: the draws of an independent sampler, the most that are made, and the most that thinning leaves.
INDEPENDENT_DRAWS, MOST_DRAWS, MOST_KEPT = 1000, 20_000, 2000
#: Many levels make draws large but not slow, so the budget also limits the values that are stored, to this many.
LEVEL_VALUES = 25_000_000
#: A network begins with this many chains and this share of the budget, leaving the rest for more or longer ones.
#: Its learned scales settle slowly, so that share never leaves a chain fewer steps than the last of these.
FIRST_CHAINS, FIRST_SHARE, SETTLING_STEPS = 4, 0.25, 50_000
#: Where a caller may need no more, an opening round with this share of the budget comes before the first.
OPENING_SHARE = 0.08
#: A network with funnels, or with chains further apart than this R-hat, gets all of the budget only on a table with so
#: many rows, and else a share in proportion, down to the last of these. The table's own error is then the larger.
NEAR_R_HAT, AMPLE_ROWS, LEAST_SHARE = 1.05, 600, 0.3
#: Trajectories are shortened until the budget pays for this many iterations of each chain.
LEAST_ITERATIONS = 400
#: A chain takes at least the first of these. Where that would cost over the budget, and over this much work, a
#: network's trajectories shrink to as few as four steps.
FEWEST_ITERATIONS, LEAST_WORK = 80, 20.0
#: Chains start near a mode, so they need little tuning unless learned scales must first settle. They need less
#: still for shortened trajectories, whose mass is pooled over the weights of a layer.
SHORT_TUNE, LONG_TUNE, POOLED_TUNE = 120, 300, 60
#: A sampler without trajectories makes nearly independent draws, so its first run is shorter by this factor.
WITHOUT_TRAJECTORIES = 3
#: With fewer effective draws than this for each draw, short trajectories are a random walk, and are given up.
LEAST_EFFICIENCY = 0.1


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `sample_posterior`. Left out, `chains` becomes the number to begin with."""

    chains: Any = None
    draws: int | None = None
    tune: int | None = None
    backend: str = "auto"
    budget: float = 1.0
    target_accept: float | None = None
    max_depth: int | None = None
    n_jobs: int | None = -1
    adds_chains: bool = False
    opens_briefly: bool = False

    def __post_init__(self) -> None:
        if self.chains is None:
            assign(self, chains=FIRST_CHAINS, adds_chains=self.draws is None)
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
    """A run of `n_new` chains that join the pool, or else of all chains, whose earlier draws it `keeps` or replaces."""

    label: str
    run: Run
    keeps: bool = False
    n_new: int = 0


class Standing(NamedTuple):
    """Where sampling stands: the `last` run's draws, the `pool` of all that are kept, and what has been made of it."""

    last: Batch
    pool: Batch
    posterior: Posterior
    is_climbing: bool


def has_funnels(problem: Problem) -> bool:
    """Learned scales make them in a network, unless its last layer is integrated out."""
    return not problem.design.is_linear and problem.learns_prior_scales and not problem.likelihood.is_quadratic


class Schedule:
    """Gives the first round, and what follows each one. It holds nothing that changes between them."""

    def __init__(self, sampler: Sampler, settings: Settings) -> None:
        self.sampler, self.settings, self.budget = sampler, settings, settings.budget * DEFAULT_WORK
        most_values = LIMITS["stored values"] / 2
        if sampler.problem.design.has_codes:
            most_values = min(most_values, LEVEL_VALUES * max(1, settings.budget))
        storable = most_values / sampler.problem.n_parameters
        self.most_draws = min(settings.chains * MOST_DRAWS * max(1, settings.budget), storable)

    def thinning(self, pool: Batch) -> int:
        n_kept = self.settings.draws or MOST_KEPT * self.settings.chains // len(pool.parameters)
        return -(-pool.n_draws // n_kept)

    def opening(self, step_work: float) -> Round | None:
        """A short round to try before the first, if the settings allow one and the first would cost much more."""
        is_cheap = SETTLING_STEPS * step_work < FIRST_SHARE * DEFAULT_WORK
        cannot_be_brief = FEWEST_ITERATIONS * 2**4 * step_work > OPENING_SHARE * DEFAULT_WORK
        if not self.settings.opens_briefly or is_cheap or cannot_be_brief:
            return None
        brief = replace(self.settings, budget=OPENING_SHARE * self.settings.budget, adds_chains=False)
        return Schedule(self.sampler, brief).first(step_work, 0.0)._replace(label="Sampling briefly")

    def first(self, step_work: float, start_work: float) -> Round:
        """A round that stays within the budget even if every trajectory is full length. Work is that of all chains."""
        problem, settings = self.sampler.problem, self.settings
        if self.sampler.independent:
            return Round("Sampling", Run(0, settings.draws or INDEPENDENT_DRAWS))
        linear, learns_scales = problem.design.is_linear, problem.learns_prior_scales
        n_steps, deepest = max(self.budget - start_work, 0) / step_work, self.sampler.max_depth
        least_depth = 7 if settings.draws else 5 if n_steps > FEWEST_ITERATIONS * 2**5 else 4
        if not (linear or settings.draws):
            allowed = max(self.budget, LEAST_WORK) / (FEWEST_ITERATIONS * step_work)
            least_depth = min(least_depth, max(int(math.log2(allowed)), 2))
        if settings.adds_chains and not linear:
            n_steps = max(FIRST_SHARE * n_steps, min(n_steps, SETTLING_STEPS))
        depth = max(int(math.log2(n_steps / LEAST_ITERATIONS + 1)), least_depth)
        depth = deepest and (settings.max_depth or min(depth, deepest))
        iterations = max(n_steps / 2**depth, FEWEST_ITERATIONS)
        brevity = 1 if deepest else WITHOUT_TRAJECTORIES
        # Learned scales move slowly, and need the whole trajectory.
        shortens = not (linear or learns_scales or settings.max_depth)
        tune = (LONG_TUNE if learns_scales else POOLED_TUNE if shortens else SHORT_TUNE) // brevity
        if settings.draws is None:
            tune = int(min(tune, 0.4 * iterations))
        draws = int(min((500 if linear else 300) / brevity, iterations - tune, self.most_draws / settings.chains))
        is_rationed = depth < deepest and not (linear or settings.max_depth)
        # A trajectory of fixed length is lost whole when it is rejected.
        accept = 0.85 if shortens or is_rationed else 0.9 if has_funnels(problem) and depth == deepest else 0.8
        accept = settings.target_accept or accept
        run = Run(settings.tune or tune, settings.draws or draws, depth, accept, shortens, is_rationed)
        return Round("Sampling", run)

    def after(self, run: Run, now: Standing, start_work: float, enough: Callable[[Posterior], bool]) -> Round | None:
        """What follows a run, or None if nothing would help or be afforded. `start_work` is that of one chain.

        Each run tunes afresh, as a job must be able to start anywhere.
        """
        if self.sampler.independent:
            return None
        settings, found, (n_chains, n_kept, _) = self.settings, now.posterior.diagnostics, now.pool.parameters.shape
        problem = self.sampler.problem
        each = now.last.work / len(now.last.parameters) / (run.tune + run.draws)  # for one iteration of one chain
        is_slow = (found.r_hat or 1) > NEAR_R_HAT or has_funnels(problem)
        is_far = settings.adds_chains and is_slow and not now.is_climbing
        share = np.clip(problem.n_rows / AMPLE_ROWS, LEAST_SHARE, 1) if is_far and not problem.design.is_linear else 1
        left, room = share * self.budget - now.posterior.work * DEFAULT_WORK, self.most_draws - n_chains * n_kept
        again = run._replace(tune=settings.tune or min(run.tune, SHORT_TUNE), draws=n_kept)
        n_repeats = left / (n_chains * each * (again.tune + n_kept))
        more = min(left / (n_chains * each) - again.tune, room / n_chains)

        troubled = found.status == "failed" or found.n_divergent > DIVERGENT_SHARE * found.n_draws
        excess = (found.r_hat or 1) - 1  # it falls at best in proportion to the draws
        is_apart = excess > max(APART_R_HAT - 1, (PREDICTION_LIMITS[0] - 1) * (1 + more / n_kept))
        adds = settings.adds_chains and is_apart and not now.is_climbing and found.status != "failed"
        wanders = found.status != "converged" and (found.ess or 0) < LEAST_EFFICIENCY * found.n_draws
        if troubled and not adds and settings.target_accept is None and run.target_accept < 0.98 and n_repeats > 2:
            return Round("Sampling with smaller steps", again._replace(target_accept=1 - (1 - run.target_accept) / 3))
        if found.status == "failed" or (not settings.draws and enough(now.posterior)):
            return None
        if now.last.is_cut and wanders and n_repeats > 4:
            return Round("Sampling with whole trajectories", again._replace(shortens=False))
        if adds:
            n_new = int(min(n_chains, left / (start_work + each * (run.tune + n_kept)), room / n_kept))
            return (
                Round(f"Sampling {n_new} more chains", run._replace(draws=n_kept), n_new=n_new) if n_new > 0 else None
            )
        draws = int(min(more, n_kept * np.clip(1.3 * ENOUGH_DRAWS / (found.ess or 1) - 1, 1, 4)))
        if settings.draws or draws < max(again.tune, n_kept / 4):
            return None
        # The earliest draws are the likeliest to remember their start, and are dropped where that costs little.
        keeps = draws < 3 * n_kept and not now.is_climbing
        return Round(f"Sampling {draws:,} more draws", again._replace(draws=draws), keeps)
