import numpy as np
import pytest
from sklearn.linear_model import Lasso

import priorreg as pr
from priorreg.model.problem import bind
from priorreg.training.descent import descend_problem
from samples import linear, table, wave_model

pytestmark = pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
X, Y = table()
ZERO = [np.zeros((3, 1))], [np.zeros(1)]


def test_one_step_is_gradient_descent_on_the_mean_loss_then_a_proximal_step():
    fit = pr.train(linear(pr.L2(4), sd=3), X, Y, steps=1, step_size=0.01, start=ZERO)
    np.testing.assert_allclose(fit.weights[0][:, 0], 0.01 * 2 * X.T @ Y / 40 / (1 + 0.01 * 2 * 4 / 40))
    np.testing.assert_allclose(fit.biases[0], 0.01 * 2 * Y.mean())
    assert fit.history["step"].tolist() == [0, 1]
    assert fit.history["loss"][0] == pytest.approx(np.mean(Y**2))
    assert fit.history["loss"][-1] + fit.history["penalty"][-1] == pytest.approx(fit.objective / 40)


@pytest.mark.parametrize("method", ["gd", "momentum", "adam"])
def test_every_rule_reaches_the_lasso_with_its_zeros(method):
    wanted = Lasso(0.3, tol=1e-12).fit(X, Y).coef_
    fit = pr.train(linear(pr.L1(24)), X, Y, method=method, steps=4000, schedule=pr.StepDecay(0.5, 1000), seed=0)
    assert fit.converged
    assert 0 in wanted
    np.testing.assert_allclose(fit.weights[0][:, 0], wanted, atol=1e-6)
    assert ((fit.weights[0][:, 0] == 0) == (wanted == 0)).all()


def test_a_box_is_met_exactly():
    model = linear(pr.Uniform(-0.2, 0.3))
    fit, wanted = pr.train(model, X, Y, steps=3000, seed=0), pr.fit_map(model, X, Y)
    np.testing.assert_allclose(fit.parameters, wanted.parameters, atol=1e-6)
    assert np.isin(fit.parameters, [-0.2, 0.3]).any()


def test_mini_batches_keep_the_penalty_at_its_full_data_weight():
    model = linear(pr.L2(30), scaling="standard")
    fit = pr.train(model, X, Y, batch_size=7, steps=6000, schedule=pr.StepDecay(0.5, 600), seed=0)
    np.testing.assert_allclose(fit.parameters, pr.fit_map(model, X, Y).parameters, atol=5e-3)


def test_a_step_of_a_tenth_suits_the_wave():
    best = pr.fit_map(wave_model(pr.L2(0.1)), *pr.datasets.wave(), seed=0)
    nudged = [1.2 * weights for weights in best.weights], best.biases
    fit = pr.train(best.given_model, *pr.datasets.wave(), step_size=0.1, steps=20_000, start=nudged)
    assert fit.objective == pytest.approx(399.948, abs=0.01)
    assert (np.diff(fit.history["loss"] + fit.history["penalty"]) < 1e-12).all()


def test_learned_values_match_the_search():
    fit, wanted = (fitter(pr.Model(pr.Network(())), X, Y, seed=0) for fitter in (pr.train, pr.fit_map))
    assert fit.converged
    assert (fit.noise_sd, fit.model.prior.sd) == pytest.approx((wanted.noise_sd, wanted.model.prior.sd), rel=1e-3)


def test_early_stopping_returns_the_best_validation_loss():
    A, b = table(60, 25, noise=3)
    fit = pr.train(linear(pr.Flat()), A[:30], b[:30], validation=(A[30:], b[30:]), patience=50, record_every=5, seed=0)
    losses, steps = fit.history["validation_loss"], fit.history["step"]
    assert steps[-1] == steps[losses.argmin()] + 50
    assert np.mean((fit.predict(A[30:]) - b[30:]) ** 2) == pytest.approx(losses.min())


def test_a_callback_can_watch_mask_perturb_and_stop():
    def callback(state):
        state.weight_masks = [np.array([[1], [0], [1]])]
        state.inputs = state.inputs * [1, 1, 0]
        return state.step == 20

    fit = pr.train(linear(pr.Flat()), X, Y, callback=callback, start=ZERO, steps=1000, step_size=0.01)
    alone = pr.train(linear(pr.Flat()), X[:, 0], Y, start=([[[0.0]]], [[0.0]]), steps=20, step_size=0.01)
    np.testing.assert_allclose(fit.weights[0][:, 0], [alone.weights[0][0, 0], 0, 0])


def test_running_out_of_steps_warns_and_diverging_raises():
    with pytest.warns(pr.ConvergenceWarning, match="more `steps`"):
        assert not pr.train(linear(pr.L2(1)), X, Y, steps=3, seed=0).converged
    with pytest.raises(pr.FitError, match="lower `step_size`"):
        pr.train(linear(pr.L2(1)), X, Y, step_size=10, seed=0)


def test_changing_inputs_in_place_affects_that_step_alone():
    def double(state):
        state.inputs *= 2

    mine, settings = X.copy(), {"steps": 5, "step_size": 0.01, "start": ZERO}
    fit = pr.train(linear(pr.Flat()), mine, Y, callback=double, **settings)
    np.testing.assert_allclose(fit.parameters, pr.train(linear(pr.Flat()), 2 * X, Y, **settings).parameters)
    assert np.array_equal(mine, X)


@pytest.mark.parametrize("setting", [{"schedule": 0.9}, {"progress": True}, {"start": np.zeros(4)}, {"patience": 5}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        pr.train(linear(pr.Flat()), X, Y, **setting)


def test_drop_missing_covers_the_validation_rows():
    holed = X.copy()
    holed[3, 1] = np.nan
    model, kept = linear(pr.L2(1), sd=1), (np.delete(X, 3, axis=0), np.delete(Y, 3))
    found, wanted = (
        pr.train(model, X, Y, steps=5, validation=rows, drop_missing=True, seed=0) for rows in ((holed, Y), kept)
    )
    np.testing.assert_array_equal(found.history["validation_loss"], wanted.history["validation_loss"])


@pytest.mark.filterwarnings("error")
def test_descending_a_bound_problem_never_warns():
    assert not descend_problem(bind(linear(pr.L2(1)), X, Y), 0, steps=3).converged
