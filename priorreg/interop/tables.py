"""Table files in and out: CSV, TSV, Excel and Parquet."""

import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from priorreg.checks import bad_value, count
from priorreg.data.names import FILE_LINE, SHEET_ROW, find_columns, listing, suggest, tidy_text
from priorreg.errors import InputError
from priorreg.interop.delimited import read_delimited
from priorreg.interop.grid import UNNAMED, check_title, finish, is_number

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_FORMULA_STARTS = ("=", "+", "-", "@")


def read_table(
    path: str | PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a table whose first row names its columns. The file's extension gives its format.

    The index holds each row's line in the file (or row in the sheet), which later errors quote.
    `delimiter` and `decimal` are worked out where the file leaves no doubt. `skip_rows` passes over
    lines above the column names, and `sheet` chooses among a workbook's sheets.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise bad_value("decimal", decimal, "'.' or ','")
    skip_rows = count("skip_rows", skip_rows, 0)
    try:
        content = path.expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        if path.suffix.lower() in _PARQUET:
            return _read_parquet(content)
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(content, sheet, skip_rows, decimal)
        return read_delimited(content, encoding, skip_rows, delimiter, decimal)
    except InputError as error:
        raise InputError(f"{path}: " + str(error)) from None


def row_unit(path: str | PathLike[str]) -> str | None:
    """What the index of `read_table` counts in this file. A Parquet file keeps its own index."""
    suffix = Path(path).suffix.lower()
    return None if suffix in _PARQUET else SHEET_ROW if suffix in _WORKBOOKS else FILE_LINE


def select(
    frame: pd.DataFrame,
    target: str,
    features: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Split a table into X and y. X has `features` (by default all but the target), less those in `drop`.

    Columns named in `categories` are read as labels, whatever they look like.
    """
    names = [tidy_text(name) for name in frame.columns]
    target = tidy_text(target)
    if target not in names:
        _explain_header(frame, names, target)
    [target_position] = find_columns([target], names)
    dropped = _as_names(drop)
    find_columns(dropped, list(dict.fromkeys(names)))
    if features is None:
        chosen = [name for name in names if name != target and name not in dropped]
        if unnamed := [name for name in chosen if name.startswith(UNNAMED)]:
            raise InputError(
                f"A column has no name, so it may only number the rows. Name it in the file, leave it "
                f"out with --drop {unnamed[0]}, or list the columns to use with --features."
            )
    else:
        chosen = [name for name in _as_names(features) if name not in dropped]
        if target in chosen:
            raise InputError(f"The target {target!r} is also listed as a feature; take it out of the features.")
    if not chosen:
        raise InputError(f"No feature is left beside the target {target!r}; keep at least one other column.")
    positions = find_columns(chosen, names)
    frame = frame.copy(deep=False)
    for position in find_columns(_as_names(categories), names):
        frame.isetitem(position, frame.iloc[:, position].astype("category"))
    return frame.iloc[:, positions], frame.iloc[:, target_position]


def write_csv(frame: pd.DataFrame, stream: TextIO) -> None:
    """Write the columns, without the index. Text that a spreadsheet would run gains a leading apostrophe."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_as_text(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, frame.index, object))
    safe.to_csv(stream, index=False, header=[_as_text(name) for name in frame.columns], lineterminator="\n")


def _as_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    value = value.replace("\r\n", "\n").replace("\r", "\n")  # a bare return goes unquoted and would start a row
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value


def _as_names(names: Sequence[str] | None) -> list[str]:
    listed = [names] if isinstance(names, str) else [] if names is None else names
    return list(dict.fromkeys(tidy_text(name) for name in listed))


def _explain_header(frame: pd.DataFrame, names: list[str], target: str) -> None:
    """Raise if the target is absent because the column names were not where they were expected."""
    absent = f"The table has no column {target!r}."
    if frame.index.name in (FILE_LINE, SHEET_ROW):
        for place, row in frame.head(20).iterrows():
            if any(isinstance(cell, str) and cell == target for cell in row):
                raise InputError(
                    f"{absent} That word is on {frame.index.name} {place}; if the column names are there, "
                    f"pass --skip-rows {place - 1}."
                )
    if len(names) == 1 and not names[0].isidentifier():
        raise InputError(f"{absent} It was read as one column, {names[0]!r:.80}; name the separator with --delimiter.")
    if 2 * sum(map(is_number, names)) > len(names):
        raise InputError(
            f"{absent} Its first row holds numbers ({listing(names, 3)}); if those are data, add a row of "
            f"column names above them. {suggest(target, names)}"
        )


def _read_parquet(content: bytes) -> pd.DataFrame:
    from pyarrow import ArrowException

    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"This is not a readable Parquet file ({error}); export it again.") from None
    return frame.rename(columns=tidy_text)


def _read_workbook(content: bytes, sheet: str | None, skip_rows: int, decimal: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"There is no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
            wanted = book.sheet_names if sheet is None else [sheet]
            sheets = pd.read_excel(book, wanted, header=None, dtype=object, keep_default_na=False, na_values=[""])
    except CalamineError as error:
        raise InputError(f"This is not a readable workbook ({error}); save it again as .xlsx or CSV.") from None
    filled = [name for name, cells in sheets.items() if not cells.empty] or wanted[:1]
    if len(filled) > 1:
        raise InputError(f"Several sheets hold data ({listing(filled)}); choose one with --sheet.")
    cells = sheets[filled[0]]
    cells.index = pd.RangeIndex(1, len(cells) + 1, name=SHEET_ROW)
    cells = cells.iloc[skip_rows:].dropna(how="all")
    top = [(place, ["" if pd.isna(cell) else str(cell) for cell in row]) for place, row in cells.head(50).iterrows()]
    check_title(top, SHEET_ROW)
    return finish(cells.iloc[1:], top[0][1], decimal or ".")
