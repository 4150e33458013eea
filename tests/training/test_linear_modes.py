import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn import linear_model

import priorreg as pr
from samples import SQUARE, Student, linear, table

SHAPES = [(40, 3), (200, 25), (12, 30), (30, 260), (3000, 8)]
TIGHT = {"tol": 1e-13, "max_iter": 1_000_000}


def assert_same(fit, reference):
    assert fit.converged
    np.testing.assert_allclose(fit.weights[0][:, 0], np.ravel(reference.coef_), atol=1e-6)
    np.testing.assert_allclose(fit.biases[0], reference.intercept_, atol=1e-6)
    assert ((fit.weights[0][:, 0] == 0) == (np.ravel(reference.coef_) == 0)).all()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_ridge_lasso_and_elastic_net_match_scikit_learn(shape):
    (X, y), n = table(*shape), shape[0]
    assert_same(pr.fit_map(linear(pr.L2(2.5)), X, y), linear_model.Ridge(2.5, solver="svd").fit(X, y))
    assert_same(pr.fit_map(linear(pr.L1(2 * n * 0.1)), X, y), linear_model.Lasso(0.1, **TIGHT).fit(X, y))
    net = linear_model.ElasticNet(0.2, l1_ratio=0.5, **TIGHT).fit(X, y)
    assert_same(pr.fit_map(linear(pr.L1L2(2 * n * 0.1, n * 0.1)), X, y), net)
    positive = linear_model.Lasso(0.1, positive=True, **TIGHT).fit(X, y)
    assert_same(pr.fit_map(linear(pr.Truncated(pr.L1(2 * n * 0.1), low=0)), X, y), positive)


