"""A basis: the fitted steps from a table's columns to the first layer's inputs, and back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.functions.coded import Coded


class Step(ABC):
    """Maps columns to terms. Unless a subclass says otherwise, each column stays one term."""

    @abstractmethod
    def transform(self, X: Any, xp: Any = np) -> Any:
        """The terms, shape (row, term), in NumPy or PyTensor. `X` is left as it is."""

    def unscale(self, weights: Array, intercept: Array) -> tuple[Array, Array]:
        """Weights (..., term, output) and an intercept (..., output), for the terms as `names` spells them."""
        return weights, intercept

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        return columns

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        """The table's columns that each term is made from, given those behind each of `columns`."""
        return columns


@dataclass(frozen=True, eq=False)
class Affine(Step):
    """(column - centre) / scale. An infinite scale makes a column always zero."""

    centre: Array
    scale: Array

    saved_as = "affine: centre scale"

    def transform(self, X: Any, xp: Any = np) -> Any:
        if self.centre.any() or (self.scale != 1).any():
            X = X - self.centre
            X /= self.scale
        return X

    def unscale(self, weights: Array, intercept: Array) -> tuple[Array, Array]:
        weights = weights / self.scale[:, None]
        return weights, intercept - self.centre @ weights


@dataclass(frozen=True, eq=False)
class Select(Step):
    """Only the columns at these positions."""

    kept: Array

    saved_as = "select: kept"

    def transform(self, X: Any, xp: Any = np) -> Any:
        return X[:, self.kept]

    def names(self, columns: Sequence[Any]) -> Sequence[Any]:
        return [columns[position] for position in self.kept]

    sources = names


@dataclass(frozen=True, eq=False)
class Beside(Step):
    """The terms of several steps on the same columns, side by side. `widths` counts those of each."""

    parts: tuple[Step, ...]
    widths: tuple[int, ...]

    saved_as = "beside: parts widths"

    def transform(self, X: Any, xp: Any = np) -> Any:
        *first, last = (part.transform(X, xp) for part in self.parts)
        if isinstance(last, Coded):
            return replace(last, dense=xp.concatenate([*first, last.dense], axis=1))
        return xp.concatenate([*first, last], axis=1)

    def unscale(self, weights: Array, intercept: Array) -> tuple[Array, Array]:
        pieces = np.split(weights, np.cumsum(self.widths)[:-1], axis=-2)
        for place, part in enumerate(self.parts):
            pieces[place], intercept = part.unscale(pieces[place], intercept)
        return np.concatenate(pieces, axis=-2), intercept

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        return [name for part in self.parts for name in part.names(columns)]

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        return [source for part in self.parts for source in part.sources(columns)]


@dataclass(frozen=True, eq=False)
class Basis(Step):
    """Steps, one after another."""

    steps: tuple[Step, ...]

    saved_as = "basis: steps"

    def transform(self, X: Any, xp: Any = np) -> Any:
        for step in self.steps:
            X = step.transform(X, xp)
        return X

    def unscale(self, weights: Array, intercept: Array) -> tuple[Array, Array]:
        for step in reversed(self.steps):
            weights, intercept = step.unscale(weights, intercept)
        return weights, intercept

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        for step in self.steps:
            columns = step.names(columns)
        return columns

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        for step in self.steps:
            columns = step.sources(columns)
        return columns
