"""Both fits on shared axes."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from priorreg.arrays import Array
from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.reporting.figures.canvas import axes_for, both_fits, entry, finish, literal, some
from priorreg.reporting.figures.slices import Slice, slice_along
from priorreg.reporting.figures.style import BLUE, DOTS, GREEN, GREY, GUIDE, INK, LINES, MARKS, PINK, changed
from priorreg.reporting.parts import MODE, POSTERIOR

BOUNDARY_POINTS, MOST_NAMED_CLASSES = 70, 9
#: A class is rare below this probability, and its rows are then drawn as shares in so many bins.
RARE, N_BINS = 0.25, 10


def class_shown(result: Comparison, along: Slice, label: Any = None) -> int | None:
    """The position of the class with this label, or else of the one whose probability moves the most."""
    if result.data.classes is None:
        return None
    classes = result.data.classes.tolist()
    if label is None:
        return 1 if len(classes) == 2 else int(np.ptp(result.map_fit.predict(along.rows), axis=0).argmax())
    if label not in classes:
        raise InputError(f"label is {label!r}; give one of the classes, such as {classes[0]!r}.")
    return classes.index(label)


def label_slice(ax: Axes, result: Comparison, along: Slice, shown: int | None) -> Axes:
    if along.levels:
        slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if len("".join(along.levels)) > 24 else {}
        ax.set_xticks(along.x, [literal(level, 16) for level in along.levels], **slant)
        ax.set_xlim(-0.5, len(along.x) - 0.5)
    classes = result.data.classes
    if classes is None:
        return finish(ax, literal(along.name), literal(result.data.target, 30))
    low, high = ax.dataLim.intervaly  # a rare risk, or a near certainty, gets an axis on which it can be seen
    low, high = (0, high) if 0 < high < RARE else (low, 1) if 1 - RARE < low < 1 else (0, 1)
    ax.set_ylim(low - (high - low) / 25, high + (high - low) / 25)
    return finish(ax, literal(along.name), f"P(class {literal(classes[shown], 22)})")


def _mark_rows(ax: Axes, x: Array, y: Array, is_class: bool) -> None:
    if is_class and min(y.mean(), 1 - y.mean()) < RARE / 2 and len(y) >= 10 * N_BINS:
        bins = np.array_split(np.argsort(x), N_BINS)
        ax.plot(*([part[rows].mean() for rows in bins] for part in (x, y)), color=INK, label="Training shares", **DOTS)
    else:
        rows = some(len(y))
        ax.plot(x[rows], y[rows], color=GREY, label="Training rows", **DOTS)


def plot_fits(
    result: Comparison, feature: str | int | None = None, *, label: Any = None, kind: str = "", ax: Axes | None = None
) -> Axes:
    """Both fits along one column, with any others at their medians or commonest levels.

    Args:
        feature: A column's name or position. Left out, the leading one.
        label: The class whose probability is drawn. Left out, the one that moves the most.
        kind: "observation" draws 90% intervals for a new target, and "mean" the posterior's for the function.
            Left out, it is "observation" for a numeric target with a single column.
    """
    ax = axes_for(ax, result)
    data, along = result.data, slice_along(result, feature)
    shown, alone = class_shown(result, along, label), len(data.columns.names) == 1
    kind = kind or ("observation" if alone and shown is None else "mean")
    if alone and not along.levels:
        _mark_rows(ax, data.X[:, 0], data.y if shown is None else data.y == shown, shown is not None)
    for name, fit in both_fits(result).items():
        curves = np.array([fit.predict(along.rows), *fit.interval(along.rows, kind=kind)])
        mean, low, high = curves if shown is None else curves[..., shown]
        if along.levels:
            x = along.x + (-0.1 if name == MODE else 0.1)
            ax.vlines(x, low, high, color=LINES[name]["color"])
            ax.plot(x, mean, label=name, **MARKS[name])
            continue
        ax.plot(along.x, mean, label=name, **LINES[name])
        if name == POSTERIOR:
            ax.fill_between(along.x, low, high, color=BLUE, alpha=0.18, linewidth=0)
        elif kind == "observation":
            ax.plot(along.x, np.transpose([low, high]), **changed(LINES[name], linewidth=0.8))
    return label_slice(ax, result, along, shown)


def _mark_classes(ax: Axes, features: Array, codes: Array, classes: Array) -> None:
    marks = zip(cycle("o^sDvP*<>"), cycle((INK, GREEN, PINK, GREY)), classes, strict=False)
    for code, (marker, colour, name) in enumerate(marks):
        label = entry(name) if len(classes) <= MOST_NAMED_CLASSES else None
        ax.plot(*features[codes == code].T, color=colour, label=label, **changed(DOTS, marker=marker, markersize=4))


def plot_boundary(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Where each fit's most probable class changes, for classes with two features."""
    ax = axes_for(ax, result)
    data = result.data
    if data.classes is None or data.columns.levels != (None, None):
        raise InputError("A boundary needs classes and exactly two numeric features; use plot_fits.")
    low, high = np.nanmin(data.X, axis=0), np.nanmax(data.X, axis=0)
    margin = np.where(high > low, (high - low) / 20, 0.5)
    grid = np.meshgrid(*np.linspace(low - margin, high + margin, BOUNDARY_POINTS).T)
    rows = result.map_fit.design.encoded(np.stack(grid, axis=-1).reshape(-1, 2))
    for name, fit in both_fits(result, 200).items():
        chances, style = fit.predict(rows).reshape(*grid[0].shape, -1), LINES[name]
        ax.plot([], [], label=name, **style)
        winners = np.unique(chances.argmax(axis=-1))
        for position, code in enumerate(winners[:-1]):
            # Each border is drawn once, from the side of its earlier class, so that dashes do not fill in.
            lead = chances[..., code] - chances[..., winners[position + 1 :]].max(axis=-1)
            taken = np.isin(chances.argmax(axis=-1), winners[:position])
            lines = {"colors": style["color"], "linestyles": [style.get("linestyle", "-")], "zorder": style["zorder"]}
            ax.contour(*grid, np.ma.masked_array(lead, taken), [0], linewidths=1.8, **lines)
    shown = some(data.n_rows)
    _mark_classes(ax, data.X[shown], data.y[shown], data.classes)
    return finish(ax, literal(result.map_fit.feature_names[0]), literal(result.map_fit.feature_names[1], 30))


