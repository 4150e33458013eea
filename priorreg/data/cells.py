"""One column's cells, read as numbers or as labels. Missing cells become NaN either way."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.advice import Either, advise
from priorreg.arrays import Array
from priorreg.data.names import name_row, tidy_text
from priorreg.data.table import NUMBER_KINDS
from priorreg.errors import InputError

DECLARE = Either('astype("category")', "--categories")
AS_CATEGORIES = advise(" If these really are categories, say so with {}.", DECLARE)
OR_LEAVE_OUT = advise("leave the column out{}.", Either("", " (--drop)")) + AS_CATEGORIES

_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.I)
_DRESSED_NUMBER = re.compile(
    r"[-+−–('\s]*([$€£¥₹]|R\$|USD|EUR|GBP|CHF)?[-−\s]*[.,]?\d[\d.,'’\s]*(e[+-]?\d+)?"
    r"([%$€£¥₹]|USD|EUR|GBP|CHF)?[)-]?",
    re.I,
)
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|(nov|dec)(ember)?)\.?"
)
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?("
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\s?\d\d?[-/.]\s?(\d{4}|\d\d)|\d{4}[-/](0[1-9]|1[0-2])|\d\d?/\d{4}"
    rf"|\d+(st|nd|rd|th)?[-/.\s]*{_MONTH}([-/,\s]*\d+)?|{_MONTH}([-/,\s]+\d+(st|nd|rd|th)?)+"
    r"|\d\d?:\d\d(:[\d.]+)?|\d{8}(?=T\d)|\d{4}年.*"
    r")([T,\s].*)?",
    re.I,
)


@dataclass(frozen=True, eq=False)
class Labels:
    """A column as its distinct values, and each row's position among them (-1 where missing)."""

    values: list[Any]
    codes: Array
    subject: str
    index: Any
    declared: bool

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
    if column.dtype.kind in "mM":
        raise _date_error(subject, f"of type {column.dtype}")
    if isinstance(column, np.ndarray) and has_number_type(column):
        distinct, codes = np.unique(column, return_inverse=True)
    else:
        import pandas as pd

        try:
            codes, distinct = pd.factorize(column)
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
    numbers = _numbers(read)
    if np.isnan(numbers).any():
        raise InputError(
            advise("{} holds text, such as {}; {}.", subject, read.cite(int(np.isnan(numbers).argmax())), advice)
        )
    return read.per_row(numbers)


def interpret(labels: Labels) -> Array | Labels:
    """Floats if every value is a number, the labels if they are words, and an error for anything between."""
    numbers = _numbers(labels)
    words = np.isnan(numbers)
    if not words.any():
        return labels.per_row(numbers)
    counts = np.bincount(labels.codes + 1, minlength=len(words) + 1)[1:]

    def dominate(chosen: Array) -> bool:
        return bool(2 * chosen.sum() >= len(chosen) or 2 * counts[chosen].sum() >= counts.sum())

    def words_like(pattern: re.Pattern[str]) -> Array:
        return words & np.array([pattern.fullmatch(str(value)) is not None for value in labels.values])

    dates = words_like(_DATE)
    if dominate(dates):
        raise _date_error(labels.subject, f"such as {labels.cite(int(dates.argmax()))}")
    dressed = words_like(_DRESSED_NUMBER)
    if not dominate(~words | dressed):
        return labels
    if (strays := words & ~dressed).any():
        raise InputError(
            f"{labels.subject} holds numbers, but also {labels.cite(int(strays.argmax()))}; correct that "
            f"cell, or empty it if the value is missing." + AS_CATEGORIES
        )
    raise InputError(
        f"{labels.subject} has {labels.cite(int(dressed.argmax()))}, which is not a plain number; write "
        "numbers with one kind of decimal mark, a plain minus sign, and no "
        f"thousands separator, currency or percent sign." + AS_CATEGORIES
    )


def check_spellings(labels: Labels) -> None:
    """Refuse labels that differ only in letter case or spacing, as they are probably one label."""
    seen: dict[str, int] = {}
    for code, value in enumerate(labels.values):
        first = seen.setdefault(" ".join(spell(value).casefold().split()), code)
        if first != code:
            raise InputError(
                f"{labels.subject} has both {labels.cite(first)} and {labels.cite(code)}, which differ only "
                f"in letter case or spacing; spell them alike." + AS_CATEGORIES
            )


def _tidy(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return None if value.strip() in ("", "nan", "NaN") else tidy_text(value)
    return None if value != value else value


def _numbers(labels: Labels) -> Array:
    """Each distinct value as a float, or NaN if it is not a number."""
    texts = map(str, labels.values)
    return np.array([float(t) if _NUMBER.fullmatch(t) else _TRUTH.get(t.lower(), np.nan) for t in texts])


def _date_error(subject: str, example: str) -> InputError:
    return InputError(
        f"{subject} holds dates or times, {example}; turn them into a number (days since a start, say) "
        "or " + OR_LEAVE_OUT
    )
