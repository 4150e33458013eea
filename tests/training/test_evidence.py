import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import priorreg as pr
from priorreg.model.problem import bind
from priorreg.training import polish
from priorreg.training.evidence import Evidence
from priorreg.training.objective import Objective
from samples import linear, table


@pytest.mark.parametrize("shape", [(30, 5), (15, 40), (20, 300)], ids=str)
def test_learned_values_maximise_the_evidence_times_their_priors(shape):
    X, y = table(*shape)
    model = linear(pr.Gaussian(pr.LogNormal(0.5, 1)), pr.HalfCauchy(2), bias=False)

    def log_evidence(sd, width):
        return stats.multivariate_normal(cov=sd**2 * np.eye(len(y)) + width**2 * X @ X.T).logpdf(y)

    def loss(t):
        priors = stats.halfcauchy(0, 2).logpdf(np.exp(t[0])) + t[0] + stats.norm(np.log(0.5)).logpdf(t[1])
        return -log_evidence(*np.exp(t)) - priors

    sd, width = np.exp(optimize.minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-9).x)
    fit = pr.fit_map(model, X, y)
    assert (fit.noise_sd, fit.model.prior.sd) == pytest.approx((sd, width), rel=1e-4)
    assert fit.log_evidence == pytest.approx(log_evidence(sd, width), abs=1e-3)
    values = np.linalg.svd(X, compute_uv=False) ** 2
    assert fit.n_effective == pytest.approx(np.sum(values / (values + (sd / width) ** 2)), rel=1e-3)


def test_a_noise_sd_tied_to_a_strength_matches_its_closed_form():
    X, y = table()
    fit = pr.fit_map(linear(pr.L2(4), pr.LogNormal(1, 1e6)), X, y)
    assert fit.noise_sd**2 == pytest.approx(fit.objective / (len(y) - 1))


def test_a_laplace_scale_is_near_park_and_casellas(data_dir):
    rows = pd.read_csv(data_dir / "diabetes.csv")
    X = stats.zscore(rows.drop(columns="y").to_numpy()) / np.sqrt(len(rows))
    fit = pr.fit_map(linear(pr.Laplace(scale=pr.LogNormal(100, 100)), 54.2), X, rows.y)
    assert 54.2 / fit.model.prior.scale == pytest.approx(0.237, rel=0.1)


def test_per_input_scales_find_the_inputs_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = np.sin(2 * X[:, 1]) + 0.1 * rng.normal(size=150)
    scales = pr.fit_map(pr.Model(pr.Network((6,)), pr.Gaussian(per_input=True)), X, y, seed=0).learned[
        "weights_0_scale"
    ]
    assert scales[1] > 10 * np.delete(scales, 1).max()


def test_a_vanishing_box_has_the_evidence_of_the_intercept_alone():
    X, y = table()
    alone = pr.fit_map(linear(pr.Gaussian(1e-9), 2), X, y).log_evidence
    assert pr.fit_map(linear(pr.Uniform(-1e-6, 1e-6), 2), X, y).log_evidence == pytest.approx(alone, abs=1e-3)


@pytest.mark.parametrize("scaling", ["robust", "none"])
def test_the_evidence_finds_the_wave_under_any_scaling(scaling):
    model = pr.Model(pr.Network((8,), "centered_sigmoid"), scaling=scaling)
    fits = [pr.fit_map(model, *pr.datasets.wave(), seed=seed) for seed in range(5)]
    errors = [pr.datasets.wave_expected_mse(fit.predict) for fit in fits]
    assert max(errors) < 85  # a near-straight line scores 115 to 120, and a fit with two nodes 96


def test_the_evidence_does_not_drift_into_overfitting_a_noisy_table(data_dir):
    rows = pd.read_csv(data_dir / "uci/wine.csv").to_numpy()
    fitted, held = rows[::4], rows[2::4]
    fit = pr.fit_map(pr.Model(pr.Network((16,))), fitted[:, :-1], fitted[:, -1], seed=0)
    line = pr.fit_map(pr.Model(pr.Network(())), fitted[:, :-1], fitted[:, -1])
    assert fit.converged
    assert fit.log_score(held[:, :-1], held[:, -1]).mean() > line.log_score(held[:, :-1], held[:, -1]).mean() - 0.05


