"""The two losses of the overfitting diagram, and the rows that each is measured on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import positive
from priorreg.comparison.estimates import MARGIN
from priorreg.comparison.inputs import given_split
from priorreg.comparison.row_errors import error_pieces, mean_errors, relative_weights
from priorreg.data import Dataset
from priorreg.data.splits import GroupedTable
from priorreg.errors import InputError
from priorreg.likelihoods import Likelihood
from priorreg.model.design import Design
from priorreg.model.held_out import labelled_rows
from priorreg.model.model import Model
from priorreg.results.fitted import Fitted
from priorreg.studies.overfitting_result import Losses


@dataclass(frozen=True, eq=False)
class Axes:
    """The rows behind the two axes. `variance` is the noise that true means lack, and `units` as for `HeldOut`."""

    likelihood: Likelihood
    training: Dataset
    held_out: Dataset
    variance: float
    units: Array | None = None

    def of_draws(self, design: Design, draws: Array, steps: Array | None = None) -> Losses:
        x, y = (mean_errors(design, self.likelihood, draws, rows) for rows in (self.training, self.held_out))
        return Losses(x, y + self.variance, steps)

    def _errors(self, fit: Fitted, rows: Dataset) -> Array:
        return self.likelihood.errors(fit.predict(rows), rows.y, fit.design.exposure(rows)) * relative_weights(rows)

    def of_fit(self, fit: Fitted) -> Losses:
        x, y = (float(self._errors(fit, rows).mean()) for rows in (self.training, self.held_out))
        return Losses(x, y + self.variance)

    def tied_with(self, design: Design, draws: Array, best: int, fits: Iterable[Fitted]) -> Array:
        """Which of the draws, and then of the fits, the held-out rows cannot tell from one of the draws."""
        rows, done = self.held_out, 0
        of_fits = np.array([self._errors(fit, rows) for fit in fits])
        units = None if self.units is None else np.unique(self.units, return_inverse=True)[1]
        moments = np.zeros((2, len(draws) + len(of_fits)))
        sums = np.zeros((0 if units is None else units.max() + 1, moments.shape[1]))
        for piece in error_pieces(design, self.likelihood, draws, rows):
            some = slice(done, done := done + piece.shape[1])
            excess = np.vstack([piece, of_fits[:, some]]) - piece[best]
            moments += excess.sum(axis=1), np.square(excess).sum(axis=1)
            if units is not None:
                np.add.at(sums, units[some], excess.T)
        mean, n_units = moments[0] / done, len(sums) or done
        scatter = moments[1] - done * mean**2
        if units is not None:
            scatter = np.square(sums - np.outer(np.bincount(units), mean)).sum(axis=0)
        return (moments[0] ** 2 * (n_units - 1) <= MARGIN**2 * n_units * np.maximum(scatter, 0)) | (mean <= 0)


def choose_axes(
    model: Model,
    rows: GroupedTable,
    validation: Any,
    truth: Any,
    folds: Any,
    groups: Any,
    seed: int,
    drop_missing: bool,
) -> Axes:
    data, design = rows.data, Design.learn(model, rows.data)
    if truth is None:
        if validation is None:  # the last of a series of splits has the most rows to fit
            split = rows.splits(folds, seed, or_fewer=True)[0][-1]
        else:
            split = given_split("validation", validation, design, data, groups, drop_missing, True)
        return Axes(model.likelihood, split.training, split.judged.rows, 0.0, split.judged.units)
    if validation is not None:
        raise InputError("Both validation and truth were given; give one or the other.")
    if not isinstance(truth, tuple | list) or len(truth) != 3 or not model.likelihood.is_quadratic:
        raise InputError("truth must be (X, true means, noise sd), under GaussianNoise; else give validation=(X, y).")
    means = labelled_rows("truth", design, truth[:2], drop_missing)
    return Axes(model.likelihood, data, means, positive("truth's sd", truth[2]) ** 2)
