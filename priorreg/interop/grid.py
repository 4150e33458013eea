"""What text files and spreadsheets share: a header to find, and cells that people typed."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from priorreg.data.names import name_row
from priorreg.errors import InputError

# "None" is absent on purpose: in a text column it is usually a level.
MISSING = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
UNNAMED = "unnamed_"

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY = re.compile(r"((grand|sub) ?)?totals?:?|(sum|average|mean):?", re.I)


def is_number(text: str) -> bool:
    """Whether this is a number, with either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


def evidence_for(mark: str, cells: Iterable[Any]) -> tuple[bool, str | None]:
    """Whether some number proves `mark` to be a decimal mark, and a number in which it may not be (1.234)."""
    doubtful = None
    for cell in cells:
        if isinstance(cell, str) and mark in cell and is_number(cell):
            if not _MAYBE_THOUSANDS.fullmatch(cell):
                return True, None
            doubtful = doubtful or cell
    return False, doubtful


def check_title(top: Sequence[tuple[int, list[str]]], unit: str) -> None:
    """Refuse a title above the header. `top` has the first filled rows, each with its place in the file."""
    if not top:
        raise InputError("The table is empty; it needs a row of column names and rows of data.")
    filled = [[cell.strip() for cell in cells if cell.strip()] for _, cells in top]
    width = max(map(len, filled))
    header = next(row for row, cells in enumerate(filled) if 2 * len(cells) > width)
    if header and not any(map(is_number, filled[header])):
        place = top[header][0]
        raise InputError(
            f"{unit.capitalize()} {top[0][0]} ({filled[0][0]!r:.60}) looks like a title or a note, with "
            f"the column names on {unit} {place}. If so, pass --skip-rows {place - 1}; if not, "
            "name every column."
        )


def finish(cells: pd.DataFrame, header: Sequence[str], decimal: str) -> pd.DataFrame:
    """Name the columns, tidy their text, and remove rows and nameless columns that are empty."""
    names = [name.strip() or f"{UNNAMED}{position + 1}" for position, name in enumerate(header)]
    columns = [_tidy(cells.iloc[:, position].rename(name), decimal) for position, name in enumerate(names)]
    kept = [column for column, name in zip(columns, header, strict=True) if name.strip() or column.notna().any()]
    frame = pd.concat(kept, axis=1)
    if frame.empty:
        raise InputError("The table is empty: it has column names but no rows.")
    _check_summary_row(frame)
    return frame


def _tidy(column: pd.Series, decimal: str) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column
    codes, distinct = pd.factorize(column)
    values = [value.strip() if isinstance(value, str) else value for value in distinct.tolist()]
    values = [np.nan if value in MISSING else value for value in values]
    if decimal == ",":
        proven, doubtful = evidence_for(".", values)
        if doubtful and not proven:
            where = name_row(int(np.argmax(codes == values.index(doubtful))), column.index)
            raise InputError(
                f"Column {column.name!r} has {doubtful!r} in {where}, but the file's decimal mark is a "
                "comma; save it without thousands separators."
            )
        values = [v.replace(",", ".") if isinstance(v, str) and is_number(v) else v for v in values]
    if all(is_number(v) and "," not in v for v in values if isinstance(v, str)):
        values = [
            v if not isinstance(v, str) else int(v) if v.isdecimal() and len(v) < 19 else float(v) for v in values
        ]
    tidied = np.array([*values, np.nan], dtype=object)[codes]
    return pd.Series(tidied, index=column.index, name=column.name).infer_objects()


def _check_summary_row(frame: pd.DataFrame) -> None:
    for position, cell in enumerate(frame.iloc[-1]):
        if isinstance(cell, str) and _SUMMARY.fullmatch(cell):
            column = frame.iloc[:, position]
            # "average" is also an ordinary level, which a short table may hold just once.
            if (column == cell).sum() == 1 and ("total" in cell.lower() or (position == 0 and len(frame) > 20)):
                raise InputError(
                    f"The last row ({frame.index.name} {frame.index[-1]}) is marked {cell!r}, so it looks "
                    "like a summary and not like data; remove that row, or reword the cell if it is data."
                )
