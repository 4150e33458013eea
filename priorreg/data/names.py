"""How messages point at columns, rows and values."""

import logging
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from priorreg.errors import InputError

# A DataFrame whose index has one of these names is labelled with places in the file it came from.
FILE_LINE = "file line"
SHEET_ROW = "sheet row"
# The index of a table that came with none, such as a polars one.
POSITION = "row position"
READING = logging.getLogger("priorreg.reading")


def tidy_text(text: Any) -> str:
    """A name or label without padding, and with accents composed, so that what looks equal is equal."""
    return normalize("NFC", str(text).strip())


def fold(text: str) -> str:
    """What is left of a name or label without its letter case, Unicode form and kind of space."""
    return " ".join(normalize("NFKC", text).casefold().split())


def note(template: str, subject: Any, changes: bool = False) -> None:
    """Log how a table was read, with `subject` for the template's %s. What `changes` its contents is a warning."""
    READING.log(logging.WARNING if changes else logging.INFO, template, subject)


def name_row(position: int, index: Any = None) -> str:
    """Name a row so that it can be found, whether the reader counts from 0 or from 1."""
    if index is None:
        return f"row {position + 1} (index {position})"
    if index.name in (FILE_LINE, SHEET_ROW):
        return f"row {position + 1} ({index.name} {index[position]})"
    return f"row {position + 1} (index {index[position : position + 1].tolist()[0]!r})"


def listing(values: Sequence[Any], most: int = 12) -> str:
    """The first few values, quoted."""
    shown = ", ".join(repr(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def suggest(wanted: str, choices: Sequence[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices if none is near."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(wanted.strip().casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listing(choices)}."


def as_named(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Each wanted name as the table spells it. One that is absent takes a spare name that folds to the same."""
    present, taken = set(names), set(wanted)
    spare: dict[str, list[str]] = {}
    for name in present - taken if taken - present else ():
        spare.setdefault(fold(name), []).append(name)
    return [
        name if name in present or len(spare.get(fold(name), ())) != 1 else spare[fold(name)].pop() for name in wanted
    ]


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The position among `names` of each wanted column."""
    wanted, counts = as_named(wanted, names), Counter(names)
    positions = {name: position for position, name in enumerate(names)}
    for name in wanted:
        if name not in positions:
            others = [other for other in names if other not in wanted] or names
            raise InputError(f"The table has no column {name!r}. {suggest(name, others)}")
        if counts[name] > 1:
            raise InputError(f"The column name {name!r} is duplicated; give each column a name of its own.")
    return [positions[name] for name in wanted]
