"""Tables on which a careless verdict would be confidently wrong."""

import dataclasses
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Lasso, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold

import priorreg as pr
from priorreg.comparison import folds
from priorreg.comparison.gap import Gaps
from priorreg.comparison.verdict import Measured, Pool, choose_tolerance, for_final_fit, is_finished
from priorreg.model.problem import bind
from samples import linear, table

RIDGE = linear(pr.L2(1), 1.0)


def words(result):
    return " ".join(str(result).split())


def with_wild_cell(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2))
    y = X[:, 0] + rng.normal(size=n_rows)
    X[7, 0] = 3 * n_rows
    return X, y


def test_a_linear_model_judges_every_row_and_names_one_that_dominates():
    result = pr.compare(RIDGE, *with_wild_cell(3300), seed=0)
    assert sorted(result.rows.labels) == list(range(3300))
    assert (result.verdict, result.rows.labels[result.dominant_rows].tolist()) == ("undecided", [7])
    assert "of the gap comes from row 7." in words(result)


def test_wild_cells_that_hide_each_other_do_not_earn_agree():
    X, y = with_wild_cell(400)
    X[[8, 9], 0] = X[7, 0]
    result = pr.compare(RIDGE, X, y, seed=0)
    assert result.gap < 0.005 and (result.verdict, result.reason) == ("undecided", "wild_rows")
    assert sorted(result.wild_rows) == [7, 8, 9]
    assert pr.compare(RIDGE, np.random.default_rng(0).lognormal(0, 1.2, (400, 2)), y, seed=0).verdict == "agree"


@pytest.mark.parametrize("on_folds", [True, False])
def test_a_table_too_long_to_judge_whole_still_has_its_wild_row_judged(on_folds):
    n = 45_000
    X, y = with_wild_cell(n)
    if on_folds:
        result, n_fitted = pr.compare(RIDGE, X, y, seed=0), 0.9 * n
    else:
        result, n_fitted = pr.compare(RIDGE, X[-5000:], y[-5000:], test=(X, y), draws=100, seed=0), 5000
    assert len(result.rows.gaps) < 0.6 * n and result.rows.weights.sum() == pytest.approx(n)
    assert result.gap == pytest.approx(X[7, 0] ** 2 / n_fitted / 2 / n, rel=0.25)
    assert result.scores["map"]["rmse"].value == pytest.approx(X[7, 0] / n**0.5, rel=0.05)


def test_a_network_runs_the_fold_of_a_row_that_could_carry_the_gap(monkeypatch):
    monkeypatch.setattr(folds, "ENOUGH_UNITS", 1)
    model = pr.Model(pr.Network((2,), "relu"), pr.Gaussian(1), likelihood=pr.GaussianNoise(1))
    result = pr.compare(model, *with_wild_cell(400), seed=0, budget=0.01, n_jobs=1)
    assert len(result.trials) < 10 and result.verdict != "agree"
    assert result.rows.weights[result.rows.labels == 7].tolist() == [1]
    assert result.rows.weights.sum() == pytest.approx(400)


def test_a_far_row_does_not_block_differ():
    X, y = table(90, 12)
    X[-1] *= 30
    result = pr.compare(RIDGE, X[:25], y[:25], test=(X[25:], None), seed=0)
    assert np.median(result.rows.gaps) > 0.04 and result.gap_error > result.gap / 2
    assert result.verdict == "differ" and result.bounds[0] < result.rows.gaps[:-1].mean()


def test_folds_fitted_to_fewer_rows_do_not_condemn_the_fit_to_all():
    rng = np.random.default_rng(0)
    X, fresh = rng.normal(size=(400, 60)), rng.normal(size=(500, 60))
    y = X[:, 0] + rng.normal(size=400)
    assert pr.compare(RIDGE, X, y, test=(fresh, None), seed=0).verdict == "agree"
    halves = pr.compare(RIDGE, X, y, folds=2, seed=0)
    assert halves.gap - 2 * halves.gap_error > 0.02 and halves.verdict != "differ"


