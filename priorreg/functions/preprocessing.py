"""A scikit-learn pipeline's steps in front of a function, and its transform of the target."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Columns, Dataset
from priorreg.errors import InputError
from priorreg.functions.basis import Step
from priorreg.functions.network import Network
from priorreg.functions.transformer import Transformer, cross_fitting, leaves, reads_target, repeatable, unfitted

#: What stands for a label that the pipeline was not fitted on.
NEW_LABEL = "(a new level)"
#: A term's columns are found by changing each in turn, unless that takes more cells than this.
MOST_PROBED = 10**7


def transformed(fitted: Any, rows: Any) -> Array:
    """A transformer's output as dense, finite numbers. None passes the rows on."""
    try:
        terms = rows if fitted is None else fitted.transform(rows)
        terms = np.asarray(terms.toarray() if hasattr(terms, "toarray") else terms, float).reshape(len(rows), -1)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"The pipeline cannot transform these rows: {error}") from None
    if not (finite := np.isfinite(terms).all(axis=1)).all():
        raise InputError(f"The pipeline leaves a missing or infinite value in {(~finite).sum():,} of these rows.")
    return terms


def labels_of(data: Dataset) -> Array:
    return data.y if data.classes is None else data.classes[data.y.astype(int)]


def _digest(data: Dataset) -> str:
    return hashlib.sha256(np.nan_to_num(data.X, nan=1e300).tobytes() + data.y.tobytes()).hexdigest()


@dataclass(frozen=True)
class Cells:
    """How encoded rows become the table that a pipeline takes.

    Attributes:
        labels: The names of the pipeline's inputs, or None if it takes an array.
        places: Each input's position among `columns`, or None if the pipeline drops it.
        values: For each column with levels, the cell that each stands for, and then one for any new level.
        dtypes, nones: Each column's type, and whether its missing cells are None in place of NaN.
    """

    columns: Columns
    labels: tuple[str, ...] | None
    places: tuple[int | None, ...]
    values: tuple[tuple[Any, ...] | None, ...]
    dtypes: tuple[str, ...]
    nones: tuple[bool, ...]

    saved_as = "cells: columns labels places values dtypes nones"

    def _column(self, encoded: Array, place: int) -> Any:
        import pandas as pd

        values, dtype, name = self.values[place], self.dtypes[place], self.columns.names[place]
        if name in dict(self.columns.dates):
            return pd.Series(pd.to_datetime(np.round(encoded * 86_400_000), unit="ms"))
        if values is None:
            whole = dtype.lower().startswith(("int", "uint")) and (encoded == encoded.round()).all()
            return pd.Series(encoded.astype(int) if whole else encoded)
        if (new := encoded < 0).any() and values[-1] is None:
            raise InputError(f"Column {name!r} has a new label, which cannot be handed to the pipeline's own code.")
        cells = np.array([*values, None if self.nones[place] else np.nan], object)
        column = pd.Series(cells[np.where(new, -2, np.nan_to_num(encoded, nan=-1)).astype(int)], dtype=object)
        if dtype in ("category", "str", "string"):
            return column.astype(dtype)
        return column if dtype == "object" else column.infer_objects()

    def table(self, X: Array) -> Any:
        import pandas as pd

        parts = (np.zeros(len(X)) if place is None else self._column(X[:, place], place) for place in self.places)
        frame = pd.DataFrame(dict(zip(self.labels or range(len(self.places)), parts, strict=True)))
        return frame if self.labels else frame.to_numpy()

    def terms(self, fitted: Any, X: Array) -> Array:
        return transformed(fitted, self.table(X))


