import dataclasses
import json

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import priorreg as pr
from priorreg.comparison.evaluate import evaluate
from priorreg.comparison.inputs import read_rows
from priorreg.datasets import wave
from priorreg.studies.paths import Walk

LINEAR = pr.Network(hidden=())
MODES = {"posterior": False, "seed": 0}


def table(n_rows=40, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1] += X[:, 0]
    return X, 3 + X[:, 0] - 0.5 * X[:, 2] + rng.normal(size=n_rows)


def unscaled(prior, **more):
    return pr.Model(LINEAR, prior, scaling="none", **more)


def path_of(swept):
    return np.column_stack(list(swept.coefficients.values()))


@pytest.mark.parametrize("shape", [(40, 4), (15, 30)])
@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        (pr.L2(1), lambda value, n: Ridge(value)),
        (pr.L1(1), lambda value, n: Lasso(value / (2 * n), tol=1e-13, max_iter=10**6)),
        (pr.L1L2(2, 1), lambda value, n: ElasticNet(value / n, l1_ratio=0.5, tol=1e-13, max_iter=10**6)),
    ],
)
def test_paths_match_scikit_learn(prior, peer, shape):
    X, y = table(*shape)
    swept = pr.sweep(unscaled(prior), X, y, values=[30, 0.1, 3, 1e9], folds=0, **MODES)
    expected = np.array([peer(value, len(y)).fit(X, y).coef_ for value in (0.1, 3, 30, 1e9)])
    np.testing.assert_allclose(path_of(swept), expected, atol=2e-6)
    assert swept.n_nonzero.tolist() == np.count_nonzero(expected, axis=1).tolist()
    assert swept.converged.all() and all(fit.converged for fit in swept.fits)
    assert swept.quantity == "strength" and swept.larger_is_stronger


def test_a_box_matches_bounded_least_squares():
    X, y = table()
    swept = pr.sweep(unscaled(pr.Uniform(-1, 2)), X, y, values=[0.1, 0.6, 5], folds=0, **MODES)
    for bound, found in zip(swept.values, path_of(swept), strict=True):
        expected = optimize.lsq_linear(X - X.mean(axis=0), y - y.mean(), (-bound / 2, bound), method="bvls").x
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert swept.quantity == "bound" and not swept.larger_is_stronger


@pytest.mark.parametrize("prior", [pr.L1(1), pr.L2(1)])
def test_no_penalty_on_an_ill_conditioned_table_keeps_its_digits(prior):
    x = np.linspace(0, 20, 21)
    y = np.polynomial.polynomial.polyval(x, np.ones(6))
    swept = pr.sweep(pr.Model(pr.Polynomial(5), prior, scaling="none"), x, y, values=[0, 1], folds=0, **MODES)
    np.testing.assert_allclose(path_of(swept)[0], 1, rtol=1e-7)


def test_a_classifier_matches_scikit_learn():
    X, y = table()
    swept = pr.sweep(unscaled(pr.L2(1), likelihood=pr.Categorical()), X, y > 3, values=[0.5, 8], draws=100, seed=0)
    expected = LogisticRegression(tol=1e-10).fit(X / 8**0.5, y > 3).coef_[0] / 8**0.5
    np.testing.assert_allclose(path_of(swept)[1], expected, atol=1e-5)
    assert swept.error_name == "log loss"
    np.testing.assert_allclose(swept.loo.error, -swept.loo.log_score, rtol=1e-9)


def test_cross_validation_matches_refitting_with_scaling_learned_in_each_fold():
    X, y = table(25)
    values = [0.01, 3, 30, 3000]
    swept = pr.sweep(pr.Model(LINEAR, pr.L2(1)), X, y, values=values, folds=25, **MODES)

    def left_out(value, row):
        fit = make_pipeline(StandardScaler(), Ridge(value)).fit(np.delete(X, row, 0), np.delete(y, row))
        return (fit.predict(X[[row]])[0] - y[row]) ** 2

    errors = np.array([[left_out(value, row) for row in range(25)] for value in values])
    np.testing.assert_allclose(swept.cv_error, errors.mean(axis=1))
    np.testing.assert_allclose(swept.cv_se, stats.sem(errors, axis=1))
    excess = errors - errors[errors.mean(axis=1).argmin()]
    tied = excess.mean(axis=1) <= 2 * stats.sem(excess, axis=1)
    assert swept.choice.plausible.tolist() == tied.tolist() and not tied.all()
    assert (swept.choice.low, swept.choice.high) == (min(swept.values[tied]), max(swept.values[tied]))


def test_a_long_table_keeps_few_rows_and_the_right_standard_error():
    X, y = table(60_000)
    swept = pr.sweep(pr.Model(LINEAR, pr.L1(1)), X, y, values=[1, 1e4], **MODES)
    assert swept.cv_rows.shape[1] < 21_000
    assert swept.cv_error[0] == pytest.approx(1, abs=0.02)
    assert swept.cv_se[0] == pytest.approx((2 / 60_000) ** 0.5, rel=0.05)


