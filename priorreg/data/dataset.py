"""Checked training data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.data.columns import Columns, learn_columns
from priorreg.data.faults import Faults
from priorreg.data.names import POSITION
from priorreg.data.table import as_table, require_finite
from priorreg.data.target import as_target, learn_target, name_target
from priorreg.data.weights import read_weights
from priorreg.errors import InputError

OR_DROP = advise(", or ask for such rows to be dropped ({})", Argument("drop_missing", "True", ""))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Finite float64 features `X` (row, feature) and target `y` (row,), which holds codes for classes.

    `X` and `y` may be the caller's own arrays, so nothing may write to them.
    """

    X: Array
    y: Array
    columns: Columns
    target: str
    classes: Array | None
    row_labels: Array
    n_dropped: int = 0
    weights: Array | None = None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> "Dataset":
        """The given rows (positions, a mask or a slice), with the same columns and classes."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], row_labels=self.row_labels[rows], weights=weights)

    def name_row(self, position: int) -> str:
        return f"row {position + 1} (index {self.row_labels[position : position + 1].tolist()[0]!r})"


def as_dataset(X: Any, y: Any, *, classes: bool, drop_missing: bool = False, sample_weight: Any = None) -> Dataset:
    """Check and encode training data. With `classes`, `y` holds labels and not measurements.

    A row whose `sample_weight` is zero is left out, as if it had not been given.
    """
    if isinstance(X, Dataset):
        if sample_weight is None:
            return X
        given = read_weights(sample_weight, X.n_rows)
        return replace(X, weights=given).take(given > 0)
    table = as_table(X, "X")
    target = as_target(y, table.n_rows)
    check_alignment(table.index, target.index)
    weights = None if sample_weight is None else read_weights(sample_weight, table.n_rows)
    check_alignment(table.index, sample_weight.index if hasattr(sample_weight, "iloc") else None)
    faults, targets, labels = Faults(), np.zeros(table.n_rows), None
    columns, values = learn_columns(table, faults)
    with faults.noting():
        targets, labels = learn_target(target, classes)
    row_labels = np.arange(table.n_rows) if table.index is None else table.index.to_numpy()

    complete = None
    with faults.noting():
        if drop_missing:
            complete = _complete_rows(np.column_stack([values, targets]), (*table.names, *target.names))
            # Dropped rows are blanked first and removed last, so that messages count the caller's rows.
            values, targets = np.where(complete[:, None], values, 0.0), np.where(complete, targets, 0.0)
        columns.require_finite(values, table.index, OR_DROP)
        require_finite(targets, name_target(target), target.index, OR_DROP)
    faults.raise_any()
    n_dropped = 0 if complete is None else int((~complete).sum())
    if weights is not None:
        complete = weights > 0 if complete is None else complete & (weights > 0)
        weights = weights[complete]
    if complete is not None:
        targets, row_labels = targets[complete], row_labels[complete]
        columns, values = _without_unused_levels(columns, values[complete])
        if labels is not None:
            used, codes = np.unique(targets, return_inverse=True)
            labels, targets = labels[used.astype(int)], codes.astype(np.float64)

    _check_variation(targets, labels, name_target(target))
    return Dataset(columns.expand(values), targets, columns, target.names[0], labels, row_labels, n_dropped, weights)


def check_alignment(rows: Any, target_rows: Any) -> None:
    if rows is None or target_rows is None or POSITION in (rows.name, target_rows.name) or rows.equals(target_rows):
        return
    if rows.isin(target_rows).all() and target_rows.isin(rows).all():
        raise InputError(
            "X and y have the same index labels in a different order; pass y.loc[X.index] to pair rows by "
            "label, or y.to_numpy() to pair them by position."
        )


def _complete_rows(values: Array, names: tuple[str, ...]) -> Array:
    missing = np.isnan(values)
    complete = np.asarray(~missing.any(axis=1))
    if complete.sum() < 2 and missing.any():
        counts = missing.sum(axis=0)
        raise InputError(
            f"Dropping rows with missing values leaves {complete.sum()} of {len(values):,}, and a fit "
            f"needs at least two rows. Column {names[counts.argmax()]!r} lacks {counts.max():,}; fill it in "
            "or leave it out."
        )
    return complete


def _without_unused_levels(columns: Columns, values: Array) -> tuple[Columns, Array]:
    kept = list(columns.levels)
    for position, levels in enumerate(columns.levels):
        if levels is not None:
            used, values[:, position] = np.unique(values[:, position], return_inverse=True)
            kept[position] = tuple(levels[int(code)] for code in used)
    return replace(columns, levels=tuple(kept)), values


def _check_variation(targets: Array, labels: Array | None, subject: str) -> None:
    if len(targets) < 2:
        raise InputError("The table has only one row (1 sample), and a fit needs at least two rows.")
    if labels is not None and len(labels) < 2:
        raise InputError(f"{subject} has only one class, {labels.tolist()[0]!r}; a fit needs at least two.")
    if targets.min() == targets.max():
        raise InputError(f"{subject} is constant ({targets[0]:g} in every row), so there is nothing to fit.")
