"""A user's held-out rows, checked against the training table before any fitting."""

from typing import Any

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.model.design import Design


def held_out_rows(name: str, design: Design, pair: Any) -> tuple[Array, Array | None]:
    """The features and targets of the argument `name`, a pair (X, y) in which y may be None."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{name} must be a pair (X, y) of held-out rows and their targets.")
    X, y = pair
    features = design.features(X)
    design.scaler.inputs(features)  # refuses rows whose powers overflow
    return features, None if y is None else design.targets(X, y, len(features))


def labelled_rows(name: str, design: Design, pair: Any) -> Dataset:
    """As `held_out_rows`, where targets are needed. A `Dataset` brings its own."""
    features, targets = held_out_rows(name, design, pair)
    if targets is None and not isinstance(pair[0], Dataset):
        raise InputError(f"{name} must be a pair (X, y) with the rows' targets, but its y is None.")
    return design.encoded(features, pair[0].y if targets is None else targets)
