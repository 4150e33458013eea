"""What a penalty assumes: its prior, the functions that it expects, and the weights that it got."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from priorreg.arrays import Array
from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.model.layout import Block
from priorreg.model.model import Model
from priorreg.priors import Flat, Gaussian, Smooth
from priorreg.priors.by_column import ByColumn
from priorreg.reporting.figures.canvas import axes_for, both_fits, finish, some
from priorreg.reporting.figures.fits import class_shown, label_slice
from priorreg.reporting.figures.slices import slice_along
from priorreg.reporting.figures.style import BLUE, DOTS, GREEN, GREY, INK, ORANGE
from priorreg.reporting.parts import MODE, POSTERIOR
from priorreg.results.posterior import Posterior
from priorreg.sampling.prior_draws import sample_prior

X_LABEL = "Value, on scaled data"
#: A prior is drawn out to where its penalty reaches this many nats.
REACH = 4.5


def prior_groups(result: Comparison) -> list[list[Block]]:
    """The blocks of the penalised fit, gathered by their prior with every strength and scale written out."""
    groups: list[list[Block]] = []
    for block in result.map_fit.layout.blocks.values():
        if block.name in result.map_fit.layout.coupled:  # it has no density for a single weight
            continue
        home = next((group for group in groups if group[0].prior == block.prior), None)
        groups.append([block]) if home is None else home.append(block)
    return groups


def _group_of(result: Comparison, name: str) -> list[Block]:
    groups = prior_groups(result)
    for group in groups:
        if any(name in (block.name, f"weights_{block.layer}" * (not block.is_bias)) for block in group):
            return group
    names = ", ".join(block.name for group in groups for block in group)
    raise InputError(f"block is {name!r}; give one of {names}.")


def penalties(block: Block, grid: Array) -> Array:
    """Shape (point, curve), with one curve unless the prior differs from term to term."""
    points = grid.reshape(-1, *[1] * block.index.ndim)
    with np.errstate(all="ignore"):
        values = block.prior.penalty(points)
    low, high = block.prior.support
    return np.where((points < low) | (points > high), np.inf, values).reshape(len(grid), -1)


def _values(result: Comparison, group: list[Block]) -> tuple[dict[str, Array], Array]:
    """Each fit's parameters in these blocks, and a grid that spans them and the prior."""
    columns = np.concatenate([block.index.ravel() for block in group])
    values = {
        name: fit.flat_draws[:, columns].ravel()
        for name, fit in both_fits(result, max(50, 40_000 // len(columns))).items()
    }
    ends = [*np.quantile(values[MODE], [0, 1]), *np.quantile(values.get(POSTERIOR, values[MODE]), [0.005, 0.995])]
    sizes = np.geomspace(1e-9, 1e9, 400)
    for sign in (-1, 1):
        typical = np.median(penalties(group[0], sign * sizes), axis=1)
        if typical[-1] > REACH > typical.min():
            ends.append(sign * sizes[typical < REACH].max())
    low, high = min(*ends, 0), max(*ends, 0)
    margin = (high - low) / 8 or 1.0
    return values, np.union1d(np.linspace(low - margin, high + margin, 400), [0])


def plot_prior(result: Comparison, block: str = "weights_0", *, ax: Axes | None = None) -> Axes:
    """A block's prior, with the penalised fit's values and the posterior's draws against it.

    Blocks that share the prior are drawn together. A prior that differs by term is drawn as its average.
    """
    ax = axes_for(ax, result)
    group = _group_of(result, block)
    values, grid = _values(result, group)
    energy = penalties(group[0], grid)
    energy = energy[:, np.isfinite(energy).any(axis=0)]
    densities = np.exp(energy.min(axis=0) - energy)
    density = (densities / densities.sum(axis=0)).mean(axis=1)
    ax.plot(grid, density / density.max(), color=INK, linewidth=1.6, label="Prior", zorder=3)
    modes = values[MODE][some(len(values[MODE]), 300)]
    ax.plot(modes, np.full(len(modes), -0.07), "|", color=ORANGE, markersize=9, markeredgewidth=1.2, label=MODE)
    if POSTERIOR in values:
        counts, edges = np.histogram(values[POSTERIOR], 40)
        ax.stairs(counts / counts.max(), edges, fill=True, color=BLUE, alpha=0.35, label=POSTERIOR)
    ax.set(ylim=(-0.14, 1.06), xlim=grid[[0, -1]], yticks=[0, 0.5, 1])
    return finish(ax, X_LABEL, "Density over its peak")


def plot_penalty(result: Comparison, block: str = "weights_0", *, ax: Axes | None = None) -> Axes:
    """A block's penalty: the negative log density of its prior. Values that are ruled out are shaded."""
    ax = axes_for(ax, result)
    group = _group_of(result, block)
    grid = _values(result, group)[1]
    energy = penalties(group[0], grid)
    curves = energy[:, some(energy.shape[1], 20)]
    lines = ax.plot(grid, np.where(np.isfinite(curves), curves, np.nan), color=INK, linewidth=1.6)
    lines[0].set_label("Penalty")
    if (barred := np.isinf(energy).all(axis=1)).any():
        shade: dict[str, Any] = {"color": GREY, "alpha": 0.3, "linewidth": 0, "transform": ax.get_xaxis_transform()}
        ax.fill_between(grid, 0, 1, where=barred, label="Ruled out", **shade)
    if not curves[np.isfinite(curves)].any():
        ax.set_ylim(-0.1, 1)
    ax.set_xlim(grid[0], grid[-1])
    return finish(ax, X_LABEL, "Penalty (nats)")


def with_level_lines(model: Model) -> Model:
    """`Smooth` says nothing of free straight lines, so they are held level to show what it says of bends."""

    def level(prior: Any) -> Any:
        if isinstance(prior, ByColumn):
            return {key: level(entry) for key, entry in prior.items()}
        return replace(prior, lines=Gaussian(1e-100)) if isinstance(prior, Smooth) and not prior.lines else prior

    return replace(model, prior=level(model.prior))


def prior_of(result: Comparison, draws: int) -> Posterior:
    """Draws from the penalised fit's prior, with its learned values fixed. It raises if some weights are flat."""
    model, data = with_level_lines(result.map_fit.model), result.data
    prior = sample_prior(model, data, draws=draws, seed=result.seed)
    if data.classes is not None and model.intercept_prior == Flat():  # from even odds to the classes' own shares
        logits = np.log(np.bincount(data.y.astype(int), data.weights, len(data.classes)).clip(1e-9))
        prior.design.unpack(prior.parameters)[1][-1] += np.diff(logits) if len(logits) == 2 else logits
    return prior


def plot_prior_functions(
    result: Comparison, feature: str | int | None = None, *, label: Any = None, draws: int = 15, ax: Axes | None = None
) -> Axes:
    """Functions from the penalised fit's prior, along one column. `feature` and `label` are as for `plot_fits`."""
    ax = axes_for(ax, result)
    data, along = result.data, slice_along(result, feature)
    shown = class_shown(result, along, label)
    curves = prior_of(result, draws).draws(along.rows)[0]
    curves = curves if shown is None else curves[..., shown]
    ax.plot(along.x, curves.T, color=GREEN, linewidth=1, alpha=0.75)[0].set_label("Drawn from the prior")
    if shown is None:
        if len(data.columns.names) == 1 and not along.levels:
            rows = some(data.n_rows, 300)
            ax.plot(data.X[rows, 0], data.y[rows], color=GREY, label="Training rows", **DOTS)
        else:
            ax.axhspan(data.y.min(), data.y.max(), color=GREY, alpha=0.15, linewidth=0, label="Range of the target")
        # The wildest draws may leave the frame, or they would flatten all the others.
        low = min(np.quantile(curves.min(axis=1), 0.2), data.y.min())
        high = max(np.quantile(curves.max(axis=1), 0.8), data.y.max())
        ax.set_ylim(low - (high - low) / 10, high + (high - low) / 10)
    return label_slice(ax, result, along, shown)
