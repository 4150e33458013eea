"""Polynomials in each feature."""

from dataclasses import dataclass

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.functions.base import Function
from priorreg.functions.basis import Affine, Step
from priorreg.functions.monomials import Monomials
from priorreg.functions.scaling import learn_scaling
from priorreg.values import assign


@dataclass(frozen=True)
class Polynomial(Function):
    """Powers 1 to `degree` of each feature in turn, with no products of features."""

    degree: int

    saved_as = "polynomial: degree"

    def __post_init__(self) -> None:
        assign(self, degree=count("degree", self.degree))

    def n_inputs(self, n_features: int) -> int:
        return n_features * self.degree

    def powers(self, centre: Array, scale: Array) -> Monomials:
        factors = tuple((i,) * power for i in range(len(centre)) for power in range(1, self.degree + 1))
        return Monomials(centre, scale, factors)

    def fit_basis(self, X: Array, scaling: str, weights: Array | None) -> tuple[Step, ...]:
        first = learn_scaling(X, scaling, weights)
        if scaling == "none":
            return (self.powers(first.centre, first.scale),)
        # Dividing by the largest value keeps high powers finite, and standardising them undoes it.
        reach = np.abs(first.transform(X)).max(axis=0)
        powers = self.powers(first.centre, first.scale * np.where(reach > 0, reach, 1))
        second = learn_scaling(powers.transform(X), "standard", weights)
        return powers, Affine(second.centre, np.where(second.scale > 1e-12, second.scale, np.inf))

    def describe(self, sizes: tuple[int, ...]) -> str:
        return f"Polynomial of degree {self.degree}"

    @property
    def inputs_name(self) -> str:
        return "polynomial terms" if self.degree > 1 else "features"
