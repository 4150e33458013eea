"""The horseshoe on sparse problems, and the advice that leads to it."""

import numpy as np
import pytest
from sklearn.linear_model import LassoCV

import priorreg as pr
from samples import sparse_table

LINEAR = pr.Network(())
HORSESHOE = pr.Model(LINEAR, pr.Horseshoe())
pytestmark = pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")


def test_both_fits_beat_the_lasso_and_the_intervals_cover_real_effects():
    errors, covered = [], []
    for seed in range(12):
        X, y, effects = sparse_table(80, 300, seed)
        posterior = pr.sample_posterior(HORSESHOE, X, y, chains=1, draws=200, tune=50, seed=seed)
        draws = np.array(list(posterior.coefficients.values())).reshape(300, -1)
        mode = list(pr.fit_map(HORSESHOE, X, y).coefficients.values())
        found = draws.mean(axis=1), mode, LassoCV(eps=0.02, cv=3).fit(X, y).coef_
        errors.append(np.linalg.norm(found - effects, axis=1))
        low, high = np.quantile(draws, [0.05, 0.95], axis=1)
        covered += list(((low < effects) & (effects < high))[effects != 0])
    of_posterior, of_mode, of_lasso = np.mean(errors, axis=0)
    assert max(of_posterior, of_mode) < 0.75 * of_lasso and np.mean(covered) >= 0.8


def test_the_evidence_sets_scales_that_the_posterior_believes(tmp_path):
    X, y, _ = sparse_table(60, 150)
    pr.save(pr.compare(HORSESHOE, X[:50], y[:50], test=(X[50:], y[50:]), draws=200, seed=0), tmp_path / "c.nc")
    result = pr.load(tmp_path / "c.nc")
    for name in ("noise_sd", "weights_0_scale"):
        low, high = np.quantile(result.posterior.learned[name], [0.025, 0.975])
        assert low < result.map_fit.learned[name] < high
    assert result.map_fit.converged and "Horseshoe()" in str(result)
    again = pr.fit_map(result.map_fit.model, X[:50], y[:50])
    np.testing.assert_allclose(again.parameters, result.map_fit.parameters, atol=1e-9)


def test_a_sweep_varies_the_guess():
    swept = pr.sweep(HORSESHOE, *sparse_table(40, 60)[:2], values=3, folds=2, posterior=False, seed=0)
    assert [model.prior.expected for model in swept.models] == swept.values.tolist()
    assert not swept.larger_is_stronger and swept.converged.all()


def test_a_network_finds_its_inputs():
    X = (rng := np.random.default_rng(0)).normal(size=(100, 8))
    y = np.tanh(2 * X[:, 0]) - np.tanh(X[:, 1]) + 0.1 * rng.normal(size=100)
    model = pr.Model(pr.Network((3,), "tanh"), pr.Horseshoe())
    posterior = pr.sample_posterior(model, X, y, chains=2, draws=50, tune=100, max_depth=6, seed=0)
    assert posterior.route == "kernel"
    for fit in (pr.fit_map(model, X, y, seed=0, budget=0.2), posterior):
        assert np.abs(fit.predict(X * (np.arange(8) < 2)) - fit.predict(X)).std() < 0.03 < fit.predict(X).std() / 10


@pytest.mark.parametrize(("shape", "is_named"), [((80, 400), True), ((300, 10), False)], ids=["wide", "tall"])
def test_the_verdict_names_it_where_the_lasso_posterior_over_shrinks(shape, is_named):
    X, y, _ = sparse_table(*shape)
    result = pr.compare(pr.Model(LINEAR, pr.L1(10)), X[20:], y[20:], test=(X[:20], y[:20]), draws=100, seed=0)
    assert any(finding.code == "over_shrinks" for finding in result.prior_findings) == is_named
    assert ("Horseshoe()" in str(result).partition("Model")[0]) == is_named
