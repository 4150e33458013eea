"""Table files in and out: CSV, TSV, Excel and Parquet."""

import io
import re
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from priorreg.advice import Argument, advise
from priorreg.checks import bad_value, count
from priorreg.data.cells import spell
from priorreg.data.names import FILE_LINE, SHEET_ROW, as_named, find_columns, listing, note, suggest, tidy_text
from priorreg.data.numerals import marks_of
from priorreg.errors import InputError
from priorreg.interop.delimited import read_delimited
from priorreg.interop.grid import TEXT, UNNAMED, as_frame, find_marks

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_FORMULA_STARTS = ("=", "+", "-", "@")
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|rowid|id[\W_].*)|.*[a-z]I[dD]")
_COUNTER = re.compile(rf"{UNNAMED}\d+|(unnamed: 0|index|idx|rownames|row|obs|case|record)?[\W_]*(nr|no|num|number)?\.?")


def read_table(
    path: str | PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    labels: Collection[str] = (),
) -> pd.DataFrame:
    """Read a table whose first row names its columns. The file's extension gives its format.

    The index holds each row's line in the file (or row in the sheet), which later errors quote.
    The options are worked out where the file leaves no doubt. `skip_rows` passes over lines above the
    column names, and the columns named in `labels` keep their spelling, so that 01 stays 01.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise bad_value("decimal", decimal, "'.' or ','")
    skip_rows = count("skip_rows", skip_rows, 0)
    try:
        content = path.expanduser().read_bytes()
        if path.suffix.lower() in _PARQUET:
            return _read_parquet(content)
        if path.suffix.lower() in _WORKBOOKS:
            return as_frame(*_read_workbook(content, sheet, skip_rows, decimal), labels)
        grid, delimiter = read_delimited(content, encoding, skip_rows, delimiter)
        return as_frame(grid, decimal or find_marks(grid.head(1000), delimiter), labels)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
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

    Empty columns and row numbers are features only if listed. Columns named in `categories` are read as labels.
    """
    names = [tidy_text(name) for name in frame.columns]
    [target] = as_named([tidy_text(target)], names)
    if target not in names:
        _explain_header(frame, names, target)
    [target_position] = find_columns([target], names)
    dropped = _as_names(drop, names)
    find_columns(dropped, list(dict.fromkeys(names)))
    if features is None:
        others = [(name, column) for name, (_, column) in zip(names, frame.items(), strict=True) if name != target]
        chosen = [name for name, column in others if name not in dropped and not _is_idle(name, column)]
        if unnamed := [name for name in chosen if name.startswith(UNNAMED)]:
            problem = "A column has no name. Name it in the file, leave it out with {}, or list it among the {}."
            raise InputError(advise(problem, Argument("drop", repr(unnamed[0]), unnamed[0]), Argument("features")))
    else:
        chosen = [name for name in _as_names(features, names) if name not in dropped]
        if target in chosen:
            raise InputError(f"The target {target!r} is also listed as a feature; take it out of the features.")
    if not chosen:
        raise InputError(f"No feature is left beside the target {target!r}; keep at least one other column.")
    positions = find_columns(chosen, names)
    frame = frame.copy(deep=False)
    for position in find_columns(_as_names(categories, names), names):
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


def _as_names(names: Sequence[str] | None, columns: list[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else [] if names is None else names
    return as_named(list(dict.fromkeys(tidy_text(name) for name in listed)), columns)


def _is_idle(name: str, column: pd.Series) -> bool:
    """Whether the column is empty, or only numbers the rows under a name that says so."""
    if column.isna().all():
        note("left out the empty %s", repr(name), changes=True)
        return True
    is_key = pd.api.types.is_integer_dtype(column) and len(column) > 2 and column.is_unique
    counts = is_key and column.max() - column.min() < len(column) and _COUNTER.fullmatch(name.lower())
    if is_idle := bool(counts or (is_key and _IDENTIFIER.fullmatch(name))):
        note("left out %s, which only numbers the rows", repr(name), changes=True)
    return is_idle


def _explain_header(frame: pd.DataFrame, names: list[str], target: str) -> None:
    """Raise if the target is absent because the column names were not where they were expected."""
    absent = f"The table has no column {target!r}."
    places = frame.index[:20][frame.head(20).isin([target]).any(axis=1)]
    if frame.index.name in (FILE_LINE, SHEET_ROW) and len(places):
        problem, skip = "{} That word is on {}; if the column names are there, give {}.", str(places[0] - 1)
        raise InputError(advise(problem, absent, f"{frame.index.name} {places[0]}", Argument("skip_rows", skip)))
    if len(names) == 1 and not names[0].isidentifier():
        problem = "{} It was read as one column, {}; name the separator with {}."
        raise InputError(advise(problem, absent, f"{names[0]!r:.80}", Argument("delimiter")))
    if 2 * sum(bool(marks_of(name)) for name in names) > len(names):
        raise InputError(f"{absent} Its first row holds numbers ({listing(names, 3)}); add a row of column names.")


def _read_parquet(content: bytes) -> pd.DataFrame:
    from pyarrow import ArrowException

    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"This is not a readable Parquet file ({error}); export it again.") from None
    return frame.rename(columns=tidy_text)


def _read_workbook(content: bytes, sheet: str | None, skip_rows: int, decimal: str | None) -> tuple[pd.DataFrame, str]:
    """A sheet as a grid of text, and its decimal marks."""
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"There is no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
            wanted = book.sheet_names if sheet is None else [sheet]
            sheets = pd.read_excel(book, wanted, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise InputError(f"This is not a readable workbook ({error}); save it again as .xlsx or CSV.") from None
    filled = [name for name, cells in sheets.items() if not cells.empty] or wanted[:1]
    if len(filled) > 1:  # beside sheets of notes, the table is the one that has a column of numbers
        problem = advise("Several sheets hold data ({}); choose one with {}.", listing(filled), Argument("sheet"))
        filled = [name for name in filled if sheets[name].head(50).map(spell).map(marks_of).map(bool).sum().max() > 1]
        if len(filled) != 1:
            raise InputError(problem)
        note("read sheet %s", repr(filled[0]))
    cells = sheets[filled[0]].rename(index=lambda row: row + 1).rename_axis(SHEET_ROW).iloc[skip_rows:].fillna("")
    marks = decimal or find_marks(cells.head(1000))
    grid = cells.map(lambda cell: spell(cell).replace(".", marks[0]) if isinstance(cell, float) else str(cell).strip())
    return grid[(grid != "").any(axis=1)].astype(TEXT), marks
