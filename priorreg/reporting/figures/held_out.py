"""The gap, the scores and the calibration on the judged rows."""

import numpy as np
from matplotlib.axes import Axes

from priorreg.comparison.calibration import coverage, reliability
from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.reporting.figures.canvas import axes_for, finish, literal, some
from priorreg.reporting.figures.style import BLUE, DOTS, GREY, GUIDE, INK, LINES, MARKS, ORANGE, changed
from priorreg.reporting.parts import MODE, POSTERIOR


def _require(result: Comparison, *, targets: bool) -> None:
    if result.has_failed:
        raise InputError("Sampling failed, so the fits cannot be compared; see the result's checks.")
    if targets and result.rows.y is None:
        raise InputError("This plot needs held-out targets; give test=(X_test, y_test), or leave test out.")


def plot_gaps(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each judged row's gap against the tolerance: along the feature if there is one, else largest first."""
    ax = axes_for(ax, result)
    _require(result, targets=False)
    gaps = np.maximum(result.rows.gaps, 0)
    order = np.argsort(-gaps, kind="stable")
    ranks = np.union1d(np.arange(min(len(gaps), 50)), some(len(gaps)))
    if result.data.columns.levels == (None,):
        x, label = result.rows.features[order[ranks], 0], literal(result.map_fit.feature_names[0])
    else:
        x, label = ranks + 1, "Judged rows, largest gap first"
    ax.plot(x, gaps[order[ranks]], color=GREY, label="One row", clip_on=False, **DOTS)
    ax.axhline(result.gap, color=INK, linewidth=1.4, label="Mean gap")
    ax.axhline(result.tolerance, color=INK, linewidth=1.2, linestyle=":", label="Tolerance")
    if gaps.max() > 30 * max(result.tolerance, np.median(gaps)):
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(result.tolerance)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.locator_params(axis="y", numticks=6)
        ax.set_ylim(top=3 * gaps.max())
    ax.set_ylim(bottom=0)
    return finish(ax, label, "Gap (nats)")


def plot_score_gain(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """A histogram of the posterior's held-out log score minus the penalised fit's, with the mean."""
    ax = axes_for(ax, result)
    _require(result, targets=True)
    gains = result.rows.posterior.log_score - result.rows.map.log_score  # type: ignore[operator]
    gains = gains[np.isfinite(gains)]
    width = np.ptp(np.append(gains, 0)) / 30 or 1.0
    bins = np.floor(gains / width).astype(int)
    for name, colour, side in ((MODE, ORANGE, bins[bins < 0]), (POSTERIOR, BLUE, bins[bins >= 0])):
        if side.size:
            counts = np.bincount(side - side.min())
            edges = (side.min() + np.arange(len(counts) + 1)) * width
            ax.stairs(counts, edges, fill=True, color=colour, alpha=0.75, label=f"{name} wins")
    ax.axvline(gains.mean(), color=INK, linewidth=1.4, label="Mean")
    ax.locator_params(axis="y", integer=True)
    return finish(ax, "Log score, posterior minus penalised fit", "Judged rows")


def plot_calibration(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """How often intervals of each level hold the target, or how often probabilities come true."""
    ax = axes_for(ax, result)
    rows = result.rows
    if rows.y is None:
        _require(result, targets=True)
    assert rows.y is not None
    sides = {MODE: rows.map} | ({} if result.has_failed else {POSTERIOR: rows.posterior})
    if (classes := result.data.classes) is not None:
        for name, predictions in sides.items():
            chance, share, n = np.transpose(reliability(predictions, rows.y, result.pool.over_rows)[1])
            error = np.sqrt(chance * (1 - chance) / n)
            style = changed(LINES[name], marker=MARKS[name]["marker"], linewidth=1.3, markersize=5)
            ax.plot(chance, share, label=name, **style)
            ax.vlines(
                chance, np.maximum(share - 2 * error, 0), np.minimum(share + 2 * error, 1), style["color"], lw=0.7
            )
        ax.axline((chance[0], chance[0]), slope=1, **GUIDE)
        if len(classes) == 2:
            return finish(ax, f"Probability given to class {literal(classes[1], 16)}", "Share of rows in that class")
        return finish(ax, "Probability given to the favoured class", "Share of rows where it is right")
    ax.axline((1, 1), slope=1, **GUIDE)
    levels = np.linspace(0, 1, 51)
    for name, predictions in sides.items():
        needed = np.sort(np.abs(2 * predictions.rank - 1))  # type: ignore[operator]
        ax.plot(levels, np.searchsorted(needed, levels, "right") / len(needed), label=name, **LINES[name])
    reach = 2 * np.sqrt(levels * (1 - levels) / coverage(predictions, result.pool.over_rows).n)
    ax.fill_between(levels, levels - reach, levels + reach, color=GREY, alpha=0.2, linewidth=0, label="Calibrated")
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return finish(ax, "Level of the interval", "Share of targets inside")
