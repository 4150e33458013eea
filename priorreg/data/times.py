"""Splits in time: train on the past, and judge on what follows."""

from typing import Any

import numpy as np
import pandas as pd

from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.data.cells import Labels
from priorreg.data.columns import read_feature
from priorreg.data.names import name_row
from priorreg.errors import InputError


def _as_times(column: pd.Series) -> Array:
    """Numbers, or dates as days; NaN where a cell is neither."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    plain = column.astype(object) if column.dtype.name == "category" else column
    read = read_feature(plain, str(column.name), column.index)[0]
    return np.full(len(column), np.nan) if isinstance(read, Labels) else read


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
