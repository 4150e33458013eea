"""Row weights."""

from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.data.cells import read_numbers
from priorreg.data.names import name_row
from priorreg.data.table import as_table, require_finite
from priorreg.errors import InputError


def read_weights(sample_weight: Any, n_rows: int, least: float = 0.0) -> Array:
    """One finite weight for each row, none below `least`. A single number serves for all."""
    table = as_table(np.full(n_rows, sample_weight) if np.ndim(sample_weight) == 0 else sample_weight, "sample_weight")
    argument = Argument("sample_weight")
    if (shape := (table.n_rows, len(table.names))) != (n_rows, 1):
        raise InputError(advise(f"{{}} has shape {shape}; give one weight for each of the {n_rows:,} rows.", argument))
    weights = read_numbers(table.column(0), "The weight", table.index, "give numbers")
    require_finite(weights, "The weight", table.index)
    if (weights < least).any():
        row, allowed = int(np.argmax(weights < least)), "above zero" if least else "of zero or above"
        raise InputError(f"The weight is {weights[row]:g} in {name_row(row, table.index)}; give weights {allowed}.")
    if not weights.any():
        raise InputError(advise("Every weight in {} is zero; give some rows a weight above zero.", argument))
    return weights
