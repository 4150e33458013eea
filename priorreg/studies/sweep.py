"""`sweep`: the mode and the posterior along a range of prior scales or strengths."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import bad_value, count, function_or_none, positive, seed_or_fresh
from priorreg.comparison.evaluate import evaluate
from priorreg.comparison.inputs import read_rows
from priorreg.comparison.judged import join
from priorreg.comparison.record import changed_options
from priorreg.data.splits import Split, at_most
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, one_blas_thread, run_jobs
from priorreg.limits import check_limit
from priorreg.model.model import Model
from priorreg.model.problem import Problem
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
from priorreg.studies.variants import automatic_range, is_stronger, resizer, with_prior

#: For a linear model and for a network: the fewest values of an automatic range, and the fewest in a factor of ten.
N_VALUES, PER_DECADE = (25, 9), (2.5, 1.0)
#: The share of a lone fit's budget that each mode and each posterior of a sweep has.
POINT_BUDGET = 0.25
#: A least-squares path over fewer inputs than this is done before workers could start.
BRIEF_CELLS = 50_000
#: An automatic range grows by this factor at a time, and at most so many times.
GROWTH, MOST_GROWTHS = 1000.0, 3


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


def _checked_values(values: Any) -> Array:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not numbers.size or not ((numbers >= 0) & (numbers < np.inf)).all():
        raise bad_value("values", values, "a list of finite numbers, zero or above, or how many to try")
    return np.unique(numbers)


def _spaced(low: float, high: float, n_values: int | None, linear: bool) -> Array:
    """Evenly on a log scale."""
    n_values = n_values or max(N_VALUES[not linear], round(PER_DECADE[not linear] * np.log10(high / low)))
    return np.unique([float(f"{value:.3g}") for value in np.geomspace(low, high, n_values)])


def _bind_all(
    whole: Problem, models: tuple[Model, ...], grid: Array, ends_suffice: bool
) -> tuple[list[Problem], Penalty | None]:
    """Each model on the rows, and any least-squares penalties. These are linear in a strength, so two can give all."""
    if ends_suffice and len(grid) > 2:
        ends = [whole.with_priors(model) for model in (models[0], models[-1])]
        if (penalties := penalties_in_loss_units(ends)) is not None:
            shares = np.column_stack([grid[-1] - grid, grid - grid[0]]) / np.ptp(grid)
            repeated = {name: np.repeat(part[:1], len(grid), axis=0) for name, part in penalties._asdict().items()}
            return ends, penalties._replace(**repeated | {"a": shares @ penalties.a, "b": shares @ penalties.b})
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
            refusals.setdefault(str(error), f"At {labels[place]} there is only a point fit. " + str(error))
    return places, tuple(refusals.values())


@dataclass(frozen=True)
class _Run:
    """The checked arguments of `sweep`. Calling it sweeps some values."""

    whole: Problem
    model_at: Callable[[float], Model]
    quantity: str
    cut: list[Split]
    held: str
    posterior: bool
    settings: Settings
    starts: int | None
    seed: int
    options: dict[str, Any]
    progress: Progress | None

    def _sampled(self, problems: list[Problem], grid: Array) -> dict[str, Any]:
        """The fields of a `Sweep` that come from its posteriors."""
        settings, seed, labels = self.settings, self.seed, [f"{self.quantity} {value:.3g}" for value in grid]
        places, refusals = _samplable(problems, settings, labels) if self.posterior else ([], ())
        posteriors: list[Any] = [None] * len(grid)
        scored = posteriors.copy()
        if places:
            rows = at_most(MOST_ROWS, self.whole.n_rows, seed)
            jobs = [(problems[place], settings, child_seed(seed, 2, place), rows) for place in places]
            workers = settings.n_jobs if problems[0].closed_form else 1
            drawn = run_jobs(_sample, jobs, workers, self.progress, f"Sampling at {len(places)} values")
            for place, pair in zip(places, drawn, strict=True):
                posteriors[place], scored[place] = pair
        return {"posteriors": tuple(posteriors), "loo": Loo.of(posteriors, scored), "refusals": refusals}

    def __call__(self, grid: Array) -> Sweep:
        whole, cut, linear = self.whole, self.cut, self.whole.design.is_linear
        models = tuple(map(self.model_at, grid.tolist()))
        problems, penalties = _bind_all(whole, models, grid, self.quantity == "strength" and not self.posterior)
        sampled = self._sampled(problems, grid)

        # A lasso is quickest from few terms to many. A network goes the other way, as dead nodes never revive.
        larger_is_stronger = is_stronger(problems[-1], problems[0])
        order = np.arange(len(grid))[:: -1 if larger_is_stronger == linear else 1]
        walk = Walk(models, order, self.starts, 2 * self.settings.budget, penalties)
        workers = 1 if penalties and whole.X.size < BRIEF_CELLS else self.settings.n_jobs
        splits, label = [Split(whole.data, None, None), *cut], f"Following the mode over {len(grid)} values"
        path, *judged = evaluate(models[:1], splits, walk, child_seed(self.seed, 1), workers, self.progress, label)[0]

        # Evidences compare only if the same parameters are left flat in each.
        n_flat = np.array([flat_parameters(problem).sum() for problem in problems])
        n_flat = np.pad(n_flat, (0, len(grid) - len(problems)), "edge")  # all strengths above zero are alike in this
        n_judged = sum(split.judged.rows.n_rows for split in cut)
        return Sweep(
            model=whole.model,
            data=whole.data,
            seed=self.seed,
            options=self.options,
            design=whole.design,
            values=grid,
            quantity=self.quantity,
            larger_is_stronger=bool(larger_is_stronger),
            models=models,
            parameters=path.parameters,
            converged=np.all([each.converged for each in (path, *judged)], axis=0),
            proper=(n_flat == n_flat.min()) & (n_flat < whole.n_parameters),
            searched=path.fits,
            n_folds=len(cut),
            n_judged=n_judged,
            held_out=self.held,
            cv_error=np.array([each.total for each in judged]).sum(axis=0) / n_judged if cut else None,
            cv_rows=np.hstack([each.errors for each in judged if each.errors is not None]) if cut else None,
            cv_units=join([split.judged.units for split in cut]) if cut else None,
            evidence_kind="exact" if all(map(is_exact, problems)) else "approximate" if linear else "one mode",
            **sampled,
        )


def sweep(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    values: Any = None,
    vary: Callable[[float], Any] | None = None,
    folds: Any = 5,
    groups: Any = None,
    posterior: bool = True,
    seed: int | None = None,
    starts: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Fit the mode and the posterior along a range of priors, and say which the data cannot tell apart.

    Args:
        model: A `Model`, or a `MapFit` or fitted scikit-learn estimator, which stands for its model.
        values: Each in turn replaces the strength, sd, scale or largest bound of the model's prior. A whole
            number asks for so many, over a range that suits the table and grows while its best value is at an end.
        vary: A function from a value to a prior or a model, to sweep something else.
        folds: How many folds cross-validate the mode. With 0 there is no cross-validation. Or, as for
            `compare`, a splitter or a list of splits.
        groups: As for `compare`.
        posterior: Whether to sample at each value, and score the draws by PSIS-LOO.
        starts: As for `fit_map`. One of a network's starts is its mode under the next wider prior.
        chains, draws, budget, n_jobs, drop_missing, progress: As for `sample_posterior`.
    """
    names = "folds groups posterior starts chains draws budget drop_missing vary"
    options = changed_options(sweep, locals(), names)
    function_or_none("progress", progress)
    budget = positive("budget", budget)
    settings, seed = Settings(chains, draws, budget=budget * POINT_BUDGET, n_jobs=n_jobs), seed_or_fresh(seed)
    starts = None if starts is None else count("starts", starts)
    with one_blas_thread():
        rows = read_rows(model, X, y, groups, drop_missing, sample_weight)
        model = model.suited_to(rows.data)
        whole, (model_at, quantity) = Problem(model, rows.data), _model_maker(model, vary)
        no_folds = isinstance(folds, Integral) and folds == 0
        cut, held = (
            ([], "rows" if groups is None else "groups") if no_folds else rows.splits(folds, child_seed(seed, 0))
        )
        run = _Run(whole, model_at, quantity, cut, held, posterior, settings, starts, seed, options, progress)
        if values is not None and not isinstance(values, Integral):
            return run(_checked_values(values))
        n_values = None if values is None else count("values", values, 2)
        ends = automatic_range(whole, model_at)
        for _ in range(MOST_GROWTHS + 1):
            result = run(_spaced(*ends, n_values, whole.design.is_linear))
            if not (side := result.open_end):
                break
            ends = (ends[0] / GROWTH, ends[1]) if side < 0 else (ends[0], ends[1] * GROWTH)
        return result
