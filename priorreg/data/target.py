"""The target column: numbers, or class labels held as codes."""

from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.data.cells import (
    Labels,
    has_number_type,
    interpret,
    merge_spellings,
    read_column,
    read_labels,
    read_numbers,
    spell,
)
from priorreg.data.columns import match_labels
from priorreg.data.table import Table, as_table, require_finite
from priorreg.errors import InputError

_FOR_CLASSES = advise("to predict classes, use {}", Argument("likelihood", "Categorical()", "categorical"))
_FOR_NUMBERS = advise("to predict a number, use {}.", Argument("likelihood", "GaussianNoise()", "gaussian"))


def as_target(y: Any, n_rows: int) -> Table:
    """Check that `y` is one column of `n_rows` values."""
    table = as_table(y, "y")
    if len(table.names) > 1:
        raise InputError(f"y has {len(table.names)} columns; give a single target, with one value a row.")
    if table.n_rows != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {table.n_rows:,}; their lengths must match.")
    return table if table.named else Table(table.cells, ("y",), False, table.index)


def name_target(table: Table) -> str:
    return f"The target {table.names[0]!r}"


def learn_target(table: Table, classes: bool | None) -> tuple[Array, Array | None]:
    """The target as floats (NaN where missing), and the sorted labels if it is to hold classes.

    With `classes` None, it holds them if it has words, or just two values.
    """
    column, subject = table.column(0), name_target(table)
    is_pair = False
    if classes is None:
        read = read_column(column, subject, table.index)
        is_pair = not isinstance(read, Labels) and _has_two_values(read)
        classes = is_pair or isinstance(read, Labels)
    if not classes:
        return read_numbers(column, subject, table.index, _FOR_CLASSES), None
    labels = read_labels(column, subject, table.index)
    if not labels.declared:
        if not is_pair:
            _check_classes(labels, has_number_type(column))
        labels = merge_spellings(labels)
    if all(isinstance(value, int | float) for value in labels.values):
        found = np.array(sorted(labels.values))
    else:
        found = np.array(sorted({spell(value) for value in labels.values}))
    return _class_codes(labels, found), found


def _has_two_values(numbers: Array) -> bool:
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return bool(len(numbers) > 2 and -np.inf < low < high < np.inf and not ((numbers > low) & (numbers < high)).any())


def encode_target(y: Any, classes: Array | None, n_rows: int) -> Array:
    """Held-out targets as float64, shape (row,): the numbers, or positions among `classes`."""
    table = as_target(y, n_rows)
    values = read_target(table, classes)
    require_finite(values, name_target(table), table.index)
    return values


def read_target(table: Table, classes: Array | None) -> Array:
    """As `encode_target`, with NaN where a target is missing."""
    if classes is None:
        return learn_target(table, classes=False)[0]
    return _class_codes(read_labels(table.column(0), name_target(table), table.index), classes)


def _class_codes(labels: Labels, classes: Array) -> Array:
    known = np.asarray(classes).tolist()
    positions = {label: position for position, label in enumerate(known)}
    if all(value in positions for value in labels.values):  # by value first, so that 1 finds True
        return labels.per_row([positions[value] for value in labels.values])
    return match_labels(labels, tuple(spell(label) for label in known), "class")


def _check_classes(labels: Labels, numeric: bool) -> None:
    read = labels.per_row(labels.values) if numeric else interpret(labels)
    if not isinstance(read, Labels):
        require_finite(np.where(np.isnan(read), 0.0, read), labels.subject, labels.index)
        if (fractional := read % 1 > 0).any() and not all(isinstance(value, str) for value in labels.values):
            example = labels.cite(labels.codes[fractional.argmax()])
            raise InputError(f"{labels.subject} is continuous, with {example}; " + _FOR_NUMBERS)
    if len(labels.values) > max(20, len(labels.codes) / 2):
        raise InputError(
            f"{labels.subject} has {len(labels.values):,} different values in {len(labels.codes):,} rows, "
            f"so it looks continuous or like an identifier, not like classes; " + _FOR_NUMBERS
        )
