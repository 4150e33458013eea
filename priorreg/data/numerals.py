"""Numbers as people write them: with either decimal mark, thousands separators, and a currency or percent sign."""

import re
from collections.abc import Sequence

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.errors import InputError

_UNIT = re.compile(r"\s*(R\$|[$€£¥₹%]|USD|EUR|GBP|CHF)\s*")
_DEBIT = re.compile(r"^\((.+)\)$|^(.+)-$|^[−–](.+)")
_SEPARATOR = {".": r"[,'’\s]", ",": r"[.'’\s]"}
_NUMERAL = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d)([1-9]\d?\d?({gap}\d\d\d?)*{gap}\d\d\d|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, gap in _SEPARATOR.items()
}


def number(text: str, mark: str = ".") -> float:
    """The number as written, so 12% is 12; NaN if the text is none under this decimal mark."""
    text = _DEBIT.sub(r"-\1\2\3", _UNIT.sub("", text, count=1))
    return float(re.sub(_SEPARATOR[mark], "", text).replace(",", ".")) if _NUMERAL[mark].fullmatch(text) else np.nan


def marks_of(text: str) -> str:
    """The decimal marks under which the text is a number."""
    return "".join(mark for mark in ".," if not np.isnan(number(text, mark)))


def numbers(texts: Sequence[str], marks: str, subject: str) -> Array:
    """A column's distinct texts, under whichever of `marks` reads more of them; NaN for the rest and for odd units."""
    units = np.array([found[1] if (found := _UNIT.search(text)) else "" for text in texts])
    readings = [np.array([number(text, mark) for text in texts], float) for mark in marks]
    best, *others = sorted(readings, key=lambda reading: np.isnan(reading).sum())
    if others and not np.isnan(others[0]).any() and (differ := best != others[0]).any() and units[0] not in ("$", "£"):
        text = texts[differ.argmax()]
        problem = (
            "{} has {}, in which the mark may separate thousands or decimals; name the file's decimal mark with {}."
        )
        raise InputError(advise(problem, subject, repr(text), Argument("decimal")))
    return np.where(units == units[np.isnan(best).argmin()], best, np.nan) if len(best) else best
