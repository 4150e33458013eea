"""Splines under the smoothness prior, against SciPy, mgcv, closed forms and PyMC."""

import json

import numpy as np
import pandas as pd
import pytest
from model.test_one_density import assert_one_density
from scipy import integrate
from scipy.interpolate import make_smoothing_spline

import priorreg as pr
from priorreg import plots
from priorreg.model.problem import bind


def patients(n=160):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 80, n), "dose": rng.lognormal(size=n), "mass": rng.normal(size=n)})
    X = X.assign(treated=rng.integers(2, size=n), site=rng.choice(list("ABCDE"), n))
    signal = np.sin(X.age / 8) + np.tanh(X.dose - 1) + 0.4 * X.mass + 0.5 * X.treated + 0.5 * (X.site == "B")
    return X, (signal + 0.3 * rng.normal(size=n)).to_numpy(), signal.to_numpy()


@pytest.mark.parametrize(("n", "strength", "weighted"), [(6, 0.3, False), (200, 2.0, False), (40, 0.05, True)])
def test_a_knot_at_every_point_gives_the_smoothing_spline(n, strength, weighted):
    rng = np.random.default_rng(0)
    x, weights = np.sort(rng.uniform(0, 10, n)), rng.uniform(0.2, 3, n) if weighted else None
    y, grid = np.sin(x) + 0.3 * rng.normal(size=n), np.linspace(x[0], x[-1], 300)
    fit = pr.fit_map(pr.Model(pr.Splines(n), pr.Smooth(strength), scaling="none"), x, y, sample_weight=weights)
    wanted = make_smoothing_spline(x, y, weights, lam=strength)
    np.testing.assert_allclose(fit.predict(grid), wanted(grid), atol=1e-7)
    np.testing.assert_allclose(fit.predict([x[-1] + 50]), wanted(x[-1]) + 50 * wanted(x[-1], 1), atol=1e-5)
    assert fit.model.prior == pr.Smooth(strength)


def test_the_penalty_is_the_integral_on_standardised_data():
    X, y, _ = patients()
    x = X.dose.to_numpy()
    fit, grid = pr.fit_map(pr.Model(pr.Splines(), pr.Smooth(0.2)), x, y), np.linspace(x.min(), x.max(), 20_001)
    step = (grid[1] - grid[0]) / x.std()
    second = np.diff(fit.predict(grid) / y.std(), 2) / step**2
    assert fit.penalty == pytest.approx(0.2 * integrate.trapezoid(second**2, dx=step), rel=1e-2)


def test_learned_strengths_match_mgcv(data_dir):
    table = pd.read_csv(data_dir / "mcycle.csv")
    wanted = json.loads((data_dir / "applied" / "references.json").read_text())["mcycle"]
    model, X, y, errors = pr.Model(pr.Splines(20)), table.iloc[:, :1], table.iloc[:, 1], wanted["standard_errors"]
    fit, posterior = pr.fit_map(model, X, y), pr.sample_posterior(model, X, y, seed=0, n_jobs=1)
    for side in (fit, posterior):
        assert (np.abs(side.predict(wanted["times"]) - wanted["fitted"]) / errors).max() < 0.25
    np.testing.assert_allclose(posterior.draws(wanted["times"]).std(axis=(0, 1)), errors, rtol=0.2)
    assert fit.n_effective == pytest.approx(wanted["effective_parameters"], abs=0.1)
    assert fit.degrees_of_freedom == {"times": pytest.approx(wanted["effective_parameters"] - 1, abs=0.1)}


def test_straight_lines_and_linear_terms_are_free():
    X, y, _ = patients()
    stiff = pr.fit_map(pr.Model(pr.Splines(), pr.Smooth(1e13)), X, y)
    np.testing.assert_allclose(
        stiff.predict(X), pr.fit_map(pr.Model(pr.Network(()), pr.Flat()), X, y).predict(X), atol=1e-7
    )


def test_each_curve_learns_its_own_strength_and_the_fit_writes_them_out():
    X, y, _ = patients()
    X.loc[::20, "age"] = np.nan
    fit = pr.fit_map(pr.Model(pr.Splines(), {"site": pr.Gaussian()}, impute=True), X, y)
    assert set(fit.learned) == {"noise_sd", "site_scale", "age_scale", "dose_scale", "mass_scale"}
    age, _, mass, *_ = fit.model.prior[...].strength
    assert mass > 30 * age
    again = pr.fit_map(fit.model, X, y)
    assert not again.learned
    np.testing.assert_allclose(again.predict(X), fit.predict(X), atol=1e-8)


