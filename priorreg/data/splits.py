"""Splits of a table into rows to fit and rows to judge on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.advice import Argument, Blamed, Either, advise
from priorreg.arrays import Array
from priorreg.checks import bad_value, count
from priorreg.data.dataset import Dataset
from priorreg.data.groups import find_copies
from priorreg.errors import InputError

GIVE_TEST = Either("as test=(X_test, y_test)", "with --test")


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows to judge on. Their targets mean nothing unless they are `labelled`.

    Attributes:
        places: Their positions in the table that they come from.
        units: A code that rows share if they are not independent; None if all are.
        weights: How many rows each stands for, where they are a sample; else None.
    """

    rows: Dataset
    places: Array
    units: Array | None = None
    weights: Array | None = None
    labelled: bool = True

    @property
    def sampling_weights(self) -> Array:
        return np.ones(len(self.places)) if self.weights is None else self.weights

    def take(self, some: Any) -> "HeldOut":
        units, weights = (None if part is None else part[some] for part in (self.units, self.weights))
        return HeldOut(self.rows.take(some), self.places[some], units, weights, self.labelled)


@dataclass(frozen=True, eq=False)
class Split:
    """`train` has positions in `table`, or is None for all of it. Without `test`, the split only asks for a fit."""

    table: Dataset
    train: Array | None
    test: HeldOut | None

    @property
    def training(self) -> Dataset:
        """Made on demand, so that many splits do not hold many copies of a long table."""
        return self.table if self.train is None else self.table.take(self.train)

    @property
    def judged(self) -> HeldOut:
        """`test`, of a split that is known to have one."""
        assert self.test is not None
        return self.test


