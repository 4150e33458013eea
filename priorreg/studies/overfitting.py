"""Overfitting as John Thompson defines it: a training loss below that of the best model in the family."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, count, function_or_none, seed_or_fresh
from priorreg.comparison.evaluate import evaluate
from priorreg.comparison.inputs import read_rows, refuse_both
from priorreg.comparison.record import changed_options, dropped_held_out
from priorreg.data.splits import Split
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, one_blas_thread
from priorreg.likelihoods import GaussianNoise
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.priors import L2, Flat
from priorreg.results.fitted import Fitted
from priorreg.results.posterior import Posterior
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior
from priorreg.studies.overfitting_axes import Axes, choose_axes
from priorreg.studies.overfitting_result import Losses, Overfitting
from priorreg.training.descent import descend_problem
from priorreg.training.rules import RULES
from priorreg.training.search import find_mode
from priorreg.training.steps import TrainingState

#: The points kept of each path, evenly in the logarithm of the step, and the draws shown of a posterior.
N_POINTS, N_CLOUD = 200, 400


def _descend(steps: Array, settings: dict[str, Any], problem: Problem, _: Split, seed: int) -> Array:
    """The parameters at each of the given steps."""
    wanted, kept = set(steps.tolist()), []

    def keep(state: TrainingState) -> bool:
        if state.step in wanted:
            kept.append(state.parameters.copy())
        return len(kept) == len(steps)

    n_steps = int(steps[-1]) + 1
    descend_problem(problem, seed, steps=n_steps, callback=keep, record_every=max(1, n_steps // 50), **settings)
    return np.array(kept)


def _best_in_family(model: Model, axes: Axes, seed: int, n_jobs: int | None) -> Losses:
    """The function closest to the true means. A network keeps a faint penalty so that its weights stay finite."""
    prior = L2(1e-7 * axes.held_out.n_rows) if model.function.hidden else Flat()
    noise = GaussianNoise(sd=axes.variance**0.5)
    free = dataclasses.replace(model, prior=prior, bias_prior=None, intercept_prior=Flat(), likelihood=noise)
    return axes.of_fit(find_mode(Problem(free, axes.held_out), seed, starts=32, n_jobs=n_jobs))


def _checked_fits(fits: Any, posterior: Any, axes: Axes) -> dict[str, Fitted]:
    if not isinstance(fits, Mapping) or not all(isinstance(fit, Fitted) for fit in fits.values()):
        raise InputError(f"fits is {fits!r}; give a dictionary from names to fits or posteriors.")
    if not isinstance(posterior, bool | Posterior):
        raise InputError(f"posterior is {posterior!r}; give True, False or a Posterior.")
    named = {"posterior mean": posterior, **fits} if isinstance(posterior, Posterior) else fits
    for name, fit in named.items():
        if fit.n_rows != axes.training.n_rows:
            raise InputError(
                f"{name} was fitted to {fit.n_rows} rows, but {axes.training.n_rows} are training rows here; "
                "give the rows that it was fitted to, and others as validation=(X, y)."
            )
        fit.design.features(axes.training)
    return {str(name): fit for name, fit in fits.items()}


def trace_overfitting(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    validation: tuple[Any, Any] | None = None,
    truth: tuple[Any, Any, float] | None = None,
    folds: Any = 4,
    groups: Any = None,
    paths: int = 4,
    steps: int = 20_000,
    method: str = "gd",
    step_size: float | None = None,
    posterior: bool | Posterior = True,
    fits: Mapping[str, Fitted] | None = None,
    seed: int | None = None,
    n_jobs: int | None = -1,
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> Overfitting:
    """Place search paths, the mode and the posterior on a diagram of expected loss against training loss.

    Args:
        validation: Held-out (X, y). With neither this nor `truth`, the last of `folds` is held out.
        folds, groups: As for `compare`.
        truth: For a simulation: (X, the true mean at each row, the noise sd). The expected loss is then exact,
            and the family's best model is found by fitting those means.
        paths, steps: How many times to run `train`, and for how long.
        method, step_size: As for `train`.
        posterior: Whether to draw the model's posterior, or a posterior of the same rows to show instead.
        fits: More fits of the same rows to mark, by name.
        n_jobs, drop_missing, progress: As for `fit_map`.
    """
    names = "folds groups paths steps method step_size drop_missing validation truth posterior fits"
    options = changed_options(trace_overfitting, locals(), names)
    refuse_both("validation", truth if validation is None else validation, options)
    function_or_none("progress", progress)
    seed, settings, notes = seed_or_fresh(seed), Settings(n_jobs=n_jobs), []
    kept = np.unique(np.append(0, np.geomspace(1, count("steps", steps), N_POINTS).round())).astype(int)
    descent = {"method": choice("method", method, RULES), "step_size": step_size}
    rows = read_rows(model, X, y, groups, drop_missing, sample_weight)
    model = model.suited_to(rows.data)
    axes = choose_axes(model, rows, validation, truth, folds, groups, child_seed(seed, 0), drop_missing)
    if validation is not None or truth is not None:
        options |= dropped_held_out(axes.held_out.n_dropped)
    marked = _checked_fits({} if fits is None else fits, posterior, axes)
    problem = Problem(model, axes.training)
    if posterior is True:
        try:
            settings.check(problem)
        except ImproperPosteriorError as error:
            posterior = False
            notes.append("There is no cloud of draws. " + str(error))

    with one_blas_thread():
        models, whole, label = (
            [model] * count("paths", paths),
            Split(axes.training, None, None),
            f"Following {paths} search paths",
        )
        walked = evaluate(
            models, [whole], partial(_descend, kept, descent), child_seed(seed, 1), n_jobs, progress, label
        )
        visited = np.concatenate([path for (path,) in walked])
        marked = {"MAP fit": find_mode(problem, seed, n_jobs=n_jobs, progress=progress)} | marked
        drawn = draw_posterior(problem, settings, seed, progress) if posterior is True else posterior or None
        status, cloud = drawn.diagnostics.status if drawn else None, None
        if drawn and status != "failed":
            marked.setdefault("posterior mean", drawn)
            cloud = axes.of_draws(drawn.design, drawn.flat_draws[:: -(-len(drawn.flat_draws) // N_CLOUD)])
        if drawn and status != "converged":
            notes.append(f"The posterior did not converge. {drawn.diagnostics}")

        points, marks = axes.of_draws(problem.design, visited), {key: axes.of_fit(fit) for key, fit in marked.items()}
        lowest = int(points.expected.argmin())
        best = best_fitted = Losses(float(points.training[lowest]), float(points.expected[lowest]))
        if truth is None:
            is_tied = axes.tied_with(problem.design, visited, lowest, marked.values())
            tied = np.append(points.training, [mark.training for mark in marks.values()])[is_tied]
            notes.append("The best fitted model stands in for the best of the family, which is unknown.")
        else:
            best = min(best, _best_in_family(model, axes, seed, n_jobs), key=lambda losses: losses.expected)
            tied = np.array([best.training])

    by_path = zip(points.training.reshape(paths, -1), points.expected.reshape(paths, -1), strict=True)
    return Overfitting(
        model=model,
        data=axes.training,
        seed=seed,
        options=options,
        expected_name="validation" if truth is None else "expected",
        paths=tuple(Losses(*pair, kept) for pair in by_path),
        best_fitted=best_fitted,
        best_path=lowest // len(kept),
        best_step=int(kept[lowest % len(kept)]),
        best=best,
        threshold_range=(float(tied.min()), float(tied.max())),
        cloud=cloud,
        posterior_status=status,
        marks=marks,
        notes=tuple(notes),
    )
