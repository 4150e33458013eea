"""Tables with more columns than rows: right answers, in memory that goes with the table."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import priorreg as pr
from samples import assert_moments, linear, sparse_table

X, Y, _ = sparse_table(30, 400)


@pytest.mark.parametrize(("l1", "l2"), [(20, 0), (0.2, 0), (2, 30)])
def test_modes_match_scikit_learn(l1, l2):
    alpha, ratio = (l1 / 2 + l2) / 30, l1 / (l1 + 2 * l2)
    peer = linear_model.ElasticNet(alpha, l1_ratio=ratio, tol=1e-13, max_iter=10**6).fit(X, Y)
    np.testing.assert_allclose(pr.fit_map(linear(pr.L1L2(l1, l2)), X, Y).weights[0][:, 0], peer.coef_, atol=1e-7)


@pytest.mark.parametrize("prior", [pr.L1(1), pr.L2(1), pr.Uniform(-1, 1)], ids=repr)
def test_a_sweep_holds_the_mode_at_each_value(prior):
    swept = pr.sweep(linear(prior), X, Y, values=[0.01, 0.03, 5], folds=0, posterior=False)
    for parameters, model in zip(swept.parameters, swept.models, strict=True):
        np.testing.assert_allclose(X @ parameters[:-1] + parameters[-1], pr.fit_map(model, X, Y).predict(X), atol=1e-4)


@pytest.mark.parametrize("prior", [pr.L2(2), pr.Gaussian(0.3)], ids=repr)
def test_exact_draws_keep_the_prior_where_the_rows_say_nothing(prior):
    rows, y = X[:5, :20], Y[:5]
    model = linear(prior, pr.LogNormal(0.6, 1e-4), bias=False)
    variance = 0.6**2 / 2 if prior.is_strength else 0.3**2
    covariance = np.linalg.inv(rows.T @ rows / 0.6**2 + np.eye(20) / variance)
    posterior = pr.sample_posterior(model, rows, y, seed=0)
    assert posterior.route == "exact"
    assert_moments(posterior.parameters, covariance @ rows.T @ y / 0.6**2, np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize("prior", [pr.L1(5), pr.L2(50), pr.Gaussian(), pr.Horseshoe()], ids=repr)
@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
def test_no_matrix_is_columns_by_columns(prior):
    rows, y, _ = sparse_table(10, 6000)
    model = pr.Model(pr.Network(()), prior)
    pr.sample_posterior(model, X, Y, chains=1, draws=2, tune=2), pr.fit_map(model, X, Y)  # so that all is imported
    tracemalloc.start()
    try:
        assert pr.fit_map(model, rows, y).converged
        pr.sample_posterior(model, rows, y, chains=1, draws=5, tune=5, seed=0)
        assert tracemalloc.get_traced_memory()[1] < 8 * 6000**2 / 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_matrices_fit_and_predict_as_dense_ones(kind):
    rows, model = X * (X > 1), pr.Model(pr.Network(()), pr.L1(5))
    found = pr.fit_map(model, kind(rows), Y).predict(kind(rows))
    np.testing.assert_allclose(found, pr.fit_map(model, rows, Y).predict(rows))