@pytest.fixture(scope="module")
def conjugate():
    X, y = table()
    model = pr.Model(pr.Network((), bias=False), pr.Gaussian(sd=1), likelihood=pr.GaussianNoise(sd=1.2), scaling="none")
    swept = pr.sweep(model, X, y - 3, values=[0.02, 0.2, 0.5, 2, 50], seed=0)
    return X, y - 3, swept, [1.2**2 * np.eye(len(y)) + sd**2 * X @ X.T for sd in swept.values]


def test_evidence_and_effective_parameters_match_closed_forms(conjugate):
    X, y, swept, covariances = conjugate
    evidence = np.array([stats.multivariate_normal(cov=each).logpdf(y) for each in covariances])
    np.testing.assert_allclose(swept.log_evidence, evidence)
    spectrum = np.linalg.eigvalsh(X.T @ X)
    np.testing.assert_allclose(swept.n_effective, [sum(spectrum / (spectrum + (1.2 / sd) ** 2)) for sd in swept.values])
    assert swept.evidence_kind == "exact"
    assert swept.choices["evidence"].plausible.tolist() == (evidence > evidence.max() - 2).tolist()


def test_loo_matches_exact_leave_one_out(conjugate):
    _, y, swept, covariances = conjugate
    for index, precision in enumerate(np.linalg.inv(covariances)):
        misses, sds = precision @ y / np.diag(precision), np.diag(precision) ** -0.5
        assert swept.loo.log_score[index] == pytest.approx(stats.norm.logpdf(misses, 0, sds).mean(), abs=0.005)
        assert swept.loo.error[index] == pytest.approx(np.mean(misses**2), rel=0.015)
    assert swept.loo.reliable.all() and swept.choices["loo"].reliable


def test_posterior_paths_are_centred_on_the_mode_of_a_gaussian(conjugate):
    swept = conjugate[2]
    for name, (low, middle, high) in swept.posterior_coefficients.items():
        assert (np.abs(middle - swept.coefficients[name]) < 0.03 * (high - low)).all()
    assert json.loads(json.dumps(swept.to_dict(), allow_nan=False))["choices"]["cv"]["best"] == swept.choice.best


def test_loo_is_unreliable_where_one_row_sways_the_posterior():
    X, y = table()
    X[0, 3], y[0] = 60, 40
    swept = pr.sweep(unscaled(pr.L2(1)), X, y, values=[0.1, 1], seed=0, folds=0)
    assert (swept.loo.pareto_k[:, 0] > 0.7).all() and not swept.choices["loo"].reliable
    assert any("leave-one-out" in note for note in swept.notes)


@pytest.mark.parametrize("prior", [pr.Laplace(scale=1), pr.Uniform(-1, 1)])
def test_approximate_evidence_is_near_the_integral(prior):
    X, y = table()
    model = pr.Model(pr.Network((), bias=False), prior, likelihood=pr.GaussianNoise(sd=1), scaling="none")
    swept = pr.sweep(model, X[:, 0], y - 3, values=[0.001, 0.1, 0.5, 3, 30], folds=0, **MODES)
    for value, each, found in zip(swept.values, swept.models, swept.log_evidence, strict=True):
        grid = np.linspace(-1, 1, 20_001) * min(20 * value, 5)
        joint = stats.norm.logpdf(y - 3, grid[:, None] * X[:, 0]).sum(axis=1) + each.prior.log_density(grid)
        assert found == pytest.approx(special.logsumexp(joint) + np.log(grid[1] - grid[0]), abs=0.6)
    assert swept.evidence_kind == "approximate"


@pytest.mark.parametrize(
    "prior", [pr.L2(5), pr.L1(0), pr.Gaussian(), pr.Laplace(), pr.Uniform(-1, 1), pr.Truncated(pr.L1(1), low=0)]
)
def test_the_automatic_range_runs_from_no_penalty_to_no_fit(prior):
    X, y = table()
    swept = pr.sweep(pr.Model(LINEAR, prior), X, y, values=4, folds=0, **MODES)
    weak, strong = swept.training_error[[0, -1] if swept.larger_is_stronger else [-1, 0]]
    flat = pr.Truncated(pr.Flat(), low=0) if isinstance(prior, pr.Truncated) else pr.Flat()
    assert weak == pytest.approx(np.mean((pr.fit_map(pr.Model(LINEAR, flat), X, y).predict(X) - y) ** 2), rel=1e-3)
    assert strong > 0.9 * y.var()


def test_proportions_and_matching_intercept_priors_follow_the_value():
    X, y = table()
    terms = pr.sweep(pr.Model(LINEAR, pr.L1([0, 1, 2, 4])), X, y, values=[8], folds=0, **MODES).models[0]
    assert (terms.prior, terms.intercept_prior) == (pr.L1([0, 2, 4, 8]), pr.Flat())
    both = pr.sweep(pr.Model(LINEAR, pr.L2(1), intercept_prior=pr.L2(1)), X, y, values=[8], folds=0, **MODES).models[0]
    assert both.intercept_prior == pr.L2(8)
    own = pr.sweep(pr.Model(LINEAR), X, y, vary=lambda value: pr.L1L2(value, 1), values=[8], folds=0, **MODES)
    assert own.models[0].prior == pr.L1L2(8, 1)


