"""`compare`: fit the mode and the posterior, and judge them on rows that neither has seen."""

import dataclasses
import inspect
import math
import platform
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, count, positive, seed_or_fresh
from priorreg.comparison.folds import cut_folds, training_part
from priorreg.comparison.gap import Gaps, measure_gaps
from priorreg.comparison.judged import Predictions, Trial
from priorreg.comparison.prior_checks import check_prior
from priorreg.comparison.result import Comparison
from priorreg.comparison.verdict import MARGIN, decide, pool
from priorreg.data import Dataset
from priorreg.errors import ConvergenceWarning, ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, one_blas_thread, run_jobs
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.sampling.exact import is_exact
from priorreg.sampling.sample import Settings, draw_posterior, has_enough
from priorreg.training.descent import train
from priorreg.training.rules import RULES
from priorreg.training.search import find_mode

AUTO_FOLDS = 10
#: Up to this many rows, every automatic fold is run. Above, folds are run until this many rows are judged.
SMALL_TABLE, ENOUGH_ROWS = 300, 200
#: The most test rows that are judged; more would not change the verdict.
MOST_JUDGED = 20_000
#: The share of one posterior's budget that the automatic folds have between them, and that one may have.
FOLDS_BUDGET, FOLD_BUDGET = 1.0, 0.5


