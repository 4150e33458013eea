"""CSV and its relatives. pandas reads the values, after a pass that checks and numbers every line."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from priorreg.arrays import Array
from priorreg.checks import bad_value
from priorreg.data.names import FILE_LINE
from priorreg.data.table import check_size
from priorreg.errors import InputError
from priorreg.interop.grid import MISSING, check_title, evidence_for, finish

# Rarest in ordinary text first, which settles a tie such as "length, cm;mass, kg" above "1,5;2,5".
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 1000

Record = tuple[int, list[str]]


def read_delimited(
    content: bytes, encoding: str, skip_rows: int, delimiter: str | None, decimal: str | None
) -> pd.DataFrame:
    """The table in a text file, indexed by the line on which each row starts."""
    content = _decode(content, encoding).encode()
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is None:
        delimiter = _find_delimiter(list(islice(filter(str.strip, _lines(content, skip_rows)), 50)))
    elif len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise bad_value("delimiter", delimiter, "one character, such as ';', or 'tab'")
    records = _records(content, skip_rows, delimiter)
    top = list(islice((record for record in records if _is_filled(record[1])), _SAMPLE_ROWS))
    check_title(top[:50], FILE_LINE)
    header_line, header = top[0]
    decimal = decimal or _find_decimal(top[1:], delimiter)
    lines = _number_rows(_records(content, header_line - 1, delimiter), delimiter)
    check_size(int(np.count_nonzero(lines)), len(header))
    cells = pd.read_csv(
        _lines(content, header_line - 1),
        sep=delimiter,
        decimal=decimal,
        usecols=range(len(header)),
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=True,
        skiprows=set((np.flatnonzero(lines == 0) + 1).tolist()) or None,
        keep_default_na=False,
        na_values=MISSING,
        low_memory=False,
    )
    cells.index = pd.Index(lines[lines > 0], name=FILE_LINE)
    return finish(cells, header, decimal)


def _decode(content: bytes, encoding: str) -> str:
    advice = (
        "Save it as CSV UTF-8, or name its encoding: --encoding cp1252 for most Windows files, or utf-16 for "
        '"Unicode text". A workbook or Parquet file needs its own extension; unpack an archive first.'
    )
    try:
        text = content.decode(encoding)
    except LookupError:
        raise bad_value("encoding", encoding, "a text encoding such as utf-8 or cp1252") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not {encoding} text. {advice}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"Line {line} holds a null byte, so it is not {encoding} text. {advice}")
    return text.replace("\ufeff", "")  # files that were joined have byte-order marks inside too


def _lines(content: bytes, skip: int) -> io.TextIOWrapper:
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    for _ in islice(stream, skip):
        pass
    return stream


def _records(content: bytes, skip: int, delimiter: str) -> Iterator[Record]:
    """Each row, empty ones too, with the line on which it starts."""
    reader = csv.reader(_lines(content, skip), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skip + 1
    try:
        for fields in reader:
            yield line, fields
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"The row on line {line} cannot be read ({error}); check that each quotation mark is closed just "
            "before a separator, and doubled inside a quoted cell."
        ) from None


def _is_filled(fields: list[str]) -> bool:
    return any(map(str.strip, fields))


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that splits most of these lines into the same number of fields."""

    def regular_rows(delimiter: str) -> int:
        try:
            widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_DELIMITERS, key=regular_rows)
    return best if 2 * regular_rows(best) >= len(lines) else ","


def _find_decimal(rows: list[Record], delimiter: str) -> str:
    cells = [field.strip() for _, fields in rows for field in fields]
    point, doubtful = evidence_for(".", cells)
    if point:
        return "."
    if evidence_for(",", cells)[0] and delimiter != ",":
        return ","
    if doubtful and delimiter == ";":
        line = next(line for line, fields in rows if doubtful in map(str.strip, fields))
        raise InputError(
            f"Line {line} has {doubtful!r}, and in a file with semicolons that point may separate thousands. "
            "If it is a decimal point, pass --decimal . ; if not, save the file without thousands separators."
        )
    return "."


def _number_rows(records: Iterator[Record], delimiter: str) -> Array:
    """The line of each row below the header, or 0 for an empty row. A row of the wrong width is an error."""
    header_line, header = next(records)
    n_named = max(position for position, name in enumerate(header, 1) if name.strip())
    lines = []
    for line, fields in records:
        filled = _is_filled(fields)
        if filled and len(fields) != len(header) and (len(fields) < n_named or _is_filled(fields[len(header) :])):
            advice = (
                f"put quotation marks around any cell that holds {delimiter!r}, and name every column"
                if len(fields) > n_named
                else "complete that row, or remove it if it is a note"
            )
            raise InputError(
                f"Line {line} has {len(fields)} field(s), but line {header_line} names {len(header)} "
                f"column(s); {advice}. If the names are on a later line, pass --skip-rows."
            )
        lines.append(line if filled else 0)
    return np.array(lines, dtype=np.int64)
