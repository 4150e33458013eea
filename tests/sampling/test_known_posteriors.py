import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import priorreg as pr
from samples import ONE_UNIT, ONE_UNIT_X, ONE_UNIT_Y, SQUARE, Student, assert_moments, linear, table

PYMC = pytest.param("pymc", marks=pytest.mark.slow)


def sample(model, X, y, backend="auto", draws=1000):
    posterior = pr.sample_posterior(
        model, X, y, seed=0, backend=backend, draws=draws, chains=4 - 2 * (backend == "pymc")
    )
    assert posterior.diagnostics.status == "converged"
    return posterior


@pytest.mark.parametrize("backend", ["auto", "kernel", PYMC])
def test_the_conjugate_posterior_by_every_route(backend):
    X, y = table(25)
    A = np.c_[X, np.ones(25)]
    covariance = np.linalg.inv(A.T @ A / 0.7**2 + np.diag([4, 4, 4, 0]))
    posterior = sample(linear(pr.Gaussian(sd=0.5), sd=0.7), X, y, backend)
    assert posterior.route == {"auto": "exact"}.get(backend, backend)
    mean = covariance @ A.T @ y / 0.7**2
    assert_moments(posterior.parameters, mean, np.sqrt(np.diag(covariance)))
    assert_moments(posterior.draws(X), A @ mean, np.sqrt(np.einsum("ri,ij,rj->r", A, covariance, A)))


@pytest.mark.parametrize("backend", ["auto", "kernel"])
@pytest.mark.parametrize("shape", [(12, 3), (6, 9)], ids=str)
def test_a_learned_noise_sd_with_tied_and_fixed_priors_matches_quadrature(backend, shape):
    X, y = table(*shape)
    grid = np.exp(np.linspace(-9, 5, 600))
    tied = np.eye(len(y)) + X @ X.T / 2
    density = [stats.multivariate_normal(cov=sd**2 * tied + 9, allow_singular=True).logpdf(y) for sd in grid]
    mass = np.exp(density) * stats.halfnorm(0, 2).pdf(grid) * grid
    mean = np.average(np.log(grid), weights=mass)
    posterior = sample(linear(pr.L2(2), pr.HalfNormal(2), intercept_prior=pr.Gaussian(3)), X, y, backend)
    assert_moments(np.log(posterior.noise_sd), mean, np.sqrt(np.average((np.log(grid) - mean) ** 2, weights=mass)))


@pytest.mark.parametrize("backend", ["auto", PYMC])
@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (pr.Laplace(scale=0.3), stats.laplace(0, 0.3).pdf),
        (pr.Uniform(0, 1), stats.uniform(0, 1).pdf),
        (pr.Truncated(pr.Gaussian(1), high=0.2), stats.truncnorm(-np.inf, 0.2).pdf),
    ],
    ids=["laplace", "box", "truncated"],
)
def test_one_weight_matches_quadrature(prior, density, backend):
    check_one_weight(prior, density, backend)


@pytest.mark.slow
def test_a_users_prior_matches_quadrature():
    check_one_weight(Student(0.3), stats.t(4, 0, 0.3).pdf, "auto")


def check_one_weight(prior, density, backend):
    x, y = np.array([1.0, -0.5, 2.0]), np.array([0.9, 0.1, 1.2])

    def moment(k):
        def integrand(w):
            return w**k * density(w) * stats.norm(w * x).pdf(y).prod()

        return integrate.quad(integrand, -5, 5, points=[0, 0.2, 1])[0]

    mean = moment(1) / moment(0)
    posterior = sample(linear(prior, sd=1, bias=False), x, y, backend)
    assert_moments(posterior.parameters, mean, np.sqrt(moment(2) / moment(0) - mean**2))


def test_a_learned_scale_does_not_collapse():
    model, y = linear(pr.Gaussian(sd=pr.HalfNormal(1)), sd=1, bias=False), np.array([1, -0.5, 0.5])
    grid = np.linspace(0.01, 3, 30_000)
    score = stats.norm(0, np.hypot(1, grid[:, None])).logpdf(y).sum(axis=1) - grid**2 / 2 + np.log(grid)
    assert pr.fit_map(model, np.eye(3), y).model.prior.sd == pytest.approx(grid[score.argmax()], abs=1e-3)
    posterior = sample(model, np.eye(3), y, draws=4000)
    assert_moments(posterior.learned["weights_0_scale"], 0.5516)
    assert_moments(posterior.parameters, [0.2337, -0.1168, 0.1168])


@pytest.mark.parametrize("backend", ["auto", PYMC])
def test_a_one_unit_network_matches_quadrature(backend):
    assert_moments(sample(ONE_UNIT, ONE_UNIT_X, ONE_UNIT_Y, backend).draws([1.0]), 1.503, 0.070, slack=3e-4)


