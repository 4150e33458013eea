"""The rows of a comparison or a study, from the arguments that all of them share."""

from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.data import Dataset
from priorreg.data.groups import group_codes, split_off
from priorreg.data.names import tidy_text
from priorreg.data.splits import GroupedTable, HeldOut, Split
from priorreg.errors import InputError
from priorreg.model.design import Design
from priorreg.model.held_out import held_out_rows, labelled_rows
from priorreg.model.model import Model, dataset_for


def read_rows(
    model: Model, X: Any, y: Any, groups: Any, drop_missing: bool, sample_weight: Any, used: Any = ()
) -> GroupedTable:
    """A column named as `groups` leaves the features, unless the prior names it or it is among those `used`."""
    if isinstance(groups, str):
        named = map(tidy_text, getattr(model, "column_priors", ()))
        X, groups = split_off(X, groups, tidy_text(groups) in (*used, *named))
    data = dataset_for(model, X, y, drop_missing, sample_weight)
    kept = np.ones(data.n_rows, bool) if data is X or data.kept is None else data.kept
    rows = GroupedTable(data, None, np.flatnonzero(kept), X, len(kept))
    return rows if groups is None else replace(rows, groups=group_codes(groups, rows.places, rows.n_given))


def given_split(
    name: str, pair: Any, design: Design, data: Dataset, groups: Any, drop_missing: bool, labelled: bool
) -> Split:
    """Fits the table, and judges the argument `name`: a pair (X, y) whose y must be there if `labelled`."""
    if groups is not None and not isinstance(groups, str):
        template = "With {} rows, {} must be the name of a column that those rows have too."
        raise InputError(advise(template, name, Argument("groups")))
    found = held_out_rows(name, design, pair, drop_missing)
    rows = labelled_rows(name, design, pair, drop_missing) if labelled else design.encoded(found.features, found.y)
    rows, places = replace(rows, row_labels=found.labels, n_dropped=found.n_dropped), np.flatnonzero(found.kept)
    units = None if groups is None else group_codes(split_off(pair[0], groups, True)[1], places, len(found.kept))
    return Split(data, None, HeldOut(rows, places, units, None, labelled or found.y is not None))


def refuse_both(name: str, pair: Any, options: dict[str, Any]) -> None:
    if pair is not None and "folds" in options:
        raise InputError(f"Both {name} rows and folds were given; give one or the other.")