def at_most(most: int, n_rows: int, seed: int | np.random.Generator) -> Array:
    """The positions of every row, or of so many chosen at random, in order."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


def _wanting(data: Dataset, train: Array) -> Array:
    """Which rows have what the training rows lack and a fit needs: a class, or a second value of the target."""
    seen = data.y[train]
    if data.classes is not None:
        return np.bincount(seen.astype(int), minlength=len(data.classes))[data.y.astype(int)] == 0
    return (data.y != seen[0]) & (seen.min() == seen.max())


def _distances(data: Dataset) -> Array:
    """How many sds each row's farthest number lies from its column's mean."""
    distances = np.zeros(data.n_rows)
    for column, levels in zip(data.X.T, data.columns.levels, strict=True):
        known = column[~np.isnan(column)]
        if not levels and len(known) and (sd := known.std()):
            distances = np.fmax(distances, np.abs(column - known.mean()) / sd)
    return distances


def _fold_of_units(data: Dataset, units: Array, n_folds: int, seed: int) -> Array:
    """For classes, folds are stratified by each unit's rarest class.

    Otherwise the farthest units get a fold each, since the gap would depend on which of them left together by chance.
    """
    from sklearn.model_selection import KFold, StratifiedKFold

    n_units, kind = units.max() + 1, KFold
    strata, distances = np.zeros(n_units, int), np.zeros(n_units)
    if data.classes is not None:
        codes = data.y.astype(int)
        np.maximum.at(strata, units, np.argsort(np.argsort(-np.bincount(codes)))[codes])
    else:
        np.maximum.at(distances, units, _distances(data))
        strata[np.argsort(-distances, kind="stable")[:n_folds]] = 1
    if (sizes := np.bincount(strata)).max() >= n_folds:
        # The splitter wants a member of each stratum for each fold, so small ones get stand-ins.
        kind, strata = StratifiedKFold, np.append(strata, np.repeat(range(len(sizes)), (n_folds - sizes).clip(0)))
    folds = np.empty(len(strata), int)
    for fold, (_, test) in enumerate(kind(n_folds, shuffle=True, random_state=seed % 2**32).split(strata, strata)):
        folds[test] = fold
    return folds[:n_units]


@dataclass(frozen=True, eq=False)
class GroupedTable:
    """A checked table, and what it takes to split it.

    Attributes:
        groups: Each row's group as a code, if the user gave groups.
        places: The positions of its rows among those that the user gave, which differ once some are dropped.
        given: The user's own X, with `n_given` rows, for a splitter to look at.
    """

    data: Dataset
    groups: Array | None
    places: Array
    given: Any
    n_given: int

    def _split(self, train: Array, test: Array, units: Array | None) -> Split:
        return Split(self.data, train, HeldOut(self.data.take(test), test, None if units is None else units[test]))

    def splits(self, folds: Any, seed: int, or_fewer: bool = False) -> tuple[list[Split], str]:
        """The splits that `folds` asks for, and what they hold out: "rows", "copies", "groups" or, if they are the
        user's own, "splits". With `or_fewer`, a small table gets as many folds as it can.
        """
        if hasattr(folds, "split") and not isinstance(folds, str):
            return self._own(self._ask(folds)), "splits" if self.groups is None else "groups"
        if isinstance(folds, Iterable) and not isinstance(folds, str):
            return self._own(folds), "splits" if self.groups is None else "groups"
        n_folds, data = count("folds", folds, 2), self.data
        units, held = (self.groups, "groups") if self.groups is not None else (find_copies(data), "copies")
        if units is None or (held == "copies" and not or_fewer and units.max() + 1 < n_folds):
            units, held = None, "rows"
        codes = np.arange(data.n_rows) if units is None else units
        if codes.max() == 0:
            raise InputError("Every row is in one group, so none can be held out; give at least two groups.")
        if n_folds > codes.max() + 1 and not or_fewer:
            template = f"{{}} is {n_folds}, but the table has {codes.max() + 1} {held}; give fewer folds."
            raise InputError(advise(template, Blamed("folds")))
        n_folds = min(n_folds, codes.max() + 1)
        fold_of_row, splits = _fold_of_units(data, codes, n_folds, seed)[codes], []
        for fold in range(n_folds):
            out = fold_of_row == fold
            while (wanted := _wanting(data, ~out)).any():  # such as the only member of a class
                out &= codes != codes[wanted.argmax()]
            if out.any():
                splits.append(self._split(np.flatnonzero(~out), np.flatnonzero(out), units))
        if not splits:
            cause = f"No row of this table of {data.n_rows} can be held out and leave enough to fit"
            raise InputError(advise("{}; give rows to judge on, {}.", cause, GIVE_TEST))
        return splits, held

    def _ask(self, splitter: Any) -> list[Any]:
        """A splitter's pairs. It sees the rows as they were given, with a neighbour's labels for any dropped."""
        near = np.searchsorted(self.places, np.arange(self.n_given)).clip(max=self.data.n_rows - 1)
        X = self.given if hasattr(self.given, "shape") else self.data.X[near]
        try:
            return list(splitter.split(X, self.data.y[near], *([] if self.groups is None else [self.groups[near]])))
        except (ValueError, TypeError) as error:
            raise InputError(f"folds is a {type(splitter).__name__}, which cannot split these rows: {error}") from None

    def _positions(self, given: Any, subject: str) -> Array:
        rows = np.asarray(given)
        if rows.dtype == bool and rows.shape == (self.n_given,):
            rows = np.flatnonzero(rows)
        if rows.size and (
            rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= self.n_given
        ):
            raise InputError(f"{subject} must be positions of rows, from 0 to {self.n_given - 1}.")
        if not len(kept := rows[np.isin(rows, self.places)]):
            raise InputError(f"{subject} are empty; give each split some.")
        return np.searchsorted(self.places, kept)

    def _own(self, pairs: Iterable[Any]) -> list[Split]:
        data, groups, splits = self.data, self.groups, []
        for number, pair in enumerate(pairs, 1):
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(f"Split {number} of folds is not a pair (train, test) of positions of rows.")
            train = self._positions(pair[0], f"The training rows of split {number}")
            test = self._positions(pair[1], f"The test rows of split {number}")
            if np.isin(test, train).any():
                raise InputError(f"Split {number} has rows in both train and test; hold the test rows out.")
            if groups is not None and np.isin(groups[test], groups[train]).any():
                template = "Split {} divides a group; use a splitter such as GroupKFold, or leave out {}."
                raise InputError(advise(template, str(number), Argument("groups")))
            if (wanted := _wanting(data, train)).any():
                lack = "no variation in the target"
                if data.classes is not None:
                    lack = f"no member of the class {data.classes.tolist()[int(data.y[wanted.argmax()])]!r}"
                raise InputError(f"The training rows of split {number} have {lack}; give it more rows to fit.")
            splits.append(self._split(train, test, groups))
        if not splits:
            raise bad_value("folds", pairs, "at least one pair (train, test)")
        if groups is None and np.bincount(np.concatenate([split.judged.places for split in splits])).max() > 1:
            # A row that is judged several times counts once in the errors.
            return [replace(split, test=replace(split.judged, units=split.judged.places)) for split in splits]
        return splits
