"""`compare_priors`: several priors, each as a mode and as a posterior, judged on the same held-out rows."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count, function_or_none, positive, seed_or_fresh
from priorreg.comparison.folds import cut_folds, training_part
from priorreg.comparison.gap import Gaps, measure_gaps
from priorreg.comparison.judged import Predictions
from priorreg.comparison.result import jsonable
from priorreg.comparison.row_errors import prediction_errors
from priorreg.comparison.study import Study, changed_options
from priorreg.comparison.variants import with_prior
from priorreg.comparison.verdict import Estimate, decide, pool
from priorreg.data import Dataset
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.model.held_out import labelled_rows
from priorreg.model.model import Model, dataset_for
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.sampling.sample import Settings, draw_posterior
from priorreg.training.search import find_mode

#: The most held-out rows that are judged; more would not change the order.
MOST_JUDGED = 20_000
#: The share of the budget that a fold's posterior has.
FOLD_BUDGET = 0.25


@dataclass(frozen=True, eq=False)
class Entry:
    """One prior: its fits to all rows, and the gap between its two fits on the held-out rows.

    `predictions` and `statuses` are by fit, "map" and "posterior"; a status is the worst over the folds.
    """

    name: str
    model: Model
    map_fit: MapFit
    posterior: Posterior | None
    gap: Estimate | None
    verdict: str | None
    predictions: dict[str, Predictions]
    statuses: dict[str, str]


@dataclass(frozen=True)
class Line:
    """One fit's held-out scores. Differences are from the best line, paired by row.

    `tied` says that the rows cannot tell its log score from the best one's.
    """

    name: str
    fit: str
    error: Estimate
    log_score: Estimate
    error_difference: Estimate
    log_score_difference: Estimate
    coverage: float | None
    status: str
    tied: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PriorTable(Study):
    """`y` holds the judged rows' targets. `n_folds` is 0 when test rows were given."""

    entries: tuple[Entry, ...]
    y: Array
    n_folds: int
    tolerance: float
    notes: tuple[str, ...]

    @property
    def n_judged(self) -> int:
        return len(self.y)

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """Best log score first. A failed posterior has no line."""
        fits: list[tuple[Entry, str, Any]] = [
            (entry, fit, predicted) for entry in self.entries for fit, predicted in entry.predictions.items()
        ]
        fits.sort(key=lambda each: -each[2].log_score.mean())
        errors = [prediction_errors(self.model.likelihood, predicted.mean, self.y) for *_, predicted in fits]
        lines = []
        for (entry, fit, predicted), error in zip(fits, errors, strict=True):
            behind = Estimate.of(predicted.log_score - fits[0][2].log_score)
            inside = None if predicted.low is None else (predicted.low <= self.y) & (self.y <= predicted.high)
            scores = Estimate.of(error), Estimate.of(predicted.log_score), Estimate.of(error - errors[0]), behind
            coverage = None if inside is None else float(inside.mean())
            lines.append(Line(entry.name, fit, *scores, coverage, entry.statuses[fit], not behind.side_of(0.0)))
        return tuple(lines)

    @property
    def best(self) -> Line:
        return self.lines[0]

    def to_frame(self) -> Any:
        """The lines as a DataFrame, with a column ending in "_se" beside each estimate."""
        import pandas as pd

        def cells(name: str, value: Any) -> dict[str, Any]:
            return {name: value.value, f"{name}_se": value.error} if isinstance(value, Estimate) else {name: value}

        rows = [{k: v for item in vars(line).items() for k, v in cells(*item).items()} for line in self.lines]
        return pd.DataFrame(rows).set_index(["name", "fit"])

    def to_dict(self) -> dict[str, Any]:
        """The table, ready for `json.dumps`."""
        priors = [
            {"name": entry.name, "model": repr(entry.model), "gap": entry.gap, "verdict": entry.verdict}
            | {"n_effective": entry.map_fit.n_effective, "live_nodes": entry.map_fit.live_nodes}
            for entry in self.entries
        ]
        rest = {name: getattr(self, name) for name in ("n_folds", "n_judged", "tolerance", "notes")}
        return jsonable(self._header() | {"lines": [vars(line) for line in self.lines], "priors": priors} | rest)

    def __repr__(self) -> str:
        n_tied = sum(line.tied for line in self.lines) - 1
        return f"<PriorTable: best {self.best.name} ({self.best.fit}), {n_tied} of {len(self.lines) - 1} others tied>"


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
        return rows.take(np.sort(rng.permutation(rows.n_rows)[:most]))

    parts: list[tuple[Any, Any]]
    if test is None:
        cut = cut_folds(data, count("folds", folds, 2), child_seed(seed, 0))
        parts = [(None, None), *((rows, thinned(data.take(rows), MOST_JUDGED // len(cut) + 1)) for rows in cut)]
    else:
        parts = [(None, thinned(labelled_rows("test", Problem(model, data).design, test), MOST_JUDGED))]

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
