"""Dates in any spelling that leaves no doubt, as days since the start of 1970."""

import re

import numpy as np

from priorreg.arrays import Array
from priorreg.data.cells import OR_LEAVE_OUT, Labels
from priorreg.errors import InputError

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
_DAY, _GAP = r"\d\d?(st|nd|rd|th)?", r"[-/.,\s]+"
_EITHER_ORDER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b(.*)")
_DATE = re.compile(
    rf"([a-z]{{3,9}},? )?(\d{{4}}[-/.](\d\d?|{_MONTH})[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d\d){{1,2}}|\d{{8}}(?=T\d)"
    rf"|({_DAY}({_GAP})?{_MONTH}({_GAP})?|{_MONTH}{_GAP}{_DAY}{_GAP})(\d\d){{1,2}}|(\d\d?/|{_MONTH}{_GAP})\d{{4}}"
    r"|\d{4}[-/](0[1-9]|1[0-2]))([T,\s].*)?",
    re.I,
)


def read_days(labels: Labels, order: str = "") -> tuple[Array, str] | None:
    """Each row's day, and whether 01/02/2024 has the "day" or the "month" first there; None unless these are dates.

    `order` is what the training rows showed, and serves where these rows show nothing.
    """
    import pandas as pd

    texts = [str(value) for value in labels.values]
    is_date = np.array([_DATE.fullmatch(text) is not None for text in texts], bool)
    if not labels.mostly(is_date):
        return None
    parts = {code: found for code, text in enumerate(texts) if (found := _EITHER_ORDER.fullmatch(text))}
    shown = {"day" for found in parts.values() if int(found[1]) > 12 or (found[2] == "." and len(found[4]) == 4)}
    shown |= {"month" for found in parts.values() if int(found[3]) > 12}
    order = min(shown, default=order)
    for code, found in parts.items():
        first, _, second, year, time = found.groups()
        month, day = (second, first) if order == "day" else (first, second)
        if int(month) > 12 or (not order and int(month) != int(day)):
            problem = f"{labels.subject} has dates such as {labels.cite(code)}, and does not show whether the day or"
            raise InputError(f"{problem} the month comes first; write them as 2024-01-31, or " + OR_LEAVE_OUT)
        texts[code] = f"{month}/{day}/{year}{time}"
    moments = pd.to_datetime(np.where(is_date, texts, ""), format="mixed", utc=True, errors="coerce")
    if moments.hasnans:
        problem = f"{labels.subject} holds dates, but also {labels.cite(int(moments.isna().argmax()))}"
        raise InputError(f"{problem}; correct that cell, or " + OR_LEAVE_OUT)
    return labels.per_row((moments - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1).as_unit("s")), order
