"""Additive models: a natural cubic spline in each column, in a basis where its roughness is a sum of squares."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.functions.base import Function
from priorreg.functions.basis import Basis, Beside, Step
from priorreg.functions.scaling import learn_scaling
from priorreg.values import assign

#: A column with fewer distinct values than this gets a straight line.
LEAST_VALUES = 5
#: Values that differ by less than this share of their column's range count as one.
RESOLUTION = 1e-8


@dataclass(frozen=True, eq=False)
class Curve(Step):
    """Natural cubic splines in one column, given by their `values` at the `knots`, shape (knot, term).

    `unit` is the length that the column's scaling makes 1. `rises` says that no term ever falls.
    """

    column: int
    knots: Array
    values: Array
    unit: float
    rises: bool = False

    saved_as = "curve: column knots values unit rises"

    def _position(self, x: Array) -> Array:
        return (x - self.knots[0]) / (self.knots[-1] - self.knots[0])

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(self._position(self.knots), self.values, bc_type="natural")

    @property
    def length(self) -> float:
        """From the first knot to the last, on the scaled problem."""
        return float(self.knots[-1] - self.knots[0]) / self.unit

    def transform(self, X: Any, xp: Any = np) -> Array:
        position = self._position(X[:, self.column])
        terms, beyond = self._spline(within := position.clip(0, 1)), position != within
        terms[beyond] += (position - within)[beyond, None] * self._spline(within[beyond], 1)
        return terms

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        return [f"{columns[self.column]} bend {term + 1}" for term in range(self.values.shape[1])]

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        return [columns[self.column]] * self.values.shape[1]


def curves_in(step: Step, start: int = 0) -> list[tuple[Array, Curve]]:
    """Each curve of a basis, after the positions of its terms."""
    if isinstance(step, Curve):
        return [(start + np.arange(step.values.shape[1]), step)]
    if isinstance(step, Beside):
        starts = start + np.cumsum([0, *step.widths[:-1]])
        return [found for part, first in zip(step.parts, starts, strict=True) for found in curves_in(part, first)]
    return curves_in(step.steps[-1], start) if isinstance(step, Basis) and step.steps else []


def _knots(x: Array, size: int) -> Array:
    """Evenly spread through the distinct values."""
    values = np.unique(x)
    values = values[np.diff(values, prepend=-np.inf) > RESOLUTION * np.ptp(values)]
    if len(values) < LEAST_VALUES:
        return values[:0]
    return np.interp(np.linspace(0, len(values) - 1, min(size, len(values))), np.arange(len(values)), values)


def _bends(column: int, x: Array, knots: Array, unit: float, weights: Array | None) -> Curve:
    """Demmler and Reinsch's basis: ∫f″² is Σθ², and on these rows the terms are orthogonal, to lines as well."""
    gaps = np.diff(knots) / unit
    # For the values γ of f″ at the inner knots, ∫f″² is γᵀRγ, and Rγ holds the changes in the chords' slopes.
    R = np.diag(gaps[:-1] + gaps[1:]) / 3 + (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    values = np.pad((gaps[1:, None] * np.linalg.cholesky(R).cumsum(axis=0)).cumsum(axis=0), ((2, 0), (0, 0)))
    values = np.column_stack([np.ones(len(knots)), (knots - knots[0]) / unit, values])
    terms = Curve(0, knots, values, unit).transform(x[:, None])
    root = np.linalg.qr(terms if weights is None else terms * np.sqrt(weights)[:, None], mode="r")
    values = values[:, 2:] - values[:, :2] @ np.linalg.solve(root[:2, :2], root[:2, 2:])
    values = values @ np.linalg.svd(root[2:, 2:])[2].T
    return Curve(column, knots, values * np.where(values[0] < 0, -1, 1), unit)


def _rising_bends(column: int, x: Array, knots: Array, unit: float, weights: Array | None) -> Curve:
    """Ramsay's I-splines, made natural: each term rises over a few knots, is level elsewhere, and has ∫f″² = 1."""
    from scipy.interpolate import BSpline

    at, slopes = (knots - knots[0]) / unit, np.pad(np.eye(len(knots) - 1), ((1, 1), (0, 0)), "edge")
    slope = BSpline(np.pad(at, 2, "edge"), slopes, 2)
    left, right = slope(at[:-1], 1), slope(at[1:], 1)
    values = slope.antiderivative()(at) / np.sqrt(np.diff(at) @ (left**2 + left * right + right**2) / 3)
    means = np.average(Curve(0, knots, values, unit).transform(x[:, None]), axis=0, weights=weights)
    return Curve(column, knots, values - means, unit, rises=True)


@dataclass(frozen=True)
class Splines(Function):
    """A sum of one curve for each numeric column: a cubic spline with `size` knots, straight beyond the data.

    A column with fewer than five distinct values, and each level of a text column, is a linear term.
    """

    size: int = 10

    saved_as = "splines: size"

    def __post_init__(self) -> None:
        assign(self, size=count("Splines size", self.size, 3))

    def n_inputs(self, n_features: int) -> int:
        """At least: how many curves there are depends on the rows."""
        return n_features

    def knots(self, X: Array) -> list[Array]:
        """Of each column. A linear term has none."""
        return [_knots(x, self.size) for x in X.T]

    def fit_basis(self, X: Array, scaling: str, weights: Array | None, monotone: Collection[int] = ()) -> tuple[Step, ...]:
        """Every column's straight line, and then each curve's bends. Those of `monotone` columns all rise."""
        lines = learn_scaling(X, scaling, weights)
        curves = [
            (_rising_bends if column in monotone else _bends)(column, X[:, column], knots, float(lines.scale[column]), weights)
            for column, knots in enumerate(self.knots(X))
            if len(knots) and np.isfinite(lines.scale[column])
        ]
        return (Beside((lines, *curves), (X.shape[1], *(curve.values.shape[1] for curve in curves))),)

    def describe(self, sizes: tuple[int, ...]) -> str:
        return f"Additive model of splines with up to {self.size} knots"

    @property
    def inputs_name(self) -> str:
        return "spline terms"
