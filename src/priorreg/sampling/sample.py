"""`sample_posterior`: choosing a route, and sampling until the draws are enough or the budget ends."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.checks import choice, count, fraction, function_or_none, positive, seed_or_fresh
from priorreg.errors import ConvergenceWarning
from priorreg.jobs import Progress, check_n_jobs, one_blas_thread
from priorreg.limits import LIMITS, check_limit
from priorreg.model.likelihoods import Loss
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import anchors, check_proper
from priorreg.results.fitted import outputs_of
from priorreg.results.posterior import Posterior
from priorreg.sampling.batch import Batch, Run, join
from priorreg.sampling.diagnostics import DIVERGENT_SHARE, diagnose
from priorreg.sampling.exact import exact_draws, is_exact
from priorreg.values import assign

#: The default budget for one posterior, in the units of `kernel.cost`.
DEFAULT_WORK = 80.0
#: Left to itself, sampling ends once it has converged with this many effective draws of every prediction.
ENOUGH_DRAWS = 400
#: For each chain: the exact draws, the most draws that are made, and the most that thinning leaves.
EXACT_DRAWS, MOST_DRAWS, MOST_KEPT = 1000, 20_000, 2000
#: Trajectories are shortened until the budget pays for this many iterations of each chain.
LEAST_ITERATIONS = 400
PROBE_ROWS = 24
#: Chains start near a mode, so they need little tuning unless learned scales must first settle.
SHORT_TUNE, LONG_TUNE = 120, 300
#: A network predicts the same when its weights change sign, so predictions have turned over long before NUTS
#: sees the weights turn back. Learned scales move slowly, and need the whole trajectory.
NETWORK_REACH = 0.55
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


def _posterior(problem: Problem, batch: Batch, route: str, seed: int, work: float) -> Posterior:
    design, (n_chains, n_draws, _) = problem.design, batch.parameters.shape
    parameters = design.with_centred_intercepts(batch.parameters)
    if design.is_linear and (idle := np.flatnonzero(design.unpack(anchors(problem))[0][0].any(axis=1))).size:
        parameters = parameters.copy()  # a constant column's flat weight moves into the intercept
        (weights,), (intercepts,) = design.unpack(parameters)
        intercepts += problem.X[0, idle] @ weights[..., idle, :]
        weights[..., idle, :] = 0
    rows = np.unique(np.linspace(0, problem.n_rows - 1, PROBE_ROWS).astype(int))
    outputs = outputs_of(design, parameters.reshape(n_chains * n_draws, -1), problem.X[rows])
    if problem.data.classes is not None and outputs.shape[-1] > 1:
        outputs = outputs - outputs.mean(axis=-1, keepdims=True)
    diagnostics = diagnose(
        outputs.reshape(n_chains, n_draws, -1)[..., :: max(1, outputs.shape[-1] - 1)],
        batch.stats["lp"],
        batch.log_scales,
        batch.stats.get("diverging"),
        independent=route == "exact",
    )
    return Posterior(
        model=problem.model,
        design=design,
        parameters=parameters,
        scale_priors=problem.scale_priors,
        n_rows=problem.n_rows,
        seed=seed,
        learned=problem.learned(batch.log_scales),
        sample_stats=batch.stats,
        diagnostics=diagnostics,
        route=route,
        work=work / DEFAULT_WORK,
    )


def _route(problem: Problem, settings: Settings, seed: int) -> Any:
    if settings.backend == "pymc" or not problem.closed_form:
        from priorreg.sampling.pymc_route import PymcRoute

        return PymcRoute(problem, settings.chains, seed, settings.n_jobs, settings.budget * DEFAULT_WORK)
    from priorreg.sampling.kernel_route import KernelRoute

    return KernelRoute(problem, settings.chains, seed, settings.n_jobs, settings.budget * DEFAULT_WORK)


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


def has_enough(posterior: Posterior) -> bool:
    return posterior.diagnostics.status == "converged" and (posterior.diagnostics.ess or 0) >= ENOUGH_DRAWS


def draw_posterior(
    problem: Problem,
    settings: Settings,
    seed: int,
    progress: Progress | None = None,
    enough: Callable[[Posterior], bool] = has_enough,
) -> Posterior:
    """`sample_posterior` for a bound problem that the settings have checked."""
    with one_blas_thread():
        if settings.backend == "auto" and is_exact(problem):
            batch = exact_draws(problem, settings.chains, settings.draws or EXACT_DRAWS, seed)
            return _posterior(problem, batch, "exact", seed, 0.0)
        route, budget = _route(problem, settings, seed), settings.budget * DEFAULT_WORK
        most_draws = min(
            MOST_DRAWS * max(1, settings.budget),
            LIMITS["stored values"] / (2 * settings.chains * problem.n_parameters),
        )
        run = _first_run(problem, settings, budget / (settings.chains * route.step_work))
        if settings.draws is None:
            run = run._replace(draws=int(min(run.draws, most_draws)))
        kept: list[Batch] = []
        spent, n_made = 0.0, 0
        while True:
            kept.append(route.run(run, progress, f"Sampling draws {n_made + 1:,} to {n_made + run.draws:,}"))
            spent, n_made = spent + kept[-1].work, n_made + run.draws
            if len(kept) > 1 and run.draws >= 3 * kept[0].n_draws:
                del kept[0]  # the earliest draws are the likeliest to remember their start
            n_kept = sum(batch.n_draws for batch in kept)
            step = 1 if settings.draws else -(-n_kept // MOST_KEPT)
            posterior = _posterior(problem, join(kept, axis=1, step=step), route.name, seed, spent)
            found = posterior.diagnostics
            troubled = found.status == "failed" or found.n_divergent > DIVERGENT_SHARE * found.n_draws
            retry = troubled and settings.target_accept is None and run.target_accept < 0.98
            retry = retry and budget - spent > 2 * kept[-1].work
            lengthen = kept[-1].is_cut and found.status != "converged"
            lengthen = lengthen and bool(settings.draws or (found.ess or 0) < LEAST_EFFICIENCY * found.n_draws)
            if not (retry or lengthen) and (settings.draws or found.status == "failed" or enough(posterior)):
                return posterior

            # The next run tunes afresh, as a job must be able to start anywhere, and aims at enough draws.
            tune, each = settings.tune or min(run.tune, SHORT_TUNE), kept[-1].work / (run.tune + run.draws)
            wanted = n_kept * float(np.clip(1.3 * ENOUGH_DRAWS / (found.ess or 1) - 1, 1, 4))
            if retry:
                run, each, kept = run._replace(target_accept=1 - (1 - run.target_accept) / 3), 1.5 * each, []
            if lengthen:
                longer = min(8.0, 2**run.max_depth / posterior.sample_stats["n_steps"].mean())
                run, each, wanted = run._replace(reach=math.inf), longer * each, n_kept
                kept = [] if settings.draws else kept
            n_draws = settings.draws or int(min(wanted, (budget - spent) / each - tune, most_draws - n_made))
            if n_draws < (0 if settings.draws else max(tune, n_kept / (1 if retry else 4))):
                return posterior
            run = run._replace(tune=tune, draws=n_draws)


def warn_if_unconverged(posterior: Posterior) -> Posterior:
    if posterior.diagnostics.status != "converged":
        warnings.warn(f"The posterior did not converge. {posterior.diagnostics}", ConvergenceWarning, stacklevel=3)
    return posterior


def sample_posterior(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    chains: int = 4,
    draws: int | None = None,
    seed: int | None = None,
    backend: str = "auto",
    budget: float = 1.0,
    tune: int | None = None,
    target_accept: float | None = None,
    max_depth: int | None = None,
    n_jobs: int | None = -1,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> Posterior:
    """Draw from the posterior of the model.

    Args:
        draws: For each chain. Left out, sampling goes on until the diagnostics pass or the budget ends.
        backend: "auto" takes the fastest route. "kernel" passes over the exact one, and "pymc" runs PyMC's
            own sampler on `to_pymc`'s model. All give the same distribution.
        budget: A multiple of the default amount of work. It counts gradients, not time, so seeds repeat.
        tune, target_accept, max_depth: Settings of NUTS. Left out, they follow the budget and the draws.
        n_jobs: How many cores to use. It never changes the result.
        drop_missing: Leave out rows with missing values, which are otherwise an error.
        progress: Called with a description of the stage and the share of it that is done.
    """
    settings = Settings(chains, draws, tune, backend, budget, target_accept, max_depth, n_jobs)
    problem, seed = bind(model, X, y, drop_missing), seed_or_fresh(seed)
    function_or_none("progress", progress)
    settings.check(problem)
    return warn_if_unconverged(draw_posterior(problem, settings, seed, progress))
