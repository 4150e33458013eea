"""Rows to judge on or to predict, read as a training table was."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.data.columns import Columns
from priorreg.data.dataset import OR_DROP, check_alignment, complete_rows
from priorreg.data.target import as_target, read_target


class NewRows(NamedTuple):
    """The labels, features and targets of the rows that were kept. `kept` marks them among those given."""

    labels: Array
    features: Array
    y: Array | None
    kept: Array

    @property
    def n_dropped(self) -> int:
        return len(self.kept) - len(self.features)


def read_new_rows(
    columns: Columns,
    classes: Array | None,
    X: Any,
    y: Any,
    drop_missing: bool,
    advice: str = OR_DROP,
    impute: bool = False,
    open_columns: Collection[str] = (),
) -> NewRows:
    """Check and encode rows whose `y` may be None. `advice` ends the error about a missing value."""
    values, index = columns.read(X, open_columns)
    target = None if y is None else as_target(y, len(values))
    check_alignment(index, target and target.index)
    targets = np.zeros(len(values)) if target is None else read_target(target, classes)
    kept = complete_rows(
        columns, values, index, None if target is None else (target, targets), drop_missing, impute, advice=advice
    )
    labels, rows = np.arange(len(kept)) if index is None else np.asarray(index), slice(None) if kept.all() else kept
    return NewRows(labels[rows], values[rows], None if target is None else targets[rows], kept)