def test_a_nearly_tied_fit_on_the_other_side_leaves_the_verdict_undecided():
    X, y = table(300)

    def fitter(model, rows, seed):
        fit = pr.fit_map(model, rows)
        return dataclasses.replace(fit, rivals=(dataclasses.replace(fit, parameters=fit.parameters + [0, 0, 0, 0.4]),))

    result = pr.compare(RIDGE, X[:200], y[:200], test=(X[200:], None), fitter=fitter, seed=0)
    assert (result.verdict, result.reason) == ("undecided", "rival_fits")
    assert result.gap_error == pytest.approx(0.4**2 / 2 / 2**0.5, rel=0.1)


def test_the_error_of_the_log_score_covers_its_spread_over_seeds():
    X, y = table(1300, 2)
    drifted = X[1000:], y[1000:] + 3
    results = [pr.compare(RIDGE, X[:1000], y[:1000], test=drifted, draws=100, seed=seed) for seed in range(30)]
    gains, errors = np.transpose([result.log_score_gain for result in results])
    assert np.std(gains) == pytest.approx(np.mean(errors), rel=0.35)
    assert np.std(gains) > 3 * stats.sem(results[0].rows.posterior.log_score - results[0].rows.map.log_score)


def test_a_trivial_difference_names_no_winner():
    X, y = table(3000, 2, noise=0.1)
    result = pr.compare(RIDGE, X[:2000], y[:2000], test=(X[2000:], y[2000:]), seed=0)
    assert result.log_score_gain.side_of(0) == -1 and result.better == "undecided"


def test_a_posterior_that_only_beats_a_poor_noise_sd_is_not_better():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(340, 100))
    y = X[:, :2] @ [3, -3] + rng.normal(size=340)
    result = pr.compare(Lasso(0.03).fit(X[:40], y[:40]), X[:40], y[:40], test=(X[40:], y[40:]), draws=200, seed=0)
    errors = y[40:] - result.rows.map.mean
    sd, fair = result.recalibrated
    assert sd == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert fair.value == pytest.approx(np.mean(result.rows.posterior.log_score - stats.norm.logpdf(errors, 0, sd)))
    assert result.log_score_gain.side_of(0) == 1 and result.better == "undecided"
    assert "opposite ways" in str(result).splitlines()[0] and "penalised fit has the lower error" in words(result)


@pytest.mark.parametrize("on_folds", [True, False])
def test_the_verdict_is_about_the_weights_that_were_given(on_folds):
    X, y = table(300)
    rows = {} if on_folds else {"test": (X[200:], y[200:])}
    shrunk = Ridge(1).fit(X[:200], y[:200], sample_weight=np.full(200, 0.002))
    result = pr.compare(shrunk, X[:200], y[:200], seed=0, **rows)
    assert result.gap < 0.002 and result.verdict == "differ"
    assert str(result).startswith("Your weights and the posterior differ") and "Keep the" not in str(result)


def test_a_final_fit_unlike_the_folds_fits_gets_no_verdict_from_them():
    def pool(gap):
        return Pool([Measured(gaps=Gaps(np.full(50, gap), 0.0, np.full(4, gap), np.zeros(50), None))])

    assert for_final_fit(pool(0.01), 0.9, 0.005, pool(0.005))[1] == pytest.approx(0.01)
    assert for_final_fit(pool(0.01), 0.9, 0.005, pool(0.015)) == pytest.approx((0.015, 0.03))
    assert for_final_fit(pool(0.06), 0.9, 0.03, pool(0.005)) == pytest.approx((0.01, 0.06))


def test_weights_a_negligible_way_from_the_mode_get_no_line():
    X, y = table(200)
    mode = pr.fit_map(RIDGE, X, y)
    result = pr.compare(pr.from_weights(RIDGE, X, y, mode.weights, [mode.biases[0] + 0.005]), X, y, folds=2, seed=0)
    assert result.given_fit is not None and result.verdict == "agree" and "Your weights" not in str(result)


ALPHAS = np.geomspace(0.01, 100, 30)


@pytest.mark.parametrize("estimator", [RidgeCV(ALPHAS), GridSearchCV(Ridge(), {"alpha": ALPHAS[::4]}, cv=KFold(3))])
def test_a_strength_chosen_by_cross_validation_is_chosen_again_in_each_fold(estimator):
    X, y = table(30, 10, noise=2)
    result = pr.compare(estimator.fit(X, y), X, y, folds=3, seed=0)
    for trial in result.trials:
        rest = np.delete(np.arange(30), trial.labels)
        np.testing.assert_allclose(trial.map_predictions.mean, estimator.fit(X[rest], y[rest]).predict(X[trial.labels]))


