import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import lognorm
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline, make_union

import priorreg as pr
from priorreg.interop.from_sklearn import refit

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Found unknown")
QUICK = {"seed": 0, "n_jobs": 1}


def table(n_rows=90, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": [f"case {seed}-{i}" for i in range(n_rows)],
            "age": rng.uniform(20, 80, n_rows),
            "dose": rng.gamma(2, size=n_rows),
            "town": rng.choice(["Ayr", "ayr", "Bath", "Cork"], n_rows),
            "grade": rng.choice([10, 20, 35], n_rows),
            "kind": pd.Categorical(rng.choice(["a", "b"], n_rows)),
            "member": rng.random(n_rows) < 0.4,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
        },
        index=np.arange(n_rows) * 3,
    )
    y = 8 + np.sin(X.age / 10) + X.dose / 2 + (X.town == "Ayr") - X.member + rng.normal(0, 0.4, n_rows)
    return X.assign(age=X.age.mask(rng.random(n_rows) < 0.1), town=X.town.mask(rng.random(n_rows) < 0.1)), y


X, Y = table()
NEW, NEW_Y = table(30, 1)


def ordinary(unknown="ignore"):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), pre.StandardScaler())
    words = make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown=unknown))
    codes = pre.OneHotEncoder(drop="first")
    return make_column_transformer(
        (numbers, ["age", "dose"]), (words, ["town", "kind"]), (codes, ["grade"]), ("passthrough", ["member"])
    )


def numbers(*steps):
    return make_column_transformer((make_pipeline(SimpleImputer(), *steps), ["age", "dose"]))


FRONTS = {
    "ordinary": ordinary(),
    "splines": numbers(pre.SplineTransformer(extrapolation="linear")),
    "union": numbers(make_union(PCA(1), pre.KBinsDiscretizer(3), pre.PowerTransformer())),
    "logs": numbers(pre.FunctionTransformer(np.log1p), pre.MinMaxScaler(clip=True), pre.PolynomialFeatures(2)),
    "selected": numbers(pre.QuantileTransformer(n_quantiles=20), SelectKBest(f_regression, k=1)),
    "by type": make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include=np.number)),
        (pre.OrdinalEncoder(), make_column_selector(dtype_include="category")),
        (pre.OneHotEncoder(min_frequency=18, sparse_output=False), ["town"]),
    ).set_output(transform="pandas"),
    "target encoded": make_column_transformer(
        (make_pipeline(pre.TargetEncoder(cv=KFold(3)), pre.StandardScaler()), ["town", "grade"])
    ),
}


@pytest.mark.filterwarnings("error:The pipeline's")
@pytest.mark.parametrize("name", FRONTS)
def test_a_pipeline_is_a_mode_that_predicts_alike_before_and_after_saving(name, tmp_path):
    pipeline = make_pipeline(clone(FRONTS[name]), lm.Ridge(2.0, tol=1e-12)).fit(X, Y)
    fit = pr.from_sklearn(pipeline, X, Y)
    assert fit.converged and fit.n_rows == len(X)
    assert_allclose(list(fit.coefficients.values()), pipeline[-1].coef_)
    if name != "logs":
        assert list(fit.coefficients) == list(pipeline[:-1].get_feature_names_out())
    pr.save(fit, tmp_path / "fit.nc")
    loaded = pr.load(tmp_path / "fit.nc")
    assert loaded.model == fit.model
    for each in (fit, loaded):
        assert_allclose(each.predict(NEW[NEW.columns[::-1]]), pipeline.predict(NEW))


def test_the_ordinary_pipeline_is_compared_swept_saved_and_reported(tmp_path):
    pipeline = make_pipeline(ordinary("error"), lm.Ridge(2.0)).fit(X, Y)
    result = pr.compare(pipeline, X, Y, folds=3, **QUICK)
    terms, out = pipeline[:-1].transform(X), X.index.isin(result.trials[0].labels)
    on_fold = lm.Ridge(2.0).fit(terms[~out], Y[~out])
    assert_allclose(result.trials[0].map_predictions.mean, on_fold.predict(terms[out]))
    assert len(result.rows.labels) == len(X) and "filled in" in " ".join(str(result).split())
    pr.save(result, tmp_path / "result.nc")
    pr.load(tmp_path / "result.nc").save_report(tmp_path / "result.html")
    assert "town_Bath" in (tmp_path / "result.html").read_text()
    swept = pr.sweep(pipeline, X, Y, values=[0.5, 50], posterior=False, **QUICK)
    assert_allclose(swept.best_fit.predict(NEW), pipeline.set_params(ridge__alpha=0.5).fit(X, Y).predict(NEW))


