"""Levels that a model was not fitted on. In each posterior draw, their effect is drawn from the prior."""

from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.functions import forward
from priorreg.model.design import Design
from priorreg.model.layout import Layout
from priorreg.priors import Penalty

#: The variance of a level's effect is averaged over at most this many known levels.
MOST_LEVELS = 32


def new_levels(design: Design, features: Array) -> dict[int, Array]:
    """For each text column that has any, the rows whose level is new. A random intercept's missing cell is one."""
    found = {column: ~(features[:, column] >= 0) for column in design.random_columns}
    found |= {c: features[:, c] < 0 for c, levels in enumerate(design.columns.levels) if levels and c not in found}
    return {column: rows for column, rows in found.items() if rows.any()}


def _effect_sds(layout: Layout, log_scales: Array, row: Array, column: int) -> Array:
    """The prior sd, shape (draw, node), of what a known level would add to the first layer in place of this row's."""
    design = layout.design
    n_levels = len(design.columns.levels[column] or ())
    variants = np.tile(row, (min(n_levels, MOST_LEVELS), 1))
    variants[:, column] = np.linspace(0, n_levels - 1, len(variants)).round()
    squares = np.square(np.subtract(design.basis.transform(variants), design.basis.transform(row[None]))).mean(axis=0)
    places = design.unpack(np.arange(design.n_parameters))[0][0][squares > 0].ravel()
    a, b, c, low, high = (part[places] for part in layout.unit_penalty)
    factor = np.exp(layout.to_parameters(layout.powers * log_scales, places))
    precision = Penalty(a * factor, b * factor, c, low, high).precision
    if not precision.all():
        raise InputError(
            f"Column {design.columns.names[column]!r} has a level that the model was not fitted on, and a flat prior "
            "says nothing of its effect; give that column a proper prior, such as Gaussian()."
        )
    return np.sqrt(squares[squares > 0] @ (1 / precision).reshape(len(log_scales), -1, design.sizes[1]))


def add_new_effects(
    layout: Layout, layers: Any, inputs: Any, log_scales: Array, features: Array, outputs: Array
) -> None:
    """Change `outputs` (draw, row, output) on the rows with new levels, whose effects are Gaussian.

    A label seeds its own effect, so rows that share a level share it too, in this call and in any other.
    `layers` has the weights and biases that made the outputs from the `inputs`.
    """
    design, found = layout.design, new_levels(layout.design, features)
    sds = {column: _effect_sds(layout, log_scales, features[rows.argmax()], column) for column, rows in found.items()}
    weights, biases = layers
    for row in np.flatnonzero(np.any(list(found.values()), axis=0)):
        codes = {column: int(-np.nan_to_num(features[row, column])) for column, rows in found.items() if rows[row]}
        shift = sum(
            sds[c] * np.random.default_rng([c, code]).standard_normal(sds[c].shape) for c, code in codes.items()
        )
        if design.is_linear:
            outputs[:, row] += shift
        else:
            moved = [bias[:, None] for bias in (biases[0] + shift, *biases[1:])]
            outputs[:, row] = forward(design.function.activation, weights, moved, inputs[row : row + 1])[:, 0]
