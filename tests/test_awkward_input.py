"""Awkward tables get a right answer or a clear error, by every kind of model."""

import subprocess
import sys

import numpy as np
import pytest

import priorreg as pr
from samples import linear, table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
QUICK = {"seed": 0, "draws": 100, "tune": 100, "chains": 2}
MODELS = {
    "ridge": pr.Model(pr.Network(()), pr.L2(1)),
    "lasso": pr.Model(pr.Network(()), pr.L1(1)),
    "learned": pr.Model(pr.Network(())),
    "network": pr.Model(pr.Network((3,))),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
X, Y = table(80, 3)


def judge(model, X, y, n_rows=40, **settings):
    result = pr.compare(model, X[:n_rows], y[:n_rows], test=(X[n_rows:], y[n_rows:]), **QUICK | settings)
    assert np.isfinite([result.gap, result.gap_error]).all()
    assert "failed" not in result.statuses
    assert result.map_fit.converged
    assert str(result)
    return result


def error(result, side="posterior"):
    return result.scores[side]["rmse"].value


@every_model
def test_two_rows_never_agree(model):
    assert judge(model, X, Y, n_rows=2).verdict != "agree"


@every_model
def test_more_columns_than_rows(model):
    assert judge(model, *table(60, 30), n_rows=10).width_ratio > 1.1


@every_model
def test_duplicate_and_collinear_columns(model):
    result = judge(model, np.c_[X, X[:, 0], X[:, 1] - X[:, 2]], Y)
    assert error(result) == pytest.approx(error(judge(model, X, Y)), rel=0.1)


@every_model
@pytest.mark.parametrize(("unit", "offset"), [(1e12, 0), (1e-12, 0), (1, 1e12)])
def test_huge_and_tiny_values(model, unit, offset):
    result, plain = judge(model, X * unit + offset, Y * unit + offset), judge(model, X, Y)
    assert error(result, "map") / unit == pytest.approx(error(plain, "map"), rel=0.01)
    assert error(result) / unit == pytest.approx(error(plain), rel=0.1)  # 200 draws on each side


@pytest.mark.parametrize("name", MODELS)
def test_a_noise_free_target(name):
    y = X @ [1.0, -2, 0.5]
    if name == "learned":
        with pytest.raises(pr.ImproperPosteriorError, match="exact linear function"):
            judge(MODELS[name], X, y)
        np.testing.assert_allclose(pr.fit_map(MODELS[name], X, y).predict(X), y, atol=1e-8)
    else:
        result = pr.compare(MODELS[name], X[:40], y[:40], test=(X[40:], y[40:]), **QUICK)
        assert max(error(result), error(result, "map")) < 0.1 * y.std()


@every_model
def test_one_huge_outlier_in_the_target(model):
    result = judge(model, X, np.r_[1e9, Y[1:]])
    assert result.map_fit.noise_sd > 1e6 or result.verdict != "agree"


@pytest.mark.parametrize("likelihood", [pr.StudentNoise(), pr.LaplaceNoise()], ids=repr)
@pytest.mark.parametrize("scaling", ["standard", "robust"])
def test_heavy_tails_ignore_one_huge_outlier(likelihood, scaling):
    model = linear(pr.Flat(), likelihood=likelihood, scaling=scaling)
    assert error(judge(model, X, np.r_[1e6, Y[1:]]), "map") < 1.3 * error(judge(model, X, Y), "map")


@every_model
def test_one_huge_outlier_in_a_test_row(model):
    result = judge(model, np.r_[X[:-1], [[1e9, 0, 0]]], Y)
    assert result.rows.gaps.argmax() == 39
    assert result.verdict != "agree"


@pytest.mark.parametrize("hidden", [(), (3,)])
def test_a_class_with_one_member(hidden):
    y = np.where(np.arange(40) == 7, "rare", np.where(Y[:40] > np.median(Y), "high", "low"))
    result = pr.compare(
        pr.Model(pr.Network(hidden), pr.Gaussian(1), likelihood=pr.Categorical()), X[:40], y, folds=2, **QUICK
    )
    assert 7 not in result.rows.labels
    assert 0 < result.posterior.predict(X)[:, 2].mean() < 0.1


@pytest.mark.parametrize("prior", [pr.Gaussian(), pr.L2(1e-3), pr.L1(0.1)], ids=repr)
def test_separable_classes(prior):
    result = judge(linear(prior, likelihood=pr.Categorical()), X, X[:, 0] > np.median(X[:, 0]))
    assert result.scores["posterior"]["error_rate"].value <= 0.1


@pytest.mark.parametrize("hidden", [(), (2,)])
@pytest.mark.parametrize("kind", [pr.L1, pr.L2])
def test_a_huge_strength_leaves_the_intercept(kind, hidden):
    result = judge(pr.Model(pr.Network(hidden), kind(1e9)), X, Y)
    np.testing.assert_allclose(result.rows.map.mean, Y[:40].mean(), atol=1e-5)
    np.testing.assert_allclose(result.rows.posterior.mean, Y[:40].mean(), atol=0.05 * Y.std())


@pytest.mark.parametrize("kind", [pr.L1, pr.L2])
def test_a_tiny_strength_is_least_squares(kind):
    flat = judge(pr.Model(pr.Network(()), pr.Flat()), X, Y)
    np.testing.assert_allclose(judge(pr.Model(pr.Network(()), kind(1e-12)), X, Y).rows.map.mean, flat.rows.map.mean)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is a Linux one")
def test_jobs_past_a_limit_are_refused_under_a_memory_cap():
    code = """
import resource, numpy as np, priorreg as pr, pytest
X, y = pr.datasets.wave()
pr.fit_map(pr.Model(pr.Network(()), pr.L2(1)), X, y), pr.compare, pr.sample_posterior
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28,) * 2)
for job in (
    lambda: pr.fit_map(pr.Model(), np.broadcast_to(1.0, (20_000_000, 2)), np.broadcast_to(1.0, 20_000_000)),
    lambda: pr.fit_map(pr.Model(), np.broadcast_to(1.0, (100_000, 6000)), np.arange(100_000.0)),
    lambda: pr.fit_map(pr.Model(pr.Polynomial(10**7)), X, y),
    lambda: pr.compare(pr.Model(pr.Network((10**5, 10**5))), X, y),
    lambda: pr.sample_posterior(pr.Model(), X, y, draws=10**9),
):
    with pytest.raises(pr.InputError, match="the limit is"):
        job()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
