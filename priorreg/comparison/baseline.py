"""The model with no features, which any useful fit should beat."""

from dataclasses import replace

import numpy as np

from priorreg.comparison.judged import Predictions
from priorreg.data import Columns, Dataset
from priorreg.functions.network import Network
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.priors import Gaussian
from priorreg.training.search import find_mode


def baseline_predictions(problem: Problem, test: Dataset) -> Predictions:
    """Of the mode of a model with no features. Any noise sd is learned, since a given one supposes the features."""
    likelihood, exposure = problem.likelihood, problem.design.exposure_feature

    def blank(rows: Dataset) -> Dataset:
        if exposure is not None:
            return replace(rows, X=rows.X * (np.arange(rows.X.shape[1]) == exposure))
        return replace(rows, X=np.zeros((rows.n_rows, 1)), columns=Columns(("constant",), False, (None,)))

    model = Model(
        Network(()), Gaussian(1.0), likelihood=likelihood.with_scale(None) if likelihood.own_scale else likelihood
    )
    return Predictions.of(find_mode(Problem(model, blank(problem.data)), 0, n_jobs=1), blank(test))
