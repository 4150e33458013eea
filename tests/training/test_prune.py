import numpy as np
import pytest

import priorreg as pr
from priorreg.datasets import wave

rng = np.random.default_rng(0)
X, FRESH = rng.normal(size=(2, 50, 2))
y = X[:, 0] + rng.normal(size=50)


def given(function, edit, prior=None, inputs=X, **more):
    sizes, draws = (2, *function.hidden, 1), np.random.default_rng(1)
    weights = [draws.uniform(0.5, 1, shape) for shape in zip(sizes, sizes[1:], strict=False)]
    biases = [draws.uniform(0.5, 1, width) for width in sizes[1:]]
    edit(weights)
    return pr.from_weights(pr.Model(function, prior or pr.L2(0.1), **more), inputs, y, weights, biases)


def test_the_best_l1_mode_of_the_wave_needs_three_nodes():
    function, prior = pr.Network((8,), "centered_sigmoid"), pr.L1(1.45)
    fit = pr.fit_map(pr.Model(function, prior, intercept_prior=prior, scaling="robust"), *wave(), seed=0)
    pruned = pr.prune(fit, *wave())
    assert pruned.model.function.hidden == (3,) and pruned.converged
    assert pruned.objective == pytest.approx(420.211, abs=0.01)
    np.testing.assert_allclose(pruned.predict(np.arange(100)), fit.predict(np.arange(100)))


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "relu"])
def test_constant_nodes_fold_into_biases_and_deaths_cascade(activation):
    def edit(weights):
        weights[0][:, 0] = 0  # a constant node, which alone feeds node 1 of the next layer
        weights[1][1:, 1] = 0
        weights[2][2] = 0  # an unread node, which alone reads node 3 of the layer before
        weights[1][3, :2] = 0

    fit = given(pr.Network((4, 3), activation), edit)
    before = fit.parameters.copy()
    pruned = pr.prune(fit, X, y)
    assert pruned.model.function.hidden == (2, 1)
    np.testing.assert_allclose(pruned.predict(FRESH), fit.predict(FRESH))
    np.testing.assert_array_equal(fit.parameters, before)


def test_small_weights_that_matter_stay():
    def edit(weights):
        weights[0][:, 0], weights[0][:, 1] = 0.005, 0

    fit = given(pr.Network((3,), "tanh"), edit, inputs=100 * X, scaling="none")
    pruned = pr.prune(fit, 100 * X, y)
    assert fit.live_nodes == [1] and pruned.model.function.hidden == (2,)
    np.testing.assert_allclose(pruned.predict(100 * FRESH), fit.predict(100 * FRESH))


def test_a_constant_node_stays_where_there_is_no_bias_to_take_it():
    fit = given(pr.Network((2,), "sigmoid", bias=False), lambda weights: weights[0][:, 0].fill(0))
    assert pr.prune(fit, X, y) is fit


def test_per_term_priors_are_cut_with_their_terms():
    prior = [pr.L2([[1, 2, 3], [4, 5, 6]]), pr.L2([7, 8, 9])]
    fit = given(pr.Network((3,), "tanh"), lambda weights: weights[1][1].fill(0), prior, bias_prior=pr.L2([1, 2, 3]))
    model = pr.prune(fit, X, y).model
    np.testing.assert_array_equal(model.prior[0].sd, np.array(fit.model.prior[0].sd)[:, [0, 2]])
    np.testing.assert_array_equal(model.bias_prior_of(0).sd, np.array(fit.model.bias_prior_of(0).sd)[[0, 2]])


def test_a_wholly_dead_classifier_keeps_one_idle_node():
    labels = np.arange(50) % 3
    fit = pr.fit_map(pr.Model(pr.Network((4,), "tanh"), pr.L1(1000), likelihood=pr.Categorical()), X, labels, starts=2)
    pruned = pr.prune(fit, X, labels)
    assert pruned.model.function.hidden == (1,)
    np.testing.assert_allclose(pruned.predict(FRESH[:1])[0], np.bincount(labels) / 50, atol=1e-4)


def test_other_rows_and_posteriors_are_refused():
    with pytest.raises(pr.InputError, match="other rows"):
        pr.prune(given(pr.Network((2,), "tanh"), lambda weights: None), FRESH, y)
    with pytest.raises(pr.InputError, match="give a MapFit"):
        pr.prune(pr.sample_posterior(pr.Model(pr.Network(()), pr.L2(1)), X, y, seed=0), X, y)
