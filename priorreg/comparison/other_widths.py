"""The posterior under a narrower and a wider prior, by importance weights or by refits."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.estimates import Averaging, Estimate
from priorreg.comparison.judged import Trial, thinned
from priorreg.comparison.sensitivity import FACTORS, Sensitivity
from priorreg.data import Dataset
from priorreg.data.splits import at_most
from priorreg.jobs import child_seed
from priorreg.model.problem import Problem
from priorreg.priors.widening import widened
from priorreg.results.fitted import log_mean_exp
from priorreg.results.posterior import Posterior
from priorreg.results.summary import INTERCEPT, effects
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior

N_DRAWS, N_ROWS, N_EFFECTS = 400, 250, 6
#: Importance weights are reliable if they leave this share of the draws effective; and so, for this share of the rows,
#: must those for leaving a row out.
LEAST_SHARE, MOST_ROWS_SHARE = 0.25, 0.9
#: Two refits of two short chains, each with this share of the budget, cost little beside so many folds.
LEAST_FOLDS, REFIT_BUDGET = 3, 0.07
#: A refit serves if its R-hat is below this.
MOST_R_HAT = 1.1


class _Draws(NamedTuple):
    """Of effects (draw, term) and of the log density of rows (draw, row)."""

    effects: Array
    log_densities: Array


def _log_ratios(posterior: Posterior, other: Problem, factor: float) -> Array:
    """Of the other's priors, with each learned width's own prior moved by the factor, over the posterior's own."""
    layout, theta = posterior.layout, posterior.flat_draws
    log_scales = layout.log_scales_of(posterior.learned, (len(theta),))
    old, new = layout.unit_penalty, other.unit_penalty
    if (new.low < old.low).any() or (new.high > old.high).any():  # no draw has been where it reaches
        return np.full(len(theta), -np.inf)
    changes = new.energy(theta) - old.energy(theta)
    ratios = -(changes * np.exp(layout.to_parameters(layout.powers * log_scales))).sum(axis=1)
    moved = log_scales.copy()
    for block in layout.blocks.values():
        if block.scales and not block.is_bias:
            moved[:, block.scales[0].index.ravel()] -= math.log(factor)
    density = layout.scale_densities.log_density
    ratios += (density(moved) - density(log_scales)).sum(axis=1)
    return np.where(((theta >= new.low) & (theta <= new.high)).all(axis=1), ratios, -np.inf)


def _resampled(log_ratios: Array) -> Array | None:
    """The positions of as many equally weighted draws, unless the weights are too uneven."""
    if not np.isfinite(log_ratios.max()):
        return None
    weights, n = np.exp(log_ratios - log_ratios.max()), len(log_ratios)
    weights /= weights.sum()
    is_reliable = 1 / (weights @ weights) >= LEAST_SHARE * n
    return np.searchsorted(weights.cumsum(), (np.arange(n) + 0.5) / n) if is_reliable else None


def _left_out_scores(log_densities: Array) -> Array | None:
    """Of each training row under the other rows' posterior, by truncated importance sampling."""
    weights, n = np.exp(log_densities.min(axis=0) - log_densities), len(log_densities)
    weights /= weights.mean(axis=0)
    if (np.square(weights).mean(axis=0) < 1 / LEAST_SHARE).mean() < MOST_ROWS_SHARE:
        return None
    weights = weights.clip(1e-300, math.sqrt(n))
    return log_mean_exp(log_densities + np.log(weights / weights.mean(axis=0)))


def _score_changes(found: list[_Draws], rows: Dataset, are_new: bool, are_counted: bool) -> tuple[Estimate, ...]:
    narrow, own, wide = ((log_mean_exp if are_new else _left_out_scores)(each.log_densities) for each in found)
    if narrow is None or own is None or wide is None:
        return ()
    over_rows = Averaging(rows.n_rows, rows.weights if are_counted else None)
    return over_rows.estimate(narrow - own), over_rows.estimate(wide - own)


def vary_width(
    problem: Problem, posterior: Posterior, trials: tuple[Trial, ...], n_folds: int, settings: Settings, seed: int
) -> Sensitivity:
    """By importance weights where they are reliable, and else by refits, if those cost little beside the folds."""
    model, design = problem.model, problem.design
    if not problem.closed_form:
        return Sensitivity("own_prior")
    if posterior.diagnostics.status != "converged":
        return Sensitivity("unconverged")
    is_learned = any(block.scales and not block.is_bias for block in problem.blocks.values())
    if not is_learned and replace(model, prior=widened(model.prior, FACTORS[0])) == model:
        return Sensitivity("flat")
    is_cheap = posterior.route == "exact" or len(trials) >= LEAST_FOLDS
    can_refit = design.is_linear and settings.backend != "pymc" and is_cheap
    draws = min(settings.draws or N_DRAWS, N_DRAWS // 2)
    cheap = replace(settings, chains=2, draws=draws, budget=settings.budget * REFIT_BUDGET)
    own, sources = thinned(posterior, N_DRAWS), []
    for factor in FACTORS:
        other, source = problem.with_priors(replace(model, prior=widened(model.prior, factor))), own
        kept = _resampled(_log_ratios(own, other, factor))
        if kept is None and can_refit and other.model != model:
            source = draw_posterior(other, cheap, child_seed(seed, 2, 0, 0, 0))
            serves = source.diagnostics.status != "failed" and (source.diagnostics.r_hat or 1) < MOST_R_HAT
            kept = _resampled(_log_ratios(source, other, factor)) if serves else None
        if kept is None:
            return Sensitivity("costly")
        sources.append((source, kept))

    are_new = not n_folds and trials[0].y is not None
    rows = design.encoded(trials[0].features, trials[0].y) if are_new else problem.data
    rows = rows.take(at_most(N_ROWS, rows.n_rows, seed))
    measured = {}
    for source in {source for source, _ in sources}:
        by_term = effects(source, None, problem.data, levels=False)
        by_term = {term: draws for term, draws in by_term.items() if not term.startswith(INTERCEPT)}
        of_terms = np.reshape(list(by_term.values()), (-1, len(source.flat_draws))).T
        measured[source] = _Draws(of_terms, source.log_likelihood(rows).reshape(-1, rows.n_rows))
    found = [_Draws(*(part[kept] for part in measured[source])) for source, kept in sources]
    sureness = np.abs(found[1].effects.mean(axis=0)) / (found[1].effects.std(axis=0) + 1e-300)
    main = np.sort(np.argsort(-sureness, kind="stable")[:N_EFFECTS])
    chosen = [each.effects[:, main] for each in found]
    return Sensitivity(
        "weights" if len(measured) == 1 else "refits",
        tuple(np.array(list(by_term), object)[main]),
        np.array([[each.mean(axis=0), each.std(axis=0), *np.quantile(each, [0.05, 0.95], axis=0)] for each in chosen]),
        _score_changes(found, rows, are_new, design.mean_weight is None),
    )
