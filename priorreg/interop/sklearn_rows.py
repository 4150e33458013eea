"""The rows that an estimator was fitted to, read so that its steps can be given them again."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.data import Dataset, as_dataset
from priorreg.data.names import listing, tidy_text
from priorreg.data.table import Table, as_table
from priorreg.errors import InputError
from priorreg.functions import Cells, Indicators
from priorreg.functions.preprocessing import transformed
from priorreg.functions.transformer import leaves
from priorreg.interop.sklearn_cells import SAME_ROWS, learn_cells, runs_own_code
from priorreg.interop.sklearn_steps import Parts, are_terms, kind_of


class Reading(NamedTuple):
    """`cells` is None if the steps are plain `Terms`. `impute` says whether they take missing cells."""

    data: Dataset
    cells: Cells | None
    impute: bool
    exposure: str | None

    def table(self, rows: Dataset, labels: Any = None) -> Any:
        """Some of the rows, as the estimator takes them."""
        if self.cells:
            return self.cells.table(rows.X)
        from pandas import DataFrame

        features = Indicators(rows.columns.levels).transform(rows.X)
        return features if labels is None else DataFrame(features, columns=labels)


def _check_columns(first_step: Any, data: Dataset) -> None:
    ours, theirs = data.columns.feature_names, getattr(first_step, "feature_names_in_", None)
    if theirs is not None and data.columns.named and ours != tuple(map(tidy_text, theirs)):
        raise InputError(f"X has the features {listing(ours)}, and the estimator {listing(list(theirs))}; {SAME_ROWS}.")
    if len(ours) != first_step.n_features_in_:
        raise InputError(f"X has {len(ours)} feature(s), and the estimator {first_step.n_features_in_}; {SAME_ROWS}.")


def _check_cells(front: Any, cells: Cells, table: Table, data: Dataset) -> None:
    """The steps must make the same of the user's own table as of the one that they are given back."""
    from pandas import DataFrame

    ours, given = (
        cells.terms(front, data.X),
        DataFrame(table.cells).iloc[slice(None) if data.kept is None else data.kept],
    )
    if cells.labels and table.named:
        given = given[list(cells.labels)]
    elif len(cells.places) == len(table.names):
        given = given.set_axis(cells.labels, axis=1) if cells.labels else given.to_numpy()
    else:
        return
    theirs = transformed(front, given)
    if not np.allclose(ours, theirs, rtol=1e-4, atol=1e-5 * np.abs(theirs).max(axis=0)):
        raise InputError(
            "The pipeline tells cells apart that priorreg reads as one, such as labels that differ only in padding, "
            "or blank text and missing cells; tidy those and fit it again."
        )


def read_for(parts: Parts, X: Any, y: Any, exposure: str | None, **options: Any) -> Reading:
    """`options` are those of `as_dataset`."""
    options["classes"] = hasattr(parts.steps[-1], "classes_")
    if exposure is None and parts.target is None and are_terms(parts.steps[:-1]) and not parts.ends_in_ours:
        data = as_dataset(X, y, **options)
        _check_columns(parts.steps[0], data)
        return Reading(data, None, False, None)
    if isinstance(X, Dataset):
        raise InputError("This pipeline needs the table that it was fitted to, and not a Dataset.")
    table, steps = as_table(X, "X"), leaves(parts.front)
    cells = learn_cells(table, parts.steps, parts.front, exposure)
    # An encoder makes a level of missing cells, and the user's own code may fill them.
    may_fill = any(hasattr(step, "categories_") or runs_own_code(step) for step in steps)
    impute = any("Imputer" in kind_of(step) for step in steps) or (may_fill and not options["drop_missing"])
    data = as_dataset(X, y, columns=cells.columns, impute=impute, **options)
    _check_cells(parts.front, cells, table, data)
    return Reading(data, cells, impute, exposure)
