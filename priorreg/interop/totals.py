"""Last rows that hold the sums or the means of the rows above them, whatever they are called."""

import re

import numpy as np
import pandas as pd

from priorreg.arrays import Array
from priorreg.data.names import note
from priorreg.errors import InputError

#: A row is a summary if a row of data would match the sums or means with less than this probability.
COINCIDENCE = 1e-4
#: About the share of last rows of data that have a label or a gap which no other row has.
ODD_ROWS = 1e-3


def count_data_rows(cells: pd.DataFrame, values: Array) -> int:
    """How many rows come before up to three of sums and means. `values` has the numbers among the text `cells`."""
    for end in range(max(len(cells) - 3, 2), len(cells)):
        if all(_is_summary(cells, values, end, row) for row in range(end, len(cells))):
            for place in cells.index[end:].tolist():
                note(f"left out {cells.index.name} %s, the sums or means of the rows above", place, changes=True)
            return end
    for position, cell in enumerate(cells.iloc[-1].fillna("")):
        if re.fullmatch(r"((grand|sub) ?)?totals?:?", cell, re.I) and (cells.iloc[:, position] == cell).sum() == 1:
            raise InputError(
                f"The last row ({cells.index.name} {cells.index[-1]}) is marked {cell!r}, like a summary, but does "
                "not hold the sums of the rows above; remove that row, or reword the cell if it is data."
            )
    return len(cells)


def _is_summary(cells: pd.DataFrame, values: Array, end: int, row: int) -> bool:
    chance, is_odd = 1.0, False
    for position, value in enumerate(values[row]):
        above = pd.Series(values[:end, position]).dropna()
        if not np.isfinite(value) or above.empty:
            texts, text = cells.iloc[:end, position].fillna(""), cells.iloc[[row], position].fillna("").item()
            is_odd |= not (texts == text).any() and (not text or not above.empty or texts.nunique() <= end / 2)
            continue
        rounding = 10.0 ** -len(np.format_float_positional(value, 10, fractional=False).partition(".")[2]) / 2
        slack = rounding + 1e-3 * abs(value)  # the cells above may be shown rounded
        is_sum, is_mean = abs(value - above.sum()) <= slack, abs(value - above.mean()) <= rounding * 1.01
        if not (is_sum or is_mean):
            return False
        if is_sum and not above.min() <= value <= above.max():
            chance *= min(len(above) ** -2, 2 * slack / max(slack, above.std()))
        elif not (above == value).any():
            chance *= min(1, 2 * (rounding if is_mean else slack) / max(rounding, above.std()))
    return chance * (ODD_ROWS if is_odd else 1) < COINCIDENCE
