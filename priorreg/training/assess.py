"""Judging whether parameters are a mode, and recording them as a `MapFit`."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.advice import Argument, Either, advise, sentences
from priorreg.arrays import Array
from priorreg.errors import ConvergenceWarning, FitError, InputError
from priorreg.jobs import one_blas_thread
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.model.propriety import PROPER_PRIOR, separated, separating_terms, without_anchored
from priorreg.model.smoothing import bends_of
from priorreg.results.map_fit import MapFit, is_long_network
from priorreg.training.evidence import Evidence
from priorreg.training.objective import Objective

#: A fit has converged when no more than this many nats of log posterior are left to gain.
TOLERANCE = 1e-3
#: The same where the likelihood has kinks, and the test is how much further descent gains.
KINKED_TOLERANCE = 0.02
#: On a long table a network may instead leave this many nats a row, which its predictions hardly feel.
ROW_TOLERANCE = 1e-4
PROBE_STEPS = 300
NO_MODE = advise(
    "The given weights are no mode. Likely causes are too few iterations, other rows, or row weights, which a fitted "
    "model does not record; give those as {}.",
    Argument("sample_weight"),
)


def _probe(objective: Objective, theta: Array) -> float:
    """The gain from descending afresh after a nudge, which also tips a fit off a saddle."""
    penalty = objective.problem.unit_penalty
    nudged = np.clip(theta + 1e-5 * np.random.default_rng(0).standard_normal(len(theta)), penalty.low, penalty.high)
    return objective.value(theta) - objective.descend(nudged, PROBE_STEPS, 1e-10)[1]


def history_of(problem: Problem, path: list[Array], log_scales: Array) -> dict[str, Array]:
    """The loss and penalty per row at each point of a path."""
    loss, penalty = np.transpose([problem.losses(theta, log_scales) for theta in path]) / problem.n_rows
    return {"step": np.arange(len(path)), "loss": loss, "penalty": penalty}


def record_fit(evidence: Evidence, theta: Array, *, probe: bool = False, **details: Any) -> MapFit:
    """Test parameters at the learned values of the evidence's objective. `details` are `MapFit` fields."""
    objective, problem = evidence.objective, evidence.problem
    log_scales, design = objective.log_scales, problem.design
    if not np.isfinite(theta).all() or not math.isfinite(objective.value(theta)):
        raise FitError("The objective is not finite. Scale the data, or narrow the prior.")
    theta = problem.with_centred_intercepts(theta) if details["method"] == "given" else without_anchored(problem, theta)
    theta = theta + 0.0  # adding zero turns -0.0 into 0.0
    curvature = objective.curvature(theta)
    evidence.measure(theta, curvature)
    if ((theta < problem.unit_penalty.low) | (theta > problem.unit_penalty.high)).any():
        excess = math.inf
    elif objective.has_kinks:
        excess = _probe(objective, theta)
    else:
        excess = objective.newton(theta, curvature, damping=0.0 if design.is_linear else 1e-9)[1]
        if problem.coupled or (probe and not design.is_linear):
            excess = max(excess, _probe(objective, theta))
    notes, advice = details.pop("notes", ()), _advice(problem, details["method"])
    if design.is_linear and (terms := separating_terms(problem)):
        excess, advice = math.inf, PROPER_PRIOR + "."
        notes += (f"{separated(problem).capitalize()} by {', '.join(terms)} under a flat prior, so no mode exists.",)
    if reason := objective.spike(theta):
        excess, notes = math.inf, (*notes, reason)
    if problem.own_scale and log_scales[problem.own_scale.index] <= evidence.least_log_sd:
        notes += ("The learned noise sd collapses to zero, since the function fits most targets exactly.",)
    loss, penalty = problem.losses(theta, log_scales)
    if math.isfinite(excess) and problem.likelihood.is_loss_positive:
        excess = min(excess, (loss + abs(penalty)) / problem.loss_per_nat(log_scales))
    tolerance = KINKED_TOLERANCE if objective.has_kinks else TOLERANCE
    if is_long_network(design, problem.n_rows):
        tolerance = ROW_TOLERANCE * problem.n_rows
    converged = bool(excess <= tolerance)
    return MapFit(
        model=problem.fixed_model(log_scales),
        given_model=problem.model,
        design=design,
        parameters=theta,
        scale_priors=problem.scale_priors,
        learned=problem.learned(log_scales),
        n_rows=problem.n_rows,
        loss=loss,
        penalty=penalty,
        converged=converged,
        advice="" if converged else advice,
        excess=max(excess, 0.0),
        subgradient=-objective.subgradient(theta),
        n_effective=evidence.n_effective,
        degrees_of_freedom={
            curve.name: float(design.unpack(evidence.determined)[0][0][[curve.line, *curve.terms]].sum())
            for curve in bends_of(design)
        },
        log_evidence=evidence.log_evidence,
        notes=notes,
        **details,
    )


def _advice(problem: Problem, method: str) -> str:
    """What can bring parameters closer to a mode that exists."""
    if method != "search":
        finish = Either("Finish with fit_map(start=fit)", "Use `--fitter search`")
        return advise("{}{}.", finish, "" if method == "given" else Either(", or give more `steps`"))
    if problem.design.is_linear:  # its solver has no budget
        return "Scale the data, or narrow the prior."
    return advise("Raise {}, or narrow the prior if weights are growing without end.", Argument("budget"))


def warn_if_unconverged(fit: MapFit) -> MapFit:
    if not fit.converged:
        reason = " ".join(fit.notes) if math.isinf(fit.excess) else f"About {fit.excess:.2g} nats are left to gain."
        warnings.warn(sentences("The fit is not at a mode.", reason, fit.advice), ConvergenceWarning, stacklevel=3)
    return fit


def check_same_rows(problem: Problem, fit: MapFit) -> None:
    """Refuse a table that the fit was not made on."""
    same = fit.design.sizes == problem.design.sizes and fit.n_rows == problem.n_rows
    if same:
        outputs = problem.design.outputs(fit.parameters, problem.X)
        loss = problem.loss(outputs, np.log(fit.likelihood_scales[0]).repeat(problem.n_scales))
        same = math.isclose(loss, fit.loss, rel_tol=1e-6, abs_tol=1e-9)
    if not same:
        raise InputError("The fit was made on other rows than X and y; give the rows that it was fitted to.")


def record_given(problem: Problem, theta: Array, notes: tuple[str, ...] = ()) -> MapFit:
    """A `MapFit` for parameters found elsewhere, with any learned values set by the evidence there."""
    with one_blas_thread():
        evidence = Evidence(Objective(problem, problem.typical_log_scales))
        evidence.settle(theta)
        history = history_of(problem, [theta], evidence.objective.log_scales)
        return record_fit(evidence, theta, probe=True, history=history, method="given", seed=None, notes=notes)


def explained(fit: MapFit) -> MapFit:
    """A user's weights, with the likely causes among their notes if they are no mode."""
    return fit if fit.converged or math.isinf(fit.excess) else replace(fit, notes=(*fit.notes, NO_MODE))


def from_weights(
    model: Model, X: Any, y: Any, weights: Any, biases: Any = None, *, sample_weight: Any = None
) -> MapFit:
    """A `MapFit` that holds weights from anywhere. Its `.converged` says whether they are a mode.

    `weights` and `biases` are lists by layer, shapes (in, out) and (out,), on the model's scaled problem.
    """
    problem = bind(model, X, y, sample_weight=sample_weight)
    return explained(record_given(problem, problem.design.pack(weights, biases)))
