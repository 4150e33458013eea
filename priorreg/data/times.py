"""Splits in time: train on the past, and judge on what follows."""

from typing import Any

import numpy as np
import pandas as pd

from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.data.names import name_row
from priorreg.errors import InputError


def _as_times(column: pd.Series) -> pd.Series:
    """Numbers or dates. Text dates must start with the year, as 01/02/03 could be in any order."""
    if column.dtype.kind in "iufMm":
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.count() > len(column) / 2:
        return numbers
    return pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)


def time_splits(column: Any, n_folds: int, or_fewer: bool) -> list[tuple[Array, Array]]:
    """Pairs (train, test) of positions, for a Series of times in any order. Rows of one time stay together."""
    from sklearn.model_selection import TimeSeriesSplit

    codes, times = pd.factorize(_as_times(column), sort=True)
    if codes[row := int(codes.argmin())] < 0:
        raise InputError(
            f"Column {column.name!r} has {str(column.iloc[row])!r} in {name_row(row, column.index)}, which is no time; "
            "give numbers, or dates such as 2024-01-31."
        )
    n_folds = max(2, min(n_folds, len(times) - 1)) if or_fewer else count("folds", n_folds, 2)
    if len(times) <= n_folds:
        raise InputError(f"Column {column.name!r} has {len(times)} time(s), and {n_folds} folds need {n_folds + 1}.")
    pairs = TimeSeriesSplit(n_folds).split(times)
    return [(np.flatnonzero(np.isin(codes, past)), np.flatnonzero(np.isin(codes, later))) for past, later in pairs]
