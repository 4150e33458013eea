import json

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

import priorreg as pr

MODEL = pr.Model(pr.Network(hidden=()), likelihood=pr.GaussianNoise(sd=1), scaling="none")


def table(n_rows, seed, n_columns=12):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, :3].sum(axis=1) + rng.normal(size=n_rows)


def test_test_rows_give_the_paired_errors_of_scikit_learn():
    (X, y), test = table(30, 0), table(300, 1)
    priors = {"weak": pr.L2(2), "near": pr.L2(2.1), "strong": pr.L2(500)}
    result = pr.compare_priors(MODEL, X, y, priors=priors, test=test, posterior=False, seed=0)
    errors = {name: (Ridge(p.strength).fit(X, y).predict(test[0]) - test[1]) ** 2 for name, p in priors.items()}
    best = min(errors, key=lambda name: errors[name].mean())
    assert result.best.name == best and result.best.tied
    for line in result.lines:
        difference = errors[line.name] - errors[best]
        assert line.error == pytest.approx((errors[line.name].mean(), stats.sem(errors[line.name])))
        assert line.error_difference == pytest.approx((difference.mean(), stats.sem(difference)))
        assert line.log_score_difference.value == pytest.approx(-difference.mean() / 2)
    assert result.lines[-1].name == "strong" and not result.lines[-1].tied
    assert result.to_frame().loc[("strong", "map"), "error_se"] == result.lines[-1].error.error


def test_folds_give_the_exact_leave_one_out_scores_of_both_fits():
    X, y = table(16, 0)
    model = pr.Model(pr.Network((), bias=False), likelihood=MODEL.likelihood, scaling="none")
    result = pr.compare_priors(model, X, y, priors=[pr.Gaussian(sd=0.01), pr.Gaussian(sd=0.6)], folds=16, seed=0)
    precision = np.linalg.inv(np.eye(16) + 0.36 * X @ X.T)
    misses = precision @ y / np.diag(precision)
    lines = {line.fit: line for line in result.lines if line.name == "Gaussian(sd=0.6)"}
    assert lines["map"].log_score.value == pytest.approx(stats.norm.logpdf(misses).mean())
    exact = stats.norm.logpdf(misses, 0, np.diag(precision) ** -0.5).mean()
    assert lines["posterior"].log_score.value == pytest.approx(exact, abs=0.03)
    assert [entry.verdict for entry in result.entries] == ["agree", "differ"]
    assert result.n_judged == 16 and result.entries[0].posterior.n_rows == 16


def test_an_improper_prior_keeps_its_mode_and_the_table_repeats():
    X, y = table(14, 0)  # a flat prior is proper on all rows, but not once a fold is held out
    one, two = (pr.compare_priors(MODEL, X, y, priors=[pr.Flat(), pr.L2(1)], seed=3, n_jobs=n) for n in (1, 2))
    assert {(line.name, line.fit) for line in one.lines if line.name == "Flat()"} == {("Flat()", "map")}
    assert len(one.lines) == 3 and "improper" in one.notes[0]
    assert json.dumps(one.to_dict(), allow_nan=False) == json.dumps(two.to_dict())


def test_whole_models_and_classes():
    x = np.random.default_rng(0).normal(size=120)
    line = pr.Model(pr.Network(hidden=()), pr.Gaussian(sd=3), likelihood=pr.Categorical())
    models = {"line": line, "curve": pr.Model(pr.Polynomial(2), pr.Gaussian(sd=3), likelihood=pr.Categorical())}
    result = pr.compare_priors(line, x, np.where(np.abs(x) > 0.7, "out", "in"), priors=models, posterior=False, seed=0)
    assert [(each.name, each.tied) for each in result.lines] == [("curve", True), ("line", False)]
    assert result.lines[1].error.value == pytest.approx(np.log(2), abs=0.05) and result.best.coverage is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": [pr.L2(1)]}, "two or more"),
        ({"priors": [pr.L2(1), pr.L2(1)]}, "twice"),
        ({"priors": [pr.L2(1), "ridge"]}, "give a prior"),
        ({"test": (table(5, 0)[0], None)}, "test must be a pair"),
        ({"test": table(5, 0), "folds": 3}, "one or the other"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(pr.InputError, match=message):
        pr.compare_priors(MODEL, *table(30, 0), **{"priors": [pr.L2(1), pr.L1(1)]} | options)
