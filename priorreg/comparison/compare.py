"""`compare`: fit the mode and the posterior, and judge them on rows that neither has seen."""

import dataclasses
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from priorreg.checks import choice, function_or_none, seed_or_fresh
from priorreg.comparison.dependence import find_dependence
from priorreg.comparison.evaluate import Candidate
from priorreg.comparison.folds import Folds
from priorreg.comparison.inputs import given_split, read_rows, refuse_both
from priorreg.comparison.judged import measure, thinned
from priorreg.comparison.other_widths import vary_width
from priorreg.comparison.prior_checks import check_prior
from priorreg.comparison.record import changed_options, dropped_held_out, library_versions
from priorreg.comparison.residuals import find_misfits
from priorreg.comparison.result import Comparison
from priorreg.comparison.screening import MOST_JUDGED, sampled, wild_rows
from priorreg.comparison.trials import SCREENING_DRAWS, Pairing
from priorreg.comparison.verdict import Measured, Pool, allowing_for_size, choose_tolerance, for_final_fit
from priorreg.data import Dataset
from priorreg.data.splits import GroupedTable, HeldOut
from priorreg.jobs import Progress, child_seed, one_blas_thread
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior, has_enough
from priorreg.training.assess import check_same_rows
from priorreg.training.objective import Objective
from priorreg.training.rules import FITTERS

#: How long a network's given weights are descended from, to see what their own basin holds.
DESCENT_STEPS = 3000
#: No fit is called better for less than this share of the outcome's default tolerance.
TRIVIAL_SHARE = 0.1


class Tuned(NamedTuple):
    """A fit whose settings were chosen on the table, and a function that chooses them again on a fold's rows."""

    fit: MapFit
    choose: Candidate


def _with_measured_excess(given: MapFit, found: MapFit, problem: Problem) -> MapFit:
    """With the gain of a descent from the weights, under the found fit's learned values, in place of an estimate."""
    if found.n_starts == 1 or not math.isfinite(given.excess):
        return given
    fixed = problem.with_priors(found.model)
    objective = Objective(fixed, fixed.typical_log_scales)
    gain = objective.value(given.parameters) - objective.descend(given.parameters, DESCENT_STEPS, 1e-8)[1]
    return dataclasses.replace(given, excess=max(gain, 0.0))


def _point_fits(
    pairing: Pairing, problem: Problem, given: MapFit | None, seed: int, progress: Progress | None
) -> tuple[MapFit, MapFit | None]:
    """The mode, and the user's weights if they are another fit."""
    if given is None or given.converged:
        return given or pairing.point_fit(problem, seed, progress), None
    fit = pairing.point_fit(problem, seed, progress, given.parameters)
    return dataclasses.replace(fit, notes=given.notes + fit.notes), _with_measured_excess(given, fit, problem)


def _on_test_rows(
    pairing: Pairing,
    problem: Problem,
    fit: MapFit,
    given: MapFit | None,
    test: HeldOut,
    seed: int,
    progress: Progress | None,
) -> dict[str, Any]:
    """The fields of a `Comparison` that depend on how it is judged."""
    trial, posterior = pairing.trial(problem, fit, test, seed, False, progress)
    final = Pool([measure(given, posterior, test, pairing.settings.n_jobs) if given else trial])
    return {
        "posterior": posterior,
        "trials": (trial,),
        "n_folds": 0,
        "held_out": "rows" if test.units is None else "groups",
        "bounds": final.bounds,
        "given_gap": final.gap if given else None,
    }


def _on_folds(
    pairing: Pairing,
    problem: Problem,
    fit: MapFit,
    given: MapFit | None,
    rows: GroupedTable,
    plan: Folds,
    model: Candidate,
    seed: int,
    progress: Progress | None,
) -> dict[str, Any]:
    """As `_on_test_rows`."""
    settings, found, own = pairing.settings, dict[str, Any](), None
    table = HeldOut(rows.data, rows.places, rows.groups)

    @lru_cache(1)
    def own_gaps(posterior: Posterior) -> Measured:
        return measure(fit, thinned(posterior, SCREENING_DRAWS), table, settings.n_jobs)

    def enough(posterior: Posterior) -> bool:
        return has_enough(posterior) or pairing.can_cut_short(posterior, lambda: own_gaps(posterior))

    posterior = draw_posterior(problem, settings, seed, progress, enough)
    if (given or not problem.design.is_linear) and posterior.diagnostics.status != "failed":
        own, few = own_gaps(posterior), thinned(posterior, SCREENING_DRAWS)
        final = Pool([measure(given, few, table, settings.n_jobs) if given else own])
        found["given_gap"] = final.gap if given else None
        pairing = dataclasses.replace(pairing, differs=final.bounds[0] > pairing.tolerance)
    workers = 1 if settings.backend == "pymc" or not problem.closed_form else settings.n_jobs
    trials = plan.run(pairing, model, own.gaps if own else None, workers, child_seed(seed, 1, 0, 0, 0), progress)
    pool = Pool(trials)
    bounds = allowing_for_size(pool.bounds, plan.share)
    if own:
        # A linear model has one mode, so its folds' fits are like the full one.
        usual = [Pool([own]).gap.value if trial.training_gap is None else trial.training_gap for trial in trials]
        bounds = for_final_fit(pool, plan.share, float(pool.shares @ usual), final)
    if problem.design.is_linear and bounds[1] < pairing.tolerance:
        wild, unmasked = wild_rows(rows.data)
        if unmasked > pairing.tolerance:
            bounds, found["wild_rows"] = (bounds[0], unmasked), rows.data.row_labels[wild]
    if plan.held in ("rows", "copies"):
        found["id_columns"], found["serial_correlation"] = find_dependence(fit, rows.data, plan.held == "copies")
    return found | {
        "posterior": posterior,
        "trials": tuple(trials),
        "n_folds": len(plan.splits),
        "held_out": plan.held,
        "bounds": bounds,
    }


