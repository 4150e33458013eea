"""`sample_posterior`: choosing a sampler, and sampling until the draws are enough or the budget ends."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from priorreg.checks import seed_or_fresh
from priorreg.errors import ConvergenceWarning
from priorreg.jobs import Progress, one_blas_thread
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import without_anchored
from priorreg.progress import shown
from priorreg.results.fitted import outputs_of
from priorreg.results.posterior import Posterior
from priorreg.sampling.arrival import Arrival
from priorreg.sampling.diagnostics import STUCK_SHARE, diagnose, share_of_moves
from priorreg.sampling.exact import ExactSampler
from priorreg.sampling.rounds import DEFAULT_WORK, ENOUGH_DRAWS, Schedule, Settings, Standing
from priorreg.sampling.sampler import Batch, Sampler, Unavailable, join

#: The rows whose predictions are judged.
PROBE_ROWS = 24


def _probed_scales(problem: Problem) -> list[int]:
    """The places of the learned values that are judged: no more of any one array than there are probed rows."""
    arrays = (value.index.ravel() for value in problem.learned_values.values())
    return [place for index in arrays for place in index[:: -(-len(index) // PROBE_ROWS)]]


def _posterior(sampler: Sampler, batch: Batch, work: float) -> Posterior:
    problem = sampler.problem
    design, (n_chains, n_draws, _) = problem.design, batch.parameters.shape
    parameters = without_anchored(problem, batch.parameters)
    rows = np.unique(np.linspace(0, problem.n_rows - 1, PROBE_ROWS).astype(int))
    outputs = outputs_of(design, parameters.reshape(n_chains * n_draws, -1), problem.X[rows])
    if problem.likelihood.is_shift_invariant(outputs.shape[-1]):
        outputs = outputs - outputs.mean(axis=-1, keepdims=True)
    diagnostics = diagnose(
        outputs.reshape(n_chains, n_draws, -1)[..., :: max(1, outputs.shape[-1] - 1)],
        batch.stats["lp"],
        batch.log_scales[..., _probed_scales(problem)],
        batch.stats.get("diverging"),
        independent=sampler.independent,
    )
    return Posterior(
        model=problem.model,
        design=design,
        parameters=parameters,
        scale_priors=problem.scale_priors,
        n_rows=problem.n_rows,
        seed=sampler.seed,
        learned=problem.learned(batch.log_scales),
        sample_stats=batch.stats,
        diagnostics=diagnostics,
        route=sampler.name,
        work=work / DEFAULT_WORK,
    )


def _samplers(backend: str) -> Iterator[type[Sampler]]:
    """In order of preference. The later ones are slow to import."""
    if backend == "auto":
        yield ExactSampler
        from priorreg.sampling.marginal import MarginalSampler

        yield MarginalSampler
        from priorreg.sampling.gibbs import GibbsSampler

        yield GibbsSampler
    if backend != "pymc":
        from priorreg.sampling.kernel_route import KernelSampler

        yield KernelSampler
    from priorreg.sampling.pymc_route import PymcSampler

    yield PymcSampler


def _judged(schedule: Schedule, last: Batch, pool: Batch, work: float) -> Standing:
    """Chains that are stuck or have not arrived are left out of the posterior, if enough others remain."""
    sampler, step, n_needed = schedule.sampler, schedule.thinning(pool), schedule.settings.chains
    moving = share_of_moves(pool.stats["lp"][..., None]) > STUCK_SHARE
    used = pool.take(moving, 1) if n_needed <= moving.sum() < len(moving) else pool
    posterior = _posterior(sampler, used.take(slice(None), step), work)
    if posterior.diagnostics.status != "approximate":
        return Standing(last, pool, posterior, False)
    arrival = Arrival.of(sampler.problem, used)
    if n_needed <= arrival.has_arrived.sum() < posterior.n_chains:
        posterior = _posterior(sampler, used.take(arrival.has_arrived, step), work)
    else:
        posterior = dataclasses.replace(posterior, diagnostics=arrival.added_to(posterior.diagnostics))
    return Standing(last, pool, posterior, bool(np.median(arrival.climbs) > 0))


def _follow_schedule(sampler: Sampler, settings: Settings, enough: Callable[[Posterior], bool]) -> Posterior:
    schedule, chain_budget = Schedule(sampler, settings), settings.budget * DEFAULT_WORK / settings.chains
    chains, spent = sampler.start(range(settings.chains), chain_budget)
    start_work, step_work = spent / settings.chains, sum(map(sampler.step_work, chains))
    if opening := schedule.opening(step_work):
        last, chains = sampler.advance(chains, opening.run, opening.label)
        spent += last.work
        if enough(posterior := _judged(schedule, last, last, spent).posterior):
            return posterior
    todo = schedule.first(step_work, spent)
    last, chains = sampler.advance(chains, todo.run, todo.label)
    pool = last
    while True:
        spent += last.work
        now = _judged(schedule, last, pool, spent)
        if (following := schedule.after(todo.run, now, start_work, enough)) is None:
            return now.posterior
        todo = following
        if todo.n_new:
            new, work = sampler.start(range(len(chains), len(chains) + todo.n_new), chain_budget)
            last, new = sampler.advance(new, todo.run, todo.label)
            chains, pool, spent = chains + new, join([pool, last], axis=0), spent + work
        else:
            last, chains = sampler.advance(chains, todo.run, todo.label)
            pool = join([pool, last], axis=1) if todo.keeps else last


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
        for kind in _samplers(settings.backend):
            if kind.suits(problem):
                try:
                    return _follow_schedule(kind(problem, seed, settings.n_jobs, progress), settings, enough)
                except Unavailable as error:
                    warnings.warn(f"{error}, so sampling goes through PyMC, which is slower.", stacklevel=3)
    raise AssertionError("PyMC suits every problem")


def warn_if_unconverged(posterior: Posterior) -> Posterior:
    if posterior.diagnostics.status != "converged":
        warnings.warn("The posterior did not converge. " + str(posterior.diagnostics), ConvergenceWarning, stacklevel=3)
    return posterior


def sample_posterior(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    chains: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
    backend: str = "auto",
    budget: float = 1.0,
    tune: int | None = None,
    target_accept: float | None = None,
    max_depth: int | None = None,
    n_jobs: int | None = -1,
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | Literal[False] | None = None,
) -> Posterior:
    """Draw from the posterior of the model.

    Args:
        chains: Left out, it is 4. If `draws` is left out too, more are added where chains settle apart.
        draws: For each chain. Left out, sampling goes on until the diagnostics pass or the budget ends.
        backend: "auto" takes the fastest route. "kernel" passes over all that are faster, and "pymc"
            runs PyMC's own sampler on `to_pymc`'s model. All give the same distribution.
        budget: A multiple of the default amount of work. It counts gradients, not time, so seeds repeat.
        tune, target_accept, max_depth: Settings of the trajectories. Left out, they follow the budget and the draws.
        n_jobs: How many cores to use. It never changes the result.
        sample_weight: What each row's loss is multiplied by.
        drop_missing: Leave out rows with missing values, which are otherwise an error.
        progress: Called with a description of the stage and the share of it that is done. Left out, long work
            is shown on standard error; False shows nothing.
    """
    settings = Settings(chains, draws, tune, backend, budget, target_accept, max_depth, n_jobs)
    problem, seed = bind(model, X, y, drop_missing, sample_weight), seed_or_fresh(seed)
    settings.check(problem)
    with shown(progress) as progress:
        posterior = draw_posterior(problem, settings, seed, progress)
    return warn_if_unconverged(posterior)
