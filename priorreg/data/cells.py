"""One column's cells, read as numbers or as labels. Missing cells become NaN either way."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.advice import Argument, Either, advise
from priorreg.arrays import Array
from priorreg.data.names import fold, name_row, note, tidy_text
from priorreg.data.numerals import marks_of, numbers
from priorreg.data.table import NUMBER_KINDS
from priorreg.errors import InputError

DECLARE = Either('astype("category")', "--categories")
AS_CATEGORIES = advise(" If these really are categories, say so with {}.", DECLARE)
OR_LEAVE_OUT = advise("leave the column out{}.", Either("", " (--drop)")) + AS_CATEGORIES

_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf, "infinity": np.inf, "-infinity": -np.inf}
_TIME = re.compile(r"\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?", re.I)


@dataclass(frozen=True, eq=False)
class Labels:
    """A column as its distinct values, and each row's position among them (-1 where missing)."""

    values: list[Any]
    codes: Array
    subject: str
    index: Any
    declared: bool

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def mostly(self, chosen: Array) -> bool:
        """Whether the chosen values are at least half of the values, or fill half of the rows."""
        return bool(chosen.any() and max(chosen.mean(), np.average(chosen, weights=self.counts)) >= 0.5)

    def per_row(self, numbers: Any) -> Array:
        """Spread one number for each distinct value over the rows."""
        return np.append(np.asarray(numbers, dtype=np.float64), np.nan)[self.codes]

    def cite(self, code: int) -> str:
        """A value and the first row that holds it."""
        return f"{self.values[code]!r:.60} in {name_row(int(np.argmax(self.codes == code)), self.index)}"


def spell(value: Any) -> str:
    """The text by which a label is matched, so that 1, 1.0 and "1" are one label."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def has_number_type(column: Any) -> bool:
    return column.dtype.kind in NUMBER_KINDS


def read_labels(column: Any, subject: str, index: Any) -> Labels:
    """Find the distinct values of a column. Padding is ignored, and blank text is missing."""
    if column.dtype.kind == "c":
        raise InputError(f"{subject} holds complex numbers; give real ones.")
    if column.dtype.kind == "m":
        raise InputError(f"{subject} holds durations; turn them into a number, of days or seconds, say.")
    if isinstance(column, np.ndarray) and has_number_type(column):
        distinct, codes = np.unique(column, return_inverse=True)
    else:
        import pandas as pd

        try:
            codes, distinct = pd.factorize(pd.Index(column) if column.dtype.kind == "M" else column)
        except TypeError as error:
            raise InputError(f"{subject} must hold one number or word in each cell ({error}).") from None
    found: dict[Any, int] = {}
    merged = [-1 if v is None else found.setdefault(v, len(found)) for v in map(_tidy, distinct.tolist())]
    return Labels(list(found), np.array([*merged, -1])[codes], subject, index, column.dtype.name == "category")


def read_column(column: Any, subject: str, index: Any) -> Array | Labels:
    """Floats if the column holds numbers; labels if it holds words or is declared categorical."""
    if has_number_type(column):
        if isinstance(column, np.ndarray):
            return column.astype(np.float64, copy=False)
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    labels = read_labels(column, subject, index)
    return labels if labels.declared else interpret(labels)


def read_numbers(column: Any, subject: str, index: Any, advice: str) -> Array:
    """Floats from a column that must hold numbers."""
    read = read_column(column, subject, index)
    if not isinstance(read, Labels):
        return read
    values = _numbers(read)
    if np.isnan(values).any():
        example = read.cite(int(np.isnan(values).argmax()))
        raise InputError(advise("{} holds text, such as {}; {}.", subject, example, advice))
    return read.per_row(values)


def interpret(labels: Labels) -> Array | Labels:
    """Floats if every value is a number, the labels if they are words or codes, and an error for anything between."""
    values, texts = _numbers(labels), list(map(str, labels.values))
    words = np.isnan(values)
    if not words.any():
        is_code = len(set(values)) < len(values) and any(re.match(r"0\d", text) for text in texts)  # 01 beside 1
        return labels if is_code else labels.per_row(values)
    if labels.mostly(times := np.array([_TIME.fullmatch(text) is not None for text in texts])):
        problem = f"{labels.subject} holds times of day, such as {labels.cite(int(times.argmax()))}"
        raise InputError(f"{problem}; turn them into a number, or " + OR_LEAVE_OUT)
    strays = words & np.array([not marks_of(text) for text in texts])
    if not labels.mostly(~strays):
        return labels
    way = "correct that cell, or empty it if the value is missing."
    if not strays.any():
        way = advise("give the column one unit and one decimal mark, which {} names for a file.", Argument("decimal"))
    example = labels.cite(int((strays if strays.any() else words).argmax()))
    raise InputError(f"{labels.subject} holds numbers, but also {example}; " + way + AS_CATEGORIES)


def merge_spellings(labels: Labels) -> Labels:
    """Labels that differ only in letter case, Unicode form or spacing, as one label in its commonest spelling."""
    keys, counts = [fold(spell(value)) for value in labels.values], labels.counts
    if len(set(keys)) == len(keys):
        return labels
    note(
        "merged labels of %s that differ only in letter case or spacing",
        labels.subject[0].lower() + labels.subject[1:],
        changes=True,
    )
    order = sorted(range(len(keys)), key=lambda code: (counts[code], str(labels.values[code]).istitle(), -code))
    spellings = {keys[code]: labels.values[code] for code in order}
    places = {key: place for place, key in enumerate(spellings)}
    return replace(labels, values=list(spellings.values()), codes=np.array([*map(places.get, keys), -1])[labels.codes])


def _tidy(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return None if value.strip() in ("", "nan", "NaN") else tidy_text(value)
    return None if value != value else value


def _numbers(labels: Labels) -> Array:
    """Each distinct value as a float, or NaN if it is not a number."""
    texts = list(map(str, labels.values))
    if any("," in text for text in texts):
        numbers(texts, ".,", labels.subject)  # refuses a column of numbers such as 1,250
    return np.array(
        [_WORDS.get(text.lower(), value) for text, value in zip(texts, numbers(texts, ".", ""), strict=True)]
    )
