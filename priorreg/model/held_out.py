"""A user's held-out rows, checked against the training table before any fitting."""

from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.data import Dataset
from priorreg.data.dataset import OR_DROP
from priorreg.data.new_rows import NewRows
from priorreg.errors import InputError
from priorreg.model.design import Design


def held_out_rows(name: str, design: Design, pair: Any, drop_missing: bool | None = None) -> NewRows:
    """The rows of the argument `name`, a pair (X, y) in which y may be None.

    `drop_missing` is None if the user has no way to ask for it, so that no error offers it.
    """
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{name} must be a pair (X, y) of held-out rows and their targets.")
    X, y = pair
    if isinstance(X, Dataset):
        targets = None if y is None else design.targets(X, y, X.n_rows)
        rows = NewRows(np.arange(X.n_rows), design.features(X), targets, np.ones(X.n_rows, bool))
    else:
        advice = "" if drop_missing is None else OR_DROP
        rows = design.new_rows(X, y, bool(drop_missing), advice, any_level=True)
    design.basis.transform(rows.features)  # refuses rows whose powers overflow
    return rows


def labelled_rows(name: str, design: Design, pair: Any, drop_missing: bool | None = None) -> Dataset:
    """As `held_out_rows`, where targets are needed. A `Dataset` brings its own."""
    rows = held_out_rows(name, design, pair, drop_missing)
    if rows.y is None and not isinstance(pair[0], Dataset):
        raise InputError(f"{name} must be a pair (X, y) with the rows' targets, but its y is None.")
    return replace(design.encoded(rows.features, pair[0].y if rows.y is None else rows.y), n_dropped=rows.n_dropped)
