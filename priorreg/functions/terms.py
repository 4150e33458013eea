"""Fixed inputs for a network: shifted and scaled features, and their products."""

import math
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from priorreg.checks import count
from priorreg.errors import InputError
from priorreg.functions.basis import Affine, Step
from priorreg.functions.monomials import Monomials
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

    saved_as = "terms: degree lowest powers constant centre scale term_centre term_scale"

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

    def steps(self, n_features: int) -> tuple[Step, ...]:
        choose = combinations_with_replacement if self.powers else combinations
        degrees = [0] * self.constant + list(range(self.lowest, self.degree + 1))
        factors = tuple(factors for k in degrees for factors in choose(range(n_features), k))
        products = Monomials(np.full(n_features, self.centre), np.full(n_features, self.scale), factors)
        return products, Affine(np.full(len(factors), self.term_centre), np.full(len(factors), self.term_scale))
