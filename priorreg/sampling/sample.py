"""`sample_posterior`: choosing a route, and sampling until the draws are enough or the budget ends."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from priorreg.checks import function_or_none, seed_or_fresh
from priorreg.errors import ConvergenceWarning
from priorreg.jobs import Progress, one_blas_thread
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import anchors
from priorreg.results.fitted import outputs_of
from priorreg.results.posterior import Posterior
from priorreg.sampling.batch import Batch
from priorreg.sampling.diagnostics import diagnose
from priorreg.sampling.exact import exact_draws, is_exact
from priorreg.sampling.rounds import DEFAULT_WORK, ENOUGH_DRAWS, Rounds, Settings

#: The draws of each chain on the exact route, and the rows whose predictions are judged.
EXACT_DRAWS, PROBE_ROWS = 1000, 24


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
        route = _route(problem, settings, seed)
        rounds = Rounds(problem, settings, route.step_work)
        while True:
            label = f"Sampling draws {rounds.n_made + 1:,} to {rounds.n_made + rounds.run.draws:,}"
            batch = rounds.add(route.run(rounds.run, progress, label))
            posterior = _posterior(problem, batch, route.name, seed, rounds.spent)
            found = posterior.diagnostics
            is_done = not (settings.draws or rounds.needs_smaller_steps(found)) and enough(posterior)
            if is_done or not rounds.plan(found):
                return posterior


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
