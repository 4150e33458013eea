import _thread
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import priorreg as pr
from priorreg.sampling import hmc, kernel_route, parametrise
from samples import assert_moments, linear, table, wave_model

pytestmark = pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
WAVE = pr.datasets.wave()


@pytest.fixture(scope="module")
def posterior():
    return pr.sample_posterior(wave_model(pr.L2(0.1)), *WAVE, seed=0, n_jobs=1)


def test_results_have_the_promised_shapes(posterior):
    lead = (4, posterior.n_draws)
    assert [weights.shape for weights in posterior.weights] == [(*lead, 1, 8), (*lead, 8, 1)]
    assert [biases.shape for biases in posterior.biases] == [(*lead, 8), (*lead, 1)]
    assert posterior.noise_sd.shape == lead
    assert posterior.draws(WAVE[0]).shape == (*lead, 100)


def test_predictions_match_a_plain_computation(posterior):
    X, y = pr.datasets.simulate_wave(1500, seed=1)
    (w0, w1), (b0, b1), design = posterior.weights, posterior.biases, posterior.design
    hidden = stats.logistic.cdf(design.basis.transform(X) @ w0 + b0[:, :, None]) - 0.5
    means = ((hidden @ w1)[..., 0] + b1) * design.target_scale + design.target_centre
    np.testing.assert_allclose(posterior.draws(X), means, rtol=1e-10)
    np.testing.assert_allclose(posterior.predict(X), means.mean(axis=(0, 1)))
    mixture = stats.norm(means, posterior.noise_sd[..., None])
    np.testing.assert_allclose(posterior.log_score(X, y), np.log(mixture.pdf(y).mean(axis=(0, 1))))
    np.testing.assert_allclose(posterior.cdf(X, y), mixture.cdf(y).mean(axis=(0, 1)))
    for end, level in zip(posterior.interval(X, 0.8), (0.1, 0.9), strict=True):
        np.testing.assert_allclose(mixture.cdf(end).mean(axis=(0, 1)), level, atol=1e-5)


def test_arviz_reads_the_draws(posterior):
    import arviz

    summary = arviz.summary(posterior.to_arviz(), var_names=["noise_sd"])
    assert float(summary["mean"].iloc[0]) == pytest.approx(posterior.noise_sd.mean(), abs=0.06)


def test_a_seed_repeats_on_any_number_of_cores(posterior):
    same, other = (pr.sample_posterior(posterior.model, *WAVE, seed=seed, n_jobs=2) for seed in (0, 1))
    assert np.array_equal(same.parameters, posterior.parameters)
    assert not np.array_equal(other.parameters[:, 0], posterior.parameters[:, 0])


def test_sampling_stops_when_it_has_enough_or_the_budget_ends(posterior):
    assert posterior.diagnostics.status == "converged"
    assert posterior.diagnostics.ess >= 400
    assert posterior.work < 0.2
    with pytest.warns(pr.ConvergenceWarning, match="budget"):
        short = pr.sample_posterior(pr.Model(pr.Network((8,))), *WAVE, seed=0, budget=0.002)
    assert short.diagnostics.status == "approximate"
    assert short.work < 0.003


def test_short_trajectories_draw_what_full_ones_do_with_fewer_gradients():
    model, rows = pr.Model(pr.Network((8,), "centered_sigmoid"), pr.Gaussian(3)), WAVE[0][::20]
    short, full = (pr.sample_posterior(model, *WAVE, seed=0, draws=1000, max_depth=depth) for depth in (None, 10))
    assert short.diagnostics.status == "converged"
    assert short.diagnostics.ess / short.work > 1.3 * full.diagnostics.ess / full.work
    draws = full.draws(rows)
    spread = draws.std(axis=(0, 1))
    assert_moments(short.draws(rows), draws.mean(axis=(0, 1)), spread, slack=spread / np.sqrt(2000))


@pytest.mark.parametrize("draws", [None, 400])
def test_trajectories_that_are_too_short_are_given_up(draws, monkeypatch):
    monkeypatch.setattr(hmc, "REACH", 1e-6)
    found = pr.sample_posterior(wave_model(pr.L2(0.1)), *WAVE, seed=0, draws=draws)
    assert found.diagnostics.status == "converged"
    assert found.sample_stats["n_steps"][:, -50:].mean() > 15
    assert draws in (None, found.n_draws)


def test_chains_that_are_centred_differently_agree_on_the_log_density(monkeypatch):
    shares = iter([0.2, 0.5, 0.8, 1.0])
    monkeypatch.setattr(parametrise, "_noncentring", lambda *_: np.array([0, 1, 1, 0]) * next(shares))
    X, y = table(30, 2, noise=5)
    found = pr.sample_posterior(pr.Model(pr.Network((3,)), pr.Gaussian(pr.LogNormal(0.2, 0.1))), X, y, seed=0, n_jobs=1)
    assert np.ptp(found.sample_stats["lp"].mean(axis=1)) < 1


