"""Studies of weighted rows, and the tolerance for counts."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

import priorreg as pr
from samples import linear, table


def test_a_sweeps_errors_are_weighted_as_its_loss_is():
    (X, y), weights = table(40), np.random.default_rng(0).lognormal(size=40)
    result = pr.sweep(linear(pr.L2(1)), X, y, values=[1, 30], folds=KFold(4), sample_weight=weights, seed=0)
    for index, alpha in enumerate(result.values):
        held_out = cross_val_predict(Ridge(alpha), X, y, cv=KFold(4), params={"sample_weight": weights})
        fitted = Ridge(alpha).fit(X, y, weights).predict(X)
        assert result.cv_error[index] == pytest.approx(np.average((held_out - y) ** 2, weights=weights))
        assert result.training_error[index] == pytest.approx(np.average((fitted - y) ** 2, weights=weights))
    left_out = cross_val_predict(Ridge(30), X, y, cv=40, params={"sample_weight": weights})
    assert result.loo.error[1] == pytest.approx(np.average((left_out - y) ** 2, weights=weights), rel=0.1)


@pytest.mark.parametrize("rate", [0.03, 5])
def test_rare_counts_have_a_smaller_tolerance(rate):
    X, y = table(300)[0], np.random.default_rng(0).poisson(rate, 300)
    result = pr.compare(linear(pr.L2(1), likelihood=pr.Poisson()), X, y, test=(X[:5], None), draws=50, seed=0)
    entropy = stats.entropy(np.bincount(y))
    assert result.tolerance == pytest.approx(0.02 * min(1, entropy / np.log(2)), rel=0.05)
