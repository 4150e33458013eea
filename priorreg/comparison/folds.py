"""Choosing rows: the folds of a table, and samples of a long one."""

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.errors import InputError


def cut_folds(data: Dataset, n_folds: int, seed: int) -> list[Array]:
    """The held-out rows of each fold, stratified for classes.

    A row is never held out if that would leave nothing to fit: the only member of a class, or the only
    row on which the target differs from the rest.
    """
    if n_folds > data.n_rows:
        raise InputError(f"folds is {n_folds}, but the table has {data.n_rows} rows; give fewer folds.")
    order = np.random.default_rng(seed).permutation(data.n_rows)
    if data.classes is not None:
        codes = data.y.astype(int)
        order = order[np.bincount(codes)[codes[order]] > 1]
        order = order[np.argsort(codes[order], kind="stable")]
    folds = [np.sort(order[fold::n_folds]) for fold in range(n_folds)]
    if data.classes is None:
        folds = [_leaving_variation(data.y, rows) for rows in folds]
    folds = [rows for rows in folds if len(rows)]
    if not folds:
        raise InputError(
            f"No row of this table of {data.n_rows} can be held out and leave enough to fit; "
            "give rows to judge on, as test=(X_test, y_test) or --test."
        )
    return folds


def _leaving_variation(y: Array, rows: Array) -> Array:
    rest = np.delete(y, rows)
    if rest.min() < rest.max():
        return rows
    return np.delete(rows, np.flatnonzero(y[rows] != rest[0])[:1])


def at_most(most: int, n_rows: int, seed: int | np.random.Generator) -> Array:
    """The positions of every row, or of so many chosen at random, in order."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


def training_part(data: Dataset, held_out: Array) -> Dataset:
    """The table without a fold's rows."""
    return data.take(np.delete(np.arange(data.n_rows), held_out))
