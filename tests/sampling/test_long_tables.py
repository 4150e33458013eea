import dataclasses

import numpy as np
import pytest
from scipy import optimize

import priorreg as pr
from priorreg.kernel.target import Parametrisation, Target
from priorreg.model.problem import bind
from priorreg.sampling.parametrise import whiten_inputs
from priorreg.training.minibatch import descend_in_batches

pytestmark = pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")


def correlated(n_rows):
    """Columns with a correlation of 0.998, the true mean, and a target with a noise sd of 0.3."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(n_rows, 5))
    truth = np.cos(2 * Z[:, 0]) + Z[:, 1] * Z[:, 2]
    return Z + 10 * Z.sum(axis=1, keepdims=True), truth, truth + 0.3 * rng.normal(size=n_rows)


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ({}, lambda X: X),
        ({}, lambda X: np.column_stack([X, X[:, 0], np.ones(len(X))])),
        ({"scaling": "none", "prior": pr.Gaussian(30)}, lambda X: 50 * X + 100),
        ({"prior": pr.Laplace(), "likelihood": pr.StudentNoise(df=30)}, lambda X: X),
    ],
    ids=["plain", "copied and constant columns", "unscaled", "laplace"],
)
def test_mini_batches_find_a_function_of_correlated_columns(options, change):
    X, truth, y = correlated(6000)
    problem = bind(pr.Model(**options), change(X), y)
    theta, log_scales, _ = descend_in_batches(problem, np.random.default_rng(0), 0.5)
    predicted = problem.design.unscale_target(problem.design.outputs(theta, problem.X)[:, 0])
    assert np.std(predicted - truth) < 0.1
    assert problem.learned(log_scales)["noise_sd"] == pytest.approx(0.3, abs=0.015)


def test_the_posterior_of_a_long_table_finds_its_noise_sd():
    X, truth, y = correlated(6000)
    found = pr.sample_posterior(pr.Model(), X, y, seed=0, chains=2, budget=0.06)
    assert found.noise_sd.mean() == pytest.approx(0.3, abs=0.01)
    assert np.std(found.predict(X) - truth) < 0.07


@pytest.mark.parametrize("function", [pr.Network((5,)), pr.Network((4, 3), bias=False)])
def test_whitening_the_inputs_changes_only_the_coordinates(function):
    X, _, y = correlated(200)
    problem, rng = bind(pr.Model(function), X, y), np.random.default_rng(0)
    theta, log_scales = rng.normal(size=problem.n_parameters), problem.typical_log_scales
    how = dataclasses.replace(whiten_inputs(problem, log_scales), dtype=np.float64)
    whitened, plain = Target(problem, how), Target(problem, Parametrisation(collapse=how.collapse))
    position = whitened.position(theta, log_scales)
    value, gradient = whitened.log_density(position)
    assert value == pytest.approx(plain.log_density(plain.position(theta, log_scales))[0])
    slopes = optimize.approx_fprime(position, lambda at: whitened.log_density(at)[0], 1e-6)
    np.testing.assert_allclose(gradient, slopes, rtol=1e-3, atol=1e-3)