def test_a_new_level_is_treated_as_the_pipeline_treats_it():
    strangers = NEW.assign(town="Derry")
    lenient, strict = (make_pipeline(ordinary(kind), lm.Ridge()).fit(X, Y) for kind in ("ignore", "error"))
    assert_allclose(pr.from_sklearn(lenient, X, Y).predict(strangers), lenient.predict(strangers))
    result = pr.compare(lenient, X, Y, test=(strangers, NEW_Y), **QUICK)
    assert_allclose(result.rows.map.mean, lenient.predict(strangers))
    with pytest.raises(pr.InputError, match="cannot transform"):
        pr.from_sklearn(strict, X, Y).predict(strangers)


def test_classes_and_networks_take_a_pipeline():
    labels = np.array(["low", "mid", "high"])[np.digitize(Y, [8.5, 9.5])]
    logistic = make_pipeline(ordinary(), lm.LogisticRegression(tol=1e-9)).fit(X, labels)
    fit = pr.from_sklearn(logistic, X, labels)
    assert fit.converged
    assert_allclose(fit.predict(NEW), logistic.predict_proba(NEW))
    mlp = MLPRegressor(hidden_layer_sizes=(2,), activation="tanh", solver="lbfgs", alpha=2, tol=1e-9, max_iter=5000)
    network = make_pipeline(ordinary(), mlp.set_params(random_state=0)).fit(X, Y)
    assert pr.from_sklearn(network, X, Y).converged


def test_a_selection_made_on_noise_is_made_again_in_each_fold():
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(50, 400)), rng.normal(size=50)
    pipeline = make_pipeline(SelectKBest(f_regression, k=8), lm.Ridge()).fit(noise, y)
    result = pr.compare(pipeline, noise, y, folds=KFold(3), **QUICK)
    train, test = next(KFold(3).split(noise))
    on_fold = clone(pipeline).fit(noise[train], y[train])
    assert_allclose(result.trials[0].map_predictions.mean, on_fold.predict(noise[test]))
    assert (
        np.mean((result.rows.map.mean - result.rows.y) ** 2)
        > y.var()
        > 1.5 * np.mean((pipeline.predict(noise) - y) ** 2)
    )


def test_a_target_encoder_is_cross_fitted_in_each_fold():
    pipeline = make_pipeline(clone(FRONTS["target encoded"]), lm.Ridge()).fit(X, Y)
    result = pr.compare(pipeline, X, Y, folds=KFold(3), **QUICK)
    on_fold = clone(pipeline).fit(X.iloc[30:], Y.iloc[30:])
    assert_allclose(result.trials[0].map_predictions.mean, on_fold.predict(X.iloc[:30]))


def test_a_strength_is_chosen_again_behind_a_pipeline():
    weights, some = np.linspace(1, 3, 90), slice(0, 40)
    pipeline = make_pipeline(ordinary(), lm.RidgeCV(np.geomspace(0.1, 99, 30))).fit(
        X, Y, ridgecv__sample_weight=weights
    )
    model = pr.from_sklearn(pipeline, X, Y, sample_weight=weights).given_model
    rows = pr.model.model.dataset_for(model, X, Y, sample_weight=weights).take(some)
    theirs = clone(pipeline).fit(X.iloc[some], Y.iloc[some], ridgecv__sample_weight=weights[some])
    assert refit(pipeline, model, rows).prior == pr.L2(theirs[-1].alpha_) != model.prior


def test_compare_chooses_again_behind_a_pipeline():
    pipeline = make_pipeline(ordinary("error"), lm.RidgeCV(np.geomspace(0.1, 99, 30))).fit(X, Y)
    result = pr.compare(pipeline, X, Y, folds=KFold(3), **QUICK)
    on_fold = clone(pipeline).fit(X.iloc[30:], Y.iloc[30:])
    assert_allclose(result.trials[0].map_predictions.mean, on_fold.predict(X.iloc[:30]))


def test_compare_and_sweep_take_row_and_class_weights():
    labels, weights = Y > 9.5, np.arange(90) % 3
    pipeline = make_pipeline(ordinary(), lm.LogisticRegression(class_weight="balanced", tol=1e-9))
    pipeline.fit(X, labels, logisticregression__sample_weight=weights)
    result = pr.compare(pipeline, X, labels, test=(NEW, None), sample_weight=weights, chains=2, draws=50, **QUICK)
    swept = pr.sweep(pipeline, X, labels, values=[1, 2], posterior=False, sample_weight=weights, **QUICK)
    assert result.given_fit is None
    for fit in (result.map_fit, swept.fits[0]):
        assert_allclose(fit.predict(NEW), pipeline.predict_proba(NEW), atol=1e-4)


def test_a_log_target_is_scored_as_log_normal():
    regressor = TransformedTargetRegressor(make_pipeline(ordinary(), lm.Ridge()), func=np.log, inverse_func=np.exp)
    fit = pr.from_sklearn(regressor.fit(X, Y), X, Y, noise_sd=0.1)
    result = pr.compare(fit, X, Y, test=(NEW, NEW_Y), **QUICK)
    assert_allclose(result.rows.map.log_score, lognorm(0.1, scale=regressor.predict(NEW)).logpdf(NEW_Y), atol=1e-5)
    model = pr.to_pymc(fit.model, X, Y)
    assert_allclose(model.rvs_to_values[model["y"]].eval(), np.log(Y))


