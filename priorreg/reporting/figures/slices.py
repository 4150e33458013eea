"""Rows along which to draw a fit: one column varies, and the rest stay at typical values."""

from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.result import Comparison
from priorreg.data import Dataset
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


def _reach(fit: MapFit, sample: Array) -> Array:
    """For each column, the summed size of what the inputs that are made from it pass to the first layer."""
    sizes = np.abs(fit.weights[0]).sum(axis=1) * fit.design.basis.transform(sample).std(axis=0)
    reach = np.zeros(sample.shape[1])
    for size, columns in zip(sizes, fit.design.input_sources, strict=True):
        reach[list(columns)] += size
    return reach


def leading_columns(result: Comparison, most: int) -> list[str]:
    """The columns whose shuffling moves the penalised fit's predictions the most, the first leading."""
    fit, data = result.map_fit, result.data
    if len(data.columns.names) == 1:
        return list(data.columns.names)
    sample = data.X[some(data.n_rows, 128)]
    candidates = np.argsort(-_reach(fit, sample), kind="stable")[:N_CANDIDATES]
    candidates = candidates[candidates != fit.design.exposure_feature]
    order, base = np.random.default_rng(0).permutation(len(sample)), fit.predict(fit.design.encoded(sample))
    moves = []
    for column in candidates:
        shuffled = sample.copy()
        shuffled[:, column] = sample[order, column]
        moves.append(-np.abs(fit.predict(fit.design.encoded(shuffled)) - base).mean())
    return [data.columns.names[column] for column in candidates[np.argsort(moves, kind="stable")[:most]]]


def _typical(values: Array, is_text: bool) -> float:
    """The commonest level, or a median that is among the values, since a number of trials must be whole."""
    if not len(values := values[~np.isnan(values)]):
        return np.nan
    return float(np.bincount(values.astype(int)).argmax() if is_text else np.quantile(values, 0.5, method="lower"))


def slice_along(result: Comparison, feature: str | int | None) -> Slice:
    """Numbers stay at their medians, and text at its commonest level. None picks the leading column."""
    data, names = result.data, result.data.columns.names
    feature = leading_columns(result, 1)[0] if feature is None else feature
    if feature not in names and feature not in range(len(names)):
        raise InputError(f"feature is {feature!r}; give a column's position or its name, such as {names[0]!r}.")
    column = names.index(feature) if isinstance(feature, str) else int(feature)
    sample, levels = data.X[some(data.n_rows, 2000)], data.columns.levels[column]
    typical = [_typical(values, bool(text)) for values, text in zip(sample.T, data.columns.levels, strict=True)]
    seen = data.X[:, column]
    if levels:
        kept = np.sort(np.argsort(-np.bincount(seen[seen >= 0].astype(int)), kind="stable")[:MOST_LEVELS])
        x, values, shown = np.arange(len(kept)), kept, [levels[level] for level in kept]
    else:
        if len(names) == 1:  # test rows may lie beyond the training rows, which is where the fits part
            seen = np.concatenate([seen, result.rows.features[:, 0]])
        x = np.linspace(np.nanmin(seen), np.nanmax(seen), N_POINTS)
        x = values = np.unique(x.round().clip(1)) if column == result.map_fit.design.exposure_feature else x
        shown = None
    features = np.tile(typical, (len(x), 1))
    features[:, column] = values
    return Slice(names[column], x, shown, result.map_fit.design.encoded(features))
