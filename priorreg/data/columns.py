"""The input columns of a fit, and how they become features."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any
from zlib import crc32

import numpy as np

from priorreg.arrays import Array
from priorreg.data.cells import (
    OR_LEAVE_OUT,
    Labels,
    has_number_type,
    interpret,
    merge_spellings,
    read_column,
    read_labels,
    read_numbers,
    spell,
)
from priorreg.data.dates import read_days
from priorreg.data.faults import Faults
from priorreg.data.names import find_columns, fold, note, suggest, tidy_text
from priorreg.data.numerals import number
from priorreg.data.table import Table, as_table, is_series, require_finite
from priorreg.errors import InputError

Levels = tuple[str, ...] | None


@dataclass(frozen=True)
class Columns:
    """The columns a model was fitted on. `levels` has the labels of each text column, None for numbers.

    `dates` pairs the name of each column of dates with what came first in them: "day", "month" or "" if unknown.
    `declared` names the text columns that were declared as categories, and `incomplete` those with missing cells.

    Encoded rows have one number for each column. For text it is the position among the levels or, for a level that
    the model was not fitted on, a negative number that stands for that label.
    """

    names: tuple[str, ...]
    named: bool
    levels: tuple[Levels, ...]
    dates: tuple[tuple[str, str], ...] = ()
    declared: tuple[str, ...] = field(default=(), compare=False)
    incomplete: tuple[str, ...] = field(default=(), compare=False)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One for each number and each indicator of a level, such as "mass" or "island=Biscoe"."""
        features: list[str] = []
        for name, levels in zip(self.names, self.levels, strict=True):
            features += [name] if levels is None else [f"{name}={levels[i]}" for i in indicated(levels)]
        return tuple(features)

    def position(self, column: Any, subject: str) -> int:
        """Of a column that `subject` gives by its name or its position."""
        if not isinstance(column, Integral):
            return find_columns([tidy_text(column)], self.names)[0]
        if not -len(self.names) <= int(column) < len(self.names):
            raise InputError(f"{subject} names a position that X lacks, as it has {len(self.names)} column(s).")
        return int(column) % len(self.names)

    def read(self, X: Any, open_columns: Collection[str] = ()) -> tuple[Array, Any]:
        """New rows, encoded, with NaN where a cell is missing; and their index, if any.

        DataFrames are matched by name, and arrays by position. Declared and `open_columns` may hold new levels.
        """
        table = self._match(as_table(X.to_frame().T.infer_objects() if self._is_row(X) else X, "X"))
        values = None if any(self.levels) or self.dates else table.numbers()
        if values is None:
            values = np.empty((table.n_rows, len(self.names)), order="F")
            for position in range(len(self.names)):
                values[:, position] = self._read(
                    table, position, self.names[position] in (*self.declared, *open_columns)
                )
        return values, table.index

    def require_finite(self, values: Array, index: Any, advice: str = "") -> None:
        """Name the first missing or infinite cell of `values`, shape (row, input column)."""
        finite = np.isfinite(values)
        if not finite.all():
            position = int(finite.all(axis=0).argmin())
            require_finite(values[:, position], f"Column {self.names[position]!r}", index, advice)

    def _is_row(self, X: Any) -> bool:
        """Whether X is a Series labelled by these columns, as `frame.iloc[0]` is."""
        if not (self.named and is_series(X)):
            return False
        if len(self.names) == 1:
            return tidy_text(X.name) != self.names[0] and self.names[0] in X.index
        return not set(self.names).isdisjoint(map(tidy_text, X.index))

    def _match(self, table: Table) -> Table:
        if table.index is not None:
            # pandas' default labels 0, 1, ... are not names, yet they must not be paired out of order.
            given = [tidy_text(label) for label in table.cells.columns]
            wanted = self.names if self.named else [str(position) for position in range(len(self.names))]
            if (self.named and table.named) or set(wanted) <= set(given):
                return Table(table.cells.iloc[:, find_columns(wanted, given)], self.names, True, table.index)
        if len(table.names) != len(self.names):
            raise InputError(
                f"X has {len(table.names)} column(s), but the model was fitted on {len(self.names)}; "
                f"give X the shape (row, {len(self.names)}). A 1-D X is one column, not one row."
            )
        return table

    def _read(self, table: Table, position: int, is_open: bool) -> Array:
        column, levels = table.column(position), self.levels[position]
        subject = f"Column {self.names[position]!r}"
        if (order := dict(self.dates).get(self.names[position])) is not None:
            labels = read_labels(column, subject, table.index)
            if days := read_days(labels, order):
                return days[0]
            if labels.values:  # a number could count days from any start, as a spreadsheet's does from 1900
                raise InputError(f"{subject} has {labels.cite(0)}, but the model was fitted on dates there.")
        if levels is None:
            return read_numbers(column, subject, table.index, "the model was fitted on numbers there")
        labels = read_labels(column, subject, table.index)
        if not is_open:
            return match_labels(labels, levels, "level")
        pairs = zip(find_labels(labels, levels), labels.values, strict=True)
        return labels.per_row([-1 - crc32(spell(value).encode()) if place is None else place for place, value in pairs])


