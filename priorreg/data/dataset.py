"""Checked training data."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from priorreg.advice import Argument, Either, advise
from priorreg.arrays import Array
from priorreg.data.columns import Columns, learn_columns
from priorreg.data.faults import Faults
from priorreg.data.names import POSITION
from priorreg.data.table import Table, as_table, require_finite
from priorreg.data.target import as_target, learn_target, name_target
from priorreg.data.weights import read_weights
from priorreg.errors import InputError

OR_DROP = advise(", or ask for such rows to be dropped ({})", Argument("drop_missing", "True", ""))
OR_FILL = advise(" or filled ({})", Either("`Model(impute=True)`", "`--impute`"))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows `X` (row, column), encoded as `Columns` says, and a target `y` (row,), which holds codes for classes.

    All are finite, but for missing cells that a model will fill. `X` and `y` may be the caller's own arrays, so
    nothing may write to them. If any rows were left out, `kept` marks these among the ones that were given.
    """

    X: Array
    y: Array
    columns: Columns
    target: str
    classes: Array | None
    row_labels: Array
    n_dropped: int = 0
    weights: Array | None = None
    kept: Array | None = None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_incomplete(self) -> int:
        """How many rows have a missing cell."""
        return int(np.isnan(self.X).any(axis=1).sum()) if self.columns.incomplete else 0

    def take(self, rows: Any) -> "Dataset":
        """The given rows (positions, a mask or a slice), with the same columns and classes."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(
            self, X=self.X[rows], y=self.y[rows], row_labels=self.row_labels[rows], weights=weights, kept=None
        )

    def name_row(self, position: int) -> str:
        return f"row {position + 1} (index {self.row_labels[position : position + 1].tolist()[0]!r})"


def as_dataset(
    X: Any,
    y: Any,
    *,
    classes: bool | None,
    drop_missing: bool = False,
    sample_weight: Any = None,
    impute: bool = False,
    identifiers: Collection[str] = (),
    columns: Columns | None = None,
) -> Dataset:
    """Check and encode training data. With `classes`, `y` holds labels and not measurements.

    With `classes` None it holds labels if it has words, or just two values. A row whose `sample_weight` is zero is
    left out, as if it had not been given. `impute` keeps missing features for a model to fill, and `identifiers`
    names text columns that may have any number of levels. `columns` says how to read X, in place of its cells.
    """
    if isinstance(X, Dataset):
        if sample_weight is None:
            return X
        given = read_weights(sample_weight, X.n_rows)
        return replace(replace(X, weights=given).take(given > 0), kept=given > 0)
    table = as_table(X, "X")
    target = as_target(y, table.n_rows)
    check_alignment(table.index, target.index)
    weights = None if sample_weight is None else read_weights(sample_weight, table.n_rows)
    check_alignment(table.index, sample_weight.index if hasattr(sample_weight, "iloc") else None)
    faults, targets, labels = Faults(), np.zeros(table.n_rows), None
    known = columns is not None
    if columns is not None:
        values = replace(columns, declared=()).read(X)[0]
    else:
        columns, values = learn_columns(table, faults, identifiers)
    with faults.noting():
        targets, labels = learn_target(target, classes)
    row_labels = np.arange(table.n_rows) if table.index is None else table.index.to_numpy()

    kept = np.ones(table.n_rows, bool)
    with faults.noting():
        kept = complete_rows(columns, values, table.index, (target, targets), drop_missing, impute, least=2)
    faults.raise_any()
    n_dropped = int((~kept).sum())
    if weights is not None:
        kept &= weights > 0
        weights = weights[kept]
    if not kept.all():
        targets, row_labels = targets[kept], row_labels[kept]
        columns, values = (columns, values[kept]) if known else _without_unused_levels(columns, values[kept])
        if labels is not None:
            used, codes = np.unique(targets, return_inverse=True)
            labels, targets = labels[used.astype(int)], codes.astype(np.float64)
    if impute:
        columns = replace(columns, incomplete=tuple(compress(columns.names, np.isnan(values.sum(axis=0)))))
    _check_variation(targets, labels, name_target(target))
    return Dataset(
        values, targets, columns, target.names[0], labels, row_labels, n_dropped, weights, None if kept.all() else kept
    )


def check_alignment(rows: Any, target_rows: Any) -> None:
    if rows is None or target_rows is None or POSITION in (rows.name, target_rows.name) or rows.equals(target_rows):
        return
    if rows.isin(target_rows).all() and target_rows.isin(rows).all():
        raise InputError(
            "X and y have the same index labels in a different order; pass y.loc[X.index] to pair rows by "
            "label, or y.to_numpy() to pair them by position."
        )


def complete_rows(
    columns: Columns,
    values: Array,
    index: Any,
    target: tuple[Table, Array] | None,
    drop_missing: bool,
    impute: bool,
    least: int = 1,
    advice: str = OR_DROP,
) -> Array:
    """Which rows to keep. A cell that is not finite is an error, unless it will be filled or its row dropped."""
    targets = np.zeros(len(values)) if target is None else target[1]
    kept = np.ones(len(values), bool)
    if impute:
        values = np.where(np.isnan(values), 0.0, values)
    if drop_missing:
        missing = np.isnan(np.column_stack([values, targets]))
        kept, counts = np.asarray(~missing.any(axis=1)), missing.sum(axis=0)
        if kept.sum() < least and missing.any():
            name = (*columns.names, *(target[0].names if target else ()))[counts.argmax()]
            raise InputError(
                f"Dropping rows with missing values leaves {kept.sum()} of {len(values):,}"
                + ", and a fit needs at least two rows" * (least == 2)
                + f". Column {name!r} lacks {counts.max():,}; fill it in or leave it out."
            )
        # Dropped rows are blanked and not removed, so that messages count the caller's rows.
        values, targets = np.where(kept[:, None], values, 0.0), np.where(kept, targets, 0.0)
    columns.require_finite(values, index, advice + OR_FILL if least == 2 else advice)
    if target is not None:
        require_finite(targets, name_target(target[0]), target[0].index, advice)
    return kept


def _without_unused_levels(columns: Columns, values: Array) -> tuple[Columns, Array]:
    kept = list(columns.levels)
    for position, levels in enumerate(columns.levels):
        if levels is not None:
            known = ~np.isnan(values[:, position])
            used, values[known, position] = np.unique(values[known, position], return_inverse=True)
            kept[position] = tuple(levels[int(code)] for code in used)
    return replace(columns, levels=tuple(kept)), values


def _check_variation(targets: Array, labels: Array | None, subject: str) -> None:
    if len(targets) < 2:
        raise InputError("The table has only one row (1 sample), and a fit needs at least two rows.")
    if labels is not None and len(labels) < 2:
        raise InputError(f"{subject} has only one class, {labels.tolist()[0]!r}; a fit needs at least two.")
    if targets.min() == targets.max():
        raise InputError(f"{subject} is constant ({targets[0]:g} in every row), so there is nothing to fit.")
