"""`compare_priors`: several priors, each as a mode and as a posterior, judged on the same held-out rows."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from priorreg.checks import count, function_or_none, seed_or_fresh
from priorreg.comparison.evaluate import check_splits, evaluate
from priorreg.comparison.folds import training_share
from priorreg.comparison.inputs import given_split, read_rows, refuse_both
from priorreg.comparison.judged import Predictions, join, measure, weights_of, with_doubts
from priorreg.comparison.record import changed_options, dropped_held_out
from priorreg.comparison.screening import MOST_JUDGED, sampled
from priorreg.comparison.verdict import Measured, Pool, allowing_for_size, choose_tolerance, decide
from priorreg.data.splits import Split
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed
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
TABLE_FOLD_BUDGET = 0.25


@dataclass(frozen=True, eq=False)
class _Pair:
    fit: MapFit
    posterior: Posterior | None
    statuses: dict[str, str]
    predictions: dict[str, Predictions]
    measured: Measured | None


def _fit_pair(
    settings: Settings, starts: int | None, point_only: list[Model], problem: Problem, split: Split, seed: int
) -> _Pair:
    fit, test, is_fold = (
        find_mode(problem, seed, starts=starts, budget=settings.budget, n_jobs=1),
        split.test,
        split.train is not None,
    )
    statuses, predictions = {"map": "converged" if fit.converged else "unconverged"}, {}
    posterior = measured = None
    if problem.model not in point_only:
        share = dataclasses.replace(settings, budget=settings.budget * (TABLE_FOLD_BUDGET if is_fold else 1))
        posterior = draw_posterior(problem, share, seed)
        statuses["posterior"] = posterior.diagnostics.status
    if test is not None:
        predictions["map"] = Predictions.of(fit, test.rows)
        if posterior and statuses["posterior"] != "failed":
            predictions["posterior"] = Predictions.of(posterior, test.rows)
            measured = with_doubts(measure(fit, posterior, test, 1), fit, posterior, problem.data, test, 1)
    return _Pair(fit, None if is_fold else posterior, statuses, predictions, measured)


def _entry(name: str, model: Model, pairs: list[_Pair], tolerance: float, share: float) -> Entry:
    whole, judged = pairs[0], [pair for pair in pairs if pair.predictions]
    worst_first = ("failed", "approximate", "unconverged", "converged").index
    statuses = {fit: min((pair.statuses[fit] for pair in judged), key=worst_first) for fit in whole.statuses}
    usable = [fit for fit, status in statuses.items() if status != "failed"]
    predictions = {fit: Predictions.joined([pair.predictions[fit] for pair in judged]) for fit in usable}
    gap, verdict = None, "undecided" if whole.posterior else None
    if "posterior" in usable:
        pool, converged = Pool([pair.measured for pair in judged if pair.measured]), statuses["map"] == "converged"
        gap, bounds = pool.gap, allowing_for_size(pool.bounds, share)
        verdict = decide(pool, bounds, [statuses["posterior"]], converged, tolerance, len(pairs) > 1)[0]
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
    folds: Any = 5,
    groups: Any = None,
    posterior: bool = True,
    tolerance: float | None = None,
    seed: int | None = None,
    starts: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> PriorTable:
    """Judge the mode and the posterior under each of several priors on the same held-out rows.

    Args:
        priors: A list, or a dictionary by name. Each is a prior that replaces the model's, or a whole model.
        test: Rows to judge on, as (X_test, y_test). Left out, `folds` are refitted.
        posterior: Whether to sample as well. A prior with no proper posterior keeps its mode.
        folds, groups, tolerance: As for `compare`.
        starts: As for `fit_map`.
        chains, draws, budget, n_jobs, drop_missing, progress: As for `sample_posterior`.
    """
    names = "folds groups posterior tolerance starts chains draws budget drop_missing test"
    options = changed_options(compare_priors, locals(), names)
    function_or_none("progress", progress)
    settings, seed = Settings(chains, draws, budget=budget, n_jobs=n_jobs), seed_or_fresh(seed)
    starts = None if starts is None else count("starts", starts)
    refuse_both("test", test, options)
    rows = read_rows(model, X, y, groups, drop_missing, sample_weight)
    model = model.suited_to(rows.data)
    models = {name: each.suited_to(rows.data) for name, each in _named_models(model, priors).items()}
    whole = Problem(model, rows.data)
    data, tolerance, share = rows.data, choose_tolerance(tolerance, whole), 1.0
    if test is None:
        cut, held = rows.splits(folds, child_seed(seed, 0))
        share = training_share(cut, folds)
        splits = [Split(data, None, None), *(sampled(split, MOST_JUDGED // len(cut) + 1, seed) for split in cut)]
    else:
        split = given_split("test", test, whole.design, data, groups, drop_missing, True)
        splits = [sampled(split, MOST_JUDGED, seed)]
        held = "rows" if groups is None else "groups"
        options |= dropped_held_out(splits[0].judged.rows.n_dropped)

    notes, point_only, closed_form = [], [] if posterior else list(models.values()), True
    for name, each in models.items():
        problem = Problem(each, dataset_for(each, data, None))
        closed_form &= problem.closed_form
        try:
            if posterior:
                settings.check(problem)
                check_splits(each, splits, settings)
        except ImproperPosteriorError as error:
            point_only.append(each)
            notes.append(f"{name} has only a point fit. " + str(error))
    judge, workers = partial(_fit_pair, settings, starts, point_only), n_jobs if closed_form or not posterior else 1
    label = f"Fitting {len(models)} priors"
    pairs = evaluate(list(models.values()), splits, judge, child_seed(seed, 1), workers, progress, label)
    entries = tuple(_entry(*named, each, tolerance, share) for named, each in zip(models.items(), pairs, strict=True))
    judged = [split.test for split in splits if split.test]
    each_weights = ((part, weights_of(entries[0].map_fit, part)) for part in judged)
    weights = join([part.sampling_weights if found is None else found for part, found in each_weights])
    notes += [f"The posterior of {e.name} failed." for e in entries if e.statuses.get("posterior") == "failed"]
    return PriorTable(
        model=model,
        data=data,
        seed=seed,
        options=options,
        entries=entries,
        y=join([part.rows.y for part in judged]),
        weights=weights,
        exposure=join([entries[0].map_fit.design.exposure(part.rows) for part in judged]),
        units=join([part.units for part in judged]),
        held_out=held,
        n_folds=len(splits) - 1,
        tolerance=tolerance,
        notes=tuple(notes),
    )
