"""A user's prior that couples terms, against closed forms, optimality conditions and SciPy."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import optimize

import priorreg as pr
from priorreg.model.problem import bind
from samples import Student, assert_moments, linear, table


@dataclass(frozen=True)
class RandomWalk(pr.Prior):
    step: float

    def log_density(self, theta, xp=np):
        return -0.5 * (theta[1:] - theta[:-1]) ** 2 / self.step**2


@dataclass(frozen=True)
class NearTheirMean(pr.Prior):
    """It has one term for each parameter, as an independent prior would."""

    def log_density(self, theta, xp=np):
        return -8 * (theta - theta.mean()) ** 2 - 0.05 * theta**2


@dataclass(frozen=True)
class Pairs(pr.Prior):
    """A group lasso on neighbouring weights."""

    rate: float

    def log_density(self, theta, xp=np):
        return -self.rate * xp.sqrt((theta.reshape((-1, 2)) ** 2).sum(axis=1))

    def proximal(self, point, step):
        pairs = point.reshape(-1, 2)
        norms = np.linalg.norm(pairs, axis=1, keepdims=True)
        return (pairs * np.maximum(1 - step * self.rate / np.maximum(norms, 1e-300), 0)).reshape(point.shape)


DIFFERENCES = np.diff(np.eye(6), axis=0)
PRECISIONS = {RandomWalk(0.1): 100 * DIFFERENCES.T @ DIFFERENCES, NearTheirMean(): 16.1 * np.eye(6) - 16 / 6}


def test_coupling_is_found_from_the_density():
    assert [prior.couples_terms((5, 2)) for prior in (*PRECISIONS, Pairs(1), Student(), pr.L1(1))] == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("prior", PRECISIONS, ids=repr)
def test_quadratic_priors_give_the_closed_form(prior):
    (X, y), precision = table(40, 6), PRECISIONS[prior]
    model, mode = linear(prior, 1.0, bias=False), np.linalg.solve(X.T @ X + precision, X.T @ y)
    fit = pr.fit_map(model, X, y)
    np.testing.assert_allclose(fit.weights[0][:, 0], mode, atol=1e-6)
    assert fit.converged and fit.n_effective == pytest.approx(
        np.trace(np.linalg.solve(X.T @ X + precision, X.T @ X)), rel=1e-4
    )
    np.testing.assert_allclose(pr.train(model, X, y, seed=0).weights[0][:, 0], mode, atol=1e-3)
    np.testing.assert_allclose(
        prior.proximal(mode[:, None], 0.1)[:, 0], np.linalg.solve(np.eye(6) + 0.1 * precision, mode), atol=1e-6
    )


def test_the_posterior_and_the_report_follow(tmp_path):
    (X, y), prior = table(40, 6), RandomWalk(0.1)
    result = pr.compare(
        linear(prior, 1.0, bias=False), X, y, test=table(20, 6, seed=1), chains=2, draws=300, n_jobs=1, seed=0
    )
    covariance = np.linalg.inv(X.T @ X + PRECISIONS[prior])
    assert_moments(result.posterior.weights[0][..., 0], covariance @ X.T @ y, np.sqrt(np.diag(covariance)))
    result.save_report(tmp_path / "report.html")
    assert "No function can be drawn" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "fitter", [pr.fit_map, lambda *given: pr.train(*given, steps=3000, seed=0)], ids=["search", "gd"]
)
def test_its_own_proximal_step_gives_whole_groups_of_zeros(fitter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 6))
    y = X @ [2, -1, 0, 0, 0.5, 0.05] + rng.normal(size=60)
    fit = fitter(linear(Pairs(20), 1.0, bias=False), X, y)
    pairs, slopes = fit.weights[0].reshape(-1, 2), ((y - fit.predict(X)) @ X).reshape(-1, 2)
    assert fit.converged and pairs.any(axis=1).tolist() == [True, False, True] and np.linalg.norm(slopes[1]) < 20
    np.testing.assert_allclose(
        slopes[::2], 20 * pairs[::2] / np.linalg.norm(pairs[::2], axis=1, keepdims=True), atol=1e-4
    )


def test_a_networks_mode_is_one_that_scipy_cannot_improve():
    X, y = table(40, 2)
    model = pr.Model(pr.Network((3,)), NearTheirMean(), likelihood=pr.GaussianNoise(0.5))
    fit, problem = pr.fit_map(model, X, y, seed=0, starts=4), bind(model, X, y)
    best = optimize.minimize(lambda theta: sum(problem.losses(theta, np.empty(0))), fit.parameters)
    assert fit.converged and best.fun > fit.objective - 1e-6
