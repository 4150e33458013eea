"""A collapsed layer's moments in single precision."""

import numpy as np
import pytest

import priorreg as pr
from priorreg.kernel.target import Parametrisation, Target
from priorreg.model.problem import bind


@pytest.mark.parametrize("n_rows", [70, 1000, 5000])
def test_nearly_linear_nodes_under_a_wide_prior_keep_their_digits(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    model = pr.Model(pr.Network((32,)), [pr.Gaussian(0.1), pr.Gaussian(30)], likelihood=pr.GaussianNoise(0.2))
    problem = bind(model, X, X[:, 0] * X[:, 1] + 0.2 * rng.normal(size=n_rows))
    single, double = (Target(problem, Parametrisation(dtype, True)) for dtype in (np.float32, np.float64))
    for position in 0.1 * rng.normal(size=(5, single.n_dim)):
        assert single.log_density(position)[0] == pytest.approx(double.log_density(position)[0], abs=1e-4 * n_rows)