@pytest.mark.parametrize(("sd", "scale"), [(1, 1), (2, 2)])
def test_the_noise_sd_sets_the_spread(sd, scale):
    posterior = sample(linear(pr.L2(1), sd), SQUARE, [-1.0, 1, 3, 9], draws=10_000)
    assert_moments(posterior.weights[0][..., 0], [2.4, 1.6], 0.4472 * scale)
    assert_moments(posterior.draws([[1, 1]]), 7, 0.8062 * scale)
    low, high = posterior.interval([[1, 1]], level=0.9)
    assert (high - low)[0] / 2 / stats.norm.ppf(0.95) == pytest.approx(1.2845 * scale, rel=0.01)
    low, high = posterior.interval([[1, 1]], level=0.9, kind="mean")
    assert (high - low)[0] / 2 / stats.norm.ppf(0.95) == pytest.approx(0.8062 * scale, rel=0.02)
    assert posterior.log_score([[1, 1]], [8.0])[0] == pytest.approx(stats.norm(7, 1.2845 * scale).logpdf(8), abs=0.01)


def test_a_missing_noise_sd_is_learned_and_said():
    model, y = linear(pr.L2(1)), [-1.0, 1, 3, 9]
    fit, posterior = pr.fit_map(model, SQUARE, y), sample(model, SQUARE, y)
    np.testing.assert_allclose(fit.parameters, [2.4, 1.6, 3])
    assert fit.noise_sd > 1.5
    assert posterior.noise_sd.std() > 0.5
    assert all("learned" in str(result) and "tied" in str(result) for result in (fit, posterior))


@pytest.mark.parametrize("backend", ["auto", "kernel"])
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("kidiq", linear(pr.Flat(), pr.HalfCauchy(2.5))),
        ("sblrc", linear(pr.Gaussian(10), pr.HalfNormal(10), bias=False)),
    ],
    ids=["kidiq", "sblrc"],
)
def test_posteriordb_references(data_dir, name, model, backend):
    known = json.loads((data_dir / f"posteriordb/{name}.json").read_text())
    rows = pd.read_csv(data_dir / f"posteriordb/{name}.csv")
    posterior = sample(model, rows.iloc[:, :-1], rows.iloc[:, -1], backend, draws=2500)
    draws = posterior.coefficients | {"intercept": posterior.intercept, "sigma": posterior.noise_sd}
    for parameter, wanted in known["parameters"].items():
        assert_moments(draws[parameter], wanted["mean"], wanted["sd"], slack=wanted["sd"] / np.sqrt(known["draws"]))


def test_the_bayesian_lasso_on_diabetes(data_dir):
    rows = pd.read_csv(data_dir / "diabetes.csv")
    X = stats.zscore(rows.drop(columns="y").to_numpy()) / np.sqrt(len(rows))
    posterior = sample(linear(pr.Laplace(scale=54.2 / 0.237), 54.2), X, rows.y)
    least_squares = np.linalg.lstsq(X, rows.y - rows.y.mean())[0]
    ratio = np.abs(np.median(posterior.weights[0], axis=(0, 1))).sum() / np.abs(least_squares).sum()
    assert ratio == pytest.approx(0.59, abs=0.02)


@pytest.mark.parametrize(
    ("prior", "likelihood", "n_classes"),
    [
        (pr.Gaussian(pr.LogNormal(1, 0.5)), pr.GaussianNoise(pr.LogNormal(1, 0.3)), 0),
        (pr.Laplace(pr.LogNormal(1, 0.5), per_input=True), pr.StudentNoise(1), 0),
        (pr.L1(1), pr.LaplaceNoise(pr.LogNormal(1, 0.3)), 0),
        (pr.Uniform(-0.4, 0.4), pr.VaryingNoise(), 0),
        (pr.Gaussian(1), pr.Categorical(), 3),
    ],
    ids=range(5),
)
def test_small_networks_match_importance_sampling_from_the_prior(prior, likelihood, n_classes):
    X, y = table(6, 2, n_classes=n_classes)
    X, y = X / 2, y if n_classes else y - y.mean()
    model = pr.Model(pr.Network((2,), "tanh"), prior, None, pr.Gaussian(1), likelihood, "none")
    before = pr.sample_prior(model, X, y, draws=200_000, seed=0)
    weights = np.exp(before.log_likelihood(X, y).sum(axis=-1))[0]
    weights, values = weights / weights.sum(), before.draws(X[:2])[0]
    mean = np.tensordot(weights, values, 1)
    error = np.sqrt(np.tensordot(weights**2, (values - mean) ** 2, 1))
    assert_moments(sample(model, X, y, draws=2000).draws(X[:2]), mean, slack=error)
