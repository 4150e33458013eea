"""How long to sample: the settings of the first run of NUTS, and of each one after it."""

import math
from dataclasses import dataclass

import numpy as np

from priorreg.checks import choice, count, fraction, positive
from priorreg.jobs import check_n_jobs
from priorreg.limits import LIMITS, check_limit
from priorreg.model.likelihoods import Loss
from priorreg.model.problem import Problem
from priorreg.model.propriety import check_proper
from priorreg.results.diagnostics import Diagnostics
from priorreg.sampling.batch import Batch, Run, join
from priorreg.sampling.diagnostics import DIVERGENT_SHARE
from priorreg.values import assign

#: The default budget for one posterior, in the units of `kernel.cost`.
DEFAULT_WORK = 80.0
#: Left to itself, sampling ends once it has converged with this many effective draws of every prediction.
ENOUGH_DRAWS = 400
#: For each chain: the most draws that are made, and the most that thinning leaves.
MOST_DRAWS, MOST_KEPT = 20_000, 2000
#: Trajectories are shortened until the budget pays for this many iterations of each chain.
LEAST_ITERATIONS = 400
#: Chains start near a mode, so they need little tuning unless learned scales must first settle.
SHORT_TUNE, LONG_TUNE = 120, 300
#: A network predicts the same when its weights change sign, so predictions have turned over long before NUTS
#: sees the weights turn back. Learned scales move slowly, and need the whole trajectory.
NETWORK_REACH = 0.7
#: With fewer effective draws than this for each draw, short trajectories are a random walk, and are given up.
LEAST_EFFICIENCY = 0.1
#: Where `draws` is given and short trajectories have not converged, up to this many are made for each one kept.
MOST_THINNING = 4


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


def _first_run(problem: Problem, settings: Settings, n_steps: float) -> Run:
    """Settings that stay within `n_steps` gradients a chain even if every trajectory is full length."""
    linear, least_depth = problem.design.is_linear, 5 if settings.draws is None else 7
    depth = settings.max_depth or int(np.clip(math.log2(n_steps / LEAST_ITERATIONS + 1), least_depth, 10))
    capped = settings.max_depth is None and depth < 10
    iterations = max(n_steps / 2**depth, 80)
    learns_scales = len(problem.scales) > problem.learns_noise
    tune = LONG_TUNE if learns_scales else SHORT_TUNE
    if settings.draws is None:
        tune = int(min(tune, 0.4 * iterations))
    draws = int(min(500 if linear else 300, iterations - tune))
    # Learned scales make funnels in a network, unless its last layer is integrated out.
    funnels = not linear and learns_scales and problem.likelihood.loss is not Loss.SQUARED
    accept = 0.9 if funnels and not capped else 0.8
    reach = math.inf if linear or learns_scales or settings.max_depth else NETWORK_REACH
    return Run(settings.tune or tune, settings.draws or draws, depth, settings.target_accept or accept, capped, reach)


class Rounds:
    """The draws so far, and the `run` to make next. `step_work` is the cost of one gradient."""

    def __init__(self, problem: Problem, settings: Settings, step_work: float) -> None:
        self.settings, self.budget = settings, settings.budget * DEFAULT_WORK
        storable = LIMITS["stored values"] / (2 * settings.chains * problem.n_parameters)
        self.most_draws = min(MOST_DRAWS * max(1, settings.budget), storable)
        self.run = _first_run(problem, settings, self.budget / (settings.chains * step_work))
        if settings.draws is None:
            self.run = self.run._replace(draws=int(min(self.run.draws, self.most_draws)))
        self.kept: list[Batch] = []
        self.spent, self.n_made = 0.0, 0

    @property
    def n_kept(self) -> int:
        return sum(batch.n_draws for batch in self.kept)

    def add(self, batch: Batch) -> Batch:
        """Take in a run's draws, and return all that count, thinned."""
        self.kept.append(batch)
        self.spent, self.n_made = self.spent + batch.work, self.n_made + batch.n_draws
        if len(self.kept) > 1 and batch.n_draws >= 3 * self.kept[0].n_draws:
            del self.kept[0]  # the earliest draws are the likeliest to remember their start
        return join(self.kept, axis=1, step=-(-self.n_kept // (self.settings.draws or MOST_KEPT)))

    def needs_smaller_steps(self, found: Diagnostics) -> bool:
        troubled = found.status == "failed" or found.n_divergent > DIVERGENT_SHARE * found.n_draws
        allowed = self.settings.target_accept is None and self.run.target_accept < 0.98
        return troubled and allowed and self.budget - self.spent > 2 * self.kept[-1].work

    def plan(self, found: Diagnostics) -> bool:
        """Set the next run, given the diagnostics so far. False if none would help or can be afforded.

        Each run tunes afresh, as a job must be able to start anywhere.
        """
        run, last, n_kept, fixed = self.run, self.kept[-1], self.n_kept, self.settings.draws
        afresh, is_cut = self.needs_smaller_steps(found), last.is_cut and found.status != "converged"
        if not afresh and (found.status == "failed" or (fixed and not is_cut)):
            return False
        tune, each = self.settings.tune or min(run.tune, SHORT_TUNE), last.work / (run.tune + run.draws)
        wanted = n_kept * float(np.clip(1.3 * ENOUGH_DRAWS / (found.ess or 1) - 1, 1, 4))
        if afresh:
            run, each = run._replace(target_accept=1 - (1 - run.target_accept) / 3), 1.5 * each
        elif is_cut and (found.ess or 0) < LEAST_EFFICIENCY * n_kept * self.settings.chains:
            each *= min(8.0, 2**run.max_depth / last.stats["n_steps"].mean())
            run, wanted, afresh = run._replace(reach=math.inf), n_kept, bool(fixed)
        room = min((self.budget - self.spent) / each - tune, self.most_draws - self.n_made)
        if fixed:
            n_draws = fixed if afresh else n_kept
            goes_on = afresh or (n_draws <= room and n_kept < MOST_THINNING * fixed)
        else:
            n_draws = int(min(wanted, room))
            goes_on = n_draws >= max(tune, n_kept / (1 if afresh else 4))
        self.run, self.kept = run._replace(tune=tune, draws=n_draws), [] if afresh else self.kept
        return goes_on
