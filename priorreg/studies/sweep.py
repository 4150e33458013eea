"""`sweep`: the mode and the posterior along a range of prior scales or strengths."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count, function_or_none, positive, seed_or_fresh
from priorreg.comparison.folds import at_most, cut_folds
from priorreg.comparison.record import changed_options
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, one_blas_thread, run_jobs
from priorreg.limits import check_limit
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import flat_parameters
from priorreg.priors import Penalty
from priorreg.results.posterior import Posterior
from priorreg.sampling.exact import is_exact
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior
from priorreg.studies.loo import MOST_ROWS, Loo, leave_one_out
from priorreg.studies.paths import Walk
from priorreg.studies.squares_path import penalties_in_loss_units
from priorreg.studies.sweep_result import Sweep
from priorreg.studies.variants import automatic_values, prior_sd, resizer, with_prior

#: How many values an automatic range has, for a linear model and for a network.
N_VALUES = 25, 9
#: The share of a lone fit's budget that each mode and each posterior of a sweep has.
POINT_BUDGET = 0.25
#: A least-squares path over fewer inputs than this is done before workers could start.
BRIEF_CELLS = 50_000


def _model_maker(model: Model, vary: Any) -> tuple[Callable[[float], Model], str]:
    if vary is None:
        return resizer(model)
    if not callable(vary):
        raise InputError(f"vary is {vary!r}; give a function from a value to a prior, such as L1.")

    def model_at(value: float) -> Model:
        varied = with_prior(model, vary(value))
        if len({(each.function, each.scaling, type(each.likelihood)) for each in (model, varied)}) > 1:
            raise InputError("vary changed the function, scaling or likelihood; compare such with compare_priors.")
        return varied

    return model_at, "value"


def _checked_values(values: Any, problem: Problem, model_at: Callable[[float], Model]) -> Array:
    if values is None or isinstance(values, Integral):
        n_values = N_VALUES[not problem.design.is_linear] if values is None else count("values", values, 2)
        return automatic_values(problem, model_at, n_values)
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not numbers.size or not ((numbers >= 0) & (numbers < np.inf)).all():
        raise InputError(f"values is {values!r}; give a list of finite numbers, zero or above, or how many to try.")
    return np.unique(numbers)


def _bind_all(
    whole: Problem, models: tuple[Model, ...], grid: Array, ends_suffice: bool
) -> tuple[list[Problem], Penalty | None]:
    """Each model on the rows, and any least-squares penalties. These are linear in a strength, so two can give all."""
    if ends_suffice and len(grid) > 2:
        ends = [whole.with_priors(model) for model in (models[0], models[-1])]
        if (penalties := penalties_in_loss_units(ends)) is not None:
            shares = np.column_stack([grid[-1] - grid, grid - grid[0]]) / np.ptp(grid)
            repeated = Penalty(*(np.repeat(part[:1], len(grid), axis=0) for part in penalties))
            return ends, repeated._replace(a=shares @ penalties.a, b=shares @ penalties.b)
    problems = [whole.with_priors(model) for model in models]
    return problems, penalties_in_loss_units(problems)


def _sample(problem: Problem, settings: Settings, seed: int, rows: Array) -> tuple[Posterior, Array | None]:
    posterior = draw_posterior(problem, settings, seed)
    return posterior, leave_one_out(posterior, problem.data.take(rows))


def _samplable(problems: list[Problem], settings: Settings, labels: list[str]) -> tuple[list[int], tuple[str, ...]]:
    """The places that have a posterior, and why the others have none."""
    stored = len(problems) * settings.chains * (settings.draws or 1000) * problems[0].n_parameters
    check_limit("stored values", stored, "give fewer values or draws, or leave out the posterior")
    places, refusals = [], dict[str, str]()
    for place, problem in enumerate(problems):
        try:
            settings.check(problem)
            places.append(place)
        except ImproperPosteriorError as error:
            refusals.setdefault(str(error), f"At {labels[place]} there is only a point fit. {error}")
    return places, tuple(refusals.values())


def sweep(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    values: Any = None,
    vary: Callable[[float], Any] | None = None,
    folds: int = 5,
    posterior: bool = True,
    seed: int | None = None,
    starts: int | None = None,
    chains: int = 4,
    draws: int | None = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Fit the mode and the posterior along a range of priors, and say which the data cannot tell apart.

    Args:
        model: A `Model`, or a `MapFit` or fitted scikit-learn estimator, which stands for its model.
        values: Each in turn replaces the strength, sd, scale or largest bound of the model's prior. A whole
            number asks for so many, over a range that suits the table.
        vary: A function from a value to a prior or a model, to sweep something else.
        folds: How many folds cross-validate the mode. With 0 there is no cross-validation.
        posterior: Whether to sample at each value, and score the draws by PSIS-LOO.
        starts: As for `fit_map`. One of a network's starts is its mode under the next wider prior.
        chains, draws, budget, n_jobs, drop_missing, progress: As for `sample_posterior`.
    """
    options = changed_options(sweep, locals(), "folds posterior starts chains draws budget drop_missing", "vary")
    function_or_none("progress", progress)
    budget = positive("budget", budget)
    settings, seed = Settings(chains, draws, budget=budget * POINT_BUDGET, n_jobs=n_jobs), seed_or_fresh(seed)
    starts = None if starts is None else count("starts", starts)
    with one_blas_thread():
        whole = bind(model, X, y, drop_missing)
        model_at, quantity = _model_maker(model, vary)
        grid = _checked_values(values, whole, model_at)
        models = tuple(map(model_at, grid.tolist()))
        problems, penalties = _bind_all(whole, models, grid, ends_suffice=quantity == "strength" and not posterior)
    data, linear = whole.data, whole.design.is_linear
    cut = cut_folds(data, count("folds", folds, 2), child_seed(seed, 0)) if folds != 0 else []
    labels = [f"{quantity} {value:.3g}" for value in grid]
    places, refusals = _samplable(problems, settings, labels) if posterior else ([], ())

    # A lasso is quickest from few terms to many. A network goes the other way, as dead nodes never revive.
    larger_is_stronger = prior_sd(problems[-1]) < prior_sd(problems[0])
    order = np.arange(len(grid))[:: -1 if larger_is_stronger == linear else 1]
    walk = Walk(models, order, starts, 2 * settings.budget, penalties)
    workers = 1 if penalties and whole.X.size < BRIEF_CELLS else n_jobs
    tasks = [(whole, rows, child_seed(seed, 1, k)) for k, rows in enumerate([None, *cut])]
    path, *judged = run_jobs(walk, tasks, workers, progress, f"Following the mode over {len(grid)} values")

    posteriors: list[Any] = [None] * len(grid)
    scored = posteriors.copy()
    if places:
        rows = at_most(MOST_ROWS, data.n_rows, seed)
        jobs = [(problems[place], settings, child_seed(seed, 2, place), rows) for place in places]
        workers = n_jobs if problems[0].closed_form else 1
        drawn = run_jobs(_sample, jobs, workers, progress, f"Sampling at {len(places)} values")
        for place, pair in zip(places, drawn, strict=True):
            posteriors[place], scored[place] = pair

    # Evidences compare only if the same parameters are left flat in each.
    n_flat = np.array([flat_parameters(problem).sum() for problem in problems])
    n_flat = np.pad(n_flat, (0, len(grid) - len(problems)), "edge")  # all strengths above zero are alike in this
    n_judged = sum(map(len, cut))
    return Sweep(
        model=model,
        data=data,
        seed=seed,
        options=options,
        design=whole.design,
        values=grid,
        quantity=quantity,
        larger_is_stronger=bool(larger_is_stronger),
        models=models,
        parameters=path.parameters,
        converged=np.all([each.converged for each in (path, *judged)], axis=0),
        proper=(n_flat == n_flat.min()) & (n_flat < whole.n_parameters),
        searched=path.fits,
        posteriors=tuple(posteriors),
        n_folds=len(cut),
        n_judged=n_judged,
        cv_error=np.sum([each.total for each in judged], axis=0) / n_judged if cut else None,
        cv_rows=np.hstack([each.errors for each in judged]) if cut else None,
        loo=Loo.of(posteriors, scored),
        evidence_kind="exact" if all(map(is_exact, problems)) else "approximate" if linear else "one mode",
        refusals=refusals,
    )
