import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import priorreg as pr

LINEAR = pr.Model(pr.Network(()), pr.L2(1.0))
RNG = np.random.default_rng(0)
X = RNG.normal(2, [1, 3], (60, 2))
Y = X @ [2, -1] + RNG.normal(size=60)
NOT_TO_NINE_PLACES = {
    "check_sample_weight_equivalence_on_dense_data": "Means of random draws differ by more than 1e-9."
}


@pytest.mark.filterwarnings("ignore::priorreg.errors.ConvergenceWarning")
@parametrize_with_checks(
    [
        pr.PriorRegressor(LINEAR, method="map"),
        pr.PriorRegressor(LINEAR, chains=2, draws=50),
        pr.PriorClassifier(LINEAR, method="map"),
        pr.PriorClassifier(LINEAR, chains=1, draws=20, budget=0.01),
    ],
    expected_failed_checks=lambda estimator: {} if estimator.method == "map" else NOT_TO_NINE_PLACES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_search_over_priors_picks_what_ridge_picks():
    strengths = [300.0, 0.5, 30.0]
    ours = make_pipeline(StandardScaler(), pr.PriorRegressor(function=pr.Network(()), method="map"))
    ours = GridSearchCV(ours, {"priorregressor__prior": [pr.L2(value) for value in strengths]}, cv=3).fit(X, Y)
    theirs = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": strengths}, cv=3).fit(X, Y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.best_estimator_[-1].coef_, theirs.best_estimator_[-1].coef_)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (pr.PriorRegressor(function=pr.Network(()), prior=pr.L2(1)), "prior__strength"),
        (pr.PriorRegressor(LINEAR), "prior__strength"),
        (pr.PriorRegressor(LINEAR), "model__prior__strength"),
    ],
)
def test_a_grid_over_a_priors_strength_scores_as_ridge_does(estimator, name):
    strengths = [300.0, 0.5, 30.0]
    ours = GridSearchCV(estimator.set_params(method="map"), {name: strengths}, cv=3).fit(X, Y)
    theirs = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": strengths}, cv=3).fit(X, Y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.best_estimator_.get_params()[name] == theirs.best_params_["ridge__alpha"]
    with pytest.raises(pr.InputError, match="no field 'alpha' to set; it has strength"):
        estimator.set_params(prior__alpha=1)


def test_the_regressor_takes_counts_and_weights():
    counts, weights = RNG.poisson(np.exp(X[:, 0] / 2)), np.arange(60) % 3
    model = pr.Model(pr.Network(()), pr.L2(6), likelihood=pr.Poisson(), scaling="none")
    ours = pr.PriorRegressor(model, method="map").fit(X, counts, sample_weight=weights)
    theirs = PoissonRegressor(alpha=0.1, tol=1e-10).fit(X, counts, sample_weight=weights)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)


def test_the_regressor_stays_a_regression_on_two_values():
    y = 1 * (Y > 2)
    ours = pr.PriorRegressor(LINEAR, method="map").fit(X, y)
    assert_allclose(ours.predict(X), make_pipeline(StandardScaler(), Ridge()).fit(X, y).predict(X))


def test_the_posterior_gives_the_conjugate_mean_and_interval():
    model = pr.Model(pr.Network(()), pr.Gaussian(0.5), likelihood=pr.GaussianNoise(1), scaling="none")
    ours, ridge = pr.PriorRegressor(model, random_state=0).fit(X, Y), Ridge(4).fit(X, Y)
    assert_allclose([*ours.coef_, ours.intercept_], [*ridge.coef_, ridge.intercept_], atol=0.02)
    low, high = ours.predict_interval(X.mean(axis=0)[None])
    assert_allclose(high - low, 2 * 1.6449 * (1 + 1 / 60) ** 0.5, rtol=0.01)


@pytest.mark.parametrize("labels", [["b", " c"], ["b", " c", "a"]])
def test_the_classifier_keeps_the_callers_labels(labels):
    y = np.array(labels)[np.argsort(np.argsort(Y)) * len(labels) // 60]
    ours = pr.PriorClassifier(pr.Model(pr.Network(()), pr.Gaussian(1), scaling="none"), method="map").fit(X, y)
    theirs = LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y)
    assert list(ours.predict(X)) == list(theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


def test_a_network_takes_text_columns_and_matches_them_by_name():
    table = pd.DataFrame({"x": X[:, 0], "side": np.where(X[:, 1] > 2, "left", "right")})
    y = np.tanh(X[:, 0] - 2) + (X[:, 1] > 2) + Y / 100
    ours = pr.PriorRegressor(function=pr.Network((2,)), prior=pr.L2(0.01), method="map", budget=0.05, random_state=0)
    assert ours.fit(table, y).score(table[["side", "x"]], y) > 0.99
    assert list(ours.feature_names_in_) == ["x", "side"] and not hasattr(ours, "coef_")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (pr.PriorRegressor(method="mode"), "method is 'mode'"),
        (pr.PriorRegressor(pr.Network()), "give a priorreg.Model"),
        (pr.PriorRegressor(pr.Model(likelihood=pr.Categorical())), "PriorClassifier"),
        (pr.PriorClassifier(pr.Model(likelihood=pr.StudentNoise())), "PriorRegressor"),
    ],
)
def test_mistakes_are_named(estimator, message):
    with pytest.raises(pr.InputError, match=message):
        estimator.fit(X, Y)
