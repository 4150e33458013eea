"""The kinds of row label, beyond text and numbers, that a saved file keeps as they are."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import pandas as pd


class Label(NamedTuple):
    """`take_apart` gives a list of simpler values, which are the arguments of `put_together`."""

    kind: type
    take_apart: Callable[[Any], list[Any]]
    put_together: Callable[..., Any]


def _text(label: Any) -> list[Any]:
    return [str(label)]


def _moment(label: Any) -> list[Any]:
    return [label.isoformat(), getattr(label.tzinfo, "key", getattr(label.tzinfo, "zone", None))]  # the latter in pytz


def _in_zone(moment: Any, zone: str | None) -> Any:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


LABELS = {
    "timestamp": Label(pd.Timestamp, _moment, lambda text, zone: _in_zone(pd.Timestamp(text), zone)),
    "datetime": Label(dt.datetime, _moment, lambda text, zone: _in_zone(dt.datetime.fromisoformat(text), zone)),
    "date": Label(dt.date, _text, dt.date.fromisoformat),
    "time": Label(dt.time, _text, dt.time.fromisoformat),
    "timedelta": Label(dt.timedelta, lambda span: [span.days, span.seconds, span.microseconds], dt.timedelta),
    "duration": Label(pd.Timedelta, lambda span: [span.to_timedelta64()], pd.Timedelta),
    "period": Label(pd.Period, lambda p: [p.ordinal, p.freqstr], lambda n, freq: pd.Period(ordinal=n, freq=freq)),
    "interval": Label(pd.Interval, lambda span: [span.left, span.right, span.closed], pd.Interval),
    "na": Label(type(pd.NA), lambda _: [], lambda: pd.NA),
    "nat": Label(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "decimal": Label(Decimal, _text, Decimal),
    "uuid": Label(UUID, _text, UUID),
    "bytes": Label(bytes, lambda label: [label.hex()], bytes.fromhex),
}