def compare(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    test: tuple[Any, Any] | None = None,
    folds: Any = "auto",
    groups: Any = None,
    tolerance: float | None = None,
    seed: int | None = None,
    backend: str = "auto",
    fitter: str | Callable[..., MapFit] = "search",
    chains: int | None = None,
    draws: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    budget: float = 1.0,
    n_jobs: int | None = -1,
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> Comparison:
    """Say whether the posterior predicts differently from the penalised fit.

    Args:
        model: A `Model`, or a `MapFit` or fitted scikit-learn estimator that was fitted to these rows.
        test: Rows to judge on, as (X_test, y_test); y_test may be None. Left out, folds are refitted.
        folds: "auto" judges every row of a linear model, and as many as a network's verdict needs. Or give a number
            of folds, a scikit-learn splitter, or a list of (train, test) positions, all of which are run.
        groups: Each row's group, or the name of a column of X, which then is no feature. Groups are held out whole,
            and errors are computed between them.
        tolerance: The gap, in nats a row, that separates "agree" from "differ". Left out it is 0.02, or less for
            an outcome that is more certain than a fair coin.
        fitter: "search" is `fit_map`; "gd", "momentum" and "adam" are `train`. A function is called as
            fitter(model, rows, seed=seed), where the `Dataset` stands for X and y, so
            `functools.partial(train, ...)` gives full control.
        drop_missing: Leave out training and test rows with missing values, which are otherwise an error.
        budget: A multiple of the default amount of work. Up to 1, a network's chains stop as soon as they have arrived
            and the verdict is settled; above, they go on towards convergence.
        backend, chains, draws, tune, target_accept, n_jobs, progress: As for `sample_posterior`.
    """
    names = "folds groups tolerance backend fitter chains draws tune target_accept budget drop_missing"
    options = changed_options(compare, locals(), names)
    settings = Settings(chains, draws, tune, backend, budget, target_accept, None, n_jobs)
    function_or_none("progress", progress)
    if not callable(fitter):
        choice("fitter", fitter, FITTERS)
    refuse_both("test", test, options)
    model, choose = model if isinstance(model, Tuned) else (model, None)
    model, given = (model.given_model, model) if isinstance(model, MapFit) else (model, None)
    own_groups = None if test is not None and isinstance(X, Dataset) else groups  # a Dataset has no such column
    rows = read_rows(model, X, y, own_groups, drop_missing, sample_weight, given.design.columns.names if given else ())
    data, problem, seed = rows.data, Problem(model, rows.data), seed_or_fresh(seed)
    may_stop_early = draws is None and settings.budget <= 1 and not problem.design.is_linear
    settings = dataclasses.replace(settings, opens_briefly=may_stop_early)
    model, pairing = problem.model, Pairing(settings, fitter, choose_tolerance(tolerance, problem))
    if given is not None:
        check_same_rows(problem, given)
    settings.check(problem)

    with one_blas_thread():
        if test is None:
            plan = Folds.plan(problem, rows, folds, settings, child_seed(seed, 0, 0, 0, 0))
            fit, given = _point_fits(pairing, problem, given, seed, progress)
            found = _on_folds(pairing, problem, fit, given, rows, plan, choose or model, seed, progress)
        else:
            split = given_split("test", test, problem.design, data, groups, drop_missing, False)
            held_out = sampled(split, MOST_JUDGED, seed).judged
            options |= dropped_held_out(held_out.rows.n_dropped)
            fit, given = _point_fits(pairing, problem, given, seed, progress)
            found = _on_test_rows(pairing, problem, fit, given, held_out, seed, progress)
        return Comparison(
            model=model,
            data=data,
            map_fit=fit,
            tolerance=pairing.tolerance,
            least_gain=TRIVIAL_SHARE * choose_tolerance(None, problem),
            seed=seed,
            prior_findings=check_prior(fit, found["posterior"]),
            sensitivity=vary_width(problem, found["posterior"], found["trials"], found["n_folds"], settings, seed),
            misfits=find_misfits(found["posterior"], data),
            options=options,
            versions=dict(library_versions()),
            given_fit=given,
            **found,
        )
