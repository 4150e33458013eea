"""Monotone models: the signs of weights that make a fit rise or fall with a column, whatever the other inputs."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Columns
from priorreg.errors import InputError
from priorreg.functions import Function
from priorreg.functions.activations import ACTIVATIONS, Shape
from priorreg.functions.splines import curves_in
from priorreg.likelihoods import Likelihood

if TYPE_CHECKING:
    from priorreg.model.design import Design


class Directions(Mapping[Any, int]):
    """An immutable dictionary from columns to 1, for rising, or -1, for falling."""

    def __init__(self, entries: Mapping[Any, int]) -> None:
        if not isinstance(entries, Mapping) or not all(isinstance(s, Real) and s in (1, -1) for s in entries.values()):
            raise InputError(f'monotone is {entries!r}; give 1 or -1 for each column, as in {{"dose": 1, "age": -1}}.')
        self.entries = {column: int(sign) for column, sign in entries.items()}

    def __getitem__(self, key: Any) -> int:
        return self.entries[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        return repr(self.entries)

    def by_position(self, columns: Columns) -> dict[int, int]:
        found = {columns.position(key, "monotone"): sign for key, sign in self.items()}
        if len(found) < len(self):
            raise InputError(f"monotone is {self!r}, which names a column twice; leave one entry out.")
        if text := [columns.names[column] for column in found if columns.levels[column]]:
            raise InputError(f"monotone names the text column {text[0]!r}, whose levels have no order; give numbers.")
        return found


def check_function(function: Function) -> None:
    """Refuse a function that the signs of its weights cannot make monotone."""
    if function.hidden and ACTIVATIONS[function.activation].shape is Shape.SILU:
        raise InputError(
            f"monotone cannot hold under {function.activation}, which falls before it rises; use tanh, sigmoid or relu."
        )
    if getattr(getattr(function, "terms", function), "degree", 1) > 1:
        raise InputError("monotone cannot hold for powers and products, which turn; use Splines() or a network.")


def weight_signs(directions: Directions | None, design: "Design", likelihood: Likelihood) -> list[Array]:
    """For each layer, shape (in, out): the side of zero that a weight keeps to, or 0 if it is free.

    A weight has the product of the directions of its two ends. Hidden nodes rise, but ReLUs rise and fall in turn,
    or their sum could only be convex. Biases are free, as is any output besides the first.
    """
    inputs, outputs = np.zeros(design.sizes[0]), np.eye(design.sizes[-1])[0]
    if directions and likelihood.is_shift_invariant(len(outputs)):
        raise InputError(f"monotone needs an ordered target, and {len(outputs)} classes have no order.")
    curves = {design.input_sources[terms[0]]: (terms, curve) for terms, curve in curves_in(design.basis)}
    for column, sign in directions.by_position(design.columns).items() if directions else ():
        name, source = design.columns.names[column], frozenset([column])
        if source not in design.input_sources:
            raise InputError(f"monotone names column {name!r}, which is no input; leave that entry out.")
        inputs[design.input_sources.index(source)] = sign  # a later one says that the cell was missing, and is free
        if source in curves:
            terms, curve = curves[source]
            if not curve.rises:
                raise InputError(f"monotone changes the spline terms of {name!r}, so it cannot vary within a sweep.")
            inputs[terms] = sign
    turn = -1.0 if ACTIVATIONS[design.function.activation].shape is Shape.RELU else 1.0
    hidden = [turn ** np.arange(width) * bool(directions) for width in design.function.hidden]
    return list(map(np.outer, [inputs, *hidden], [*hidden, outputs]))
