"""The model with no features, which any useful fit should beat."""

from dataclasses import replace

import numpy as np

from priorreg.comparison.judged import Predictions
from priorreg.data import Columns, Dataset
from priorreg.model.model import featureless
from priorreg.model.problem import Problem
from priorreg.training.search import find_mode


def baseline_predictions(problem: Problem, test: Dataset) -> Predictions:
    """Of the mode of a model with no features."""
    likelihood, exposure = problem.likelihood, problem.design.exposure_feature

    def blank(rows: Dataset) -> Dataset:
        X = np.column_stack([np.zeros(rows.n_rows), *([] if exposure is None else [rows.X[:, exposure]])])
        return replace(rows, X=X, columns=Columns(("constant", "exposure")[: X.shape[1]], False, (None,) * X.shape[1]))

    if exposure is not None:
        likelihood = likelihood.with_exposure(1)
    return Predictions.of(find_mode(Problem(featureless(likelihood), blank(problem.data)), 0, n_jobs=1), blank(test))
