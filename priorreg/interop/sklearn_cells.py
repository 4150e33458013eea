"""Reading a table for a fitted pipeline, which must get back each cell as it was, and not as priorreg would read it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Columns
from priorreg.data.cells import read_labels, spell
from priorreg.data.names import find_columns, listing, tidy_text
from priorreg.data.table import Table
from priorreg.errors import InputError
from priorreg.functions.preprocessing import NEW_LABEL, Cells
from priorreg.functions.transformer import leaves

SAME_ROWS = "give the X and y that it was fitted to"
#: A column of numbers with more distinct values than this is not tried for being a column of codes.
MOST_CODES = 1000


def _used(first: Any, labels: list[Any]) -> set[int]:
    """The positions of the inputs that the first step reads."""
    if not hasattr(first, "transformers_"):
        return set(range(len(labels)))
    import pandas as pd
    from sklearn.utils import _safe_indexing

    places = pd.DataFrame([range(len(labels))], columns=labels)
    chosen = (columns for _, step, columns in first.transformers_ if not (isinstance(step, str) and step == "drop"))
    return {
        int(place)
        for columns in chosen
        if np.size(columns)
        for place in np.ravel(_safe_indexing(places, columns, axis=1))
    }


def _levels(column: Any, name: str, new: Any) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    """The labels as priorreg spells them, and the cell behind each."""
    labels, cells = read_labels(column, f"Column {name!r}", None), np.asarray(column, object)
    codes, firsts = np.unique(labels.codes, return_index=True)
    found = {spell(labels.values[code]): cells[row] for code, row in zip(codes, firsts, strict=True) if code >= 0}
    values = (found[level] for level in sorted(found))
    return tuple(sorted(found)), (*(v.item() if isinstance(v, np.generic) else v for v in values), new)


def _with_levels(cells: Cells, place: int, levels: tuple[str, ...], values: tuple[Any, ...]) -> Cells:
    def put(old: tuple[Any, ...], new: Any) -> tuple[Any, ...]:
        return *old[:place], new, *old[place + 1 :]

    columns = cells.columns
    columns = replace(columns, levels=put(columns.levels, levels), declared=(*columns.declared, columns.names[place]))
    return replace(cells, columns=columns, values=put(cells.values, values))


def _is_coded(cells: Cells, fitted: Any, row: Array, place: int, seen: Array) -> bool:
    """Whether the pipeline takes a column of numbers as labels: it then treats all other numbers alike."""

    def terms(*values: float) -> Array | None:
        rows = np.tile(row, (len(values), 1))
        rows[:, place] = values
        with suppress(InputError):
            return cells.terms(fitted, rows)
        return None

    between, beyond, known = terms(seen[0] + 0.37), terms(seen[-1] + 0.37), terms(*seen)
    if between is None or beyond is None or known is None:
        return between is None and beyond is None and known is not None
    return bool((between == beyond).all() and (known != beyond).any())


def learn_cells(table: Table, steps: list[Any], fitted: Any, exposure: str | None) -> Cells:
    """`steps` are all of the pipeline's, and `fitted` joins those before the last. `exposure` is kept as a column."""
    import pandas as pd

    first, apart = steps[0], [] if exposure is None else find_columns([tidy_text(exposure)], table.names)
    labels = getattr(first, "feature_names_in_", None)
    if labels is not None and table.named:
        if absent := [label for label in labels if tidy_text(label) not in table.names]:
            raise InputError(f"X lacks the estimator's feature(s) {listing(absent)}; {SAME_ROWS}.")
        inputs = find_columns([tidy_text(label) for label in labels], table.names)
    else:
        n_inputs = getattr(first, "n_features_in_", len(table.names))
        inputs = [place for place in range(len(table.names)) if place not in apart or n_inputs == len(table.names)]
        if len(inputs) != n_inputs:
            raise InputError(f"X has {len(inputs)} feature(s), and the estimator {n_inputs}; {SAME_ROWS}.")
    used = [inputs[place] for place in _used(first, list(range(len(inputs)) if labels is None else labels))]
    kept = sorted({*used, *apart}) if table.named else list(range(len(table.names)))

    parts = [pd.Series(table.column(place)) for place in kept]
    names = tuple(table.names[place] for place in kept)
    dates = tuple((name, "") for name, part in zip(names, parts, strict=True) if part.dtype.kind == "M")
    cells = Cells(
        Columns(names, table.named, (None,) * len(names), dates),
        None if labels is None else tuple(map(str, labels)),
        tuple(kept.index(place) if place in used else None for place in inputs),
        (None,) * len(names),
        tuple(part.dtype.name for part in parts),
        tuple(part.dtype == object and any(cell is None for cell in part[part.isna()]) for part in parts),
    )
    # An encoder treats all new labels alike, but the user's own code or a vectoriser may read their letters.
    new = None if any(map(runs_own_code, leaves(fitted))) else NEW_LABEL
    for place, part in enumerate(parts):
        kind = pd.api.types.infer_dtype(part)
        if part.dtype.kind != "M" and kind not in ("floating", "integer", "mixed-integer-float", "empty"):
            levels, values = _levels(part, names[place], new)
            numbers = new and all(isinstance(value, int | float) for value in values[:-1])
            cells = _with_levels(cells, place, levels, (*values[:-1], max(values[:-1]) + 0.37) if numbers else values)
    return _with_codes(cells, fitted, table, parts) if any(hasattr(s, "categories_") for s in leaves(fitted)) else cells


def runs_own_code(step: Any) -> bool:
    """Whether a step may do anything with a cell, as the user's own or a vectoriser of text may."""
    module = type(step).__module__
    own_code = getattr(step, "func", None) is not None and not isinstance(step.func, np.ufunc)
    return own_code or not module.startswith("sklearn.") or "feature_extraction" in module


def _with_codes(cells: Cells, fitted: Any, table: Table, parts: list[Any]) -> Cells:
    """With levels for the columns of whole numbers that only an encoder reads."""
    first = table.cells[:1] if table.index is None else table.cells.iloc[:1]
    row, coded = cells.columns.read(first)[0][0], cells
    for place, part in enumerate(parts):
        if cells.values[place] is None and part.dtype.kind != "M" and place in cells.places:
            seen = np.unique(part.dropna().to_numpy(float))
            if (
                1 < len(seen) <= MOST_CODES
                and (seen == seen.round()).all()
                and _is_coded(cells, fitted, row, place, seen)
            ):
                coded = _with_levels(coded, place, *_levels(part, cells.columns.names[place], float(seen[-1]) + 0.37))
    return coded
