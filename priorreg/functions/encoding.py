"""The steps from a table's columns to numbers that a function can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data.columns import Levels, indicated
from priorreg.functions.basis import Step
from priorreg.functions.coded import MOST_INDICATORS, Coded


@dataclass(frozen=True, eq=False)
class Impute(Step):
    """Puts each column's `fill` in its missing cells, and adds an indicator of those for each `flagged` column."""

    fill: Array
    flagged: Array

    saved_as = "impute: fill flagged"

    @classmethod
    def learn(cls, X: Array, levels: Sequence[Levels], flagged: Array, weights: Array | None) -> "Impute":
        """The fill is the mean, or the commonest level."""
        fill, weights = np.zeros(X.shape[1]), np.ones(len(X)) if weights is None else weights
        for position, column in enumerate(X.T):
            if (known := column >= 0 if levels[position] else ~np.isnan(column)).any():
                seen, shares = column[known], weights[known] / weights[known].sum()
                fill[position] = (
                    np.bincount(seen.astype(int), shares).argmax()
                    if levels[position]
                    else seen[0] + shares @ (seen - seen[0])
                )
        return cls(fill, flagged)

    def transform(self, X: Any, xp: Any = np) -> Any:
        missing = xp.isnan(X)
        return xp.concatenate([xp.where(missing, self.fill, X), missing[:, self.flagged] * 1.0], axis=1)

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        return [*columns, *(f"{columns[position]} missing" for position in self.flagged)]

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        return [*columns, *(columns[position] for position in self.flagged)]


@dataclass(frozen=True, eq=False)
class Indicators(Step):
    """Replaces each text column by an indicator of each level. Of two levels the second says it all, unless `whole`.

    A new level has none of them, or half of a lone one. Many `whole` levels stay as codes.
    """

    levels: tuple[Levels, ...]
    whole: bool = False

    saved_as = "indicators: levels whole"

    def _codes(self, levels: tuple[str, ...]) -> range:
        return range(len(levels)) if self.whole else indicated(levels)

    @property
    def widths(self) -> list[int]:
        return [1 if levels is None else len(self._codes(levels)) for levels in self.levels]

    @property
    def n_coded(self) -> int:
        """How many of its terms stay as codes: all or none."""
        return sum(self.widths) if self.whole and sum(self.widths) > MOST_INDICATORS else 0

    def transform(self, X: Any, xp: Any = np) -> Any:
        if self.n_coded:
            return Coded.of(X, tuple(self.widths), xp)
        parts = []
        for position, levels in enumerate(self.levels):
            part = X[:, position][:, None]
            if levels is not None and len(codes := self._codes(levels)) < len(levels):
                part = xp.where(part < 0, 0.5, part)
            elif levels is not None:
                part = (xp.equal if xp is np else xp.eq)(part, np.array(codes))
            parts.append(part)
        return xp.concatenate(parts, axis=1).astype("float64")

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        pairs = zip(columns, self.levels, strict=True)
        return [
            term
            for name, levels in pairs
            for term in ([f"{name}={levels[i]}" for i in self._codes(levels)] if levels else [name])
        ]

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        return [column for column, width in zip(columns, self.widths, strict=True) for _ in range(width)]
