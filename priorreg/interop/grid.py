"""From a grid of text to a table: its header, its rows of data, and its columns of numbers."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.data.cells import spell
from priorreg.data.names import fold, note, tidy_text
from priorreg.data.numerals import marks_of, numbers
from priorreg.errors import InputError
from priorreg.interop.totals import count_data_rows

TEXT = "string[pyarrow]"
# "None" is absent on purpose: in a text column it is usually a level.
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
UNNAMED = "unnamed_"


def find_marks(cells: pd.DataFrame, delimiter: str = "") -> str:
    """The decimal marks that a file with these cells may have. 1.5 and 0,125 prove theirs, but 1.250 does not."""
    found = {(marks_of(cell), "," in cell) for cell in set(cells.to_numpy().flat[:20_000]) if isinstance(cell, str)}
    proven = "".join(mark for mark in ".," if any(marks == mark for marks, _ in found))
    if delimiter == ",":
        return proven[:1] or "."
    return proven or (".," if delimiter == ";" or (".,", True) in found else ".")


def as_frame(grid: pd.DataFrame, marks: str, labels: Collection[str]) -> pd.DataFrame:
    """The table below the header. Columns of numbers are converted, unless they are named among the `labels`."""
    if grid.empty:
        raise InputError("The table is empty; it needs a row of column names and rows of data.")
    grid = grid.apply(lambda column: column.str.strip())
    if start := _find_header(grid.head(50)):
        note(f"took the column names from {grid.index.name} %s", int(grid.index[start]))
    header, body = grid.iloc[start], grid.iloc[start + 1 :]
    _check_widths(header, body)
    body = body.mask(body.isin(MISSING))
    body.columns = [tidy_text(name) or f"{UNNAMED}{position}" for position, name in enumerate(header.fillna(""), 1)]
    body = body.loc[:, (header.fillna("") != "").to_numpy(bool) | body.notna().any().to_numpy(bool)]
    if body.empty:
        raise InputError("The table is empty: it has column names but no rows.")
    values = np.column_stack([_numbers(column, marks) for _, column in body.items()])
    end, kept = count_data_rows(body, values), set(map(fold, labels))
    pairs = zip(body.iloc[:end].items(), values[:end].T, strict=True)
    typed = [_typed(text, read, marks, fold(name) in kept) for (name, text), read in pairs]
    return pd.DataFrame(dict(enumerate(typed)), body.index[:end]).set_axis(body.columns, axis=1)


def _find_header(top: pd.DataFrame) -> int:
    """The fullest row of words above the first full row with a number. Titles and comments are those it passes over."""
    filled = (top.notna() & ~top.isin(MISSING)).to_numpy(bool)
    counts = filled[:, filled.sum(axis=0) >= min(2, len(top))].sum(axis=1)
    widths, wide = top.notna().sum(axis=1).to_numpy(), 2 * counts > counts.max()
    ranks = {}
    for row in np.flatnonzero(wide):
        cells = top.iloc[row].dropna().tolist()
        if not any(map(marks_of, cells)):
            ranks[row] = (not cells[0].startswith(("# ", "sep=")), widths[row] == widths[-1], counts[row])
        elif counts[row] == counts.max() and not cells[0].startswith("# "):
            break
    return int(max(ranks, key=ranks.__getitem__, default=wide.argmax()))


def _check_widths(header: pd.Series, body: pd.DataFrame) -> None:
    width, named = header.count(), np.flatnonzero(header.fillna("") != "").max(initial=0)
    wrong = body.iloc[:, named].isna() | (body.iloc[:, width:].fillna("") != "").any(axis=1)
    if wrong.any():
        line = wrong.idxmax()
        problem = f"Line {line} has {body.loc[line].count()} field(s), but line {header.name} names {width} column(s)"
        ways = "{}. Quote any cell that holds the separator, and remove notes; if the names are further down, give {}."
        raise InputError(advise(ways, problem, Argument("skip_rows")))


def _numbers(column: pd.Series, marks: str) -> Array:
    """The column as floats, with NaN for words. Arrow reads plain numbers, which is far quicker."""
    if marks == "." or (marks == "," and not column.str.contains(".", regex=False).any()):
        with suppress(ValueError):
            plain = column.str.replace(",", ".") if marks == "," else column
            return plain.array.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    codes, texts = pd.factorize(column)
    return np.append(numbers(list(texts), marks, f"Column {column.name!r}"), np.nan)[codes]


def _typed(column: pd.Series, values: Array, marks: str, is_label: bool) -> Array:
    is_dressed = column.str.contains(r"[^-+.\deE]" if marks != "," else r"[^-+\deE]").any()
    found = values[~np.isnan(values)]
    n_distinct = len(pd.unique(found))
    is_code = not is_dressed and n_distinct < len(column) / 2 and n_distinct < column.nunique()  # 1.1 beside 1.10
    if len(found) < column.count() or is_code or (is_label and list(map(spell, found)) != list(column.dropna())):
        return column.to_numpy(object, na_value=np.nan)
    if is_dressed:
        note(f"read %s as numbers{' with a decimal comma' * (marks == ',')}", repr(column.name))
    return values.astype(int) if ((np.abs(values) < 2**53) & (values == values.round())).all() else values
