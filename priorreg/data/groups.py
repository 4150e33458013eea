"""Rows that belong together: the user's groups, and exact copies."""

from typing import Any

import numpy as np

from priorreg.advice import Blamed, advise
from priorreg.arrays import Array
from priorreg.data.dataset import Dataset
from priorreg.data.names import find_columns, name_row, tidy_text
from priorreg.data.table import as_table
from priorreg.errors import InputError

#: Copies are put down to chance unless there are this many times as many as chance would make.
BEYOND_CHANCE = 5.0
#: A row that occurs more often than this, and makes more than this share of the table, is a common case and no copy.
COMMON_COUNT, COMMON_SHARE = 10, 0.05


def split_off(X: Any, name: str, keep: bool) -> tuple[Any, Any]:
    """The table, without the named column unless it is to be kept, and that column."""
    table = None if isinstance(X, Dataset) else as_table(X, "X")
    if table is None or not table.named:
        template = "{} is {}, but X has no named columns; give a DataFrame, or an array with each row's group."
        raise InputError(advise(template, Blamed("groups"), repr(name)))
    [position] = find_columns([tidy_text(name)], table.names)
    return table.cells if keep else table.cells.drop(columns=table.cells.columns[position]), table.column(position)


def group_codes(groups: Any, places: Array, n_given: int) -> Array:
    """Codes from 0 for the groups of the rows that were kept, whose `places` are among `n_given` rows."""
    import pandas as pd

    table = as_table(groups, "groups")
    if table.cells.shape != (n_given, 1):
        raise InputError(f"groups has shape {np.shape(groups)}; give one label for each of {n_given:,} rows.")
    codes = pd.factorize(np.asarray(table.column(0))[places], sort=True)[0]
    if codes.min() < 0:
        where = name_row(int(places[codes.argmin()]), table.index)
        raise InputError(f"The group of {where} is missing; fill it in or remove the row.")
    return codes


def _n_equal_pairs(keys: Array) -> float:
    counts = np.unique(keys, return_counts=True)[1]
    return float(counts @ (counts - 1)) / 2


def _copies_by_chance(hashes: Array) -> float:
    """The equal pairs to expect of distinct rows, given the hashes of their cells, shape (column, row).

    Chance that makes copies also makes near copies: pairs that differ in one column alone, where they might have
    matched. Those allow for columns that depend on each other, as the product of the columns' own chances does not.
    """
    n_pairs, keys = hashes.shape[1] * (hashes.shape[1] - 1) / 2, hashes.sum(axis=0)
    chances = np.array([_n_equal_pairs(column) for column in hashes]) / n_pairs
    near = (_n_equal_pairs(keys - column) * p / (1 - p) for column, p in zip(hashes, chances, strict=True) if 0 < p < 1)
    return max([n_pairs * float(chances.prod()), *near])


def find_copies(data: Dataset) -> Array | None:
    """A code that exact copies of a row share; None if there are none, or no more than chance would make."""
    if len(np.unique(data.y)) == data.n_rows:
        return None
    from pandas.util import hash_array

    columns = [data.y, *data.X.T]
    salts = np.random.default_rng(0).integers(2**62, size=len(columns), dtype=np.uint64) * 2 + 1

    def hashes(rows: Any) -> Any:
        return (hash_array(column[rows] + 0.0) * salt for column, salt in zip(columns, salts, strict=True))

    _, first, codes, counts = np.unique(sum(hashes(slice(None))), True, True, True)
    common = counts > max(COMMON_COUNT, COMMON_SHARE * data.n_rows)
    n_copied = int((counts[~common] > 1).sum())
    if not n_copied or len(first) < 3 or n_copied < BEYOND_CHANCE * _copies_by_chance(np.array(list(hashes(first)))):
        return None
    return np.unique(np.where(common[codes], len(counts) + np.arange(data.n_rows), codes), return_inverse=True)[1]