def plot_predictions(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Observed against predicted on the judged rows.

    For classes, or without held-out targets, the posterior's predictions against the penalised fit's.
    """
    ax = axes_for(ax, result)
    rows, target = result.rows, literal(result.data.target, 20)
    shown = some(len(rows.gaps), 400)
    means = {MODE: rows.map.mean[shown], POSTERIOR: rows.posterior.mean[shown]}
    if result.has_failed:
        del means[POSTERIOR]
    if result.data.classes is None and rows.y is not None:
        for name, mean in means.items():
            ax.plot(mean, rows.y[shown], label=name, markersize=4, alpha=0.7, **MARKS[name])
        labels = f"Predicted {target}", f"Observed {target}"
    elif POSTERIOR not in means:
        raise InputError("Sampling failed, so there are no posterior predictions to draw.")
    else:
        if result.data.classes is not None:
            codes = means[MODE].argmax(axis=1) if rows.y is None else rows.y[shown].astype(int)
            codes = np.ones_like(codes) if len(result.data.classes) == 2 else codes
            means = {name: chances[np.arange(len(codes)), codes] for name, chances in means.items()}
            target = "probability"
        ax.plot(*means.values(), color=INK, **DOTS)
        labels = f"{MODE}: {target}", f"{POSTERIOR}: {target}"
    centre = float(np.median(means[MODE]))
    ax.axline((centre, centre), slope=1, **GUIDE)
    return finish(ax, *labels)