@dataclass(frozen=True)
class _Pairing:
    """How each pair of fits is made and judged."""

    settings: Settings
    fitter: Any
    tolerance: float

    def point_fit(self, problem: Problem, seed: int, progress: Progress | None, start: Array | None = None) -> MapFit:
        if self.fitter == "search":
            budget = max(self.settings.budget, 1.0)
            return find_mode(problem, seed, start=start, budget=budget, n_jobs=self.settings.n_jobs, progress=progress)
        if callable(self.fitter):
            return self.fitter(problem.model, problem.data, None, seed=seed)
        return train(problem.model, problem.data, method=self.fitter, seed=seed, progress=progress)

    def is_settled(self, gaps: Gaps) -> bool:
        """Whether more draws could not move the verdict, or would hardly narrow its error."""
        estimate = pool([gaps])
        clear = abs(estimate.value - self.tolerance) > 2 * MARGIN * estimate.error
        return clear or gaps.error < max(estimate.error / 3, self.tolerance / 100)

    def trial(
        self,
        problem: Problem,
        fit: MapFit,
        held_out: tuple[Array, Array, Array | None],
        seed: int,
        is_fold: bool,
        progress: Progress | None = None,
    ) -> tuple[Trial, Posterior]:
        """Sample the posterior until its gap from the point fit is settled on the held-out rows."""
        labels, features, y = held_out
        measured: dict[int, Gaps] = {}

        def gaps_of(posterior: Posterior) -> Gaps:
            if posterior.n_draws not in measured:
                measured[posterior.n_draws] = measure_gaps(fit, posterior, features, self.settings.n_jobs)
            return measured[posterior.n_draws]

        def enough(posterior: Posterior) -> bool:
            measured.clear()
            converged = posterior.diagnostics.status == "converged" if is_fold else has_enough(posterior)
            return converged and self.is_settled(gaps_of(posterior))

        posterior = draw_posterior(problem, self.settings, seed, progress, enough)
        with np.errstate(invalid="ignore" if posterior.diagnostics.status == "failed" else "warn"):
            predictions = (Predictions.of(side, features, y) for side in (fit, posterior))
            judged = (gaps_of(posterior), *predictions, fit.converged, posterior.diagnostics, posterior.work)
        return Trial(labels, features, y, *judged), posterior  # type: ignore[arg-type]

    def fold(self, model: Model, data: Dataset, rows: Array, seed: int) -> Trial:
        """Nothing of the held-out targets reaches these fits: even the scaling and the starts are their own."""
        problem = Problem(model, training_part(data, rows))
        fit = self.point_fit(problem, child_seed(seed, 0), None)
        rows = rows[:: -(-len(rows) // MOST_JUDGED)]
        held_out = data.row_labels[rows], data.X[rows], data.y[rows]
        return self.trial(problem, fit, held_out, child_seed(seed, 1), is_fold=True)[0]


def _test_rows(problem: Problem, test: Any, seed: int) -> tuple[Array, Array, Array | None]:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise InputError("test must be a pair (X_test, y_test), in which y_test may be None.")
    X, y = test
    features = problem.design.features(X)
    problem.design.scaler.inputs(features)
    labels = np.asarray(X.index) if hasattr(X, "iloc") else np.arange(len(features))
    targets = None if y is None else problem.design.targets(X, y, len(features))
    rows = np.sort(np.random.default_rng(seed).permutation(len(features))[:MOST_JUDGED])
    return labels[rows], features[rows], None if targets is None else targets[rows]


def _plan_folds(problem: Problem, folds: Any, settings: Settings, seed: int) -> tuple[list[Array], int]:
    """The folds, and how many of them must be run. Each is checked before any fitting starts."""
    data = problem.data
    if isinstance(folds, str) and folds == "auto":
        cut = cut_folds(data, min(AUTO_FOLDS, data.n_rows), seed)
        n_needed = len(cut) if data.n_rows <= SMALL_TABLE else math.ceil(ENOUGH_ROWS / len(cut[0]))
    else:
        cut = cut_folds(data, count("folds", folds, 2), seed)
        n_needed = len(cut)
    for rows in cut if data.n_rows <= 100 * SMALL_TABLE else ():  # a long table's folds are like itself
        try:
            settings.check(Problem(problem.model, training_part(data, rows)))
        except ImproperPosteriorError as error:
            raise ImproperPosteriorError(f"Once a fold is held out: {error} Or give test rows.") from None
    return cut, n_needed


def _run_folds(
    pairing: _Pairing,
    problem: Problem,
    cut: list[Array],
    n_needed: int,
    automatic: bool,
    seed: int,
    progress: Progress | None,
) -> list[Trial]:
    """The folds that must be run, and then more while the verdict is open and the budget allows."""
    whole = pairing.settings
    share = min(FOLDS_BUDGET / n_needed, FOLD_BUDGET if n_needed > 1 else 1.0) if automatic else FOLD_BUDGET
    pairing = dataclasses.replace(pairing, settings=dataclasses.replace(whole, budget=whole.budget * share))
    n_jobs = 1 if whole.backend == "pymc" or not problem.closed_form else whole.n_jobs
    trials: list[Trial] = []
    n_next = n_needed
    while n_next:
        indices = range(len(trials), len(trials) + n_next)
        tasks = [(problem.model, problem.data, cut[k], child_seed(seed, k)) for k in indices]
        trials += run_jobs(pairing.fold, tasks, n_jobs, progress, f"Refitting on {n_next} of {len(cut)} folds")
        statuses = [trial.diagnostics.status for trial in trials]
        _, reason = decide([trial.gaps for trial in trials], statuses, True, pairing.tolerance)
        spent = sum(trial.work for trial in trials) + 1e-9
        affordable = int((whole.budget * FOLDS_BUDGET - spent) / (spent / len(trials)))
        cheap = is_exact(problem) and problem.n_rows <= 10 * SMALL_TABLE
        wanted = len(cut) - len(trials) if cheap else 2 * (reason == "near_tolerance")
        n_next = max(0, min(wanted, affordable, len(cut) - len(trials)))
    return trials


def _given(model: Any) -> tuple[Model, MapFit | None]:
    """The model, and the user's own fit if one came in its place."""
    return (model.given_model, model) if isinstance(model, MapFit) else (model, None)


def _check_same_rows(problem: Problem, fit: MapFit) -> None:
    same = fit.design.sizes == problem.design.sizes and fit.n_rows == problem.n_rows
    if same:
        outputs = problem.design.outputs(fit.parameters, problem.X)
        loss = problem.likelihood.summed_loss(outputs, problem.y, float(fit.scaled_sds[0, 0]))
        same = math.isclose(loss, fit.loss, rel_tol=1e-6, abs_tol=1e-9)
    if not same:
        raise InputError("The fit was made on other rows than X and y; give the rows that it was fitted to.")


def compare(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    test: tuple[Any, Any] | None = None,
    folds: int | str = "auto",
    tolerance: float = 0.02,
    seed: int | None = None,
    backend: str = "auto",
    fitter: str | Callable[..., MapFit] = "search",
    chains: int = 4,
    draws: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> Comparison:
    """Say whether the posterior predicts differently from the penalised fit.

    Args:
        model: A `Model`, or a `MapFit` or fitted scikit-learn estimator that was fitted to these rows.
        test: Rows to judge on, as (X_test, y_test); y_test may be None. Left out, folds are refitted.
        folds: "auto" cuts ten and runs as many as the verdict needs and the budget allows. A number runs all.
        tolerance: The gap, in nats a row, that separates "agree" from "differ".
        fitter: "search" is `fit_map`; "gd", "momentum" and "adam" are `train`. A function is called as
            fitter(model, X, y, seed=seed), so `functools.partial(train, ...)` gives full control.
        backend, chains, draws, tune, target_accept, budget, n_jobs, drop_missing, progress: As for `sample_posterior`.
    """
    arguments = locals()
    names = "folds tolerance backend fitter chains draws tune target_accept budget drop_missing"
    defaults = inspect.signature(compare).parameters
    options = {name: arguments[name] for name in names.split() if arguments[name] != defaults[name].default}
    options = {name: value if isinstance(value, str | int | float) else repr(value) for name, value in options.items()}
    settings = Settings(chains, draws, tune, backend, budget, target_accept, None, n_jobs)
    if not callable(fitter):
        choice("fitter", fitter, ("search", *RULES))
    if test is not None and "folds" in options:
        raise InputError("Both test rows and folds were given; give one or the other.")
    pairing, seed = _Pairing(settings, fitter, positive("tolerance", tolerance)), seed_or_fresh(seed)
    model, given = _given(model)
    problem = bind(model, X, y, drop_missing)
    if given is not None:
        _check_same_rows(problem, given)
    settings.check(problem)
    cut, n_needed = ([], 0) if test is not None else _plan_folds(problem, folds, settings, child_seed(seed, 0, 0, 0, 0))
    held_out = None if test is None else _test_rows(problem, test, seed)

    with one_blas_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the result says so, and its verdict allows for it
        if given is None:
            fit = pairing.point_fit(problem, seed, progress)
        elif given.converged:
            fit, given = given, None
        else:
            fit = pairing.point_fit(problem, seed, progress, given.parameters)
            fit = dataclasses.replace(fit, notes=given.notes + fit.notes)
        if held_out is None:
            posterior = draw_posterior(problem, settings, seed, progress)
            trials = _run_folds(
                pairing, problem, cut, n_needed, folds == "auto", child_seed(seed, 1, 0, 0, 0), progress
            )
        else:
            trial, posterior = pairing.trial(problem, fit, held_out, seed, False, progress)
            trials = [trial]
        rows = problem.data.X[:MOST_JUDGED] if held_out is None else held_out[1]
        return Comparison(
            model=model,
            data=problem.data,
            map_fit=fit,
            posterior=posterior,
            trials=tuple(trials),
            n_folds=len(cut),
            tolerance=pairing.tolerance,
            seed=seed,
            prior_findings=check_prior(fit, posterior),
            options=options,
            versions={"python": platform.python_version()}
            | {name: version(name) for name in ("priorreg", "numpy", "numba", "nutpie", "pymc")},
            given_fit=given,
            given_gap=None if given is None else pool([measure_gaps(given, posterior, rows, n_jobs)]),
        )
