"""The effects under both fits, and under other widths of the prior."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.reporting.effect_words import Effects
from priorreg.reporting.figures.canvas import axes_for, finish, literal, name_rows
from priorreg.reporting.figures.style import BLUE, GREEN, GUIDE, MARKS, PINK, changed
from priorreg.reporting.parts import MODE, POSTERIOR
from priorreg.results.summary import typical_steps


def _label(ax: Axes, result: Comparison, terms: Any) -> Axes:
    ax.axvline(0, **GUIDE)
    name_rows(ax, list(terms))
    likelihood = result.model.likelihood
    if likelihood.scales_target:
        return finish(ax, f"Effect on {literal(result.data.target, 24)}", "")
    return finish(
        ax, f"Effect, in {'log odds' if likelihood.has_classes else likelihood.coefficient_meaning(None)}", ""
    )


def plot_coefficients(result: Comparison, *, most: int = 20, ax: Axes | None = None) -> Axes:
    """The largest effects, for one sd of a number or a change of level: the mode, and the posterior's 90% interval."""
    ax = axes_for(ax, result)
    found = Effects.of(result).without_curves()
    if not (steps := found.leading(most)):
        raise InputError(
            "Every term of this model is a random intercept or part of a curve; use plot_fits or plot_curve."
        )
    modes, places = np.array([found.modes[term][0] * step for term, step in steps.items()]), np.arange(len(steps))
    zero = modes == 0
    ax.plot(modes[~zero], places[~zero] - 0.15, label=MODE, markersize=5, **MARKS[MODE])
    if zero.any():
        hollow = changed(MARKS[MODE], marker="s", markerfacecolor="white", markersize=5)
        ax.plot(modes[zero], places[zero] - 0.15, label="Exactly 0", **hollow)
    if found.draws:
        draws = np.column_stack([found.draws[term] * step for term, step in steps.items()])
        ax.hlines(places + 0.15, *np.quantile(draws, [0.05, 0.95], axis=0), color=BLUE, linewidth=1.4)
        ax.plot(draws.mean(axis=0), places + 0.15, label=POSTERIOR, markersize=5, **MARKS[POSTERIOR])
    return _label(ax, result, steps)


def plot_sensitivity(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """The posterior's main effects, as in `plot_coefficients`, at a third, once and three times the prior's width."""
    ax = axes_for(ax, result)
    if (found := result.sensitivity) is None or found.effects is None or not found.terms:
        raise InputError("This comparison has no effects under other widths of the prior; see its checks.")
    steps = typical_steps(result.posterior, found.terms, result.data)
    looks = (("A third", GREEN, "v"), ("As given", BLUE, "o"), ("Three times", PINK, "^"))
    for shift, (name, colour, marker), (mean, _, low, high) in zip(
        (-0.22, 0, 0.22), looks, found.effects * steps, strict=True
    ):
        places = np.arange(len(steps)) + shift
        ax.hlines(places, low, high, color=colour, linewidth=1.4)
        ax.plot(mean, places, marker, color=colour, label=name, markersize=5)
    return _label(ax, result, found.terms)