def learn_columns(table: Table, faults: Faults, identifiers: Collection[str] = ()) -> tuple[Columns, Array]:
    """Decide what each column holds. The array, (row, input column), has text as positions among levels.

    A column that cannot be used is noted in `faults`, and left as zeros. `identifiers` may have many levels.
    """
    find_columns(table.names, table.names)
    levels: list[Levels] = [None] * len(table.names)
    dates: list[tuple[str, str]] = []
    declared: list[str] = []
    values = table.numbers()
    if values is None:
        values = np.zeros((table.n_rows, len(table.names)), order="F")
        for position, name in enumerate(table.names):
            with faults.noting():
                read, order = read_feature(table.column(position), name, table.index)
                if order is not None:
                    dates.append((name, order))
                if isinstance(read, Labels):
                    read = read if read.declared else merge_spellings(read)
                    declared += [name] * read.declared
                    levels[position] = found = _learn_levels(read, name in identifiers)
                    read = match_labels(read, found, "level")
                values[:, position] = read
    return Columns(table.names, table.named, tuple(levels), tuple(dates), tuple(declared)), values


def read_feature(column: Any, name: str, index: Any) -> tuple[Array | Labels, str | None]:
    """As `read_column`, but dates become days. They alone come with an order, as in `Columns.dates`."""
    subject = f"Column {name!r}"
    if has_number_type(column) or column.dtype.name == "category":
        return read_column(column, subject, index), None
    labels = read_labels(column, subject, index)
    if days := read_days(labels):
        note("read %s as days since 1970" + f", with the {days[1]} first" * bool(days[1]), repr(name))
    return days or (interpret(labels), None)


def find_labels(labels: Labels, known: tuple[str, ...]) -> list[int | None]:
    """Each value's position among the `known` labels: spelled alike, else folded alike, else as the same number."""
    exact, folds = {label: place for place, label in enumerate(known)}, Counter(map(fold, known))
    folded = {fold(label): place for place, label in enumerate(known) if folds[fold(label)] == 1}
    texts = [spell(value) for value in labels.values]
    # Labels that were fitted as numbers have lost their spelling, so 2.50 finds 2.5; but not in a column that has both.
    numeric = {} if any(spell(number(label)) != label for label in known) else exact
    spare = {label: numeric[label] for label in numeric.keys() - texts}

    def find(text: str) -> int | None:
        found = [folded.get(fold(text)), *(spare.get(spell(number(text, mark))) for mark in ".,")]
        return next((place for place in found if place is not None), None)

    return [exact[text] if text in exact else find(text) for text in texts]


def match_labels(labels: Labels, known: tuple[str, ...], noun: str) -> Array:
    """Each row's position among the `known` labels, as a float; NaN where it is missing."""
    positions = find_labels(labels, known)
    if None in positions:
        code = positions.index(None)
        raise InputError(
            f"{labels.subject} has {labels.cite(code)}, a {noun} that the model was not fitted on. "
            + suggest(spell(labels.values[code]), known)
        )
    return labels.per_row(positions)


def _learn_levels(labels: Labels, is_identifier: bool) -> tuple[str, ...]:
    if not (labels.declared or is_identifier):
        n_levels, n_rows = len(labels.values), int((labels.codes >= 0).sum())
        if n_levels == n_rows > 2 or n_levels > max(10, n_rows / 2):
            raise InputError(
                f"{labels.subject} looks like an identifier: {n_levels:,} different values in {n_rows:,} "
                f"rows, such as {labels.values[0]!r:.60}; " + OR_LEAVE_OUT
            )
    return tuple(sorted({spell(value) for value in labels.values}))


def indicated(levels: tuple[str, ...]) -> range:
    """The levels that get an indicator: of two, the second says it all."""
    return range(1 if len(levels) == 2 else 0, len(levels))
