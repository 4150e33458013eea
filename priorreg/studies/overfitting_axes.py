"""The two losses of the overfitting diagram, and the rows that each is measured on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import positive
from priorreg.comparison.folds import cut_folds, training_part
from priorreg.comparison.row_errors import error_pieces, mean_errors
from priorreg.comparison.verdict import MARGIN
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.likelihoods import Likelihood
from priorreg.model.design import Design
from priorreg.model.held_out import labelled_rows
from priorreg.model.model import Model
from priorreg.results.fitted import Fitted
from priorreg.studies.overfitting_result import Losses

#: Left to itself, the analysis holds out one of this many folds.
N_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Axes:
    """The rows behind the two axes. `variance` is the noise that true means lack."""

    likelihood: Likelihood
    training: Dataset
    held_out: Dataset
    variance: float

    def of_draws(self, design: Design, draws: Array, steps: Array | None = None) -> Losses:
        x, y = (mean_errors(design, self.likelihood, draws, rows) for rows in (self.training, self.held_out))
        return Losses(x, y + self.variance, steps)

    def _errors(self, fit: Fitted, rows: Dataset) -> Array:
        return self.likelihood.errors(fit.predict(rows), rows.y, fit.design.exposure(rows))

    def of_fit(self, fit: Fitted) -> Losses:
        x, y = (float(self._errors(fit, rows).mean()) for rows in (self.training, self.held_out))
        return Losses(x, y + self.variance)

    def tied_with(self, design: Design, draws: Array, best: int, fits: Iterable[Fitted]) -> Array:
        """Which of the draws, and then of the fits, the held-out rows cannot tell from one of the draws."""
        rows, done = self.held_out, 0
        of_fits = np.array([self._errors(fit, rows) for fit in fits])
        moments = np.zeros((2, len(draws) + len(of_fits)))
        for piece in error_pieces(design, self.likelihood, draws, rows):
            excess = np.vstack([piece, of_fits[:, done : done + piece.shape[1]]]) - piece[best]
            moments += excess.sum(axis=1), np.square(excess).sum(axis=1)
            done += piece.shape[1]
        mean, square = moments / done
        return (mean**2 * (done - 1) <= MARGIN**2 * np.maximum(square - mean**2, 0)) | (mean <= 0)


def choose_axes(model: Model, data: Dataset, validation: Any, truth: Any, seed: int, drop_missing: bool) -> Axes:
    if truth is None and validation is None:
        rows = cut_folds(data, min(N_FOLDS, data.n_rows), seed)[0]
        return Axes(model.likelihood, training_part(data, rows), data.take(rows), 0.0)
    design = Design.learn(model, data)
    if truth is None:
        return Axes(model.likelihood, data, labelled_rows("validation", design, validation, drop_missing), 0.0)
    if validation is not None:
        raise InputError("Both validation and truth were given; give one or the other.")
    if not isinstance(truth, tuple | list) or len(truth) != 3 or not model.likelihood.is_quadratic:
        raise InputError("truth must be (X, true means, noise sd), under GaussianNoise; else give validation=(X, y).")
    means = labelled_rows("truth", design, truth[:2], drop_missing)
    return Axes(model.likelihood, data, means, positive("truth's sd", truth[2]) ** 2)
