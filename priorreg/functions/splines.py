"""Additive models: a cubic spline in each column, in a basis where its roughness is a sum of squares."""

import math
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
#: Even knots serve unless one interval holds more than this many times its share of the distinct values.
CROWDING = 3.0


def _spline(knots: Array, coefficients: Array, degree: int = 3) -> Any:
    from scipy.interpolate import BSpline

    return BSpline(np.pad(knots, degree, "edge"), coefficients, degree)


@dataclass(frozen=True, eq=False)
class Curve(Step):
    """Cubic splines in one column, straight beyond the `knots`. `coefficients` has shape (B-spline, term).

    `rises` says that no term ever falls.
    """

    column: int
    knots: Array
    coefficients: Array
    rises: bool = False

    saved_as = "curve: column knots coefficients rises"

    def _position(self, x: Array) -> Array:
        return (x - self.knots[0]) / (self.knots[-1] - self.knots[0])

    @cached_property
    def _pieces(self) -> tuple[Array, Array]:
        """Where each polynomial starts, and their coefficients (power, piece, term). The first and last are lines."""
        at = self._position(self.knots)
        starts, spline = np.append(0.0, at), _spline(at, self.coefficients)
        taylor = np.array([spline(starts, power) / math.factorial(power) for power in range(4)])
        taylor[2:, [0, -1]] = 0
        return starts, taylor

    def transform(self, X: Any, xp: Any = np) -> Any:
        position, (starts, taylor) = self._position(X[:, self.column]), self._pieces
        starts, taylor = (starts, taylor) if xp is np else (xp.as_tensor(starts), xp.as_tensor(taylor))
        piece = xp.searchsorted(starts[1:], position, side="right")
        terms, offset = taylor[3][piece], (position - starts[piece])[:, None]
        for power in (2, 1, 0):
            terms = terms * offset + taylor[power][piece]
        return terms

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        return [f"{columns[self.column]} bend {term + 1}" for term in range(self.coefficients.shape[1])]

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        return [columns[self.column]] * self.coefficients.shape[1]


def curves_in(step: Step, start: int = 0) -> list[tuple[Array, Curve]]:
    """Each curve of a basis, after the positions of its terms."""
    if isinstance(step, Curve):
        return [(start + np.arange(step.coefficients.shape[1]), step)]
    if isinstance(step, Beside):
        starts = start + np.cumsum([0, *step.widths[:-1]])
        return [found for part, first in zip(step.parts, starts, strict=True) for found in curves_in(part, first)]
    return curves_in(step.steps[-1], start) if isinstance(step, Basis) and step.steps else []


def _knots(x: Array, size: int) -> Array:
    """For `size` B-splines: evenly spaced, or at quantiles of the distinct values if those crowd together."""
    values = np.unique(x)
    values = values[np.diff(values, prepend=-np.inf) > RESOLUTION * np.ptp(values)]
    if len(values) <= size or len(values) < LEAST_VALUES:
        return values[: len(values) * (len(values) >= LEAST_VALUES)]
    even = np.linspace(values[0], values[-1], size - 2)
    counts = np.histogram(values, even)[0]
    return even if counts.max() <= CROWDING * counts.mean() else np.quantile(values, np.linspace(0, 1, size - 2))


def _roughness(at: Array, coefficients: Array) -> Array:
    """The matrix of ∫f″g″ between splines with these knots. Second derivatives are linear between knots."""
    second, gaps = _spline(at, coefficients)(at, 2), np.diff(at)[:, None]
    means, changes = (second[1:] + second[:-1]) / 2, np.diff(second, axis=0)
    return means.T @ (gaps * means) + changes.T @ (gaps * changes) / 12


def _bends(column: int, x: Array, knots: Array, unit: float, weights: Array | None) -> Curve:
    """Demmler and Reinsch's basis: ∫f″² is Σθ², and on these rows the terms are orthogonal, to lines as well.

    `unit` is the length that the column's scaling makes 1.
    """
    at = (knots - knots[0]) / unit
    hats = _spline(at, np.eye(len(at)), 1).antiderivative(2).c[: len(at) + 2]
    hats = np.linalg.solve(np.linalg.cholesky(_roughness(at, hats)), hats.T).T
    line = _spline(at, np.ones(len(at) + 1), 2).antiderivative().c[: len(at) + 2]
    lines = np.column_stack([np.ones(len(line)), line])
    terms = Curve(0, knots, np.hstack([lines, hats])).transform(x[:, None])
    root: Any = np.linalg.qr(terms if weights is None else terms * np.sqrt(weights)[:, None], mode="r")
    bends = hats - lines @ np.linalg.solve(root[:2, :2], root[:2, 2:])
    bends = bends @ np.linalg.svd(root[2:, 2:])[2][: len(np.unique(x)) - 2].T  # any more are zero on every row
    return Curve(column, knots, bends * np.where(bends[0] < 0, -1, 1))


def _rising_bends(column: int, x: Array, knots: Array, unit: float, weights: Array | None) -> Curve:
    """Ramsay's I-splines: each term rises over a few knots, is level elsewhere, and has ∫f″² = 1."""
    steps = np.tri(len(knots) + 2, len(knots) + 1, -1)
    steps /= np.sqrt(np.diag(_roughness((knots - knots[0]) / unit, steps)))
    means = np.average(Curve(0, knots, steps).transform(x[:, None]), axis=0, weights=weights)
    return Curve(column, knots, steps - means, rises=True)


@dataclass(frozen=True)
class Splines(Function):
    """A sum of one curve for each numeric column: `size` cubic B-splines, straight beyond the data.

    A column with no more distinct values than `size` has a knot at each. One with fewer than five, and each level of
    a text column, is a linear term.
    """

    size: int = 10

    saved_as = "splines: size"

    def __post_init__(self) -> None:
        assign(self, size=count("Splines size", self.size, 4))

    def n_inputs(self, n_features: int) -> int:
        """At least: how many curves there are depends on the rows."""
        return n_features

    def knots(self, X: Array) -> list[Array]:
        """Of each column. A linear term has none."""
        return [_knots(x, self.size) for x in X.T]

    def fit_basis(
        self, X: Array, scaling: str, weights: Array | None, monotone: Collection[int] = ()
    ) -> tuple[Step, ...]:
        """Every column's straight line, and then each curve's bends. Those of `monotone` columns all rise."""
        lines = learn_scaling(X, scaling, weights)
        curves = [
            (_rising_bends if column in monotone else _bends)(
                column, X[:, column], knots, float(lines.scale[column]), weights
            )
            for column, knots in enumerate(self.knots(X))
            if len(knots) and np.isfinite(lines.scale[column])
        ]
        return (Beside((lines, *curves), (X.shape[1], *(curve.coefficients.shape[1] for curve in curves))),)

    def describe(self, sizes: tuple[int, ...]) -> str:
        return f"Additive model with splines of size {self.size}"

    @property
    def inputs_name(self) -> str:
        return "spline terms"
