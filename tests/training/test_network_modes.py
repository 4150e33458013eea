import numpy as np
import pytest
from scipy import optimize, stats

import priorreg as pr
from priorreg.functions.activations import ACTIVATIONS
from priorreg.model.problem import bind
from priorreg.training.objective import Objective
from samples import ONE_UNIT, ONE_UNIT_X, ONE_UNIT_Y, Student, table, wave_model

WAVE = pr.datasets.wave()


@pytest.mark.parametrize("seed", range(20))
def test_the_wave_reaches_its_best_known_modes(seed):
    ridge, lasso = (pr.fit_map(wave_model(prior), *WAVE, seed=seed) for prior in (pr.L2(0.1), pr.L1(1.45)))
    assert ridge.converged and lasso.converged
    assert ridge.objective <= 399.96
    assert lasso.objective <= 420.22
    assert lasso.live_nodes == [3]
    assert np.count_nonzero(lasso.parameters) == 10
    assert 1 < lasso.n_best < lasso.n_starts


@pytest.mark.parametrize("fitter", [pr.fit_map, pr.train])
def test_the_saddle_at_zero_is_not_returned(fitter):
    fit = fitter(ONE_UNIT, ONE_UNIT_X, ONE_UNIT_Y, seed=0)
    np.testing.assert_allclose(np.abs(fit.parameters), [1.0018, 1.9628], atol=2e-4)
    assert fit.predict([1.0])[0] == pytest.approx(1.4964, abs=1e-4)
    assert fit.objective / (2 * 0.1**2) == pytest.approx(2.4348, abs=1e-4)
    assert not pr.from_weights(ONE_UNIT, ONE_UNIT_X, ONE_UNIT_Y, [[[0.0]], [[0.0]]]).converged


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("prior", [pr.L2(0.3), pr.L1(0.3), pr.Uniform(-1, 1), Student()], ids=repr)
def test_no_nearby_point_is_better(activation, prior):
    (X, y), rng = table(60, 2), np.random.default_rng(0)
    model = pr.Model(pr.Network((3,), activation), prior, likelihood=pr.GaussianNoise(0.5))
    fit = pr.fit_map(model, X, np.sin(y), seed=0, starts=8)
    assert fit.converged
    for _ in range(10):
        moved = np.clip(fit.parameters + 1e-3 * rng.normal(size=len(fit.parameters)), *prior.support)
        assert pr.from_weights(model, X, np.sin(y), *fit.design.unpack(moved)).objective > fit.objective - 1e-4


def test_a_box_gives_exact_bounds():
    fit = pr.fit_map(wave_model(pr.Uniform(-10, 10)), *WAVE, seed=0)
    assert np.abs(fit.parameters).max() == 10


def test_a_seed_repeats_on_any_number_of_cores():
    one, two, other = (
        pr.fit_map(pr.Model(pr.Network((5,))), *WAVE, seed=s, n_jobs=n) for s, n in ((3, 1), (3, 2), (4, 2))
    )
    assert np.array_equal(one.parameters, two.parameters)
    assert not np.array_equal(one.parameters, other.parameters)


def test_the_fixed_model_has_the_same_mode():
    fit = pr.fit_map(pr.Model(pr.Network((6,), "tanh"), pr.Gaussian(per_input=True)), *table(80), seed=0)
    again = pr.from_weights(fit.model, *table(80), fit.weights, fit.biases)
    assert not again.learned
    assert again.converged
    assert again.objective == pytest.approx(fit.objective)


def test_a_network_too_large_for_a_dense_curvature_converges():
    X, y = table(60, 40)
    fit = pr.fit_map(pr.Model(pr.Network((40,), "identity"), pr.L2(3), scaling="none"), X, y, seed=0, starts=2)
    # Two linear layers under L2 are a linear model under the norm penalty 2·λ·‖w‖, whose mode is known to be
    # stationary: the residuals' pull equals λ along the direction of w.
    w = (fit.weights[0] @ fit.weights[1])[:, 0]
    assert fit.converged
    np.testing.assert_allclose(X.T @ (y - fit.predict(X)), 3 * w / np.linalg.norm(w), atol=0.02)


@pytest.mark.parametrize("width", [4, 8])
@pytest.mark.parametrize("seed", range(3))
def test_varying_noise_does_not_collapse_onto_one_row(seed, width):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 2))
    y = X[:, 0] + rng.normal(size=600)
    fit = pr.fit_map(pr.Model(pr.Network((width,)), likelihood=pr.VaryingNoise()), X[:100], y[:100], seed=0)
    assert fit.converged
    assert fit.log_score(X[100:], y[100:]).mean() > -1.8  # the true model scores -1.42


def test_a_spike_in_varying_noise_is_no_mode():
    x, y = np.arange(20.0), np.random.default_rng(0).normal(size=20)
    model = pr.Model(pr.Network((1,)), pr.Gaussian(100), likelihood=pr.VaryingNoise(), scaling="none")
    fit = pr.from_weights(model, x, y, [[[50.0]], [[0.0, 10.0]]], [[-25.0], [y[0], -10.0]])
    assert not fit.converged
    assert "collapses" in fit.notes[0]


def test_dead_nodes_with_flat_biases_do_not_hide_a_mode():
    X, y = (stats.zscore(part) for part in pr.datasets.wave())
    model = pr.Model(pr.Network((10, 10, 10)), pr.L2(0.1), pr.Flat(), likelihood=pr.GaussianNoise(1), scaling="none")
    fit = pr.fit_map(model, X, y, seed=0, starts=20)
    problem = bind(model, X, y)
    further = optimize.minimize(
        lambda theta: sum(problem.losses(theta, np.empty(0))), fit.parameters, method="L-BFGS-B"
    )
    assert min(fit.live_nodes) < 10 and fit.converged
    assert fit.objective - further.fun < 2e-3


@pytest.mark.parametrize("prior", [pr.Gaussian(), pr.L2(1)], ids=repr)
def test_a_small_budget_bounds_every_stage_on_a_long_table(prior, monkeypatch):
    descend, asked = Objective.descend, []
    monkeypatch.setattr(Objective, "descend", lambda *given: asked.append(given[2]) or descend(*given))
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * np.random.default_rng(1).normal(size=30_000)
    with pytest.warns(pr.ConvergenceWarning, match="Raise `budget`"):
        fit = pr.fit_map(pr.Model(prior=prior), X, y, budget=0.02, seed=0, n_jobs=1)
    assert sum(asked) < 3000
    assert np.std(fit.predict(X) - y) < 0.35
