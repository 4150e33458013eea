"""How numbers, priors and names are spelled for people."""

import dataclasses
import datetime as dt
import math
import re
from typing import Any

import numpy as np

from priorreg.comparison.estimates import Estimate

MISSING = "n/a"


def number(value: Any, digits: int = 3) -> str:
    """Rounded to so many significant digits, except that whole digits are kept up to ten million."""
    if value is None or math.isnan(value):
        return MISSING
    value = float(value) + 0.0
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e7 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    """With two digits of whichever is smaller, the share or the rest."""
    rarer = 100 * min(share, 1 - share)
    return f"{100 * share:.{0 if rarer < 1e-4 else max(0, 1 - math.floor(math.log10(rarer)))}f}%"


def aligned(value: float) -> str:
    """Four significant digits, zeros included, for a column of numbers."""
    return number(value, 4) if math.isnan(value) or abs(value) >= 999.95 else f"{value:#.4g}"


def beside(value: float, spread: float) -> str:
    """With as many digits as it takes to show two of `spread`."""
    if not (0 < spread < math.inf and math.isfinite(value)):
        return number(value)
    places = 1 - math.floor(math.log10(spread))
    if -3 <= places <= 6 and abs(value) < 1e15:
        return f"{round(value, max(places, 0)) + 0.0:,.{max(places, 0)}f}"
    return number(value, min(max(places + 1 + math.floor(math.log10(abs(value) or spread)), 2), 15))


def with_error(estimate: Estimate) -> str:
    value, error = estimate
    if not math.isfinite(error) or not math.isfinite(value):
        return number(value)
    if not error:
        return f"{number(value)} ± 0"
    spread = max(error, abs(value) * 1e-4)
    return f"{beside(value, spread)} ± {beside(error, spread)}"


def span(values: Any) -> str:
    """One number, or the range of several."""
    low, high = np.min(values), np.max(values)
    return number(low) if low == high else f"{number(low)} to {number(high)}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def brief(value: Any) -> str:
    """A prior or likelihood with its numbers rounded, and each array as its range."""
    if isinstance(value, float | np.ndarray | tuple) and np.asarray(value).dtype.kind == "f":
        return span(value).replace(",", "")
    if not dataclasses.is_dataclass(value):
        return type(value).__name__ if type(value).__repr__ is object.__repr__ else repr(value)
    shown: Any = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
    fields = (f"{field.name}={brief(item)}" for field, item in shown if not np.array_equal(item, field.default))
    return f"{type(value).__name__}({', '.join(fields)})"


def row_label(label: Any) -> str:
    """An index label, with dates and times no finer than they need."""
    if isinstance(label, tuple):
        return ", ".join(map(row_label, label))
    if isinstance(label, np.datetime64):
        return str(label) if np.isnat(label) else str(np.datetime_as_string(label, unit="auto")).replace("T", " ")
    if isinstance(label, np.timedelta64) and not np.isnat(label):
        return str(label.astype("m8[us]").item())
    return str(label).removesuffix(" 00:00:00") if isinstance(label, dt.datetime) else str(label)


def printable(text: str) -> str:
    """A user's text with its control characters spelled out, which would act on a terminal or break a figure."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda found: repr(found[0])[1:-1], text)