@pytest.fixture(scope="module")
def network():
    model = pr.Model(pr.Network((4,), "tanh"), pr.L1(1))
    return model, {"values": [0, 0.3, 500], "folds": 2, "starts": 4, "chains": 2, "draws": 30, "budget": 0.2, "seed": 1}


def test_a_network_repeats_on_any_number_of_cores(network):
    model, options = network
    one, two = (pr.sweep(model, *wave(), n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    assert one.to_dict() == two.to_dict()
    assert one.live_nodes[0, 0] == 4 and one.live_nodes[-1, 0] == 0
    assert one.posteriors[0] is None and np.isnan(one.log_evidence[0]) and "improper" in one.notes[0]
    assert one.evidence_kind == "one mode" and not one.choices["evidence"].reliable
    assert one.choice.high < 500


def test_no_held_out_target_reaches_a_fold(network):
    (X, y), held_out = wave(), np.arange(0, 100, 4)
    models = [pr.Model(network[0].function, prior) for prior in (pr.L2(0.01), pr.Gaussian(sd=1))]
    walk, spoiled = Walk(models, np.arange(2), 3, 0.2, None), y.copy()
    spoiled[held_out] = -1000
    folds = [(np.delete(np.arange(100), held_out), held_out)]
    splits = [read_rows(models[0], X, targets, None, False, None).splits(folds, 0)[0] for targets in (y, spoiled)]
    first, second = (evaluate(models[:1], each, walk, 0, 1, None, "")[0][0] for each in splits)
    np.testing.assert_array_equal(first.parameters, second.parameters)
    assert (second.total > 100 * first.total).all()


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        (pr.Flat(), {}, "no one strength"),
        (pr.L2(1), {"values": [1, -1]}, "values is"),
        (pr.L2(1), {"values": "many"}, "values is"),
        (pr.L2(1), {"values": []}, "values is"),
        (pr.Gaussian(), {"values": [0, 1]}, "Gaussian sd"),
        (pr.L2(1), {"folds": 1}, "folds is"),
        (pr.L2(1), {"budget": "lots"}, "budget is"),
        (pr.L2(1), {"vary": 3}, "vary is"),
        (pr.L2(1), {"vary": lambda value: pr.Model(pr.Polynomial(2), pr.L2(value))}, "vary changed"),
    ],
)
def test_bad_settings_are_refused(prior, options, message):
    with pytest.raises(pr.InputError, match=message):
        pr.sweep(pr.Model(LINEAR, prior), *table(), **options)


def test_modes_and_evidence_are_the_same_with_and_without_the_posterior():
    model = pr.Model(LINEAR, pr.L2([0, 1, 2, 4]), intercept_prior=pr.L2(3))
    alone, both = (
        pr.sweep(model, *table(), values=[0, 0.1, 5, 1e9], posterior=p, draws=20, seed=0) for p in (False, True)
    )
    np.testing.assert_allclose(alone.parameters, both.parameters, atol=1e-12)
    np.testing.assert_allclose(alone.log_evidence, both.log_evidence)
    assert np.isnan(alone.log_evidence).tolist() == [True, False, False, False]
    np.testing.assert_allclose(alone.parameters[2], pr.fit_map(alone.models[2], *table()).parameters, atol=1e-9)


def test_a_high_pareto_k_away_from_the_best_leaves_the_choice_reliable():
    swept = pr.sweep(unscaled(pr.L2(1)), *table(), values=[0.1, 0.2], seed=0, folds=0)
    noisy = np.random.default_rng(0).normal(size=swept.loo.pareto_k.shape)
    swept = dataclasses.replace(swept, loo=dataclasses.replace(swept.loo, row_log_scores=noisy))
    best = swept.choices["loo"].index
    assert swept.choices["loo"].plausible.all()
    for place in (0, 1):
        shapes = np.zeros_like(swept.loo.pareto_k)
        shapes[place, 0] = 0.9
        swayed = dataclasses.replace(swept, loo=dataclasses.replace(swept.loo, pareto_k=shapes))
        assert swayed.choices["loo"].reliable == (place != best)
        assert "one row sways" in swayed.notes[-1] and ("not affected" in swayed.notes[-1]) == (place != best)


def test_a_count_models_folds_match_scikit_learn():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(90, 4))
    counts, folds = rng.poisson(np.exp(1 + rows[:, 0] / 2)), KFold(3)
    model, strengths = unscaled(pr.L2(1), likelihood=pr.Poisson()), [0.1, 10, 1000]
    swept = pr.sweep(model, rows, counts, values=strengths, folds=folds, posterior=False)
    peers = [PoissonRegressor(alpha=strength / 60, tol=1e-10) for strength in strengths]
    expected = [mean_poisson_deviance(counts, cross_val_predict(peer, rows, counts, cv=folds)) for peer in peers]
    np.testing.assert_allclose(swept.cv_error, expected, rtol=1e-6)
    assert swept.choices["cv"].reliable
