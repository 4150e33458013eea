"""CSV and its relatives, as a grid of text."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest

import pandas as pd
from charset_normalizer import from_bytes

from priorreg.advice import Argument, advise
from priorreg.checks import bad_value
from priorreg.data.names import FILE_LINE, note
from priorreg.errors import InputError
from priorreg.interop.grid import TEXT

# Rarest in ordinary text first, which settles a tie such as "length, cm;mass, kg" above "1,5;2,5".
_DELIMITERS = "\t;|,"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_delimited(content: bytes, encoding: str | None, skip: int, delimiter: str | None) -> tuple[pd.DataFrame, str]:
    """The cells, indexed by the line on which each row starts, and their delimiter. A short row ends in NA."""
    lines = io.StringIO(_decode(content, encoding).replace("\ufeff", ""), newline=None).readlines()[skip:]
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is None:
        delimiter = _find_delimiter(list(islice(filter(str.strip, lines), 100)))
    elif len(delimiter) != 1 or delimiter in '"\r\n':
        raise bad_value("delimiter", delimiter, "one character, such as ';', or 'tab'")
    records, chunks = _records(lines, skip + 1, delimiter), []
    while chunk := dict(islice(records, 20_000)):  # as Python's strings, all rows at once would fill the memory
        chunks.append(pd.DataFrame(dict(enumerate(zip_longest(*chunk.values()))), list(chunk), dtype=TEXT))
    return pd.concat(chunks or [pd.DataFrame()]).rename_axis(FILE_LINE), delimiter


def _decode(content: bytes, encoding: str | None) -> str:
    try:
        text = (
            content.decode(encoding) if encoding else from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
        )
    except LookupError:
        raise bad_value("encoding", encoding, "a text encoding such as utf-8 or cp1252") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in str(text):
        problem = "This is not {} text. Save it as CSV UTF-8, or name its {}. A workbook needs its own extension."
        raise InputError(advise(problem, encoding or "UTF-8, UTF-16 or Windows", Argument("encoding")))
    if (found := getattr(text, "encoding", "utf_8")) != "utf_8":
        note("decoded as %s", found)
    return str(text)


def _records(lines: list[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), first
    try:
        for fields in reader:
            if any(map(str.strip, fields)):
                yield line, fields
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"The row on line {line} cannot be read ({error}); check that each quotation mark is closed just "
            "before a separator, and doubled inside a quoted cell."
        ) from None


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that Excel's first line names, or that splits most lines into the same number of fields."""
    if lines and len(first := lines[0].rstrip("\n")) == 5 and first.startswith("sep="):
        return first[-1]
    lines = [line for line in lines if not line.startswith("#")]

    def regular_rows(delimiter: str) -> int:
        try:
            widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_DELIMITERS, key=regular_rows)
    return best if 2 * regular_rows(best) >= len(lines) > 0 else ","
