"""Levels that are held as codes give the answers of their indicators, in memory that follows the table's size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import priorreg as pr
from priorreg.functions import encoding
from priorreg.model.problem import bind
from priorreg.training import bordered
from priorreg.training.curvature import Curvature
from priorreg.training.objective import Objective

LINE, RANDOM = pr.Network(()), {"pupil": pr.Gaussian(), "marker": pr.Gaussian(), ...: pr.Gaussian()}


def marks(n_rows=400, n_pupils=110, seed=0):
    rng = np.random.default_rng(seed)
    pupil, marker, x = rng.integers(n_pupils, size=n_rows), rng.integers(6, size=n_rows), rng.normal(size=(n_rows, 2))
    pupil[:n_pupils] = np.arange(n_pupils)
    X = pd.DataFrame(
        {"a": x[:, 0], "pupil": [f"p{k}" for k in pupil], "b": x[:, 1], "marker": [f"m{k}" for k in marker]}
    )
    signal = 0.6 * x[:, 0] + 0.7 * rng.normal(size=n_pupils)[pupil] + 0.4 * rng.normal(size=6)[marker]
    return X, signal + 0.5 * rng.normal(size=n_rows)


def both_ways(monkeypatch, job):
    coded = job()
    with monkeypatch.context() as patch:
        patch.setattr(encoding, "MOST_INDICATORS", 10**6)
        return coded, job()


@pytest.mark.parametrize(
    ("rest", "likelihood", "target"),
    [
        (pr.Gaussian(), pr.GaussianNoise(), lambda y: y),
        (pr.L1(30), pr.GaussianNoise(), lambda y: y),
        (pr.Flat(), pr.Poisson(), lambda y: np.exp(y).round()),
        (pr.Gaussian(1), pr.Categorical(), lambda y: np.digitize(y, [-0.5, 0.5])),
    ],
    ids=["ridge", "lasso", "counts", "classes"],
)
def test_codes_give_the_mode_and_evidence_of_indicators(monkeypatch, rest, likelihood, target):
    (X, y), weights = marks(), np.random.default_rng(0).uniform(0.5, 2, 400)
    model, new = pr.Model(LINE, RANDOM | {...: rest}, likelihood=likelihood), X[:3].assign(pupil=["p1", "?", "p9"])

    def job():
        fit = pr.fit_map(model, X, target(y), sample_weight=weights)
        return fit.design.has_codes, np.r_[fit.parameters, fit.log_evidence, fit.n_effective, fit.predict(new).ravel()]

    (has_codes, coded), (also_has, written_out) = both_ways(monkeypatch, job)
    assert has_codes and not also_has
    np.testing.assert_allclose(coded, written_out, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("function", [LINE, pr.Network((3,)), pr.Network((2,), bias=False)], ids=repr)
@pytest.mark.parametrize("columns", [["pupil"], ["a", "pupil", "marker"]], ids=len)
def test_the_bordered_curvature_is_the_dense_one(monkeypatch, function, columns):
    (X, y), rng = marks(), np.random.default_rng(0)
    model = pr.Model(function, {name: pr.Gaussian(1) for name in columns} | {...: pr.Gaussian(1)})
    size = bind(model, X[columns], y).n_parameters
    theta, vector, precision, free = *rng.normal(size=(2, size)), rng.uniform(1, 2, size), np.ones(size, bool)

    def job():
        curvature = Objective(problem := bind(model, X[columns], y), problem.typical_log_scales).curvature(theta)
        local = curvature.scaled(2).local(precision, free)
        found = curvature.diagonal, curvature.times(vector), local.solve(vector), local.variances
        return np.r_[*found, local.log_determinant, local.covariance()[0]]

    np.testing.assert_allclose(*both_ways(monkeypatch, job), rtol=1e-7, atol=1e-9)


def test_a_large_network_keeps_each_levels_own_block(monkeypatch):
    problem = bind(pr.Model(pr.Network((3,)), RANDOM), *marks())
    objective, theta = Objective(problem, problem.typical_log_scales), np.sin(np.arange(problem.n_parameters))
    whole, ones = objective.curvature(theta).dense, np.ones(len(theta))
    monkeypatch.setattr(bordered, "BORDER_CELLS", 0)
    block = np.where(problem.design.is_dense, -1, np.arange(len(theta)) // 3)
    found, wanted = objective.curvature(theta), Curvature(whole * (block == block[:, None]))
    np.testing.assert_allclose(*(each.local(ones, ones > 0).solve(theta) for each in (found, wanted)), atol=1e-9)


@pytest.mark.parametrize("function", [LINE, pr.Network((2,))], ids=repr)
def test_coded_fits_predict_save_and_report(monkeypatch, tmp_path, function):
    (X, y), model = marks(), pr.Model(function, RANDOM)
    result = pr.compare(model, X[:350], y[:350], test=(X[350:], y[350:]), draws=30, chains=2, budget=0.02, seed=0)
    pr.save(result, tmp_path / "fit.nc")
    new = X[:4].assign(pupil=["p1", "?", "?", "p7"])
    coded, written_out = both_ways(monkeypatch, lambda: pr.load(tmp_path / "fit.nc").posterior.draws(new))
    np.testing.assert_allclose(coded, written_out, atol=1e-10)
    assert "random intercept" in str(result) and np.corrcoef(result.posterior.predict(X), y)[0, 1] > 0.85


def test_descent_and_sweeps_take_codes():
    X, y = marks()
    model = pr.Model(LINE, {"pupil": pr.L2(1), "marker": pr.L2(1), ...: pr.L2(1)})
    fit = pr.fit_map(model, X, y)
    for options in ({}, {"callback": lambda state: state.inputs.shape != (400, 118)}):
        trained = pr.train(model, X, y, method="momentum", seed=0, **options)
        np.testing.assert_allclose(trained.predict(X), fit.predict(X), atol=2e-3)
    swept = pr.sweep(model, X, y, values=[0.1, 1e4], folds=2, posterior=False, seed=0)
    assert swept.training_error[0] < swept.training_error[-1]
    assert pr.sample_prior(model, X, y, draws=5).draws(X).shape == (1, 5, 400)


def test_a_target_that_the_levels_give_away_has_no_posterior():
    X, _ = marks()
    with pytest.raises(pr.ImproperPosteriorError, match="exact linear function"):
        pr.sample_posterior(pr.Model(LINE, RANDOM), X, X.a + np.sin(X.pupil.str[1:].astype(int)))


def test_more_levels_than_the_column_limit_fit_in_little_memory():
    X, y = marks(20_000, 6000)
    pr.fit_map(pr.Model(LINE, RANDOM), *marks())  # loads the kernel
    tracemalloc.start()
    fit, posterior = (job(pr.Model(LINE, RANDOM), X, y, seed=0) for job in (pr.fit_map, pr.sample_posterior))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * posterior.parameters.nbytes and posterior.diagnostics.status == "converged"
    for found in (fit, posterior):
        assert np.mean(found.learned["pupil_scale"]) == pytest.approx(0.7, rel=0.04)
        assert np.mean(found.noise_sd) == pytest.approx(0.5, rel=0.02)
