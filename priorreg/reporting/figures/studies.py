"""Sweeps, tables of priors and the overfitting diagram."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from priorreg.arrays import Array
from priorreg.comparison.estimates import MARGIN
from priorreg.errors import InputError
from priorreg.model.smoothing import bends_of
from priorreg.reporting.figures.canvas import axes_for, entry, finish, name_rows, some, thinned
from priorreg.reporting.figures.style import (
    AMBER,
    BLUE,
    DOTS,
    GREEN,
    GREY,
    GUIDE,
    INK,
    LINES,
    MARKS,
    ORANGE,
    PINK,
    SKY,
    changed,
)
from priorreg.reporting.model_words import Coefficients, listed_weights, scaled_terms, usable
from priorreg.reporting.parts import MODE, POSTERIOR
from priorreg.reporting.study_words import FITS, mark_name
from priorreg.results.fitted import Fitted
from priorreg.studies.overfitting_result import Overfitting
from priorreg.studies.prior_table import PriorTable
from priorreg.studies.sweep_result import Sweep

#: The terms that a path plot names, each with a colour and a dash of its own, and how many more it draws in grey.
NAMED_PATHS = ((INK, "-"), (GREEN, "--"), (PINK, "-."), (AMBER, "-"), (SKY, (0, (1, 1))), ("#6a3d9a", (0, (6, 2))))
MOST_PATHS = 60


def _along_values(ax: Axes, sweep: Sweep, criterion: str | None, label: str, columns: int = 3) -> Axes:
    """Lay out the values, and shade those that a criterion cannot tell from its best."""
    values, above_zero = sweep.values, sweep.values[sweep.values > 0]
    if len(above_zero) > 1 and values[0] >= 0 and above_zero[-1] > 20 * above_zero[0]:
        if values[0]:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(above_zero[0])))
        ax.locator_params(axis="x", numticks=6)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    if choice := sweep.choices.get(criterion) if criterion else sweep.choice:
        ax.axvspan(choice.low, choice.high, color=GREY, alpha=0.15, linewidth=0)
        ax.axvline(choice.best, **GUIDE)
    return finish(
        ax,
        f"{sweep.quantity.capitalize()} (larger is {'stronger' if sweep.larger_is_stronger else 'weaker'})",
        label,
        columns,
    )


def _with_band(ax: Axes, values: Array, mean: Array, error: Array, name: str, label: str) -> None:
    ax.plot(values, mean, label=label, marker=MARKS[name]["marker"], markersize=3.5, **LINES[name])
    ax.fill_between(values, mean - error, mean + error, color=LINES[name]["color"], alpha=0.12, linewidth=0)


def plot_sweep_errors(sweep: Sweep, *, ax: Axes | None = None) -> Axes:
    """Training error, the mode's cross-validated error and the posterior's leave-one-out error, ± one error."""
    ax = axes_for(ax, sweep, Sweep)
    ax.plot(sweep.values, sweep.training_error, ".:", color=INK, markersize=3, label="Training")
    if sweep.cv_error is not None and sweep.cv_se is not None:
        _with_band(ax, sweep.values, sweep.cv_error, sweep.cv_se, MODE, f"{MODE}, CV")
    if sweep.loo is not None:
        _with_band(ax, sweep.values, sweep.loo.error, sweep.loo.error_se, POSTERIOR, f"{POSTERIOR}, LOO")
    low, high = ax.dataLim.intervaly
    if high > 1000 * low > 0 and high > 30 * sweep.training_error.max():  # one wild fit would flatten the rest
        ax.set_yscale("log")
    return _along_values(ax, sweep, None, sweep.error_name.capitalize(), 2)


def plot_sweep_scores(sweep: Sweep, *, ax: Axes | None = None) -> Axes:
    """The posterior's leave-one-out log score. Values at which it is unreliable are ringed."""
    ax = axes_for(ax, sweep, Sweep)
    if (loo := sweep.loo) is None:
        raise InputError("This sweep has no posteriors; run it with posterior=True and proper priors.")
    _with_band(ax, sweep.values, loo.log_score, loo.log_score_se, POSTERIOR, POSTERIOR)
    if (doubted := ~loo.reliable & np.isfinite(loo.log_score)).any():
        ax.plot(sweep.values[doubted], loo.log_score[doubted], "o", color=INK, fillstyle="none", label="Unreliable")
    return _along_values(ax, sweep, "loo", "Leave-one-out log score")


