"""The flags that say how to read a table, and the reading."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from priorreg.errors import InputError

if TYPE_CHECKING:
    from priorreg.data import Dataset


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--encoding", default="utf-8", metavar="NAME", help="of a text file, such as cp1252 or utf-16 (default: utf-8)")
    add("--delimiter", metavar="CHAR", help="between fields (default: found among comma, semicolon, tab and |)")
    add("--decimal", metavar="MARK", help="'.' or ',' (default: found from the file)")
    add("--skip-rows", type=int, default=0, metavar="N", help="lines above the column names")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="a CSV, TSV, Excel or Parquet file whose first row names its columns")
    add = parser.add_argument_group("columns").add_argument
    add("--target", required=True, metavar="NAME", help="the column to predict; text means classes")
    add("--features", action="append", metavar="A,B", help="the columns to use (default: all the others)")
    add("--drop", action="append", metavar="A,B", help="columns to leave out")
    add("--categories", action="append", metavar="A,B", help="columns to read as labels, even if they hold numbers")
    add("--drop-missing", action="store_true", help="leave out training and test rows that have a missing value")


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Name the file in errors about its columns and cells, as a command may read several."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: " + str(error)) from None


def read_file(path: str, args: argparse.Namespace) -> Any:
    from priorreg.interop.tables import read_table

    flags = ("encoding", "delimiter", "decimal", "skip_rows", "sheet")
    return read_table(path, **{flag: getattr(args, flag) for flag in flags})


def read_training(args: argparse.Namespace, classes: bool | None) -> Dataset:
    """The checked training rows. With `classes` None, the target's cells decide whether it holds classes."""
    from priorreg.data import as_dataset
    from priorreg.interop.tables import select

    frame = read_file(args.table, args)
    with blaming(args.table):
        X, y = select(
            frame, args.target, *(_names(flag, frame) for flag in (args.features, args.drop, args.categories))
        )
        return as_dataset(X, y, classes=_is_text(y) if classes is None else classes, drop_missing=args.drop_missing)


def read_test(args: argparse.Namespace, data: Dataset) -> tuple[Any, Any]:
    """The rows of --test as (X, y), checked against the training rows. y is None if the target is absent or empty."""
    from priorreg.data.new_rows import read_new_rows

    frame = read_file(args.test, args)
    y = frame[data.target] if data.target in frame.columns else None
    if y is not None and y.isna().to_numpy().all():
        y = None
    with blaming(args.test):
        read_new_rows(data.columns, data.classes, frame, y, args.drop_missing)
    return frame, y


def _names(lists: list[str] | None, frame: Any) -> list[str] | None:
    """The names in a repeatable flag. A value is split at commas unless it is a column's whole name."""
    if lists is None:
        return None
    return [name for text in lists for name in ([text] if text in frame.columns else text.split(",")) if name.strip()]


def _is_text(y: Any) -> bool:
    from priorreg.data.cells import Labels, read_column

    if isinstance(read_column(y, f"The target {y.name!r}", y.index), Labels):
        return True
    return y.dtype.kind not in "iuf" and all(str(cell).strip().isalpha() for cell in y.dropna().unique())
