"""Targets simulated from the posterior, against the real ones."""

import numpy as np
from matplotlib.axes import Axes

from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.reporting.figures.canvas import axes_for, finish, literal, some, thinned
from priorreg.reporting.figures.style import BLUE, GREY

N_TABLES, N_ROWS, N_BINS = 100, 2000, 30


def plot_simulated(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """A histogram of the training targets, with the mean and 90% range of those simulated for the same rows."""
    ax = axes_for(ax, result)
    if result.data.classes is not None or result.has_failed:
        raise InputError("Simulated targets need a posterior for numbers; for classes, use plot_calibration.")
    rows = result.data.take(some(result.data.n_rows, N_ROWS))
    simulated = thinned(result.posterior, N_TABLES).simulate(rows, seed=0).reshape(-1, rows.n_rows)
    low, high = np.nanquantile(simulated, [0.002, 0.995])
    low, high = min(low, np.quantile(rows.y, 0.002)), max(high, np.quantile(rows.y, 0.998))
    if (rows.y % 1).any():
        step = (high - low) / N_BINS or 1.0
        edges = step * np.arange(np.floor(low / step), np.floor(high / step) + 2)  # one of them is zero
    else:
        step = max(1, np.ceil((high - low) / N_BINS))
        edges = step * np.arange(np.floor((low + 0.5) / step), np.floor((high + 0.5) / step) + 2) - 0.5
    weights = rows.weights if rows.weights is not None and result.posterior.design.mean_weight is None else None
    real, *tables = (np.histogram(y.clip(low, high), edges, weights=weights)[0] for y in (rows.y, *simulated))
    shares, centres = 100 * np.array(tables) / real.sum(), (edges[1:] + edges[:-1]) / 2
    ax.stairs(100 * real / real.sum(), edges, fill=True, color=GREY, alpha=0.45, label="Real")
    ax.vlines(centres, *np.quantile(shares, [0.05, 0.95], axis=0), color=BLUE, linewidth=1.2)
    ax.plot(centres, shares.mean(axis=0), "o", color=BLUE, markersize=3.5, label="Simulated")
    return finish(ax, literal(result.data.target), "Share of rows (%)")