def _sources(cells: Cells, fitted: Any, X: Array, n_terms: int) -> list[tuple[int, ...]]:
    """For each term, the columns that move it. A term that nothing is seen to move is made from them all."""
    every, bases = [place for place in cells.places if place is not None], X[:: -(-len(X) // 3)]
    tried = {place: np.unique(X[:, place]) for place in every}
    for place, values in tried.items():  # a missing cell sorts last, and is kept
        tried[place] = values if cells.values[place] else values[np.linspace(0, len(values) - 1, 12).astype(int)]
    places = np.repeat(every, [len(values) for values in tried.values()])
    moved = np.zeros((X.shape[1], n_terms), bool)
    if len(places) * max(n_terms, X.shape[1]) <= MOST_PROBED:
        for base in bases:
            rows = np.tile(base, (len(places) + 1, 1))
            rows[np.arange(len(places)), places] = np.concatenate(list(tried.values()))
            with suppress(InputError):  # the user's own code may not take cells that never occur together
                terms = cells.terms(fitted, rows)
                np.logical_or.at(moved, places, ~np.isclose(terms[:-1], terms[-1], rtol=1e-9, atol=0))
    return [tuple(np.flatnonzero(term).tolist() or every) for term in moved.T]


def _names(cells: Cells, fitted: Any, sources: list[tuple[int, ...]]) -> tuple[str, ...]:
    """The pipeline's own, or else each term's place and the columns that it is made from."""
    with suppress(AttributeError, ValueError):
        names = tuple(map(str, fitted.get_feature_names_out()))
        if len(set(names)) == len(sources):
            return names
    made_from = ([cells.columns.names[place] for place in source] for source in sources)
    if not leaves(fitted):
        return tuple(names[0] for names in made_from)
    return tuple(f"term{i}" + f"({', '.join(names)})" * (len(names) < 4) for i, names in enumerate(made_from))


@dataclass(frozen=True)
class Preprocessing(Step):
    """Fitted steps. `digest` identifies the rows that they were fitted to, if they learned from the target."""

    cells: Cells
    transformer: Transformer
    term_names: tuple[str, ...]
    term_sources: tuple[tuple[int, ...], ...]
    digest: str | None

    saved_as = "preprocessing: cells transformer term_names term_sources digest"

    @classmethod
    def of(cls, cells: Cells, fitted: Any, data: Dataset) -> "Preprocessing":
        transformer, probe = Transformer.of(fitted), np.sort(data.X, axis=0)[np.arange(1, 4) * data.n_rows // 4]
        try:
            transformer.probe = probe, cells.terms(fitted, probe)
        except InputError:  # as in `_sources`
            transformer.probe = data.X[:1], cells.terms(fitted, data.X[:1])
        sources = _sources(cells, fitted, data.X, transformer.probe[1].shape[1])
        digest = _digest(data) if reads_target(fitted) else None
        return cls(cells, transformer, _names(cells, fitted, sources), tuple(sources), digest)

    @property
    def fitted(self) -> Any:
        return self.transformer.get(self.cells.terms)

    def transform(self, X: Any, xp: Any = np) -> Any:
        return self.cells.terms(self.fitted, X)

    def names(self, columns: Sequence[str]) -> Sequence[str]:
        return self.term_names

    def sources(self, columns: Sequence[frozenset[int]]) -> Sequence[frozenset[int]]:
        return [frozenset().union(*(columns[place] for place in source)) for source in self.term_sources]

    def training_terms(self, data: Dataset) -> Array:
        """As `transform`, but on its own training rows a target encoder does not see each row's own target."""
        if self.digest is None or self.digest != _digest(data):
            return self.transform(data.X)
        with repeatable():
            return self.cells.terms(cross_fitting(self.fitted, labels_of(data)), data.X)


@dataclass(frozen=True)
class TargetTransform:
    """A rising function of the target, on whose scale the model is fitted."""

    transformer: Transformer

    saved_as = "target_transform: transformer"

    @classmethod
    def of(cls, fitted: Any, y: Array) -> "TargetTransform":
        transformer, probe = Transformer.of(fitted), np.quantile(y, [[0.1], [0.5], [0.9]])
        transformer.probe = probe, transformed(fitted, probe)
        if (np.diff(transformed(fitted, np.unique(y)[:, None]), axis=0) < 0).any():
            raise InputError("The transform of the target must rise with it, so that intervals keep their ends.")
        return cls(transformer)

    @property
    def typical(self) -> float:
        """A target at which it is defined, for rows that have none."""
        return float(self.transformer.probe[0][1, 0])

    def _apply(self, method: str, values: Array) -> Array:
        with np.errstate(all="ignore"):
            found = getattr(self.transformer.get(transformed), method)(np.reshape(values, (-1, 1)))
        return np.reshape(np.asarray(found, float), np.shape(values))

    def forward(self, y: Array) -> Array:
        if not (finite := np.isfinite(found := self._apply("transform", y))).all():
            raise InputError(f"The transform of the target is not defined at {y[~finite][0]:g}.")
        return found

    def backward(self, z: Array) -> Array:
        return self._apply("inverse_transform", z)

    def log_slope(self, y: Array) -> Array:
        """The log Jacobian. Where the transform is flat, as beyond its quantiles, the median slope stands in."""
        step = 1e-6 * np.where(y == 0, 1.0, np.abs(y))
        slopes = (self.forward(y + step) - self.forward(y)) / step
        (low, *_, high), (first, *_, last) = (part.ravel() for part in self.transformer.probe)
        return np.log(np.where(slopes > 0, slopes, (last - first) / (high - low) if high > low else 1.0))


@dataclass(frozen=True, repr=False, kw_only=True)
class Preprocessed(Network):
    """A network, or a linear model, whose inputs are what a pipeline's `steps` make of the table."""

    steps: Preprocessing
    target: TargetTransform | None = None

    saved_as = "preprocessed: hidden activation bias terms steps target"

    def __repr__(self) -> str:
        return f"<{super().__repr__()} after {self.steps.transformer.description or 'no steps'}>"

    def steps_for(self, data: Dataset) -> Preprocessing:
        """Steps that learned from the target are fitted again on any other rows, so that no fold sees its own."""
        steps = self.steps
        if steps.digest is None or steps.digest == _digest(data):
            return steps
        y = labels_of(data) if self.target is None else self.target.forward(data.y)
        with repeatable():
            return Preprocessing.of(steps.cells, unfitted(steps.fitted).fit(steps.cells.table(data.X), y), data)

    def describe(self, sizes: tuple[int, ...]) -> str:
        steps = self.steps.transformer.description
        text = super().describe(sizes) + f" on {sizes[0]:,} terms from {steps}" * bool(steps)
        return text if self.target is None else f"{text}, for a transformed target"

    @property
    def inputs_name(self) -> str:
        return "pipeline's terms"


def as_terms(steps: Preprocessing, data: Dataset) -> Dataset:
    """The training rows, with the steps' terms as their columns."""
    columns = Columns(steps.term_names, True, (None,) * len(steps.term_names))
    return replace(data, X=steps.training_terms(data), columns=columns)