def test_whole_weights_are_repeated_rows():
    (X, y, _), repeats = patients(), np.arange(160) % 3 + 1
    model = pr.Model(pr.Splines(), pr.Smooth(0.1))
    repeated = pr.fit_map(model, X.iloc[np.repeat(np.arange(160), repeats)].reset_index(drop=True), y.repeat(repeats))
    np.testing.assert_allclose(
        pr.fit_map(model, X, y, sample_weight=repeats).predict(X), repeated.predict(X), atol=1e-8
    )


def test_a_varying_noise_does_not_collapse_onto_a_far_row():
    assert pr.fit_map(pr.Model(pr.Splines(), likelihood=pr.VaryingNoise()), *patients(300)[:2]).converged


@pytest.mark.parametrize("kind", ["counts", "two classes", "three classes"])
def test_curves_beat_lines_under_other_likelihoods(kind):
    (X, _, signal), rng = patients(900), np.random.default_rng(1)
    noisy = 2 * signal + rng.logistic(size=900)
    classes = np.array(list("abc"))[np.digitize(noisy, [0, 2] if kind == "three classes" else [1])]
    y, likelihood = (rng.poisson(np.exp(signal)), pr.Poisson()) if kind == "counts" else (classes, None)
    curved, straight = (
        pr.fit_map(pr.Model(function, likelihood=likelihood), X[:500], y[:500])
        for function in (pr.Splines(), pr.Network(()))
    )
    assert curved.converged
    assert (curved.log_score(X[500:], y[500:]) - straight.log_score(X[500:], y[500:])).mean() > 0.03


@pytest.mark.parametrize(
    "prior", [None, pr.Smooth(0.3), pr.Smooth(lines=pr.Laplace()), pr.L1(1), {"age": pr.Smooth(2), ...: pr.Gaussian()}]
)
def test_the_trainer_the_kernel_and_pymc_share_one_density(prior):
    X, y, _ = patients()
    assert_one_density(bind(pr.Model(pr.Splines(5), prior), X[["age"]], y))


def test_the_fast_route_draws_what_pymc_draws():
    X, y, _ = patients(60)
    model = pr.Model(pr.Splines(5))
    fast, slow = (
        pr.sample_posterior(model, X[["age"]], y, backend=backend, chains=2, draws=500, seed=0, n_jobs=1)
        for backend in ("auto", "pymc")
    )
    ours, theirs = (side.draws(X[["age"]][:8]).reshape(-1, 8) for side in (fast, slow))
    assert np.abs((ours.mean(axis=0) - theirs.mean(axis=0)) / theirs.std(axis=0)).max() < 0.25
    np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.15)


def test_a_sweep_runs_from_free_curves_to_straight_lines():
    X, y, _ = patients()
    found = pr.sweep(pr.Model(pr.Splines()), X[["age", "dose"]], y, posterior=False, seed=0, n_jobs=1)
    assert found.quantity == "strength"
    assert found.fits[0].n_effective > 18.5 and found.fits[-1].n_effective < 3.1
    assert "sd of age" in [text.get_text().strip() for text in plots.plot_sweep_paths(found).get_legend().get_texts()]


def test_a_comparison_is_saved_and_reported_by_its_curves(tmp_path):
    X, y, _ = patients()
    result = pr.compare(pr.Model(pr.Splines()), X[["age", "treated"]], y, folds=2, seed=0, n_jobs=1)
    pr.save(result, tmp_path / "result.nc")
    result, before = pr.load(tmp_path / "result.nc"), result
    np.testing.assert_array_equal(result.posterior.predict(X), before.posterior.predict(X))
    result.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("The curve of age", "Effective degrees of freedom", "drawn from the prior"))
    assert "age bend" not in page + str(result) + result.summary().to_string() and "treated" in str(result)
    grid, curve = next(line for line in plots.plot_curve(result).lines if line.get_label()[0] == "P").get_data()
    assert np.ptp(result.map_fit.predict(pd.DataFrame({"age": grid, "treated": 1})) - curve) < 1e-9
    assert np.interp(X.age, grid, curve).mean() == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pr.Splines(3), "Splines size"),
        (lambda: pr.Model(pr.Network(), pr.Smooth()), "curves of Splines"),
        (lambda: pr.Model(pr.Splines(), intercept_prior=pr.Smooth()), "intercept_prior"),
        (lambda: pr.fit_map(pr.Model(pr.Splines(), pr.Smooth([1, 2])), *patients()[:2]), "each of 5 columns"),
        (lambda: pr.fit_map(pr.Model(pr.Splines(10**5)), np.arange(10**5), np.arange(10**5) % 7), "fewer"),
    ],
)
def test_a_mistake_names_its_cause(make, cause):
    with pytest.raises(pr.InputError, match=cause):
        make()
