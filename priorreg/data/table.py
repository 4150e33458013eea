"""Whatever was passed as X or y, seen as named columns of equal length."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data.names import POSITION, name_row, tidy_text
from priorreg.errors import InputError
from priorreg.limits import check_limit

NUMBER_KINDS = "biuf"


def _if_loaded(name: str) -> Any:
    """A module that the input could come from. Importing it waits for any thread that is still loading it."""
    return import_module(name) if name in sys.modules else None


def is_series(data: Any) -> bool:
    pandas = _if_loaded("pandas")
    return bool(pandas) and isinstance(data, pandas.Series)


@dataclass(frozen=True, eq=False)
class Table:
    """A 2-D array or a DataFrame whose shape has been checked, but not its cells."""

    cells: Any
    names: tuple[str, ...]
    named: bool
    index: Any = None

    @property
    def n_rows(self) -> int:
        return len(self.cells)

    def column(self, position: int) -> Any:
        return self.cells[:, position] if self.index is None else self.cells.iloc[:, position]

    def numbers(self) -> Array | None:
        """All cells as float64, uncopied where possible; None unless every column has a plain number type."""
        dtypes = [self.cells.dtype] if self.index is None else self.cells.dtypes
        if all(isinstance(dtype, np.dtype) and dtype.kind in NUMBER_KINDS for dtype in dtypes):
            return np.asarray(self.cells, dtype=np.float64)
        return None


def as_table(data: Any, argument: str) -> Table:
    """Check the shape of `data`, which the caller knows as `argument`. One dimension is one column."""
    sparse = _if_loaded("scipy.sparse")
    if sparse and sparse.issparse(data):
        check_size(data.shape[0], math.prod(data.shape[1:]))
        data = data.toarray()  # centring would fill it in anyway
    cells = _as_frame(data, argument)
    index = None if cells is None else cells.index
    if cells is None:
        cells = _as_matrix(data, argument)
    n_rows, n_columns = cells.shape
    if n_rows == 0:
        raise InputError(f"{argument} is empty: it has no rows.")
    if n_columns == 0:
        raise InputError(f"{argument} has no columns; give at least one.")
    check_size(n_rows, n_columns)
    if index is None or list(cells.columns) == list(range(n_columns)):
        return Table(cells, tuple(f"x{position}" for position in range(n_columns)), False, index)
    return Table(cells, tuple(tidy_text(name) for name in cells.columns), True, index)


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large to hold as floats."""
    check_limit("rows", n_rows, "use a sample of the rows")
    check_limit("columns", n_columns, "use fewer features (each level of a text column counts as one)")
    check_limit("cells", n_rows * n_columns, "use fewer rows or features")


def require_finite(values: Array, subject: str, index: Any, advice: str = "") -> None:
    """Name the first missing or infinite value of a column."""
    bad = np.flatnonzero(~np.isfinite(values))
    if bad.size == 0:
        return
    if len(values) > 1 and np.isnan(values).all():
        raise InputError(f"{subject} is missing (NaN) in every row; fill it in or leave the column out.")
    where = name_row(int(bad[0]), index)
    if bad.size > 1:
        where += f", the first of {bad.size:,} such rows"
    if np.isnan(values[bad[0]]):
        raise InputError(f"{subject} has a missing value (NaN) in {where}; fill it in or remove the row" + advice + ".")
    raise InputError(f"{subject} has an infinite value in {where}; correct it or remove the row.")


def _as_frame(data: Any, argument: str) -> Any:
    if isinstance(data, Mapping):
        from pandas import DataFrame

        try:
            frame = DataFrame(data)
        except ValueError as error:
            raise InputError(f"{argument} must map each name to a column of one length ({error}).") from None
        return frame if any(map(is_series, data.values())) else frame.rename_axis(POSITION)
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
        if hasattr(data, "index") and data.index.names == [None]:
            data = data.rename_axis(POSITION)
    pandas = _if_loaded("pandas")
    if pandas and isinstance(data, pandas.Categorical):
        data = pandas.Series(data)
    if is_series(data):
        return data.to_frame()
    return data if pandas and isinstance(data, pandas.DataFrame) else None


def _as_matrix(data: Any, argument: str) -> Array:
    try:
        cells = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {argument} differ in length; give each the same columns.") from None
    if cells.ndim == 0:
        raise InputError(f"{argument} is {data!r:.60}; give an array or a DataFrame, with one row a case.")
    if cells.ndim > 2:
        raise InputError(f"{argument} has {cells.ndim} dimensions, {cells.shape}; reshape it to (row, column).")
    if cells.dtype.names:
        raise InputError(f"{argument} is a structured array; pass pandas.DataFrame({argument}).")
    if cells.dtype.kind == "U" and not isinstance(data, np.ndarray):
        cells = np.asarray(data, dtype=object)  # NumPy would spell a None or a NaN among words as a word
    if hasattr(data, "mask") and np.ma.is_masked(data):
        cells = np.where(data.mask, np.nan if cells.dtype.kind in NUMBER_KINDS else None, cells)  # type: ignore[arg-type]
    return cells[:, None] if cells.ndim == 1 else cells