@pytest.mark.parametrize("prior", [pr.Gaussian(), pr.Uniform(-8, 8)])
def test_varying_noise_does_not_excuse_a_fast_wiggle(prior):
    x = np.linspace(-1, 1, 300)
    truth = np.where(x > 0, np.sin(14 * x), 0)
    y = truth + 0.03 * np.random.default_rng(0).normal(size=300)
    model = pr.Model(pr.Network((8, 8)), prior, likelihood=pr.VaryingNoise())
    predicted = pr.sample_posterior(model, x, y, seed=0, budget=0.03).predict(x)
    assert np.sqrt(np.square(predicted - truth).mean()) < 0.03


def test_the_models_defaults_beat_the_articles_best_fit_on_the_wave():
    found = pr.sample_posterior(pr.Model(), *WAVE, seed=0)
    assert found.diagnostics.status == "converged"
    assert pr.datasets.wave_expected_mse(found.predict) <= 77.9


@pytest.mark.parametrize("case", ["low noise", "badly scaled", "very long"])
def test_single_precision_changes_no_answer(case, monkeypatch):
    X, y = table(100_000 if case == "very long" else 200, 2, noise=1e-6 if case == "low noise" else 0.5)
    X, y = (X + 1e6, y + 1e7) if case == "badly scaled" else (X, y)
    model = linear(pr.Gaussian(10), likelihood=pr.StudentNoise())
    found = pr.sample_posterior(model, X, y, seed=0, draws=400, tune=150)
    monkeypatch.setattr(kernel_route, "ROUNDING_AT_START", 0)
    wanted = pr.sample_posterior(model, X, y, seed=1, draws=400, tune=150)
    assert found.diagnostics.status == "converged"
    draws = wanted.draws(X[:3])
    spread = draws.std(axis=(0, 1))
    assert_moments(found.draws(X[:3]), draws.mean(axis=(0, 1)), spread, slack=spread / np.sqrt(600))


def test_ctrl_c_stops_the_chains():
    before = threading.active_count()

    def interrupt(label, share):
        if (label, share) == ("Sampling", 0):
            threading.Timer(0.5, _thread.interrupt_main).start()

    with pytest.raises(KeyboardInterrupt):
        pr.sample_posterior(wave_model(pr.L2(0.1)), *WAVE, seed=0, draws=1_000_000, progress=interrupt)
    deadline = time.monotonic() + 30
    while threading.active_count() > before and time.monotonic() < deadline:
        time.sleep(0.05)
    assert threading.active_count() <= before


def test_prior_draws_are_pinned_at_the_training_centre():
    X, y = table()
    before = pr.sample_prior(linear(pr.Gaussian(2)), X, y, draws=4000, seed=0)
    np.testing.assert_allclose(before.draws(X.mean(axis=0, keepdims=True)), y.mean())
    assert_moments(before.draws(X), y.mean(), 2 * np.linalg.norm(X - X.mean(axis=0), axis=1))
    with pytest.raises(ValueError, match="flat prior"):
        pr.sample_prior(linear(pr.Flat()), X, y)


def test_the_number_of_blas_threads_changes_nothing():
    from threadpoolctl import threadpool_limits

    def draws(n_threads):
        with threadpool_limits(n_threads):
            return pr.sample_posterior(pr.Model(pr.Network(()), pr.L2(1)), *table(3001, 131), seed=0).parameters

    assert np.array_equal(draws(1), draws(2))


def test_varying_noise_follows_the_motorcycle_data(data_dir):
    times, y = np.loadtxt(data_dir / "mcycle.csv", delimiter=",", skiprows=1).T
    model = pr.Model(pr.Network((8,)), likelihood=pr.VaryingNoise())
    for fit in (pr.fit_map(model, times, y, seed=0), pr.sample_posterior(model, times, y, seed=0, budget=0.03)):
        low, high = fit.interval(times)
        assert (high - low)[times < 14].mean() < (high - low)[(times > 20) & (times < 40)].mean() / 8
        assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.07)


@pytest.mark.parametrize("function", [pr.Network((2,)), pr.Splines(5)], ids=repr)
def test_chains_under_varying_noise_start_from_the_same_inputs_and_from_no_spike(function):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=80), "arm": rng.choice(["a", "b", "c"], 80)})
    y = 2 * X.x + 0.5 * rng.normal(size=80)
    X.loc[0, "x"] = np.nan  # its indicator can fit that one row exactly
    model = pr.Model(function, pr.Gaussian(1), likelihood=pr.VaryingNoise(), impute=True)
    posterior = pr.sample_posterior(model, X, y, seed=0, chains=2, draws=100, tune=100, max_depth=6)
    assert np.std((posterior.predict(X) - 2 * X.x)[1:]) < 0.3


def test_prior_draws_of_a_tied_elastic_net_follow_the_noise_sd():
    before = pr.sample_prior(linear(pr.L1L2(1e-6, 4), pr.LogNormal(1, 1)), *table(40, 20), draws=100, seed=0)
    standard = before.weights[0][..., 0] / before.noise_sd[..., None] * 2  # the L1 term is negligible
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.01


@pytest.mark.slow
def test_pymc_repeats_a_seed_inside_a_worker_process():
    from joblib import Parallel, delayed

    job = delayed(pr.sample_posterior)(
        linear(pr.Gaussian(1), 1), *table(), backend="pymc", chains=2, draws=20, tune=20, seed=0
    )
    assert np.array_equal(Parallel(2, backend="loky")([job])[0].parameters, job[0](*job[1], **job[2]).parameters)
