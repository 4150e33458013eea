"""Fitting the basis that takes a table's columns to the first layer's inputs."""

import numpy as np

from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.functions import Basis, Beside, Impute, Indicators, Select, Splines
from priorreg.functions.basis import Step
from priorreg.limits import check_limit
from priorreg.model.model import Model


def _check_size(n_rows: int, n_inputs: int) -> None:
    check_limit("columns", n_inputs, "use fewer features or a lower degree (each level of a text column counts as one)")
    check_limit("cells", n_inputs * n_rows, "use fewer rows or features, or a lower degree")


def _function_basis(model: Model, data: Dataset, kept: list[int]) -> Basis:
    """These columns are filled in, encoded, expanded by the function, and scaled."""
    steps: list[Step] = [Select(np.array(kept))] * (len(kept) < data.X.shape[1])
    X, levels = Basis(tuple(steps)).transform(data.X), tuple(data.columns.levels[position] for position in kept)
    if model.impute:
        flagged = np.flatnonzero([data.columns.names[position] in data.columns.incomplete for position in kept])
        steps.append(Impute.learn(X, levels, flagged, data.weights))
        X, levels = steps[-1].transform(X), levels + (None,) * len(flagged)
    _check_size(len(X), model.function.n_inputs(sum(Indicators(levels).widths)))
    if any(levels):
        steps.append(Indicators(levels))
        X = steps[-1].transform(X)
    if not isinstance(model.function, Splines):
        return Basis((*steps, *model.function.fit_basis(X, model.scaling, data.weights)))
    _check_size(len(X), sum(len(knots) + 1 for knots in model.function.knots(X)))
    directions = model.monotone.by_position(data.columns) if model.monotone else {}
    sources = Basis(tuple(steps)).sources([frozenset([column]) for column in range(data.X.shape[1])])
    monotone = [place for place, (column,) in enumerate(sources) if column in directions]
    return Basis((*steps, *model.function.fit_basis(X, model.scaling, data.weights, monotone)))


def learn_basis(model: Model, data: Dataset, exposure: int | None, random: tuple[int, ...]) -> Basis:
    """The `exposure` column is no input. The levels of `random` columns are the last inputs, and are not scaled."""
    if data.columns.incomplete and not model.impute:
        raise InputError(f"Column {data.columns.incomplete[0]!r} has missing cells; give the model impute=True.")
    kept = [position for position in range(data.X.shape[1]) if position != exposure and position not in random]
    if not random:
        return _function_basis(model, data, kept)
    indicators = Indicators(tuple(data.columns.levels[position] for position in random), whole=True)
    # The curvature is block diagonal in one factor, and dense in the rest.
    n_others = sum(indicators.widths) - max(indicators.widths)
    check_limit(
        "columns", n_others, "only the largest random intercept's levels do not count, so use fewer in the rest"
    )
    parts = [*([_function_basis(model, data, kept)] if kept else []), Basis((Select(np.array(random)), indicators))]
    return Basis((Beside(tuple(parts), tuple(part.transform(data.X[:1]).shape[1] for part in parts)),))
