"""Products of shifted and scaled columns: the basis of polynomials and of `Terms`."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.functions.basis import Step


@dataclass(frozen=True, eq=False)
class Monomials(Step):
    """Each term multiplies (column - centre) / scale over the columns in its entry of `factors`."""

    centre: Array
    scale: Array
    factors: tuple[tuple[int, ...], ...]

    saved_as = "monomials: centre scale factors"

    def transform(self, X: Any, xp: Any = np) -> Any:
        columns = ((X - self.centre) / self.scale).T
        if xp is not np:
            return xp.stack([columns[list(factors)].prod(axis=0) for factors in self.factors], axis=1)
        columns, terms = np.ascontiguousarray(columns), np.ones((len(self.factors), len(X)))
        with np.errstate(over="ignore", invalid="ignore"):
            for term, factors in zip(terms, self.factors, strict=True):
                for column in factors:
                    term *= columns[column]
        if not (np.abs(terms) < 1e150).all():
            raise InputError(
                f"A feature to the power {max(map(len, self.factors))} is too large to compute with; "
                "lower the degree, scale the features, or leave out rows far from the training data."
            )
        return terms.T

    @property
    def _multiplies_out(self) -> bool:
        """Without the lower products a centre cannot be multiplied out, so there it stays in the term."""
        return any(len(factors) == 1 for factors in self.factors)

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        """Such as "age*mass^2"."""
        if not self._multiplies_out:
            columns = [f"({name}{-at:+.6g})" if at else name for name, at in zip(columns, self.centre, strict=True)]
        return [
            "*".join(columns[i] + f"^{power}" * (power > 1) for i, power in Counter(factors).items()) or "1"
            for factors in self.factors
        ]

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        return [frozenset().union(*(columns[i] for i in factors)) for factors in self.factors]

    def unscale(self, weights: Array, intercept: Array) -> tuple[Array, Array]:
        centre, scale = self.centre * self._multiplies_out, self.scale
        raw, intercept = np.zeros_like(weights), intercept.copy()
        place = {factors: index for index, factors in enumerate(self.factors)}
        for index, factors in enumerate(self.factors):
            powers = Counter(factors)
            for kept in product(*(range(0 if centre[i] else n, n + 1) for i, n in powers.items())):
                parts = list(zip(powers, powers.values(), kept, strict=True))
                share = math.prod(
                    math.comb(n, k) * (-centre[i] / scale[i]) ** (n - k) / scale[i] ** k for i, n, k in parts
                )
                lower = tuple(i for i, _, k in parts for _ in range(k))
                target = raw[..., place[lower], :] if lower else intercept
                target += share * weights[..., index, :]
        return raw, intercept