@pytest.mark.parametrize("shape", [(40, 3), (200, 25), (3000, 8)], ids=str)
def test_a_box_matches_bounded_least_squares(shape):
    X, y = table(*shape)
    low, high = np.r_[np.full(shape[1], -0.2), -np.inf], np.r_[np.full(shape[1], 0.3), np.inf]
    wanted = optimize.lsq_linear(np.c_[X, np.ones(len(X))], y, (low, high), method="bvls", tol=1e-14)
    fit = pr.fit_map(linear(pr.Uniform(-0.2, 0.3)), X, y)
    np.testing.assert_allclose(fit.parameters, wanted.x, atol=1e-6)
    assert wanted.active_mask.any()
    assert ((fit.parameters == high) * 1 - (fit.parameters == low) == wanted.active_mask).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_modes_match_scikit_learn(n_classes):
    X, y = table(120, 4, n_classes=n_classes)
    reference = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y)
    fit = pr.fit_map(linear(pr.Gaussian(sd=1), likelihood=pr.Categorical()), X, y)
    np.testing.assert_allclose(fit.weights[0], reference.coef_.T, atol=1e-6)
    np.testing.assert_allclose(fit.biases[0], reference.intercept_, atol=1e-6)
    np.testing.assert_allclose(fit.predict(X), reference.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("strength", [0, 6])
def test_absolute_error_matches_linear_programming(strength):
    X, y = table(61, 5)
    reference = linear_model.QuantileRegressor(alpha=strength / (2 * len(y))).fit(X, y)
    fit = pr.fit_map(linear(pr.L1(strength), likelihood=pr.LaplaceNoise()), X, y)
    assert fit.converged
    np.testing.assert_allclose(fit.weights[0][:, 0], reference.coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("prior", "likelihood", "energy"),
    [
        (Student(0.2), pr.GaussianNoise(1), lambda w, r: -stats.t(4, 0, 0.2).logpdf(w).sum() + r @ r / 2),
        (pr.Gaussian(1), pr.StudentNoise(1, 4), lambda w, r: w @ w / 2 - stats.t(4, 0, 0.5**0.5).logpdf(r).sum()),
    ],
    ids=["a user's prior", "Student noise"],
)
@pytest.mark.parametrize("fitter", [pr.fit_map, pr.train])
def test_smooth_modes_match_scipy(prior, likelihood, energy, fitter):
    X, y = table()
    wanted = optimize.minimize(lambda t: energy(t[:-1], y - X @ t[:-1] - t[-1]), np.zeros(4), tol=1e-9).x
    fit = fitter(linear(prior, likelihood=likelihood), X, y, seed=0)
    assert fit.converged
    np.testing.assert_allclose(fit.parameters, wanted, atol=1e-5 if fitter is pr.fit_map else 2e-3)


@pytest.mark.parametrize("fitter", [pr.fit_map, pr.train])
def test_l1_gives_exact_zeros(fitter):
    fit = fitter(linear(pr.Laplace(scale=0.5), sd=1), SQUARE, [-2.25, -1.75, 1.75, 2.25], seed=0)
    assert fit.weights[0][1, 0] == 0
    np.testing.assert_allclose(fit.parameters, [1.5, 0, 0], atol=1e-6)


def test_per_term_strengths_match_the_closed_form():
    X, y = table()
    A, strengths = np.c_[X, np.ones(len(X))], [0, 3, 50]
    wanted = np.linalg.solve(A.T @ A + np.diag([*strengths, 7]), A.T @ y)
    fit = pr.fit_map(linear(pr.L2(strengths), intercept_prior=pr.L2(7)), X, y)
    np.testing.assert_allclose(fit.parameters, wanted)
    assert fit.objective == pytest.approx(np.sum((y - A @ wanted) ** 2) + [*strengths, 7] @ wanted**2)


@pytest.mark.parametrize("scaling", ["standard", "robust", "none"])
@pytest.mark.parametrize("name", ["norris", "pontius", "filip", "longley", *(f"wampler{k}" for k in range(1, 6))])
def test_nist_sets_match_to_six_digits(data_dir, name, scaling):
    certified = json.loads((data_dir / "nist/certified.json").read_text())["results"][name]
    rows = pd.read_csv(data_dir / f"nist/{name}.csv")
    model = pr.Model(pr.Polynomial(certified["degree"]), pr.Flat(), scaling=scaling)
    fit = pr.fit_map(model, rows.drop(columns="y"), rows.y)
    assert fit.converged
    np.testing.assert_allclose([fit.intercept, *fit.coefficients.values()], certified["coefficients"], rtol=1e-6)


def test_prostate_matches_its_reference_values(data_dir):
    known = json.loads((data_dir / "prostate_published.json").read_text())
    rows = pd.read_csv(data_dir / "prostate.csv")
    X, training = rows.drop(columns=["train", "lpsa"]).apply(stats.zscore, ddof=1), rows.train == 1
    again = known["recomputed_not_published"]
    strength = 2 * 67 * again["lasso_rescaled"]["alpha"] / rows.lpsa[training].std(ddof=0)
    for model, wanted, digits in (
        (linear(pr.Flat()), known["results"]["least_squares"], 6e-4),
        (linear(pr.L2(again["ridge"]["lambda"])), again["ridge"], 1e-4),
        (linear(pr.L1(strength), scaling="standard"), known["results"]["lasso"], 6e-4),
    ):
        fit = pr.fit_map(model, X[training], rows.lpsa[training])
        assert fit.coefficients | {"intercept": fit.intercept} == pytest.approx(wanted["coefficients"], abs=digits)
        error = np.mean((fit.predict(X[~training]) - rows.lpsa[~training]) ** 2)
        assert error == pytest.approx(wanted["test_mse"], abs=digits)


@pytest.mark.parametrize("prior", [pr.L2(0.01), pr.L1(0.1), pr.Gaussian()], ids=repr)
def test_a_degree_100_polynomial_fits_and_samples(prior):
    (X, y), model = pr.datasets.wave(), pr.Model(pr.Polynomial(100), prior)
    fit, posterior = pr.fit_map(model, X, y), pr.sample_posterior(model, X, y, seed=0)
    assert fit.converged
    assert posterior.diagnostics.status == "converged"
    assert np.mean((fit.predict(X) - y) ** 2) < 0.6 * y.var()
    assert np.sqrt(np.mean((posterior.predict(X) - fit.predict(X)) ** 2)) < 0.15 * y.std()


def test_extreme_strengths():
    X, y = table()
    for kind in (pr.L1, pr.L2):
        np.testing.assert_allclose(pr.fit_map(linear(kind(1e9)), X, y).predict(X), y.mean(), atol=1e-6)
        assert_same(pr.fit_map(linear(kind(1e-12)), X, y), linear_model.LinearRegression().fit(X, y))


def test_a_lasso_of_degree_100_under_absolute_error_matches_linear_programming():
    x = np.linspace(0, 4, 15)
    y = 1 + 3 * x - 0.6 * x**2 + np.random.default_rng(0).laplace(0, 0.35, 15)
    fit = pr.fit_map(pr.Model(pr.Polynomial(100), pr.L1(0.3), likelihood=pr.LaplaceNoise()), x, y)
    A, b = fit.design.basis.transform(x[:, None]), stats.zscore(y)
    best = linear_model.QuantileRegressor(alpha=0.3 / (2 * 15)).fit(A, b)
    assert fit.objective == pytest.approx(np.abs(b - best.predict(A)).sum() + 0.3 * np.abs(best.coef_).sum(), rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("classes", [False, True])
def test_a_lasso_leaves_exact_zeros_among_collinear_columns(seed, classes):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(20, 5, (3, 60))
    X = np.c_[a, 1.8 * a + 32, b, -b, c, (b + c) / 2, a]
    y = 2 * a + b + c - 80 + 5 * rng.normal(size=60)
    model = linear(pr.L1(2), likelihood=pr.Categorical() if classes else pr.GaussianNoise(5), scaling="standard")
    fit, alone = (pr.fit_map(model, columns, y > 0 if classes else y) for columns in (X, X[:, [0, 2, 4, 5]]))
    used = X[:, fit.weights[0][:, 0] != 0]
    assert fit.converged and fit.objective == pytest.approx(alone.objective, rel=1e-9)
    assert np.linalg.matrix_rank(used - used.mean(axis=0)) == used.shape[1]


@pytest.mark.parametrize("fitter", [pr.fit_map, pr.train])
def test_separable_classes_are_advised_a_proper_prior_and_no_more_work(fitter):
    x = np.r_[np.linspace(-3, -0.5, 15), np.linspace(0.5, 3, 15)]
    settings = {"steps": 10} if fitter is pr.train else {}
    with pytest.warns(pr.ConvergenceWarning, match="separable.*proper prior") as caught:
        fit = fitter(linear(pr.Flat(), likelihood=pr.Categorical()), x, x > 0, seed=0, **settings)
    assert "proper prior" in fit.advice
    assert not any(step in str(caught[0].message) for step in ("budget", "steps", "fit_map"))
