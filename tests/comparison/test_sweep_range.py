"""An automatic range brackets the best value."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

import priorreg as pr
from priorreg.studies import variants
from samples import linear

RNG = np.random.default_rng(0)
Z, NOISE = RNG.normal(size=(80, 3)), RNG.normal(size=80)
MODES = {"posterior": False, "folds": KFold(5), "seed": 0}


@pytest.mark.parametrize(
    "X", [Z * [1e5, 1, 1e-3], np.c_[Z[:, 0], Z[:, 0] + 1e-4 * Z[:, 1], Z[:, 2]]], ids=["unscaled", "collinear"]
)
def test_the_range_reaches_signal_in_a_narrow_direction(X):
    y = Z @ [1, 3, 2] + NOISE
    errors = [
        -cross_val_score(Ridge(alpha, solver="svd"), X, y, cv=KFold(5), scoring="neg_mean_squared_error").mean()
        for alpha in np.geomspace(1e-14, 1e4, 10)
    ]
    assert pr.sweep(linear(pr.L2(1)), X, y, **MODES).cv_error.min() < 1.01 * min(errors)


def test_the_range_grows_while_the_best_value_is_at_an_end(monkeypatch):
    y = Z @ [1, 3, 2] + NOISE
    usual = pr.sweep(linear(pr.L2(1)), Z, y, **MODES)
    monkeypatch.setattr(variants, "WIDEST", 0.01)
    assert pr.sweep(linear(pr.L2(1)), Z, y, **MODES).cv_error.min() == pytest.approx(usual.cv_error.min(), rel=0.002)


def test_more_values_are_advised_only_where_they_could_help():
    swept = pr.sweep(linear(pr.L1(1)), Z, NOISE, values=[1e3, 1e4], **MODES)
    assert "levels off" in swept.notes[0]
    swept = pr.sweep(linear(pr.L2(1)), Z, Z[:, 0] + NOISE, values=[1e2, 1e3], **MODES)
    assert "give `values` beyond it" in swept.notes[0]


@pytest.mark.parametrize("own", [pr.L2(1), pr.Gaussian(1e-3)], ids=repr)
def test_a_column_with_its_own_prior_leaves_the_range_of_the_rest_alone(own):
    y = Z @ [0, 3, 2] + NOISE
    alone = pr.sweep(linear(pr.L2(1)), Z[:, 1:], y, **MODES)
    beside = pr.sweep(linear({0: own, ...: pr.L2(1)}), Z, y, **MODES)
    assert beside.larger_is_stronger and beside.training_error[-1] > 0.8 * y.var()
    assert beside.cv_error.min() == pytest.approx(alone.cv_error.min(), rel=0.05)
