"""Rows along which to draw a fit: one column varies, and the rest stay at typical values."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.result import Comparison
from priorreg.data import Columns, Dataset
from priorreg.errors import InputError
from priorreg.reporting.figures.canvas import some
from priorreg.results.map_fit import MapFit

N_POINTS, MOST_LEVELS = 120, 10
#: How many columns, picked by their weights, are tried for their effect on predictions.
N_CANDIDATES = 24


class Slice(NamedTuple):
    """`rows` is ready for `predict`. For a text column, `x` counts through `levels`."""

    name: str
    x: Array
    levels: list[str] | None
    rows: Dataset


def spans(columns: Columns) -> list[slice]:
    """The features that each column is encoded as."""
    ends = np.cumsum([0, *(_level_codes(levels).shape[1] for levels in columns.levels)])
    return [slice(start, end) for start, end in zip(ends, ends[1:], strict=False)]


def _level_codes(levels: tuple[str, ...] | None) -> Array:
    return Columns(("",), True, (levels,)).expand(np.arange(len(levels or "x"), dtype=float)[:, None])


def level_of(features: Array) -> Array:
    """Each row's position among the levels, from a text column's indicators."""
    return features[:, 0].astype(int) if features.shape[1] == 1 else features.argmax(axis=1)


def _reach(fit: MapFit, sample: Array) -> Array:
    """For each feature, the summed size of what the inputs that are made from it pass to the first layer."""
    sizes = np.abs(fit.weights[0]).sum(axis=1) * fit.design.basis.transform(sample).std(axis=0)
    reach = np.zeros(sample.shape[1])
    for size, features in zip(sizes, fit.design.input_sources, strict=True):
        reach[list(features)] += size
    return reach


def leading_columns(result: Comparison, most: int) -> list[str]:
    """The columns whose shuffling moves the penalised fit's predictions the most, the first leading."""
    fit, data = result.map_fit, result.data
    if len(data.columns.names) == 1:
        return list(data.columns.names)
    sample, places = data.X[some(data.n_rows, 128)], spans(data.columns)
    reach = _reach(fit, sample)
    candidates = np.argsort([-reach[place].sum() for place in places], kind="stable")[:N_CANDIDATES]
    order, base = np.random.default_rng(0).permutation(len(sample)), fit.predict(fit.design.encoded(sample))
    moves = []
    for column in candidates:
        shuffled = sample.copy()
        shuffled[:, places[column]] = sample[order, places[column]]
        moves.append(-np.abs(fit.predict(fit.design.encoded(shuffled)) - base).mean())
    return [data.columns.names[column] for column in candidates[np.argsort(moves, kind="stable")[:most]]]


def slice_along(result: Comparison, feature: str | int | None) -> Slice:
    """Numbers stay at their medians, and text at its commonest level. None picks the leading column."""
    data, names = result.data, result.data.columns.names
    feature = leading_columns(result, 1)[0] if feature is None else feature
    if feature not in names and feature not in range(len(names)):
        raise InputError(f"feature is {feature!r}; give a column's position or its name, such as {names[0]!r}.")
    column = names.index(feature) if isinstance(feature, str) else int(feature)
    sample, places = data.X[some(data.n_rows, 2000)], spans(data.columns)
    typical = np.median(sample, axis=0)
    for place, levels in zip(places, data.columns.levels, strict=True):
        if levels:
            typical[place] = _level_codes(levels)[np.bincount(level_of(sample[:, place])).argmax()]
    place, levels = places[column], data.columns.levels[column]
    if levels:
        kept = np.sort(np.argsort(-np.bincount(level_of(data.X[:, place])), kind="stable")[:MOST_LEVELS])
        x, values, shown = np.arange(len(kept)), _level_codes(levels)[kept], [levels[level] for level in kept]
    else:
        seen = data.X[:, place]
        if len(names) == 1:  # test rows may lie beyond the training rows, which is where the fits part
            seen = np.concatenate([seen, result.rows.features])
        x = np.linspace(seen.min(), seen.max(), N_POINTS)
        values, shown = x[:, None], None
    features = np.tile(typical, (len(x), 1))
    features[:, place] = values
    return Slice(names[column], x, shown, result.map_fit.design.encoded(features))
