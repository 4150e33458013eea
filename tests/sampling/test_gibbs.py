"""The Gibbs route against importance sampling from priors that are written out here, and against PyMC."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

import priorreg as pr
from priorreg.sampling.conditional import Conditional
from priorreg.sampling.gibbs import GibbsSampler
from priorreg.sampling.polya_gamma import draw_polya_gamma
from samples import assert_moments, linear, table

N_WEIGHED = 400_000
NOISE = pr.LogNormal(1, 0.4)


@pytest.fixture
def always_gibbs(monkeypatch):
    monkeypatch.setattr(GibbsSampler, "suits", GibbsSampler.can_sample)


def half_cauchy(rng, shape):
    return np.abs(rng.standard_cauchy(shape))


def horseshoe(rng, sd, shape):
    width = 0.1 * 3 / (shape[1] - 3) * half_cauchy(rng, sd.shape) * half_cauchy(rng, shape)
    return rng.normal(size=shape) * width / np.sqrt(1 + width**2 / 0.8**2)


def elastic_net(rng, sd, shape):
    values, refused = np.empty(shape), np.ones(shape, bool)
    while refused.any():
        variance = np.broadcast_to(2 * sd**2, shape)[refused]
        values[refused] = tried = rng.laplace(0, variance / 4)
        refused[refused] = rng.exponential(size=len(tried)) < 3 * tried**2 / variance
    return values


PRIORS = [
    (pr.Laplace(scale=0.4), lambda rng, sd, shape: rng.laplace(0, 0.4, shape)),
    (pr.L1(5), lambda rng, sd, shape: rng.laplace(0, 2 * sd**2 / 5, shape)),
    (pr.L1L2(4, 3), elastic_net),
    (
        pr.Laplace(scale=pr.HalfNormal(0.5)),
        lambda rng, sd, shape: rng.laplace(0, np.abs(rng.normal(0, 0.5, sd.shape)), shape),
    ),
    (
        pr.Laplace(scale=pr.LogNormal(0.3, 0.7), per_input=True),
        lambda rng, sd, shape: rng.laplace(0, rng.lognormal(np.log(0.3), 0.7, shape)),
    ),
    (pr.Horseshoe(3, slab=0.8), horseshoe),
]


@pytest.mark.parametrize("shape", [(4, 6), (9, 4)], ids=["wide", "tall"])
@pytest.mark.parametrize(("prior", "draw"), PRIORS, ids=[repr(prior) for prior, _ in PRIORS])
def test_weighted_rows_match_importance_sampling(always_gibbs, prior, draw, shape):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=shape) + 0.5, rng.uniform(0.5, 2, shape[0])
    y = 1.2 * X[:, 0] + 3 + 0.7 * rng.normal(size=len(X))
    sd = rng.lognormal(0, 0.4, (N_WEIGHED, 1))
    theta = draw(rng, sd, (N_WEIGHED, shape[1]))
    misses = y - theta @ X.T
    level = misses @ weights / weights.sum()  # the flat intercept is integrated out
    mass = np.exp(-(((misses - level[:, None]) / sd) ** 2) @ weights / 2) * sd[:, 0] ** (1 - len(y))
    values = np.c_[theta, level + sd[:, 0] * rng.normal(size=N_WEIGHED) / weights.sum() ** 0.5, np.log(sd)]
    mean = np.average(values, 0, mass)
    spread = np.sqrt(np.average((values - mean) ** 2, 0, mass))

    posterior = pr.sample_posterior(linear(prior, NOISE), X, y, sample_weight=weights, chains=2, draws=1000, seed=0)
    assert posterior.route == "gibbs"
    draws = np.dstack([posterior.parameters, np.log(posterior.noise_sd)])
    assert_moments(draws, mean, spread, slack=spread * np.linalg.norm(mass) / mass.sum())


@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
@pytest.mark.parametrize("likelihood", [pr.Categorical(), pr.Binomial(trials=6)], ids=repr)
@pytest.mark.parametrize(("prior", "draw"), [PRIORS[0], *PRIORS[3:]], ids=lambda each: repr(each)[:12])
def test_a_logistic_regression_matches_importance_sampling(always_gibbs, prior, draw, likelihood):
    rng, is_counted = np.random.default_rng(2), isinstance(likelihood, pr.Binomial)
    X, weights = 2 * rng.normal(size=(6, 6)), np.array([1, 0.5, 2, 0, 1, 1.5])
    trials, y = ([3, 1, 2, 4, 2, 1], np.array([3, 0, 1, 2, 0, 1])) if is_counted else (1, np.array([1, 0, 0, 1, 1, 0]))
    values = np.c_[draw(rng, np.ones((N_WEIGHED, 1)), (N_WEIGHED, 6)), 6 * rng.standard_cauchy(N_WEIGHED)]
    logits = values[:, :-1] @ X.T + values[:, -1:]
    mass = np.exp((y * logits - np.multiply(trials, np.logaddexp(0, logits))) @ weights) * (36 + values[:, -1] ** 2)
    mean = np.average(values, 0, mass)
    spread = np.sqrt(np.average((values - mean) ** 2, 0, mass))

    model, X = (
        pr.Model(pr.Network(()), prior, likelihood=likelihood, scaling="none"),
        np.c_[X, trials] if is_counted else X,
    )
    posterior = pr.sample_posterior(model, X, y, sample_weight=weights, chains=2, draws=1000, seed=0)
    assert posterior.route == "gibbs"
    assert_moments(posterior.parameters, mean, spread, slack=spread * np.linalg.norm(mass) / mass.sum())


@pytest.mark.parametrize(("trials", "logit"), [(1, 0), (1, -3), (0.3, 1), (25, 0.5), (2, 300)])
def test_polya_gamma_draws_have_its_laplace_transform(trials, logit):
    draws = draw_polya_gamma(np.full(100_000, float(trials)), np.full(100_000, logit), np.random.default_rng(0))
    for rate in np.array([0.3, 1, 4]) / draws.mean():
        wanted = (np.cosh(logit / 2) / np.cosh(np.sqrt(logit**2 / 4 + rate / 2))) ** trials
        values = np.exp(-rate * draws)
        assert values.mean() == pytest.approx(wanted, abs=4 * values.std() / len(values) ** 0.5)


@pytest.mark.parametrize(
    ("twin", "sd", "is_single"), [(1, 0.5, True), (1, 0.02, True), (1, 1e-6, False), (1e-4, 1e-2, False)]
)
def test_float32_is_kept_only_where_it_changes_nothing(twin, sd, is_single):
    rng = np.random.default_rng(0)
    columns, variances = rng.normal(size=(400, 30)), rng.exponential(size=400)
    columns[:, 1] = columns[:, 0] + twin * columns[:, 1]
    target = rng.normal(size=400) @ columns + sd * rng.normal(size=30)
    found = [Conditional(columns, np.array([400]), recurs) for recurs in (True, False)]
    single, double = (each.solve(variances, sd, target) for each in found)
    assert (single.log_marginal != double.log_marginal) == is_single
    assert single.log_marginal == pytest.approx(double.log_marginal, abs=1e-3)
    fits = [
        each.draw(one, np.random.default_rng(1)) @ columns for each, one in zip(found, (single, double), strict=True)
    ]
    np.testing.assert_allclose(*fits, atol=2e-3 * sd, rtol=0)


def assert_alike(ours, theirs):
    ours, theirs = (np.dstack([side.parameters, np.log(side.noise_sd)]) for side in (ours, theirs))
    error = array_stats.mcse(theirs, chain_axis=0, draw_axis=1, method="mean")
    assert_moments(ours, theirs.mean(axis=(0, 1)), theirs.std(axis=(0, 1)), slack=error)


def test_groups_match_the_kernel(always_gibbs):
    X, y = table(15, 3)
    model = pr.Model(pr.Polynomial(3), pr.GroupL1(2))
    ours, theirs = (
        pr.sample_posterior(model, X, y, chains=2, draws=1000, seed=0, backend=b) for b in ("auto", "kernel")
    )
    assert (ours.route, theirs.route) == ("gibbs", "kernel")
    assert_alike(ours, theirs)


@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
@pytest.mark.parametrize(
    ("prior", "n_columns", "route"),
    [(pr.L1(5), 200, "gibbs"), (pr.L1(5), 100, "kernel"), (pr.L2(5), 200, "kernel"), (pr.Horseshoe(), 200, "kernel")],
)
def test_two_classes_take_it_only_under_a_lasso_on_a_very_wide_table(prior, n_columns, route):
    (X, y), model = table(30, n_columns), pr.Model(pr.Network(()), prior, likelihood=pr.Categorical())
    assert pr.sample_posterior(model, X, y > np.median(y), draws=10, tune=10, seed=0).route == route


@pytest.mark.slow
def test_it_matches_pymc_under_several_priors_at_once():
    prior = {0: pr.Flat(), 1: pr.L1L2(2, 1), 2: pr.Laplace(), ...: pr.Horseshoe(2)}
    model, (X, y) = pr.Model(pr.Network(()), prior), table(20, 7, noise=3)
    ours = pr.sample_posterior(model, X, y, chains=2, draws=1500, seed=0)
    theirs = pr.sample_posterior(model, X, y, chains=2, draws=500, seed=0, backend="pymc", target_accept=0.9)
    assert (ours.route, theirs.route) == ("gibbs", "pymc")
    assert_alike(ours, theirs)


@pytest.mark.parametrize("n_terms", [0, 3, 12])
def test_the_marginal_likelihood_is_the_same_in_either_dimension(n_terms):
    from scipy import stats

    rng = np.random.default_rng(0)
    columns, target, variances = rng.normal(size=(n_terms, 7)), rng.normal(size=7), rng.lognormal(0, 3, n_terms)
    conditional = Conditional(columns, np.array([n_terms // 2, n_terms]))
    for changed in (variances, 3 * variances, variances**0.5):
        wanted = stats.multivariate_normal(cov=columns.T * changed @ columns + 0.25 * np.eye(7)).logpdf(target)
        found = conditional.solve(changed, 0.5, target).log_marginal + 7 * stats.norm(0, 0.5).logpdf(0)
        assert found == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("prior", "shape", "route"),
    [
        (pr.L1(5), (30, 200), "gibbs"),
        (pr.Laplace(), (30, 200), "gibbs"),
        (pr.L2(5), (30, 200), "exact"),
        (pr.Truncated(pr.L1(5), low=0), (30, 200), "kernel"),
        (pr.L1(5), (200, 10), "kernel"),
        (pr.Horseshoe(), (200, 10), "gibbs"),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
def test_it_is_chosen_where_it_pays_and_cores_do_not_change_it(prior, shape, route):
    model, rows = pr.Model(pr.Network(()), prior), table(*shape)
    one, two = (pr.sample_posterior(model, *rows, draws=10, tune=10, seed=0, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.route == route
    np.testing.assert_array_equal(one.parameters, two.parameters)