def plot_sweep_evidence(sweep: Sweep, *, ax: Axes | None = None) -> Axes:
    """The log evidence at each value."""
    ax = axes_for(ax, sweep, Sweep)
    if "evidence" not in sweep.choices:
        raise InputError("This sweep has no evidence, since its priors are flat.")
    ax.plot(sweep.values, sweep.log_evidence, ".-", color=INK)
    return _along_values(ax, sweep, "evidence", "Log evidence")


def plot_sweep_sizes(sweep: Sweep, *, ax: Axes | None = None) -> Axes:
    """The mode's effective number of parameters, and its non-zero weights or live nodes."""
    ax = axes_for(ax, sweep, Sweep)
    ax.plot(sweep.values, sweep.n_effective, label="Effective parameters", **LINES[MODE])
    if sweep.model.function.hidden:
        ax.plot(sweep.values, sweep.live_nodes.sum(axis=1), ".-", color=INK, label="Live nodes")
    else:
        ax.plot(sweep.values, sweep.n_nonzero, ".-", color=INK, label="Non-zero weights")
    ax.set_ylim(bottom=0)
    return _along_values(ax, sweep, None, "Size of the penalised fit")


def _path_terms(fit: Fitted, inputs: Any) -> Coefficients:
    """The scaled weights, with those of a curve replaced by its sd over these rows."""
    (names, values), listed = scaled_terms(fit), listed_weights(fit)
    names, values, weights = [names[i] for i in listed], values[:, listed], fit.design.unpack(fit.flat_draws)[0][0]
    for bends in bends_of(fit.design):
        own = [bends.line, *bends.terms]
        names.append(f"sd of {bends.name}")
        values = np.column_stack([values, (inputs[:, own] @ weights[:, own]).std(axis=1).max(axis=1)])
    return Coefficients(names, values)


def plot_sweep_paths(sweep: Sweep, *, posterior: bool = False, ax: Axes | None = None) -> Axes:
    """Each weight of a linear model, on scaled data: the mode, or with `posterior` its mean and 90% interval."""
    ax = axes_for(ax, sweep, Sweep)
    if sweep.model.function.hidden:
        raise InputError("Only linear and polynomial models have coefficient paths; use plot_sweep_sizes.")
    if posterior and not any(map(usable, sweep.posteriors)):
        raise InputError("This sweep has no posteriors; run it with posterior=True and proper priors.")
    inputs = sweep.design.basis.transform(sweep.data.X[some(sweep.data.n_rows)])
    names = _path_terms(sweep.fits[0], inputs).names
    paths = np.vstack([_path_terms(fit, inputs).values for fit in sweep.fits])
    order = np.argsort(-np.abs(paths).mean(axis=0), kind="stable")[:MOST_PATHS]
    paths, ends = paths[:, order], np.full((2, len(paths), len(order)), np.nan)
    for index, each in enumerate(map(usable, sweep.posteriors) if posterior else ()):
        paths[index] = np.nan
        if each:
            draws = _path_terms(thinned(each, 1000), inputs).values[:, order]
            paths[index], ends[:, index] = draws.mean(axis=0), np.quantile(draws, [0.05, 0.95], axis=0)
    ax.axhline(0, **GUIDE)
    ax.plot(sweep.values, paths[:, len(NAMED_PATHS) :], color=GREY, linewidth=0.6, alpha=0.6)
    for rank, (term, (colour, dash)) in enumerate(zip(order, NAMED_PATHS, strict=False)):
        ax.plot(sweep.values, paths[:, rank], color=colour, linestyle=dash, label=entry(names[term]))
        if posterior:
            ax.fill_between(sweep.values, *ends[..., rank], color=colour, alpha=0.15, linewidth=0)
    return _along_values(ax, sweep, None, f"{POSTERIOR if posterior else MODE}, on scaled data")


