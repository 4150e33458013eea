"""`compare_priors`: several priors, each as a mode and as a posterior, judged on the same held-out rows."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count, function_or_none, positive, seed_or_fresh
from priorreg.comparison.folds import at_most, cut_folds, training_part
from priorreg.comparison.gap import Gaps, measure_gaps
from priorreg.comparison.judged import MOST_JUDGED, Predictions
from priorreg.comparison.record import changed_options, dropped_held_out
from priorreg.comparison.verdict import decide, pool
from priorreg.data import Dataset
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.model.held_out import labelled_rows
from priorreg.model.model import Model, dataset_for
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior
from priorreg.studies.prior_table import Entry, PriorTable
from priorreg.studies.variants import with_prior
from priorreg.training.search import find_mode

#: The share of the budget that a fold's posterior has.
FOLD_BUDGET = 0.25


@dataclass(frozen=True, eq=False)
class _Pair:
    fit: MapFit
    posterior: Posterior | None
    statuses: dict[str, str]
    predictions: dict[str, Predictions]
    gaps: Gaps | None


def _fit_pair(
    model: Model,
    data: Dataset,
    fold: Array | None,
    judged: Dataset | None,
    settings: Settings,
    sampled: bool,
    starts: int | None,
    seed: int,
) -> _Pair:
    problem = Problem(model, data if fold is None else training_part(data, fold))
    fit = find_mode(problem, seed, starts=starts, budget=settings.budget, n_jobs=1)
    statuses, predictions = {"map": "converged" if fit.converged else "unconverged"}, {}
    posterior = gaps = None
    if sampled:
        share = dataclasses.replace(settings, budget=settings.budget * (1 if fold is None else FOLD_BUDGET))
        posterior = draw_posterior(problem, share, seed)
        statuses["posterior"] = posterior.diagnostics.status
    if judged is not None:
        predictions["map"] = Predictions.of(fit, judged.X, judged.y)
        if posterior and statuses["posterior"] != "failed":
            predictions["posterior"] = Predictions.of(posterior, judged.X, judged.y)
            gaps = measure_gaps(fit, posterior, judged.X, 1)
    return _Pair(fit, posterior if fold is None else None, statuses, predictions, gaps)


def _entry(name: str, model: Model, pairs: list[_Pair], tolerance: float) -> Entry:
    whole, judged = pairs[0], [pair for pair in pairs if pair.predictions]
    worst_first = ("failed", "approximate", "unconverged", "converged").index
    statuses = {fit: min((pair.statuses[fit] for pair in judged), key=worst_first) for fit in whole.statuses}
    usable = [fit for fit, status in statuses.items() if status != "failed"]
    predictions = {fit: Predictions.joined([pair.predictions[fit] for pair in judged]) for fit in usable}
    gap = verdict = None
    if whole.posterior:
        gaps = [pair.gaps for pair in judged if pair.gaps]
        verdict = decide(gaps, [statuses["posterior"]], statuses["map"] == "converged", tolerance)[0]
        gap = pool(gaps) if "posterior" in usable else None
    return Entry(name, model, whole.fit, whole.posterior, gap, verdict, predictions, statuses)


def _named_models(model: Model, priors: Any) -> dict[str, Model]:
    if not isinstance(priors, Mapping | list | tuple) or len(priors) < 2:
        raise InputError(f"priors is {priors!r}; give two or more, as a list or as a dictionary by name.")
    pairs = priors.items() if isinstance(priors, Mapping) else [(repr(prior), prior) for prior in priors]
    models = {str(name): with_prior(model, prior) for name, prior in pairs}
    if len(models) < len(priors):
        raise InputError("priors names the same one twice; give each once.")
    return models


def compare_priors(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    priors: Any,
    test: tuple[Any, Any] | None = None,
    folds: int = 5,
    posterior: bool = True,
    tolerance: float = 0.02,
    seed: int | None = None,
    starts: int | None = None,
    chains: int = 4,
    draws: int | None = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> PriorTable:
    """Judge the mode and the posterior under each of several priors on the same held-out rows.

    Args:
        priors: A list, or a dictionary by name. Each is a prior that replaces the model's, or a whole model.
        test: Rows to judge on, as (X_test, y_test). Left out, `folds` are refitted.
        posterior: Whether to sample as well. A prior with no proper posterior keeps its mode.
        tolerance: As for `compare`.
        starts: As for `fit_map`.
        chains, draws, budget, n_jobs, drop_missing, progress: As for `sample_posterior`.
    """
    names = "folds posterior tolerance starts chains draws budget drop_missing"
    options = changed_options(compare_priors, locals(), names, "test")
    function_or_none("progress", progress)
    settings, seed = Settings(chains, draws, budget=budget, n_jobs=n_jobs), seed_or_fresh(seed)
    tolerance, starts = positive("tolerance", tolerance), None if starts is None else count("starts", starts)
    if test is not None and "folds" in options:
        raise InputError("Both test rows and folds were given; give one or the other.")
    data, models = dataset_for(model, X, y, drop_missing), _named_models(model, priors)
    rng = np.random.default_rng(seed)

    def thinned(rows: Dataset, most: int) -> Dataset:
        return rows.take(at_most(most, rows.n_rows, rng))

    parts: list[tuple[Any, Any]]
    if test is None:
        cut = cut_folds(data, count("folds", folds, 2), child_seed(seed, 0))
        parts = [(None, None), *((rows, thinned(data.take(rows), MOST_JUDGED // len(cut) + 1)) for rows in cut)]
    else:
        test_rows = labelled_rows("test", Problem(model, data).design, test, drop_missing)
        parts, options = [(None, thinned(test_rows, MOST_JUDGED))], options | dropped_held_out(test_rows.n_dropped)

    tasks, notes, closed_form = [], [], True
    for name, each in models.items():
        problem, sampled = Problem(each, dataset_for(each, data, None)), posterior
        closed_form &= problem.closed_form
        try:
            for rows, _ in parts if posterior else ():
                settings.check(problem if rows is None else Problem(each, training_part(data, rows)))
        except ImproperPosteriorError as error:
            sampled = False
            notes.append(f"{name} has only a point fit. {error}")
        tasks += [
            (each, data, *part, settings, sampled, starts, child_seed(seed, 1, k)) for k, part in enumerate(parts)
        ]
    workers = n_jobs if closed_form or not posterior else 1
    pairs = run_jobs(_fit_pair, tasks, workers, progress, f"Fitting {len(models)} priors")
    entries = tuple(
        _entry(name, each, pairs[k * len(parts) : (k + 1) * len(parts)], tolerance)
        for k, (name, each) in enumerate(models.items())
    )
    notes += [f"The posterior of {e.name} failed." for e in entries if e.statuses.get("posterior") == "failed"]
    return PriorTable(
        model=model,
        data=data,
        seed=seed,
        options=options,
        entries=entries,
        y=np.concatenate([judged.y for _, judged in parts if judged]),
        n_folds=len(parts) - 1,
        tolerance=tolerance,
        notes=tuple(notes),
    )
