"""The curves of an additive model, one column at a time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.model.smoothing import bends_of
from priorreg.reporting.figures.canvas import axes_for, both_fits, finish, literal, some
from priorreg.reporting.figures.fits import class_shown
from priorreg.reporting.figures.slices import slice_along
from priorreg.reporting.figures.style import BLUE, GREY, GUIDE, LINES
from priorreg.reporting.parts import POSTERIOR


def plot_curve(
    result: Comparison, feature: str | int | None = None, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """What a column adds to the linear predictor under both fits, with the posterior's 90% interval.

    The curve averages zero over the training rows, which are marked below it. Left out, `feature` is the first curve.
    `label` picks one of three or more classes.
    """
    ax = axes_for(ax, result)
    data, design = result.data, result.map_fit.design
    curves = {bends.name: bends.column for bends in bends_of(design)}
    along = slice_along(result, next(iter(curves), 0) if feature is None else feature)
    if along.name not in curves:
        raise InputError(f"Column {along.name!r} has no curve, as only Splines() gives one; use plot_fits.")
    column, output, name = curves[along.name], 0, "the linear predictor"
    if result.map_fit.model.likelihood.scales_target:
        name = literal(data.target, 20)
    elif data.classes is not None and len(data.classes) > 2:
        output = class_shown(result, along, label) or 0
        name = f"the logit of {literal(data.classes[output], 12)}"
    seen = data.X[~np.isnan(data.X[:, column])]
    seen = seen[some(len(seen), 5000)]
    own = np.array([sources == {column} for sources in design.input_sources])
    terms = (design.basis.transform(along.rows.X) - design.basis.transform(seen).mean(axis=0))[:, own]
    ax.axhline(0, **GUIDE)
    for side, fit in both_fits(result).items():
        effects = design.unpack(fit.flat_draws)[0][0][:, own, output] @ terms.T * design.target_scale
        ax.plot(along.x, effects.mean(axis=0), label=side, **LINES[side])
        if side == POSTERIOR:
            ax.fill_between(along.x, *np.quantile(effects, [0.05, 0.95], axis=0), color=BLUE, alpha=0.18, linewidth=0)
    marks = seen[some(len(seen), 200), column]
    ax.plot(marks, np.full(len(marks), 0.02), "|", color=GREY, alpha=0.6, transform=ax.get_xaxis_transform())
    return finish(ax, literal(along.name), f"Effect on {name}")
