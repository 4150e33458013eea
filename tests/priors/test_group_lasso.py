"""The group lasso against its optimality conditions, written out here, and against skglm."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import priorreg as pr
from priorreg.model.problem import bind
from samples import table

LINEAR = pr.Network(())


def factors(n_rows=120, seed=0):
    """One factor and one number that matter, and one of each that do not."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(list("pqrs"), n_rows) for name in ("real", "idle")})
    X = X.assign(x=rng.normal(size=n_rows), noise=rng.normal(size=n_rows))
    return X, X["real"].map({"p": -2, "q": 0, "r": 0, "s": 2}).to_numpy(float) + X["x"] + rng.normal(size=n_rows)


def kept_groups(model, X, y, strength):
    """The columns whose weights are not zero, once the optimality conditions hold to 1e-8."""
    fit, problem = pr.fit_map(model, X, y), bind(model, X, y)
    weights, outputs = fit.weights[0], problem.X @ fit.weights[0] + fit.biases[0]
    if fit.classes is None:
        misses = outputs - problem.y[:, None]
    elif len(fit.classes) == 2:
        misses = special.expit(outputs) - problem.y[:, None]
    else:
        misses = special.softmax(outputs, axis=1) - np.eye(3)[problem.y.astype(int)]
    gradient, kept = 2 * problem.X.T @ misses, set()
    assert fit.converged and np.abs(misses.sum(axis=0)).max() < 1e-8
    for (column,) in set(fit.design.input_sources):
        own = np.array([sources == {column} for sources in fit.design.input_sources])
        rate, norm = strength * np.sqrt(weights[own].size), np.linalg.norm(weights[own])
        if norm:
            np.testing.assert_allclose(gradient[own], -rate * weights[own] / norm, atol=1e-8, rtol=0)
            kept.add(column)
        else:
            assert np.linalg.norm(gradient[own]) <= rate
    return kept


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_factor_is_kept_or_dropped_whole(n_classes):
    X, y = factors()
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    model = pr.Model(LINEAR, pr.GroupL1(16), likelihood=pr.Categorical() if n_classes else pr.GaussianNoise())
    assert kept_groups(model, X, y, 16) == {0, 2}


@pytest.mark.parametrize(("n_columns", "strength"), [(5, 12), (80, 12), (80, 0.1)])
def test_a_spline_is_kept_or_dropped_whole(n_columns, strength):
    X = (rng := np.random.default_rng(0)).uniform(-2, 2, (100, n_columns))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=100)
    kept = kept_groups(pr.Model(pr.Splines(), pr.GroupL1(strength)), X, y, strength)
    assert kept == {0, 1} if strength > 1 else 2 < len(kept) < n_columns


def test_it_matches_skglm(data_dir):
    skglm = pytest.importorskip("skglm")
    rows = pd.read_csv(data_dir / "applied/birthwt.csv")
    X, y = rows.drop(columns="lwt"), rows["lwt"]
    for strength in (2, 15, 40):
        fit, problem = pr.fit_map(model := pr.Model(LINEAR, pr.GroupL1(strength)), X, y), bind(model, X, y)
        sizes = np.bincount([column for (column,) in fit.design.input_sources])
        peer = skglm.GroupLasso(sizes.tolist(), strength / (2 * len(y)), np.sqrt(sizes), tol=1e-13, max_iter=500)
        np.testing.assert_allclose(fit.weights[0][:, 0], peer.fit(problem.X, problem.y).coef_, atol=1e-8)


def test_a_network_drops_inputs_and_nodes_and_prunes_to_a_mode():
    X = (rng := np.random.default_rng(0)).normal(size=(600, 5))
    y = np.tanh(2 * X[:, 0]) - np.tanh(X[:, 1]) + 0.05 * rng.normal(size=600)
    fit = pr.fit_map(pr.Model(pr.Network((8,), "tanh"), pr.GroupL1(4)), X, y, seed=0, starts=4)
    kept = fit.weights[0].any(axis=1)
    assert fit.converged and kept[:2].all() and kept[2:].sum() <= 1 and np.count_nonzero(fit.weights[1]) == 2
    assert np.abs(fit.subgradient).max() < 1e-3
    pruned = pr.prune(fit, X, y)
    assert pruned.converged and pruned.design.sizes[1] < 8


@pytest.mark.parametrize("method", ["momentum", "adam"])
def test_the_trainer_finds_the_same_zeros(method):
    model, rows = pr.Model(LINEAR, pr.GroupL1(16)), factors()
    trained, mode = pr.train(model, *rows, method=method, seed=0), pr.fit_map(model, *rows)
    np.testing.assert_array_equal(trained.parameters[:-1] == 0, mode.parameters[:-1] == 0)
    np.testing.assert_allclose(trained.parameters, mode.parameters, atol=5e-3)


def test_a_sweep_holds_the_mode_at_each_strength_and_survives_saving(tmp_path):
    rows = factors()
    pr.save(pr.sweep(pr.Model(LINEAR, pr.GroupL1(1)), *rows, values=6, posterior=False, seed=0), tmp_path / "s.nc")
    swept = pr.load(tmp_path / "s.nc")
    modes = [pr.fit_map(model, *rows).parameters for model in swept.models]
    np.testing.assert_allclose(swept.parameters, modes, atol=1e-5)
    assert swept.parameters[0, :-1].all() and not swept.parameters[-1, :-1].any()


def test_a_fit_writes_out_a_prior_with_the_same_mode(tmp_path):
    rows = factors()
    pr.save(pr.fit_map(pr.Model(LINEAR, {"x": pr.Flat(), ...: pr.GroupL1(16)}), *rows), tmp_path / "f.nc")
    fit = pr.load(tmp_path / "f.nc")
    np.testing.assert_allclose(pr.fit_map(fit.model, *rows).parameters, fit.parameters, atol=1e-9)


def test_the_evidence_bounds_the_marginal_likelihood_closely():
    X, y = table(12, 1)
    model = pr.Model(pr.Polynomial(3), pr.GroupLaplace(0.5), intercept_prior=pr.Gaussian(1e-6))
    fit = pr.fit_map(model, X, y)
    draws = pr.sample_prior(fit.model, X, y, draws=200_000, seed=0).log_likelihood(X, y).sum(axis=-1)
    assert 0 < special.logsumexp(draws) - np.log(draws.size) - fit.log_evidence < 0.5


def test_the_proximal_step_takes_unequal_steps():
    prior, steps = pr.GroupLaplace(0.8), np.array([0.1, 0.5, 2.0])
    points = np.array([[1.0, -2, 0.5], [0.1, 0.2, -1], [0, 3, 0]])
    for point, found in zip(points, prior.proximal(points, steps), strict=True):
        best = optimize.minimize(
            lambda x, point=point: 3**0.5 * np.linalg.norm(x) / 0.8 + ((x - point) ** 2 / steps).sum() / 2,
            point,
            method="Nelder-Mead",
            tol=1e-12,
        )
        np.testing.assert_allclose(found, best.x, atol=1e-5)


def test_draws_of_a_group_have_gamma_norms():
    norms = np.linalg.norm(pr.GroupLaplace(0.8).draw(np.random.default_rng(0), (2000, 2, 3)), axis=-1)
    assert stats.kstest(norms.ravel(), stats.gamma(3, scale=0.8 / 3**0.5).cdf).pvalue > 0.01
