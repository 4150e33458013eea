"""The flags that say how to read a table, and the reading."""

from __future__ import annotations

import argparse
import logging
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import TYPE_CHECKING, Any

from priorreg.cli.console import say
from priorreg.errors import InputError

if TYPE_CHECKING:
    from priorreg.data import Columns, Dataset


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--encoding", metavar="NAME", help="of a text file (default: found among utf-8, utf-16 and cp1252)")
    add("--delimiter", metavar="CHAR", help="between fields (default: found among comma, semicolon, tab and |)")
    add("--decimal", metavar="MARK", help="'.' or ',' (default: found from the file)")
    add("--skip-rows", type=int, default=0, metavar="N", help="lines to pass over, if the column names are not found")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="a CSV, TSV, Excel or Parquet file whose first row names its columns")
    add = parser.add_argument_group("columns").add_argument
    add("--target", required=True, metavar="NAME", help="the column to predict; text or two values mean classes")
    add("--features", action="append", metavar="A,B", help="the columns to use (default: all the others)")
    add("--drop", action="append", metavar="A,B", help="columns to leave out")
    add("--categories", action="append", metavar="A,B", help="columns to read as labels, even if they hold numbers")
    add("--weights", metavar="NAME", help="the column that each row's loss is multiplied by; it is no feature")
    add("--impute", action="store_true", help="fill missing features from the training rows of each fit")
    add("--drop-missing", action="store_true", help="leave out training and test rows that have a missing value")


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Name the file in errors about its columns and cells, as a command may read several."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: " + str(error)) from None


@contextmanager
def noting(path: str | None) -> Iterator[None]:
    """Say in one line how the file was read, if that took anything out of the ordinary and succeeded.

    Without a `path` nothing is said, as when a file is read again.
    """
    from priorreg.data.names import READING

    notes, level = BufferingHandler(sys.maxsize), READING.level
    READING.addHandler(notes)
    READING.setLevel(logging.INFO)
    READING.propagate = False
    try:
        yield
    finally:
        READING.removeHandler(notes)
        READING.setLevel(level)
        READING.propagate = True
    kinds: dict[str, list[str]] = {}
    for record in notes.buffer:
        kinds.setdefault(record.msg, []).append(str(*record.args))  # type: ignore[misc]
    if kinds and path:
        parts = (
            kind % (", ".join(each[:8]) + f" and {len(each) - 8} more" * (len(each) > 8))
            for kind, each in kinds.items()
        )
        say(f"note: {path}: {'; '.join(parts)}.")


def label_names(columns: Columns) -> list[str]:
    return [name for name, levels in zip(columns.names, columns.levels, strict=True) if levels]


def read_file(path: str, args: argparse.Namespace, labels: Collection[str] = ()) -> Any:
    from priorreg.interop.tables import read_table

    flags = ("encoding", "delimiter", "decimal", "skip_rows", "sheet")
    return read_table(path, labels=labels, **{flag: getattr(args, flag) for flag in flags})


def read_training(args: argparse.Namespace, classes: bool | None) -> Dataset:
    """The checked training rows. With `classes` None, the target's cells decide whether it holds classes."""
    from priorreg.data import as_dataset
    from priorreg.data.names import find_columns
    from priorreg.interop.tables import select

    labels = [name for text in args.categories or () for name in (text, *text.split(","))]
    frame = read_file(args.table, args, labels + [args.target] * bool(classes))
    with blaming(args.table):
        features, drop, categories = (_names(flag, frame) for flag in (args.features, args.drop, args.categories))
        weights = None if args.weights is None else frame.iloc[:, find_columns([args.weights], frame.columns)[0]]
        if features is None:
            drop = drop if weights is None else [*(drop or ()), args.weights]
        elif (exposure := args.exposure or args.trials) and exposure not in features:
            features.append(exposure)
        X, y = select(frame, args.target, features, drop, categories)
        options = {"drop_missing": args.drop_missing, "impute": args.impute, "identifiers": dict(args.prior_of or ())}
        return as_dataset(X, y, classes=classes, sample_weight=weights, **options)


def read_test(args: argparse.Namespace, data: Dataset) -> tuple[Any, Any]:
    """The rows of --test as (X, y), checked against the training rows. y is None if the target is absent or empty."""
    from priorreg.data.names import as_named
    from priorreg.data.new_rows import read_new_rows

    frame = read_file(args.test, args, label_names(data.columns) + [data.target] * (data.classes is not None))
    y = frame.get(as_named([data.target, *data.columns.names], frame.columns)[0])
    if y is not None and y.isna().to_numpy().all():
        y = None
    with blaming(args.test):
        read_new_rows(
            data.columns, data.classes, frame, y, args.drop_missing, impute=args.impute, open_columns=data.columns.names
        )
    return frame, y


def _names(lists: list[str] | None, frame: Any) -> list[str] | None:
    """The names in a repeatable flag. A value is split at commas unless it is a column's whole name."""
    if lists is None:
        return None
    return [name for text in lists for name in ([text] if text in frame.columns else text.split(",")) if name.strip()]
