"""Tables of effects, and both fits on new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import priorreg as pr

LINE = pr.Network(())
RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.uniform(0, 10, 90), "site": ["a", "b", "c"] * 30, "sex": ["f", "m"] * 45})
Y = 2 * X.dose + X.site.map({"a": 0, "b": 3, "c": -1}) + (X.sex == "m") + RNG.normal(size=90)


@pytest.fixture(scope="module")
def result():
    return pr.compare(
        pr.Model(LINE, pr.Gaussian(100), likelihood=pr.GaussianNoise(1)), X, Y, test=(X[:9], None), seed=0
    )


def test_contrasts_match_least_squares_with_that_reference_left_out(result):
    table = result.summary(level=0.8, reference={"site": "b", "sex": "m"})
    A = np.column_stack([X.dose, X.site == "a", X.site == "c", X.sex == "f", np.ones(90)]).astype(float)
    mean, sd = np.linalg.lstsq(A, Y)[0], np.sqrt(np.diag(np.linalg.inv(A.T @ A)))
    assert list(table.index) == ["dose", "site=a", "site=c", "sex=f", "(intercept)"]
    assert list(table) == ["map", "mean", "sd", "low", "high", "p_positive"]
    np.testing.assert_allclose(table["map"], mean, atol=1e-4)
    np.testing.assert_allclose(table.sd, sd, rtol=0.05)
    np.testing.assert_allclose((table.high - mean) / sd, stats.norm.ppf(0.9), atol=0.1)
    np.testing.assert_allclose(table.p_positive, stats.norm.cdf(mean / sd), atol=0.02)
    assert list(result.map_fit.summary()) == ["map"] and "site=a" not in result.posterior.summary().index
    with pytest.raises(pr.InputError, match="Choose from 'a', 'b', 'c'"):
        result.summary(reference={"site": "north"})


def test_poor_health_has_the_interval_of_its_contrast(data_dir):
    rows = pd.read_csv(data_dir / "applied/nmes.csv")
    posterior = pr.sample_posterior(pr.Model(LINE, pr.L2(1)), rows.drop(columns="hospital"), rows.hospital > 0, seed=0)
    found = posterior.summary(reference={"health": "average"}, exponentiate=True).loc["health=poor"]
    np.testing.assert_allclose(np.log(found[["low", "high"]]), [0.42, 0.79], atol=0.03)


def test_three_classes_give_log_odds_against_one_of_them():
    grade = pd.qcut(Y + 5 * RNG.logistic(size=90), 3, labels=False).rename("grade")
    table = pr.fit_map(
        pr.Model(LINE, pr.L2(1), likelihood=pr.Categorical(), scaling="none"), X[["dose"]], grade
    ).summary(reference={"grade": 1})
    slopes = LogisticRegression(tol=1e-10, max_iter=1000).fit(X[["dose"]], grade).coef_[:, 0]
    np.testing.assert_allclose(table["map"][["dose [0]", "dose [2]"]], slopes[[0, 2]] - slopes[1], atol=1e-4)


def test_a_networks_average_effects_are_the_slopes_and_contrasts_of_its_predictions():
    result = pr.compare(pr.Model(pr.Network((3,)), pr.L2(0.1)), X, Y, test=(X[:9], None), draws=50, budget=0.1, seed=0)
    table, predict = result.summary(), result.map_fit.predict
    assert table["map"]["dose"] == pytest.approx(
        np.mean(predict(X.assign(dose=X.dose + 1e-4)) - predict(X)) / 1e-4, rel=1e-3
    )
    assert table["map"]["site=b"] == pytest.approx(np.mean(predict(X.assign(site="b")) - predict(X.assign(site="a"))))
    predict = result.posterior.predict
    assert table["mean"]["dose"] == pytest.approx(
        np.mean(predict(X.assign(dose=X.dose + 0.01)) - predict(X)) / 0.01, rel=0.01
    )


@pytest.mark.parametrize("rows", [True, False])
def test_new_rows_get_both_fits_their_gap_and_a_range_check_even_after_loading(result, rows, tmp_path):
    new = pd.DataFrame({"dose": [5, 60], "site": "a", "sex": "f"}, index=["near", "far"])
    pr.save(result, tmp_path / "fit.nc", rows=rows)
    table = pr.load(tmp_path / "fit.nc").predict(new)
    pd.testing.assert_frame_equal(table, result.predict(new))
    variance = result.posterior.draws(new).var(axis=(0, 1))
    np.testing.assert_allclose(table.gap, (variance - np.log1p(variance)) / 2, rtol=0.1, atol=2e-4)
    assert table.outside_range.to_dict() == {"near": False, "far": True}
    np.testing.assert_allclose(table.map_high - table.map_mean, stats.norm.ppf(0.95))
    np.testing.assert_allclose(table.posterior_high - table.posterior_mean, 1.645 * np.sqrt(1 + variance), rtol=0.05)


def test_classes_get_the_interval_of_each_risk():
    result = pr.compare(pr.Model(LINE, pr.L2(1)), X, Y > 10, test=(X[:9], None), draws=100, seed=0)
    table, risks = result.predict(X[:4]), result.posterior.draws(X[:4])[..., 1]
    np.testing.assert_allclose(
        table[["posterior_p_True_low", "posterior_p_True_high"]].T, np.quantile(risks, [0.05, 0.95], (0, 1))
    )