def month(frame):
    return frame.seen.dt.month.to_frame()


@pytest.mark.parametrize(
    ("step", "columns", "blamed"),
    [(pre.FunctionTransformer(month), ["seen"], "month"), (KNNImputer(), ["age", "dose"], "KNNImputer")],
)
def test_a_step_that_cannot_be_saved_is_named_and_given_back(step, columns, blamed, tmp_path):
    pipeline = make_pipeline(make_column_transformer((step, columns)), lm.Ridge()).fit(X, Y)
    result = pr.compare(pipeline, X, Y, folds=2, **QUICK)
    with pytest.warns(UserWarning, match=f"{blamed} cannot be saved.*attach"):
        pr.save(result, tmp_path / "result.nc")
    loaded = pr.load(tmp_path / "result.nc")
    assert loaded.verdict == result.verdict and str(loaded) == str(result)
    with pytest.raises(pr.InputError, match="could not be saved.*attach"):
        loaded.posterior.predict(NEW)
    with pytest.raises(pr.InputError, match="differently"):
        pr.attach(loaded, make_pipeline(ordinary(), lm.Ridge()).fit(X, Y))
    assert_allclose(pr.attach(loaded, pipeline).posterior.predict(NEW), result.posterior.predict(NEW))


@pytest.mark.parametrize("transform", [{"func": np.log, "inverse_func": np.exp}, {"transformer": pre.StandardScaler()}])
def test_a_transformed_target_is_predicted_in_its_own_units(transform, tmp_path):
    regressor = TransformedTargetRegressor(make_pipeline(ordinary(), lm.Lasso(0.002, tol=1e-12)), **transform).fit(X, Y)
    pr.save(pr.from_sklearn(regressor, X, Y, noise_sd=0.1), tmp_path / "fit.nc")
    fit, centre = pr.load(tmp_path / "fit.nc"), regressor.regressor_.predict(NEW)[:, None]
    assert fit.converged
    assert_allclose(fit.predict(NEW), regressor.predict(NEW))
    assert_allclose(
        fit.interval(NEW)[1], regressor.transformer_.inverse_transform(centre + 0.164485).ravel(), rtol=1e-5
    )


def test_rates_weighted_by_exposure_become_counts():
    rng = np.random.default_rng(0)
    rows = X.assign(years=rng.uniform(0.5, 9, len(X)))
    claims = rng.poisson(rows.years * np.exp(Y - 9))
    pipeline = make_pipeline(ordinary(), lm.PoissonRegressor(alpha=0.05, tol=1e-10))
    pipeline.fit(X, claims / rows.years, poissonregressor__sample_weight=rows.years)
    with pytest.raises(pr.InputError, match="`exposure`"):
        pr.from_sklearn(pipeline, X, claims / rows.years, sample_weight=rows.years)
    fit = pr.from_sklearn(pipeline, rows, claims, exposure="years")
    assert fit.converged
    assert_allclose(fit.predict(rows), pipeline.predict(X) * rows.years)


@pytest.mark.parametrize("method", ["map", "posterior"])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_fitted_prior_regressor_gives_its_mode(method, in_pipeline):
    ours = pr.PriorRegressor(function=pr.Network(()), prior=pr.L2(3), method=method, random_state=0)
    front, rows = ([ordinary()], X) if in_pipeline else ([], X[["dose", "grade"]])
    fit = pr.from_sklearn(make_pipeline(*front, ours).fit(rows, Y), rows, Y)
    assert fit.converged
    assert_allclose(
        fit.predict(rows), make_pipeline(*front, pre.StandardScaler(), lm.Ridge(3)).fit(rows, Y).predict(rows)
    )


def test_what_a_pipeline_cannot_be_given_is_named():
    words = make_pipeline(make_column_transformer((CountVectorizer(), "town")), lm.Ridge()).fit(
        X.fillna({"town": "no"}), Y
    )
    fit = pr.from_sklearn(words, X.fillna({"town": "no"}), Y)
    with pytest.raises(pr.InputError, match="'town' has a new label"):
        fit.predict(NEW.assign(town="Bath Cork"))
    padded = X.assign(town=X.town.replace("ayr", "Ayr "))
    with pytest.raises(pr.InputError, match="padding"):
        pr.from_sklearn(make_pipeline(ordinary(), lm.Ridge()).fit(padded, Y), padded, Y)
    with pytest.raises(pr.InputError, match="lacks the estimator's feature.*'dose'"):
        pr.from_sklearn(make_pipeline(ordinary(), lm.Ridge()).fit(X, Y), X.drop(columns="dose"), Y)
    falling = TransformedTargetRegressor(lm.Ridge(), func=np.reciprocal, inverse_func=np.reciprocal)
    with pytest.raises(pr.InputError, match="must rise"):
        pr.from_sklearn(falling.fit(X[["dose"]], Y), X[["dose"]], Y)