def test_seeds_agree_when_the_evidence_has_two_peaks():
    rng = np.random.default_rng(3)
    _, directions, phases = rng.uniform(), rng.normal(size=(1, 3)), rng.uniform(0, 6, 3)
    X = rng.normal(size=(34, 1))
    y = np.sin(X @ directions + phases).sum(axis=1) + 0.5 * rng.normal(size=34)
    fits = [pr.fit_map(pr.Model(pr.Network((9,)), pr.Laplace(1)), X, y, seed=seed) for seed in range(4)]
    assert np.ptp([fit.noise_sd for fit in fits]) < 0.01


def rippled_line():
    """The evidence has a peak for a nearly straight line, and several a little higher for wavy ones."""
    rng = np.random.default_rng(0)
    rng.normal(size=1200)
    X = rng.uniform(-2, 2, size=(120, 1))
    return X, X[:, 0] + 0.4 * np.sin(4 * X[:, 0]) + 0.4 * rng.normal(size=120)


@pytest.mark.parametrize("seed", range(3))
def test_every_seed_finds_the_ripple_and_its_near_tied_rivals(seed):
    X, y = rippled_line()
    fit = pr.fit_map(pr.Model(), X, y, seed=seed, n_jobs=1)
    assert np.std(fit.predict(X) - X[:, 0] - 0.4 * np.sin(4 * X[:, 0])) < 0.2  # a straight line leaves 0.28
    assert fit.rivals
    for rival in fit.rivals:
        assert rival.converged and abs(rival.log_evidence - fit.log_evidence) < 6
        assert np.sum((rival.predict(X) - fit.predict(X)) ** 2) / (2 * fit.noise_sd**2) > 1


def test_a_clear_peak_has_no_rivals():
    X = np.linspace(-2, 2, 200)
    y = np.tanh(2 * X) + 0.1 * np.random.default_rng(0).normal(size=200)
    assert pr.fit_map(pr.Model(pr.Network((4,))), X, y, seed=0).rivals == ()


def test_rivals_and_advice_are_saved(tmp_path):
    X, y = rippled_line()
    stopped = pr.train(pr.Model(pr.Network((2,))), X, y, callback=lambda state: True, seed=0)
    pr.save(dataclasses.replace(stopped, rivals=(stopped,)), tmp_path / "fit.nc")
    (rival,) = pr.load(tmp_path / "fit.nc").rivals
    assert np.array_equal(rival.predict(X), stopped.predict(X))
    assert rival.advice.parts == stopped.advice.parts


def test_single_precision_measures_the_evidence_of_a_table_with_little_noise():
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = pr.Model(pr.Network((30,)), pr.Gaussian(1), likelihood=pr.GaussianNoise(0.002))
    problem = bind(model, X, np.sin(X).sum(axis=1))
    theta, found = 0.2 * np.random.default_rng(1).normal(size=problem.n_parameters), []
    for dtype in (np.float32, np.float64):
        evidence = Evidence(Objective(problem, np.empty(0)))
        evidence.measure(theta, Objective(problem, np.empty(0), dtype).curvature(theta))
        found.append(evidence.log_evidence)
    assert found[0] == pytest.approx(found[1], abs=0.1)


@pytest.mark.parametrize(("least_score", "is_given_up"), [(-1e9, False), (1e9, True)])
def test_a_descent_is_given_up_only_if_its_evidence_is_hopeless(least_score, is_given_up):
    X = np.random.default_rng(0).normal(size=(200, 3))
    problem = bind(pr.Model(pr.Network((20,)), likelihood=pr.GaussianNoise(0.01)), X, np.sin(2 * X).sum(axis=1))
    theta = np.random.default_rng(1).normal(size=problem.n_parameters)
    path = polish._descend(Objective(problem, problem.typical_log_scales), theta, 5, 1e-9, least_score)
    assert len(path) == (2 if is_given_up else 5)
