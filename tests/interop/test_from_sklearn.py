import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import priorreg as pr
from priorreg.interop.from_sklearn import row_weights as weights_of_rows

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
TIGHT = {"tol": 1e-13, "max_iter": 100_000}


def problem(seed=0, n_rows=40, n_features=3, n_classes=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(rng.normal(size=n_features) / 2, rng.uniform(0.5, 2, n_features), (n_rows, n_features))
    y = X @ rng.normal(size=n_features) + 4 + 2 * rng.normal(size=n_rows)
    return X, np.argsort(np.argsort(y)) * n_classes // n_rows if n_classes else y


def assert_refit_matches(estimator, X, y, **options):
    given = pr.from_sklearn(estimator.fit(X, y), X, y, **options)
    final = getattr(estimator, "best_estimator_", estimator)
    final = final[-1] if hasattr(final, "steps") else final
    refit = pr.fit_map(given.given_model, X, y)
    assert given.converged
    assert_allclose(refit.weights[0].T, np.atleast_2d(final.coef_), atol=1e-6, rtol=0)
    theirs = estimator.predict(X + 0.5) if given.classes is None else estimator.predict_proba(X + 0.5)
    assert_allclose(given.predict(X + 0.5), theirs, atol=1e-9)
    assert_allclose(refit.predict(X + 0.5), theirs, atol=1e-5)
    return given


@pytest.mark.parametrize("shape", [(12, 1), (40, 6), (15, 25), (300, 12)])
@pytest.mark.parametrize(
    "estimator",
    [
        lm.Ridge(3.0),
        lm.Ridge(0.5, fit_intercept=False),
        lm.RidgeCV([0.3, 7.0]),
        lm.Lasso(0.2, **TIGHT),
        lm.Lasso(0.1, positive=True, **TIGHT),
        lm.LassoCV(alphas=[0.1, 0.4], cv=2, **TIGHT),
        lm.LassoLars(0.2),
        lm.ElasticNet(0.3, l1_ratio=0.4, **TIGHT),
        lm.ElasticNetCV(alphas=[0.1, 0.4], l1_ratio=[0.2, 0.9], cv=2, **TIGHT),
        GridSearchCV(lm.Ridge(), {"alpha": [0.2, 9.0]}, cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_regressions_are_reproduced(estimator, shape):
    assert_refit_matches(estimator, *problem(sum(shape), *shape), noise_sd=None if shape[0] % 2 else 1.5)


@pytest.mark.parametrize("positive", [False, True])
def test_least_squares_is_reproduced(positive):
    assert not assert_refit_matches(lm.LinearRegression(positive=positive), *problem(1, 30, 5)).notes[1:]


@pytest.mark.parametrize("shape", [(20, 1, 2), (60, 5, 2), (25, 30, 2), (60, 4, 3)])
@pytest.mark.parametrize(
    "estimator",
    [
        lm.LogisticRegression(solver="newton-cg", **TIGHT),
        lm.LogisticRegression(C=0.3, solver="newton-cg", fit_intercept=False, **TIGHT),
        lm.LogisticRegression(C=2.0, l1_ratio=0.4, solver="saga", random_state=0, **TIGHT),
        lm.LogisticRegression(C=3.0, l1_ratio=1, solver="saga", random_state=0, **TIGHT),
        lm.LogisticRegressionCV(Cs=[0.1, 2.0], cv=2, solver="newton-cg", **TIGHT),
    ],
)
def test_logistic_regressions_are_reproduced(estimator, shape):
    assert_refit_matches(estimator, *problem(sum(shape), *shape))


@pytest.mark.parametrize("share", [0, 1])
def test_liblinear_penalises_the_intercept(share):
    options = {"solver": "liblinear", "intercept_scaling": 2.0, "tol": 1e-10, "max_iter": 1000, "random_state": 0}
    fit = assert_refit_matches(lm.LogisticRegression(C=0.5, l1_ratio=share, **options), *problem(n_classes=2))
    assert_allclose(fit.model.intercept_prior.coefficients(), (0, 1) if share else (0.25, 0))


def test_the_cv_form_of_liblinear_refits_without_intercept_scaling():
    options = {"solver": "liblinear", "intercept_scaling": 5.0, "tol": 1e-10, "max_iter": 1000, "random_state": 0}
    assert_refit_matches(lm.LogisticRegressionCV(Cs=[0.05, 0.1], cv=2, **options), *problem(3, n_classes=2))


def test_sgd_has_the_prior_of_elastic_net():
    X, y = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), np.array([-1.0, 1, 3, 9])
    sgd = lm.SGDRegressor(alpha=1, tol=None, max_iter=20_000, random_state=0).fit(X, y)
    fit = pr.from_sklearn(sgd, X, y, noise_sd=1)
    assert fit.model.prior == pr.Gaussian(0.5)
    assert_allclose([*fit.coefficients.values(), fit.intercept], [1.5, 1, 3], atol=0.01)


@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", None])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_sgd_approaches_the_mode(penalty, n_classes):
    X, y = problem(2, n_classes=n_classes)
    options = {
        "alpha": 0.05,
        "learning_rate": "invscaling",
        "power_t": 0.5,
        "eta0": 0.1,
        "tol": None,
        "random_state": 0,
    }
    sgd = lm.SGDClassifier("log_loss") if n_classes else lm.SGDRegressor()
    fit = pr.from_sklearn(sgd.set_params(penalty=penalty, max_iter=20_000, **options).fit(X, y), X, y)
    assert fit.converged
    assert_allclose(pr.fit_map(fit.given_model, X, y).parameters, fit.parameters, atol=5e-3)


@pytest.mark.parametrize(
    "front",
    [
        [pre.StandardScaler()],
        [pre.StandardScaler(with_mean=False), "passthrough"],
        [pre.RobustScaler(), pre.MinMaxScaler((-1, 2))],
        [pre.PolynomialFeatures(2)],
        [pre.MaxAbsScaler(), pre.PolynomialFeatures(3, interaction_only=True, include_bias=False)],
        [pre.StandardScaler(), pre.PolynomialFeatures((2, 3)), pre.StandardScaler(with_std=False)],
        [make_pipeline(pre.MinMaxScaler(), pre.PolynomialFeatures(3)), pre.StandardScaler()],
    ],
)
@pytest.mark.parametrize("final", [lm.Ridge(2.0, fit_intercept=False), lm.Lasso(0.05, **TIGHT)])
def test_pipelines_are_reproduced(front, final):
    assert_refit_matches(make_pipeline(*front, final), *problem())


@pytest.mark.parametrize("intercept", [True, False])
def test_pipeline_coefficients_are_those_of_the_raw_products(intercept):
    X, y = problem()
    steps = pre.StandardScaler(), pre.PolynomialFeatures(3), pre.MinMaxScaler(), lm.Ridge(fit_intercept=intercept)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    pipeline, raw = make_pipeline(*steps).fit(table, y), pre.PolynomialFeatures(3).fit(table)
    fit = pr.from_sklearn(pipeline, table, y)
    assert list(fit.coefficients) == [name.replace(" ", "*") for name in raw.get_feature_names_out()]
    assert_allclose(raw.transform(table) @ list(fit.coefficients.values()) + fit.intercept, pipeline.predict(table))
    assert (
        eval(
            repr(fit.model),
            {name: getattr(pr, name) for name in ("Model", "Network", "Terms", "Gaussian", "Flat", "GaussianNoise")},
        )
        == fit.model
    )


def test_terms_take_the_models_own_scaling_too():
    X, _ = problem()
    fit = pr.fit_map(
        pr.Model(pr.Network((), terms=pr.Terms(2, powers=False)), pr.Flat(), likelihood=pr.GaussianNoise(1)),
        X,
        3 + 2 * X[:, 0] * X[:, 2],
    )
    assert fit.coefficients == pytest.approx({"x0": 0, "x1": 0, "x2": 0, "x0*x1": 0, "x0*x2": 2, "x1*x2": 0}, abs=1e-9)
    with pytest.raises(pr.InputError, match="limit"):
        pr.fit_map(pr.Model(pr.Network((), terms=pr.Terms(200))), X, X[:, 0])


@pytest.mark.parametrize(
    ("n_classes", "hidden", "activation"),
    [(0, (3,), "tanh"), (0, (2, 1), "logistic"), (2, (4,), "tanh"), (3, (3,), "tanh")],
)
def test_converged_mlp_cannot_be_improved_locally(n_classes, hidden, activation):
    X, y = problem(3, n_classes=n_classes)
    options = {"solver": "lbfgs", "alpha": 0.5, "tol": 1e-9, "max_iter": 5000, "random_state": 0}
    mlp = (MLPClassifier if n_classes else MLPRegressor)(hidden_layer_sizes=hidden, activation=activation, **options)
    pipeline = make_pipeline(pre.StandardScaler(), mlp).fit(X, y)
    fit = pr.from_sklearn(pipeline, X, y, noise_sd=None if n_classes else 2.0)
    assert fit.converged and np.abs(fit.subgradient).max() < 0.05
    assert_allclose(fit.predict(X), pipeline.predict_proba(X) if n_classes else pipeline.predict(X), atol=1e-9)
    own = replace(fit.model, bias_prior=pr.Flat())
    refit = pr.fit_map(own, X, y, start=fit, starts=1, seed=0, n_jobs=1)
    assert refit.objective == pytest.approx(2 * len(y) * mlp.loss_, rel=1e-5)
    assert isinstance(fit.model.bias_prior, pr.Gaussian) and any("hidden biases" in note for note in fit.notes)


def test_mlp_batches_change_the_prior_and_a_short_run_is_no_mode():
    X, y = problem()
    mlp = MLPRegressor(hidden_layer_sizes=(3,), alpha=0.5, batch_size=10, max_iter=5, random_state=0).fit(X, y)
    fit = pr.from_sklearn(mlp, X, y, noise_sd=2)
    assert fit.model.prior.sd == pytest.approx(2 * (10 / (40 * 0.5)) ** 0.5)
    assert not fit.converged and fit.excess > 1


@pytest.mark.parametrize("shape", [(30, 3), (6, 9)])
def test_collinear_least_squares_gets_a_wide_prior(shape):
    X, y = problem(0, *shape)
    X = np.column_stack([X, 2 * X[:, 0]])
    fit = pr.from_sklearn(lm.LinearRegression().fit(X, y), X, y, noise_sd=2)
    assert fit.converged and any("wide prior" in note for note in fit.notes)
    assert_allclose(pr.sample_posterior(fit.model, X, y, seed=0).predict(X), fit.predict(X), atol=0.15)


@pytest.mark.parametrize("labels", [[" z", "a"], ["b", " c", "a"], [True, False], [2.0, -1.0, 10.0]])
def test_class_labels_line_up(labels):
    X, codes = problem(n_classes=len(labels))
    y = np.array(labels)[codes]
    assert pr.from_sklearn(lm.LogisticRegression(tol=1e-9).fit(X, y), X, y).converged


def test_dropped_rows_do_not_count_towards_the_strength():
    X, y = pd.DataFrame({"x": [-1, 0, np.nan, 1]}), np.array([-2.0, 0, 5, 2])
    lasso = lm.Lasso(0.5).fit(X.dropna(), y[[0, 1, 3]])
    with pytest.raises(pr.InputError, match="'x'.*row 3"):
        pr.from_sklearn(lasso, X, y, noise_sd=1)
    given = pr.from_sklearn(lasso, X, y, noise_sd=1, drop_missing=True)
    assert given.model.prior.scale == pytest.approx(2 / 3) and given.n_rows == 3
    fit = pr.fit_map(given.model, X, y, drop_missing=True)
    assert_allclose([fit.coefficients["x"], fit.intercept], [1.25, 0], atol=1e-9)
    assert (
        pr.compare(
            lm.Ridge().fit(X.dropna(), y[[0, 1, 3]]), X, y, test=(X.dropna(), None), drop_missing=True, seed=0
        ).data.n_dropped
        == 1
    )


def test_compare_refits_the_implied_model_on_folds():
    X, y = problem()
    pipeline = make_pipeline(pre.StandardScaler(), pre.PolynomialFeatures(2), lm.Ridge(4.0)).fit(X, y)
    result = pr.compare(pipeline, X, y, folds=2, seed=0, n_jobs=1)
    assert result.map_fit.method == "given" and result.given_fit is None
    terms, held_out = pipeline[:-1].transform(X), result.trials[0].labels
    on_fold = lm.Ridge(4.0).fit(np.delete(terms, held_out, axis=0), np.delete(y, held_out))
    assert_allclose(result.trials[0].map_predictions.mean, on_fold.predict(terms[held_out]))


def test_a_pipelines_fit_is_saved_with_its_terms(tmp_path):
    X, y = problem()
    pipeline = make_pipeline(pre.StandardScaler(), pre.PolynomialFeatures(2), lm.Ridge()).fit(X, y)
    pr.save(pr.from_sklearn(pipeline, X, y), tmp_path / "fit.nc")
    assert_allclose(pr.load(tmp_path / "fit.nc").predict(X), pipeline.predict(X))


def test_compare_uses_the_true_mode_when_the_weights_are_not_it():
    X, y = problem()
    weighted = lm.Ridge().fit(X, y, sample_weight=np.linspace(0, 2, 40) ** 3)
    result = pr.compare(weighted, X, y, folds=2, seed=0, n_jobs=1)
    assert not result.given_fit.converged and result.given_gap.value > result.gap / 10
    assert "row weights" in " ".join(str(result).split())
    assert_allclose(result.given_fit.predict(X), weighted.predict(X))
    assert_allclose(result.map_fit.predict(X), lm.Ridge().fit(X, y).predict(X))


@pytest.mark.parametrize("row_weights", [None, np.arange(40) % 4 * 1.5], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (lm.Ridge(3.0), 0),
        (lm.ElasticNet(0.3, **TIGHT), 0),
        (lm.SGDRegressor(alpha=0.1, power_t=0.6, eta0=0.05, tol=None, max_iter=20_000, random_state=0), 0),
        (lm.PoissonRegressor(alpha=0.3, **TIGHT), 7),
        (lm.GammaRegressor(alpha=0.3, **TIGHT), 7),
        (lm.TweedieRegressor(power=2, **TIGHT), 7),
        (MLPRegressor("poisson", (2,), "tanh", solver="lbfgs", alpha=3, random_state=0, **TIGHT), 7),
        (lm.LogisticRegression(class_weight="balanced", **TIGHT), 3),
        (lm.LogisticRegression(class_weight={1: 4.0}, solver="liblinear", **TIGHT), 2),
        (lm.LogisticRegressionCV(Cs=[0.1, 2.0], cv=2, class_weight="balanced", **TIGHT), 3),
        (lm.SGDClassifier("log_loss", alpha=0.1, class_weight="balanced", tol=None, max_iter=9000, random_state=0), 2),
    ],
    ids=lambda value: value if isinstance(value, int) else type(value).__name__,
)
def test_weighted_fits_and_counts_are_modes(estimator, n_classes, row_weights):
    X, y = problem(n_classes=n_classes)
    y = np.where(np.arange(40) < 9, 0, y) + 1 if n_classes else y
    fit = pr.from_sklearn(estimator.fit(X, y, sample_weight=row_weights), X, y, sample_weight=row_weights)
    assert fit.converged
    assert_allclose(fit.predict(X), estimator.predict(X) if fit.classes is None else estimator.predict_proba(X))
    weights = weights_of_rows(estimator, X, y, False, row_weights)
    assert_allclose(pr.fit_map(fit.given_model, X, y, sample_weight=weights, start=fit, starts=1).loss, fit.loss, 1e-3)
    if row_weights is not None:
        forgetful = pr.from_sklearn(estimator, X, y)
        assert not forgetful.converged and "sample_weight" in forgetful.notes[-1]


class Clipped(lm.Ridge):
    def predict(self, X):
        return np.maximum(super().predict(X), 4)


@pytest.mark.parametrize(
    ("estimator", "n_classes", "message"),
    [
        (DecisionTreeRegressor(), 0, "no exact prior"),
        (lm.RidgeClassifier(), 2, "no exact prior"),
        (lm.SGDClassifier(), 2, "loss='hinge'"),
        (lm.SGDClassifier("log_loss"), 3, "against the rest"),
        (lm.SGDRegressor("huber"), 0, "loss='huber'"),
        (MLPRegressor(hidden_layer_sizes=(2,), early_stopping=True, max_iter=2), 0, "early_stopping"),
        (lm.TweedieRegressor(power=0), 0, "power=0"),
        (lm.LogisticRegressionCV(cv=2, refit=False), 2, "average"),
        (GridSearchCV(lm.Ridge(), {"alpha": [1]}, cv=2, refit=False), 0, "refit=False"),
        (Clipped(), 0, "predicts something else"),
    ],
)
def test_what_has_no_exact_prior_is_refused(estimator, n_classes, message):
    X, y = problem(n_classes=n_classes)
    with pytest.raises(pr.InputError, match=message):
        pr.from_sklearn(estimator.fit(X, y), X, y)


def test_mistakes_are_named():
    X, y = problem()
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    for estimator, rows, target, message in [
        (lm.Ridge(), X, y, "not fitted"),
        (lm.Ridge, X, y, "give a fitted"),
        ("ridge", X, y, "give a fitted"),
        (lm.Ridge().fit(X, np.column_stack([y, y])), X, y, "2 targets"),
        (lm.Ridge().fit(X, y), X[:, :2], y, "2 feature"),
        (lm.Ridge().fit(table, y), table[["b", "a", "c"]], y, "features 'b', 'a'"),
        (lm.LogisticRegression().fit(X, y > 4), X, np.where(y > 4, "a", "b"), "classes 'a', 'b'"),
    ]:
        with pytest.raises(pr.InputError, match=message):
            pr.from_sklearn(estimator, rows, target)


def test_a_pipeline_is_swept_and_the_best_strength_is_given_as_its_alpha():
    X, y = problem()
    pipeline = make_pipeline(pre.StandardScaler(), lm.Lasso(0.1, **TIGHT)).fit(X, y)
    swept = pr.sweep(pipeline, X, y, values=[5, 20, 80], posterior=False, seed=0, n_jobs=1)
    alpha = float(re.search(r"scikit-learn Lasso, all weights: alpha=(\S+)\.", str(swept))[1])
    assert alpha == pytest.approx(swept.choice.best / 80)
    assert_allclose(pipeline.set_params(lasso__alpha=alpha).fit(X, y).predict(X), swept.best_fit.predict(X), atol=1e-5)
    table = pr.compare_priors(pipeline, X, y, priors=[pr.L1(1), pr.L2(1)], posterior=False, folds=2, seed=0, n_jobs=1)
    assert table.model == pr.from_sklearn(pipeline, X, y).given_model


@pytest.mark.parametrize(("largest", "sd"), [(0.5, 10), (4.3, 13), (40.0, 120)])
def test_the_added_bias_prior_is_three_times_the_largest_bias(largest, sd):
    X, y = problem()
    mlp = MLPRegressor(hidden_layer_sizes=(2,), max_iter=2, random_state=0).fit(X, y)
    mlp.intercepts_[0][:] = 0.1, -largest
    assert pr.from_sklearn(mlp, X, y).model.bias_prior == pr.Gaussian(sd)


def test_a_better_basin_is_told_apart_from_the_gain_near_the_given_weights():
    x = np.linspace(-2, 2, 40)
    y = 2 * np.tanh(3 * x) + np.random.default_rng(0).normal(0, 0.5, 40)
    prior, noise = pr.Gaussian(3), pr.GaussianNoise(0.5)
    model = pr.Model(pr.Network((1,), "relu"), prior, likelihood=noise, scaling="none")
    dead = pr.from_weights(model, x, y, [[[0.0]], [[0.0]]], [[-6.0], [y.mean()]])  # only the bias's prior pulls
    result = pr.compare(dead, x, y, test=(x + 0.01, y), chains=2, draws=50, tune=50, seed=0, n_jobs=1)
    fit = result.map_fit
    after = np.sum((fit.predict(x) - y) ** 2) / 0.5 + np.sum(fit.parameters[:-1] ** 2) / 18
    assert result.gain_over_given == pytest.approx(40 * y.var() / 0.5 + 2 - after)
    text = " ".join(str(result).split())
    assert "Descending from them gains about 2 nats" in text
    assert f"a different network: the best fit from them and {fit.n_starts - 1} other starts" in text
    assert f"log posterior is {result.gain_over_given:.0f} nats higher" in text