def plot_prior_table(table: PriorTable, *, ax: Axes | None = None) -> Axes:
    """Each fit's held-out log score minus the best one's, with two paired standard errors."""
    ax = axes_for(ax, table, PriorTable)
    names = list(dict.fromkeys(line.name for line in table.lines))
    ax.axvline(0, **GUIDE)
    for (fit, name), nudge in zip(FITS.items(), (-0.15, 0.15), strict=True):
        if lines := [line for line in table.lines if line.fit == fit]:
            value, error = np.transpose([line.log_score_difference for line in lines])
            places = [names.index(line.name) + nudge for line in lines]
            ax.hlines(places, value - MARGIN * error, value + MARGIN * error, MARKS[name]["color"])
            ax.plot(value, places, label=name, **MARKS[name])
    name_rows(ax, names, 32)
    return finish(ax, "Log score minus the best", "")


def plot_overfitting(result: Overfitting, *, ax: Axes | None = None) -> Axes:
    """Expected loss against training loss. Models to the left of the threshold overfit.

    The view is of the models near the best one; search paths enter it from the upper right.
    """
    ax = axes_for(ax, result, Overfitting)
    for index, path in enumerate(result.paths):
        ax.plot(path.training, path.expected, color=GREY, linewidth=0.9, label=None if index else "Search paths")
    points, ceiling = [result.best, result.best_fitted, *result.marks.values()], 3 * result.best.expected
    seen = [(point.training, min(point.expected, ceiling)) for point in points]
    seen += [(path.training[-1], min(path.expected[-1], ceiling)) for path in result.paths]
    if cloud := result.cloud:
        shown = some(len(cloud.training))
        ax.plot(
            cloud.training[shown], cloud.expected[shown], color=SKY, label="Posterior draws", **changed(DOTS, alpha=0.5)
        )
        seen += np.quantile([cloud.training, cloud.expected], [0.01, 0.97], axis=1).tolist()
    ax.axvline(result.threshold, color=INK, linewidth=1, linestyle=":", label="Threshold")
    ax.axvspan(*result.threshold_range, color=GREY, alpha=0.15, linewidth=0)
    ax.plot(*seen[0], "*", color=INK, markersize=11, label="Best model", zorder=5)
    if seen[1] != seen[0]:
        ax.plot(*seen[1], "*", color=GREY, markeredgecolor=INK, markersize=11, label="Best fitted model", zorder=5)
    own = {"MAP fit": ("X", ORANGE), "posterior mean": ("o", BLUE)}
    others = zip(cycle("s^DvP"), cycle((GREEN, PINK, AMBER)))
    for name, mark in result.marks.items():
        marker, colour = own.get(name) or next(others)
        style: dict[str, Any] = {"color": colour, "markersize": 10, "markeredgecolor": "white", "zorder": 6}
        if name == "MAP fit":  # it often lies on the posterior mean, which must still show
            style |= {"markersize": 7, "markeredgewidth": 0.5, "zorder": 7}
        label = entry(mark_name(name)) + f" (off the scale, at {mark.expected:.3g})" * int(mark.expected > ceiling)
        ax.plot(mark.training, min(mark.expected, ceiling), marker, label=label, **style)
    low, high = np.min(seen, axis=0), np.max(seen, axis=0)
    reach = np.maximum(high - low, np.abs(high) / 10)
    ax.set(xlim=(low[0] - 0.15 * reach[0], high[0] + 0.3 * reach[0]))
    ax.set(ylim=(low[1] - 0.15 * reach[1], high[1] + 0.3 * reach[1]))
    return finish(ax, f"Training loss ({result.error_name})", f"{result.expected_name.capitalize()} loss")
