"""Counts, amounts and row weights, against R and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge

import priorreg as pr
from samples import assert_moments, table

LINE, WIDE = pr.Network(()), pr.Gaussian(sd=100)


@pytest.fixture(scope="module")
def applied(data_dir):
    references = json.loads((data_dir / "applied/references.json").read_text())

    def read(name):
        rows = pd.read_csv(data_dir / f"applied/{name}.csv")
        return rows.iloc[:, :-1], rows.iloc[:, -1], references[name]

    return read


def dummies(X, reference):
    """The indicators that R used, and any numeric columns."""
    coded = pd.get_dummies(X, prefix_sep="", dtype=float)
    return coded[[name for name in coded if name in reference["coefficients"] or name in X]]


def assert_matches_r(model, X, y, reference, atol):
    fit, posterior = pr.fit_map(model, X, y), pr.sample_posterior(model, X, y, draws=1000, seed=0)
    found, draws = (each.coefficients | {"(Intercept)": each.intercept} for each in (fit, posterior))
    assert found == pytest.approx(reference["coefficients"], abs=atol)
    assert {name: values.std() for name, values in draws.items()} == pytest.approx(
        reference["standard_errors"], rel=0.12
    )
    return fit, posterior


def test_poisson_with_exposure_matches_glm(applied):
    X, y, reference = applied("insurance")
    model = pr.Model(LINE, WIDE, likelihood=pr.Poisson(exposure="Holders"))
    fit, _ = assert_matches_r(model, dummies(X, reference), y, reference, 1e-5)
    deviance = model.likelihood.errors(fit.predict(dummies(X, reference)), y.to_numpy(), None).sum()
    assert deviance == pytest.approx(reference["deviance"], abs=1e-5)


@pytest.mark.parametrize(("alpha", "prior"), [(0, pr.L2(64 * 0.5)), (1, pr.L1(2 * 64 * 0.5))])
def test_penalised_poisson_matches_glmnet(applied, alpha, prior):
    X, y, reference = applied("insurance")
    fit = pr.fit_map(pr.Model(LINE, prior, likelihood=pr.Poisson("Holders"), scaling="none"), X, y)
    np.testing.assert_allclose(fit.predict(X), reference["glmnet"][f"fitted_alpha_{alpha}"], rtol=1e-5)


def test_negative_binomial_matches_glm_nb(applied):
    X, y, reference = applied("quine")
    X, given = dummies(X, reference), pr.NegativeBinomial(dispersion=reference["theta"])
    assert_matches_r(pr.Model(LINE, WIDE, likelihood=given), X, y, reference, 1e-5)
    fit, posterior = assert_matches_r(pr.Model(LINE, WIDE, likelihood=pr.NegativeBinomial()), X, y, reference, 2e-3)
    assert fit.learned["dispersion"] == pytest.approx(reference["theta"], abs=reference["theta_se"] / 2)
    assert fit.learned["dispersion"] == pytest.approx(np.median(posterior.learned["dispersion"]), rel=0.03)
    assert posterior.learned["dispersion"].std() == pytest.approx(reference["theta_se"], rel=0.15)


def test_gamma_matches_scikit_learn_and_learns_its_shape():
    (X, z), rng = table(2000, noise=0), np.random.default_rng(0)
    y = rng.gamma(4, 1000 * np.exp(z / 3) / 4)
    fit = pr.fit_map(pr.Model(LINE, pr.L2(2000 * 0.01), likelihood=pr.Gamma(), scaling="none"), X, y)
    np.testing.assert_allclose(fit.predict(X), GammaRegressor(alpha=0.01, tol=1e-12).fit(X, y).predict(X), rtol=1e-6)
    assert fit.learned["shape"] == pytest.approx(stats.gamma.fit(y / fit.predict(X), floc=0)[0], rel=0.01)


def test_binomial_rows_are_their_trials_one_by_one():
    (X, z), rng = table(40), np.random.default_rng(0)
    trials = rng.integers(1, 12, 40)
    y = rng.binomial(trials, stats.logistic.cdf(z))
    fit = pr.fit_map(pr.Model(LINE, pr.L2(2), likelihood=pr.Binomial(-1), scaling="none"), np.c_[X, trials], y)
    peer = LogisticRegression(tol=1e-12, max_iter=10_000, C=0.5, solver="newton-cg")
    peer.fit(np.r_[X, X], np.repeat([1, 0], 40), sample_weight=np.r_[y, trials - y])
    np.testing.assert_allclose(fit.predict(np.c_[X, trials]), trials * peer.predict_proba(X)[:, 1], rtol=1e-5)


def test_weighted_fits_match_scikit_learn():
    (X, y), weights = table(50), np.random.default_rng(0).uniform(0.1, 5, 50)
    counts = np.round(np.exp(y / 3))
    for likelihood, target, peer in (
        (pr.GaussianNoise(), y, Ridge(3)),
        (pr.Poisson(), counts, PoissonRegressor(alpha=3 / weights.sum(), tol=1e-12)),
    ):
        fit = pr.fit_map(
            pr.Model(LINE, pr.L2(3), likelihood=likelihood, scaling="none"), X, target, sample_weight=weights
        )
        np.testing.assert_allclose(fit.predict(X), peer.fit(X, target, sample_weight=weights).predict(X), rtol=1e-6)


@pytest.mark.parametrize("backend", ["auto", "kernel"])
def test_gaussian_weights_are_precisions_as_in_weighted_least_squares(backend):
    (X, y), weights = table(60), np.random.default_rng(0).uniform(10, 500, 60)
    model, A = pr.Model(LINE, pr.Flat(), likelihood=pr.GaussianNoise(pr.LogNormal(5, 100))), np.c_[X, np.ones(60)]
    covariance = np.linalg.inv(A.T * weights @ A)
    solution = covariance @ (A.T * weights) @ y
    sd = np.sqrt(weights @ (y - A @ solution) ** 2 / 56)
    fit = pr.fit_map(model, X, y, sample_weight=weights)
    assert fit.noise_sd == pytest.approx(sd, rel=1e-3)
    for given, weight in ((None, weights.mean()), (4, 4)):
        low, high = fit.interval(X, sample_weight=given)
        np.testing.assert_allclose(high - low, 2 * stats.norm.ppf(0.95) * fit.noise_sd / np.sqrt(weight))
    posterior = pr.sample_posterior(model, X, y, sample_weight=weights, backend=backend, seed=0)
    draws = np.stack([*posterior.coefficients.values(), posterior.intercept], axis=-1)
    assert_moments(draws, solution, sd * np.sqrt(np.diag(covariance) * 56 / 54))


@pytest.mark.parametrize(
    ("likelihood", "column", "value", "cause"),
    [
        (pr.Poisson(), "y", -1, r"is -1 in row 3 \(index 2\).*never negative"),
        (pr.NegativeBinomial(), "y", 2.5, "is 2.5 in row 3.*whole"),
        (pr.Poisson("n"), "n", 0, "Column 'n' is 0 in row 3.*above zero"),
        (pr.Binomial("n"), "y", 9, "row 3.*no more successes"),
        (pr.Binomial("n"), "n", 5.5, "row 3.*whole number of trials"),
        (pr.Gamma(), "y", 0, "row 3.*above zero"),
        (pr.Poisson("m"), "y", 1, "no column 'm'"),
        (pr.Poisson(7), "y", 1, "position that X lacks"),
    ],
)
def test_a_row_that_the_likelihood_cannot_take_is_named(likelihood, column, value, cause):
    rows = pd.DataFrame({"x": [0.0, 1, 2, 3], "n": 5.0, "y": [1.0, 2, 3, 1]})
    rows.loc[2, column] = value
    with pytest.raises(pr.InputError, match=cause):
        pr.fit_map(pr.Model(LINE, likelihood=likelihood), rows[["x", "n"]], rows.y)


@pytest.mark.parametrize(
    ("weights", "cause"), [([1, -1, 1], "row 2"), ([1, 2], "3 rows"), ([1, np.nan, 1], "missing"), (0, "zero")]
)
def test_bad_weights_name_their_cause(weights, cause):
    with pytest.raises(pr.InputError, match=cause):
        pr.fit_map(pr.Model(LINE), [1.0, 2, 3], [1.0, 3, 2], sample_weight=weights)


def test_a_level_with_only_zero_counts_has_no_flat_posterior():
    x, y = np.repeat([0.0, 1], 10), np.r_[np.arange(10), np.zeros(10)]
    with pytest.raises(pr.ImproperPosteriorError, match="set apart by .*x0"):
        pr.sample_posterior(pr.Model(LINE, pr.Flat(), likelihood=pr.Poisson()), x, y)


def test_equivalents_of_weighted_counts_allow_for_the_total_weight():
    (X, y), weights = table(50), np.random.default_rng(0).uniform(1, 9, 50)
    model = pr.Model(LINE, pr.L2(3), likelihood=pr.Poisson(), scaling="none")
    fit = pr.fit_map(model, X, np.round(np.exp(y / 3)), sample_weight=weights)
    row = next(row for row in pr.equivalents(fit) if "PoissonRegressor" in row.library)
    assert float(row.setting.removeprefix("alpha=")) == pytest.approx(3 / weights.sum(), rel=1e-3)
    unweighted = pr.from_weights(model, X, np.round(np.exp(y / 3)), fit.weights, fit.biases)
    assert not unweighted.converged and "row weights" in unweighted.notes[-1]
