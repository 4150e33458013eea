"""The checks on the model, and the scores behind them."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from reporting.pages import LINEAR, QUICK, squeezed
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import priorreg as pr
from priorreg.comparison.calibration import Rate
from priorreg.reporting.repeat import comparison_code

N = 300


def compared(draw, likelihood=None, prior=None, n=N, weights=None, **options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    model = pr.Model(LINEAR, prior or pr.Gaussian(2.0), likelihood=likelihood)
    return pr.compare(model, X, draw(rng, X[:, 0]), sample_weight=weights, **{"folds": 3} | QUICK | options)


def problems(result):
    codes = ("likelihood", "baseline", "coverage", "calibration")
    return {found.code: str(found) for found in result.findings if found.code in codes and found.outcome == "problem"}


@pytest.fixture(scope="module")
def counts():
    return compared(lambda rng, x: rng.poisson(np.exp(x - 1)), pr.Poisson(), n=900)


@pytest.fixture(scope="module")
def risks():
    return compared(lambda rng, x: rng.uniform(size=len(x)) < expit(x - 4), n=1500)


def test_right_models_pass(counts, risks):
    for result in (counts, risks, compared(lambda rng, x: x + rng.normal(size=N))):
        assert not problems(result)
        assert "fails" not in str(result).splitlines()[0]


@pytest.mark.parametrize(
    ("draw", "likelihood", "symptom", "advice"),
    [
        (lambda rng, x: rng.poisson(np.exp(x - 1)), None, "look like counts", "NegativeBinomial()"),
        (lambda rng, x: rng.gamma(2, np.exp(x / 2)), None, "no target is negative", "Gamma()"),
        (lambda rng, x: expit(3 * x + 2 + rng.normal(size=N)), None, "no target is above 1", "Binomial"),
        (lambda rng, x: 3 * x + rng.standard_t(3, N), None, "heavy tails", "StudentNoise()"),
        (lambda rng, x: np.maximum(x + rng.normal(size=N), 0), None, "are zero", "as two classes"),
        (lambda rng, x: rng.poisson(rng.gamma(1, np.exp(1 + x))), pr.Poisson(), "variance", "NegativeBinomial()"),
        (lambda rng, x: x + rng.normal(size=N), pr.GaussianNoise(0.3), "variance", "sd out"),
    ],
)
def test_a_likelihood_that_does_not_suit_is_named_with_its_replacement(draw, likelihood, symptom, advice):
    result = compared(draw, likelihood)
    first_screen = squeezed(str(result).split("\n\n")[0])
    assert symptom in problems(result)["likelihood"]
    assert symptom in first_screen.split("Change:")[0]
    assert advice in first_screen.split("Next:")[1]
    assert "Keep the penalised fit" not in first_screen


def test_features_that_say_nothing_do_not_beat_the_baseline():
    assert list(problems(compared(lambda rng, x: rng.normal(size=N)))) == ["baseline"]


def test_intervals_that_miss_new_rows_change_the_next_step():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(N, 2))
    result = compared(
        lambda rng, x: 3 * x + rng.normal(size=N), test=(X, 3 * X[:, 0] + rng.normal(0, 2, N)), folds="auto"
    )
    assert list(problems(result)) == ["coverage"]
    assert "Next: Mend the model" in squeezed(result)


def test_probabilities_that_are_too_timid_fail_calibration():
    result = compared(lambda rng, x: rng.uniform(size=N) < expit(4 * x), prior=pr.Gaussian(0.1))
    assert "calibration" in problems(result)
    assert "prior=Gaussian()" in problems(result)["calibration"]


@pytest.mark.parametrize("hits", range(28, 51, 2))
def test_a_rate_is_off_by_the_binomials_tail(hits):
    tail = min(stats.binom.cdf(hits, 50, 0.9), stats.binom.sf(hits - 1, 50, 0.9))
    assert Rate(0.9, hits / 50, 50).is_off() == (2 * tail < 0.01)


def test_counts_have_uniform_ranks_and_a_deviance(counts):
    rows, scores = counts.rows, counts.scores["posterior"]
    assert stats.kstest(rows.posterior.rank, "uniform").pvalue > 0.01
    assert scores["coverage"].value == pytest.approx(0.9, abs=0.025)
    assert ((rows.posterior.low <= rows.y) & (rows.y <= rows.posterior.high)).mean() > 0.96
    assert scores["deviance"].value == pytest.approx(metrics.mean_poisson_deviance(rows.y, rows.posterior.mean))


def test_auc_and_brier_score_are_scikit_learns(risks, classes):
    y, chances, scores = risks.rows.y, risks.rows.map.mean[:, 1], risks.scores["map"]
    assert scores["brier"].value == pytest.approx(metrics.brier_score_loss(y, chances))
    assert scores["auc"].value == pytest.approx(metrics.roc_auc_score(y, chances))
    wins = chances[y == 1, None] > chances[y == 0]
    assert scores["auc"].error == pytest.approx(np.hypot(stats.sem(wins.mean(0)), stats.sem(wins.mean(1))), rel=0.03)
    several = metrics.roc_auc_score(classes.rows.y, classes.rows.map.mean, multi_class="ovr")
    assert classes.scores["map"]["auc"].value == pytest.approx(several)


def test_a_rare_risk_fills_its_axis(risks):

    for plot in (lambda ax: pr.plots.plot_fits(risks, 1, ax=ax), lambda ax: pr.plots.plot_calibration(risks, ax=ax)):
        assert plot(Figure().add_subplot()).get_ylim()[1] < 0.25


def test_the_picture_sets_simulated_targets_against_real_ones(counts):

    ax = pr.plots.plot_simulated(counts, ax=Figure().add_subplot())
    zeros = stats.poisson.pmf(0, counts.map_fit.predict(counts.data)).mean()
    assert ax.patches[0].get_data().values[0] == pytest.approx(100 * (counts.data.y == 0).mean())
    assert ax.lines[0].get_ydata()[0] == pytest.approx(100 * zeros, abs=1)


def test_precisions_reach_the_checks_the_noise_and_the_code():
    weights = np.tile([1.0, 100.0], N // 2)
    result = compared(lambda rng, x: x + rng.normal(size=N) / weights**0.5, weights=weights)
    errors = (result.rows.y - result.rows.map.mean) * weights[result.rows.labels] ** 0.5
    assert result.recalibrated[0] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert not problems(result)
    assert "with row weights" in squeezed(result)
    assert "sample_weight=weights" in comparison_code(result)


def test_new_levels_are_counted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": [*"ab" * 15, *"aacdd"], "x": rng.normal(size=35)})
    y = X.x + rng.normal(size=35)
    result = pr.compare(pr.Model(LINEAR, pr.L2(1.0)), X[:30], y[:30], test=(X[30:], y[30:]), **QUICK)
    assert result.to_dict()["new_levels"] == {"site": 3}
    assert "3 rows in site" in squeezed(result)


def test_findings_outlast_the_rows(counts, tmp_path):
    pr.save(counts, tmp_path / "fit.nc", rows=False)
    assert pr.load(tmp_path / "fit.nc").findings == counts.findings
    assert json.loads(json.dumps(counts.to_dict()))["findings"] == list(map(dataclasses.asdict, counts.findings))
