"""`compare`: fit the mode and the posterior, and judge them on rows that neither has seen."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from typing import Any

from priorreg.arrays import Array
from priorreg.checks import choice, function_or_none, positive, seed_or_fresh
from priorreg.comparison.folds import at_most
from priorreg.comparison.gap import measure_gaps
from priorreg.comparison.judged import MOST_JUDGED
from priorreg.comparison.prior_checks import check_prior
from priorreg.comparison.record import changed_options, dropped_held_out, library_versions
from priorreg.comparison.result import Comparison
from priorreg.comparison.trials import Pairing, plan_folds, run_folds
from priorreg.comparison.verdict import pool
from priorreg.data.new_rows import NewRows
from priorreg.errors import ConvergenceWarning, InputError
from priorreg.jobs import Progress, child_seed, one_blas_thread
from priorreg.model.held_out import held_out_rows
from priorreg.model.problem import Problem, bind
from priorreg.results.map_fit import MapFit
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior
from priorreg.training.assess import check_same_rows
from priorreg.training.objective import Objective
from priorreg.training.rules import FITTERS

#: How long a network's given weights are descended from, to see what their own basin holds.
DESCENT_STEPS = 3000


def _judged(test: NewRows, seed: int) -> tuple[Array, Array, Array | None]:
    rows = at_most(MOST_JUDGED, len(test.features), seed)
    return test.labels[rows], test.features[rows], None if test.y is None else test.y[rows]


def _with_measured_excess(given: MapFit, found: MapFit, problem: Problem) -> MapFit:
    """With the gain of a descent from the weights, under the found fit's learned values, in place of an estimate."""
    if found.n_starts == 1 or not math.isfinite(given.excess):
        return given
    fixed = problem.with_priors(found.model)
    objective = Objective(fixed, fixed.typical_log_scales)
    gain = objective.value(given.parameters) - objective.descend(given.parameters, DESCENT_STEPS, 1e-8)[1]
    return dataclasses.replace(given, excess=max(gain, 0.0))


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
            fitter(model, rows, seed=seed), where the `Dataset` stands for X and y, so
            `functools.partial(train, ...)` gives full control.
        drop_missing: Leave out training and test rows with missing values, which are otherwise an error.
        backend, chains, draws, tune, target_accept, budget, n_jobs, progress: As for `sample_posterior`.
    """
    names = "folds tolerance backend fitter chains draws tune target_accept budget drop_missing"
    options = changed_options(compare, locals(), names, "")
    settings = Settings(chains, draws, tune, backend, budget, target_accept, None, n_jobs)
    function_or_none("progress", progress)
    if not callable(fitter):
        choice("fitter", fitter, FITTERS)
    if test is not None and "folds" in options:
        raise InputError("Both test rows and folds were given; give one or the other.")
    pairing, seed = Pairing(settings, fitter, positive("tolerance", tolerance)), seed_or_fresh(seed)
    model, given = (model.given_model, model) if isinstance(model, MapFit) else (model, None)
    problem = bind(model, X, y, drop_missing)
    if given is not None:
        check_same_rows(problem, given)
    settings.check(problem)
    cut, n_needed = ([], 0) if test is not None else plan_folds(problem, folds, settings, child_seed(seed, 0, 0, 0, 0))
    held_out = None
    if test is not None:
        test_rows = held_out_rows("test", problem.design, test, drop_missing)
        held_out, options = _judged(test_rows, seed), options | dropped_held_out(test_rows.n_dropped)

    with one_blas_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the result says so, and its verdict allows for it
        if given is None:
            fit = pairing.point_fit(problem, seed, progress)
        elif given.converged:
            fit, given = given, None
        else:
            fit = pairing.point_fit(problem, seed, progress, given.parameters)
            fit = dataclasses.replace(fit, notes=given.notes + fit.notes)
            given = _with_measured_excess(given, fit, problem)
        if held_out is None:
            posterior = draw_posterior(problem, settings, seed, progress)
            trials = run_folds(pairing, problem, cut, n_needed, folds == "auto", child_seed(seed, 1, 0, 0, 0), progress)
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
            versions=dict(library_versions()),
            given_fit=given,
            given_gap=None if given is None else pool([measure_gaps(given, posterior, rows, n_jobs)]),
        )
