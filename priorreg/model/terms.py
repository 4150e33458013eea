"""Fixed inputs for a network: shifted and scaled features, and their products."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.errors import InputError
from priorreg.priors.shrinkage import terms as checked
from priorreg.values import assign, short_repr


@dataclass(frozen=True, repr=False)
class Terms:
    """Products of (feature - centre) / scale, each then less `term_centre` and over `term_scale`.

    The products have from `lowest` to `degree` factors, in the order of scikit-learn's PolynomialFeatures.
    `powers=False` uses no feature twice in a product, and `constant=True` puts a column of ones first.
    Nothing here is learned from the rows.
    """

    degree: int = 1
    lowest: int = 1
    powers: bool = True
    constant: bool = False
    centre: Any = 0.0
    scale: Any = 1.0
    term_centre: Any = 0.0
    term_scale: Any = 1.0

    def __post_init__(self) -> None:
        assign(self, lowest=count("Terms lowest", self.lowest), powers=bool(self.powers), constant=bool(self.constant))
        assign(self, degree=count("Terms degree", self.degree, self.lowest))
        for name in ("centre", "scale", "term_centre", "term_scale"):
            least, advice = (0, "finite numbers above zero") if "scale" in name else (-np.inf, "finite numbers")
            value = checked(f"Terms {name}", getattr(self, name), advice, lambda x, low=least: (x > low) & (x < np.inf))
            assign(self, **{name: value})

    def __repr__(self) -> str:
        return short_repr(self)

    def size(self, n_features: int) -> int:
        """How many terms there are, found without listing them."""
        degrees = range(self.lowest, self.degree + 1)
        n_terms = self.constant + sum(math.comb(n_features + (k - 1) * self.powers, k) for k in degrees)
        if not n_terms:
            raise InputError(f"{self!r} makes no terms from {n_features} feature(s); lower `lowest`.")
        for name in ("centre", "scale", "term_centre", "term_scale"):
            needed = n_terms if name.startswith("term") else n_features
            if np.shape(getattr(self, name)) not in ((), (needed,)):
                raise InputError(f"Terms {name} has shape {np.shape(getattr(self, name))}; give {needed} values.")
        return n_terms

    def products(self, n_features: int) -> list[tuple[int, ...]]:
        """The features that each term multiplies."""
        choose = combinations_with_replacement if self.powers else combinations
        degrees = [0] * self.constant + list(range(self.lowest, self.degree + 1))
        return [factors for k in degrees for factors in choose(range(n_features), k)]

    def apply(self, X: Array) -> Array:
        """The terms, shape (row, term). Overflow gives values that are not finite."""
        values = (X - self.centre) / self.scale
        with np.errstate(over="ignore", invalid="ignore"):
            if self.degree > 1 or self.constant:
                features, products = np.asfortranarray(values), self.products(X.shape[1])
                values = np.ones((len(X), len(products)), order="F")
                for column, factors in zip(values.T, products, strict=True):
                    for feature in factors:
                        column *= features[:, feature]
            values -= self.term_centre
            values /= self.term_scale
        return values

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        """Names for the terms of `unscale`, such as "age*mass^2"."""
        if self.lowest > 1:
            centres = np.broadcast_to(self.centre, len(features))
            features = [f"({name}{-at:+.6g})" if at else name for name, at in zip(features, centres, strict=True)]
        return tuple(
            "*".join(features[i] + f"^{power}" * (power > 1) for i, power in Counter(factors).items()) or "1"
            for factors in self.products(len(features))
        )

    def unscale(self, weights: Array, intercept: Array, n_features: int) -> tuple[Array, Array]:
        """Weights (..., term, output) and an intercept (..., output) for products of the raw features.

        Without the lower products a centre cannot be multiplied out, so there it stays in the term.
        """
        products = self.products(n_features)
        centre = np.broadcast_to(self.centre if self.lowest == 1 else 0.0, n_features)
        scale = np.broadcast_to(self.scale, n_features)
        weights = weights / np.reshape(self.term_scale, (-1, 1))
        intercept = intercept - np.broadcast_to(self.term_centre, len(products)) @ weights
        raw, place = np.zeros_like(weights), {factors: index for index, factors in enumerate(products)}
        for index, factors in enumerate(products):
            powers = Counter(factors)
            for kept in product(*(range(0 if centre[i] else n, n + 1) for i, n in powers.items())):
                parts = list(zip(powers, powers.values(), kept, strict=True))
                share = math.prod(math.comb(n, k) * (-centre[i]) ** (n - k) / scale[i] ** n for i, n, k in parts)
                lower = tuple(i for i, _, k in parts for _ in range(k))
                target = raw[..., place[lower], :] if lower else intercept
                target += share * weights[..., index, :]
        return raw, intercept
