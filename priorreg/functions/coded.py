"""Inputs whose last columns are the indicators of many levels, which are held as codes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.limits import check_limit

#: Random intercepts with more levels than this between them are held as codes.
MOST_INDICATORS = 100


@dataclass(frozen=True, eq=False)
class Coded:
    """Acts as the matrix [dense, indicators] of shape (row, input), which NumPy can ask it to write out.

    Attributes:
        codes: Shape (row, factor): which indicator is 1, counted over all factors, or -1 for a new level.
        widths: How many levels each factor has.
    """

    dense: Array
    codes: Array
    widths: tuple[int, ...]

    @classmethod
    def of(cls, columns: Any, widths: tuple[int, ...], xp: Any = np) -> "Coded":
        """From text columns, whose new levels are negative or missing."""
        codes = xp.where(columns >= 0, columns + np.cumsum((0, *widths[:-1])), -1).astype("int64")
        return cls(columns[:, :0], codes, widths)

    @property
    def shape(self) -> tuple[int, int]:
        return self.codes.shape[0], self.dense.shape[1] + sum(self.widths)

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return self.dense.size + self.codes.size

    @property
    def largest(self) -> slice:
        """The indicators of the factor with the most levels."""
        factor = int(np.argmax(self.widths))
        return slice(sum(self.widths[:factor]), sum(self.widths[: factor + 1]))

    @cached_property
    def indicators(self) -> Any:
        """As a sparse matrix."""
        from scipy import sparse

        rows, factors = np.nonzero(self.codes >= 0)
        return sparse.csr_array((np.ones(len(rows)), (rows, self.codes[rows, factors])), (len(self), sum(self.widths)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return replace(self, dense=self.dense[rows], codes=self.codes[rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        check_limit("cells", len(self) * self.shape[1], "use fewer rows, or fewer levels of a random intercept")
        return np.hstack([self.dense, self.indicators.toarray()], dtype=dtype)

    def effects(self, weights: Any) -> Any:
        """What the indicators add to a product with weights (..., input, output), in NumPy or PyTensor."""
        factors = (self.codes[:, factor] for factor in range(len(self.widths)))
        return sum(weights[..., self.dense.shape[1] + codes, :] * (codes >= 0)[:, None] for codes in factors)

    def __matmul__(self, weights: Any) -> Any:
        return self.dense @ weights[..., : self.dense.shape[1], :] + self.effects(weights)

    def mean(self, axis: int) -> Array:
        return np.append(self.dense.mean(axis), self.indicators.mean(axis))

    def std(self, axis: int) -> Array:
        shares = self.indicators.mean(axis)
        return np.append(self.dense.std(axis), np.sqrt(np.abs(shares * (1 - shares))))

    def compact(self) -> tuple["Coded", Array]:
        """Without the levels that no row has; and the inputs that are left."""
        used, n_dense = np.unique(self.codes[self.codes >= 0]), self.dense.shape[1]
        codes = np.where(self.codes >= 0, np.searchsorted(used, self.codes), -1)
        if not len(used):  # a code of -1 still reads a weight
            used = np.zeros(1, np.intp)
        widths = np.diff(np.searchsorted(used, np.cumsum((0, *self.widths))))
        return Coded(self.dense, codes, tuple(widths.tolist())), np.append(np.arange(n_dense), n_dense + used)


def dense_part(inputs: Any) -> Array:
    """The first inputs: all that are not held as codes."""
    return inputs.dense if isinstance(inputs, Coded) else inputs