def test_the_default_tolerance_shrinks_for_rare_events():
    rare, even = (bind(pr.Model(), np.arange(500), np.arange(500) < n) for n in (5, 250))
    assert choose_tolerance(None, rare) == pytest.approx(0.02 * stats.entropy([1, 99], base=2), rel=0.02)
    assert choose_tolerance(None, even) == choose_tolerance(0.02, rare) == 0.02


def test_a_weighted_class_label_counts_so_many_times_in_the_means():
    (X, y), model = table(60, n_classes=2), linear(pr.L2(1), likelihood=pr.Categorical())
    weights = np.where(y == 1, 1, 30)
    result = pr.compare(model, X, y, sample_weight=weights, folds=2, draws=100, seed=0)
    counts = weights[result.rows.labels]
    assert result.scores["map"]["log_score"].value == pytest.approx(result.rows.map.log_score.repeat(counts).mean())
    assert result.gap == pytest.approx(result.rows.gaps.repeat(counts).mean())
    assert result.tolerance == pytest.approx(0.02 * stats.entropy([1, 30], base=2), rel=0.02)


def test_the_baseline_is_the_training_rows_own_distribution():
    X, y = table(300)
    scores = pr.compare(RIDGE, X[:200], y[:200], test=(X[200:], y[200:]), seed=0).scores["baseline"]
    assert scores["rmse"].value == pytest.approx(np.sqrt(np.mean((y[200:] - y[:200].mean()) ** 2)))
    assert scores["log_score"].value == pytest.approx(
        stats.norm.logpdf(y[200:], y[:200].mean(), y[:200].std()).mean(), 0.01
    )
    high, model = y > np.quantile(y, 0.9), linear(pr.L2(1), likelihood=pr.Categorical())
    scores = pr.compare(model, X[:200], high[:200], test=(X[200:], high[200:]), seed=0).scores["baseline"]
    assert scores["log_score"].value == pytest.approx(stats.bernoulli.logpmf(high[200:], high[:200].mean()).mean())


@pytest.mark.parametrize(("move", "verdict"), [(0, "agree"), (0.001, "undecided"), (5, "differ")])
def test_a_column_that_moves_only_after_training_cannot_earn_agree(move, verdict):
    X, y = table(300)
    X = np.c_[X, move * (np.arange(300) >= 200)]
    result = pr.compare(linear(pr.L2(1), scaling="standard"), X[:200], y[:200], test=(X[200:], None), seed=0)
    assert result.verdict == verdict
    assert ("'x3' is constant in training but not in 100 judged rows" in words(result)) == bool(move)


def test_more_budget_is_not_advised_where_no_mode_exists():
    x = np.linspace(-3, 3, 30)
    with pytest.warns(pr.ConvergenceWarning):
        text = words(pr.fit_map(linear(pr.Flat(), likelihood=pr.Categorical()), x, x > 0))
    assert "Give a proper prior" in text and "budget" not in text


def test_comparisons_in_threads_leave_the_warning_filters_alone():
    def run(seed):
        return pr.compare(RIDGE, *table(), folds=2, seed=seed, progress=lambda *_: seen.append(list(warnings.filters)))

    seen = []
    run(0)  # imports may add filters of their own
    seen, before = [], list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(2)))
    assert seen and all(filters == before for filters in (*seen, warnings.filters))


@pytest.mark.parametrize(
    ("n_rows", "nats_left", "is_near"), [(100_000, 50, True), (100_000, 200, False), (100, 0.01, False)]
)
def test_only_a_long_table_may_leave_its_network_a_little_short_of_a_mode(n_rows, nats_left, is_near):
    fit = pr.fit_map(pr.Model(pr.Network((1,)), pr.L2(1)), *pr.datasets.wave(), seed=0, starts=1)
    assert is_finished(dataclasses.replace(fit, converged=False, excess=nats_left, n_rows=n_rows), 0.02) == is_near
