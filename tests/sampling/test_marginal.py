"""The marginal route, against the textbook marginal likelihood, quadrature, NUTS and PyMC."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import linalg

import priorreg as pr
from priorreg.model.problem import bind
from priorreg.sampling.integrated import Integrated
from samples import assert_moments

LINE = pr.Network(())
SITE = {"site": pr.Gaussian(), ...: pr.Gaussian()}


def visits(n_rows, n_sites, n_features=2, site_sd=1.0):
    rng = np.random.default_rng(n_rows)
    X, site = pd.DataFrame(rng.normal(size=(n_rows, n_features))).add_prefix("x"), np.arange(n_rows) % n_sites
    y = X.x0 + site_sd * rng.normal(size=n_sites)[site] + rng.normal(size=n_rows)
    return X.assign(site=[f"s{k}" for k in site], nurse=[f"n{k}" for k in rng.integers(4, size=n_rows)]), y


def textbook(problem, log_scales):
    """The log density of the learned values, and the weights' mean and covariance, by dense algebra."""
    A = np.column_stack([problem.X, np.ones(problem.n_rows)])[:, : problem.n_parameters]
    noise = (1 if problem.rows.weights is None else problem.rows.weights) / problem.likelihood_scale(log_scales) ** 2
    prior = 2 * problem.penalty(log_scales).a
    covariance = np.linalg.inv((A.T * noise) @ A + np.diag(prior))
    mean = covariance @ (A.T * noise) @ problem.y
    energy = (
        np.sum(noise * (problem.y - A @ mean) ** 2 - np.log(noise)) + prior @ mean**2 - np.log(prior[prior > 0]).sum()
    )
    own = problem.scale_densities.log_density(log_scales).sum()
    return own + (np.linalg.slogdet(covariance)[1] - energy) / 2, mean, covariance


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("function", "prior", "shape"),
    [
        (LINE, pr.Gaussian(), (40, 5)),
        (LINE, pr.Gaussian(), (20, 5, 50)),
        (pr.Network((), bias=False), pr.Gaussian(), (40, 5)),
        (LINE, {"site": pr.Gaussian(), "x0": pr.Flat(), "x1": pr.Gaussian(2), ...: pr.L2(3)}, (40, 5)),
        (LINE, SITE | {"nurse": pr.Gaussian()}, (300, 120)),
        (LINE, {"site": pr.L2(2), ...: pr.Gaussian(1)}, (300, 120)),
    ],
)
def test_the_integral_and_the_weights_are_the_textbooks(function, prior, shape, weighted):
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.3, 3, shape[0]) if weighted else None
    problem = bind(pr.Model(function, prior), *visits(*shape), sample_weight=weights)
    points = problem.typical_log_scales + rng.normal(size=(4, problem.n_scales))
    integrated, size = Integrated(problem, problem.typical_log_scales), problem.n_parameters
    assert np.ptp(integrated.log_density(points) - [textbook(problem, point)[0] for point in points]) < 1e-6
    draws, (_, mean, covariance) = np.eye(size + 1, size), textbook(problem, points[0])
    integrated.draw(points[[0] * len(draws)], draws)
    np.testing.assert_allclose(draws[-1], mean, atol=1e-8)
    np.testing.assert_allclose((draws - mean).T @ (draws - mean), covariance, atol=1e-8)


@pytest.mark.parametrize(
    ("shape", "scale"),
    [((48, 6, 1, 0.0), pr.HalfCauchy(1)), ((48, 6, 1, 3.0), None), ((42, 40, 1, 1.0), pr.HalfNormal(2))],
    ids=["piled up at zero", "well determined", "confounded with the noise"],
)
def test_two_scales_match_quadrature(shape, scale):
    X, y = visits(*shape)
    model, X = pr.Model(LINE, {"site": pr.Gaussian(scale), ...: pr.Flat()}), X.drop(columns="nurse")
    problem, posterior = bind(model, X, y), pr.sample_posterior(model, X, y, draws=2000, seed=0)
    grid = np.stack(np.meshgrid(np.arange(-8, 1, 0.08), np.arange(-12, 3, 0.25)), axis=-1).reshape(-1, 2)
    density = np.array([textbook(problem, point)[0] for point in grid])
    mass = np.exp(density - density.max())
    mean = np.average(grid, 0, mass)
    drawn = problem.log_scales_of(posterior.learned, (4, 2000))
    assert posterior.route == "marginal" and array_stats.ess(drawn, chain_axis=0, draw_axis=1).min() > 1500
    assert_moments(drawn, mean, np.sqrt(np.average((grid - mean) ** 2, 0, mass)), slack=0.01)


@pytest.mark.parametrize(("backend", "shape"), [("pymc", (60, 8, 2, 0.0)), ("kernel", (400, 120))])
def test_it_agrees_with_nuts(backend, shape):
    (X, y), model = visits(*shape), pr.Model(LINE, SITE | {"nurse": pr.Gaussian()})
    ours = pr.sample_posterior(model, X, y, draws=4000, seed=0)
    theirs = pr.sample_posterior(
        model, X, y, backend=backend, chains=2, draws=1000, target_accept=0.99, n_jobs=1, seed=0
    )
    for read in (lambda p: p.draws(X[:5]), lambda p: np.log(np.stack(list(p.learned.values()), axis=-1))):
        assert_moments(read(theirs), read(ours).mean(axis=(0, 1)), read(ours).std(axis=(0, 1)), slack=0.01)


def test_a_close_fit_on_collinear_columns_keeps_its_digits():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) @ linalg.hilbert(6)[:3]
    names = {0: pr.Gaussian(), 1: pr.Gaussian(), ...: pr.Gaussian()}
    posterior = pr.sample_posterior(pr.Model(LINE, names), X, X.sum(axis=1) + 1e-8 * rng.normal(size=200), seed=0)
    assert posterior.route == "marginal" and posterior.diagnostics.status == "converged"
    assert posterior.noise_sd.mean() == pytest.approx(1e-8, rel=0.15)
    assert np.abs(posterior.draws(X[:5]) - X[:5].sum(axis=1)).max() < 2e-8


def test_a_dozen_scales_mix_well():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"f{k}": rng.choice(list("abcdef"), 500) for k in range(11)})
    y = sum((X[f"f{k}"] == "a") * k / 5 for k in range(11)) + rng.normal(size=500)
    posterior = pr.sample_posterior(pr.Model(LINE, dict.fromkeys([*X, ...], pr.Gaussian())), X, y, seed=0)
    scales = np.stack(list(posterior.learned.values()), axis=-1)
    assert posterior.route == "marginal" and array_stats.ess(scales, chain_axis=0, draw_axis=1).min() > 400
