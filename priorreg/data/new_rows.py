"""Rows to judge on or to predict, read as a training table was."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.data.columns import Columns
from priorreg.data.dataset import OR_DROP, check_alignment
from priorreg.data.table import require_finite
from priorreg.data.target import as_target, name_target, read_target
from priorreg.errors import InputError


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
    columns: Columns, classes: Array | None, X: Any, y: Any, drop_missing: bool, advice: str = OR_DROP
) -> NewRows:
    """Check and encode rows whose `y` may be None. `advice` ends the error about a missing value."""
    values, index = columns.read(X)
    target = None if y is None else as_target(y, len(values))
    check_alignment(index, target and target.index)
    targets = np.zeros(len(values)) if target is None else read_target(target, classes)
    kept: Array = np.ones(len(values), bool)
    if drop_missing:
        missing = np.isnan(np.column_stack([values, targets]))
        kept = np.asarray(~missing.any(axis=1))
        if not kept.any():
            name = (*columns.names, *(target.names if target else ()))[missing.sum(axis=0).argmax()]
            raise InputError(f"Every new row has a missing value, most often in column {name!r}; fill some in.")
        # Dropped rows are blanked first and removed last, so that messages count the caller's rows.
        values, targets = np.where(kept[:, None], values, 0.0), np.where(kept, targets, 0.0)
    columns.require_finite(values, index, advice)
    if target is not None:
        require_finite(targets, name_target(target), target.index, advice)
    labels, rows = np.arange(len(kept)) if index is None else np.asarray(index), slice(None) if kept.all() else kept
    return NewRows(labels[rows], columns.expand(values[rows]), None if target is None else targets[rows], kept)
