"""The table of effects, the conclusions that change, and other widths of the prior."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from reporting.pages import LINEAR, QUICK, squeezed
from scipy import stats

import priorreg as pr
from priorreg.interop.catalogue import PRIORS
from priorreg.priors.widening import POWERS, widened
from priorreg.reporting.effect_words import Effects, effect_table


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 80, 200), "health": rng.choice(["average", "good", "poor"], 200)})
    return X, rng.poisson(np.exp(0.01 * X.age + 0.6 * (X.health == "poor")))


def test_the_table_has_the_summarys_contrasts_and_ratios(patients):
    result = pr.compare(pr.Model(LINEAR, pr.L2(1.0), likelihood=pr.Poisson()), *patients, folds=2, **QUICK)
    table, ratios = effect_table(Effects.of(result), 10), result.summary(exponentiate=True)
    assert [row[0] for row in table.rows] == ["age", "health=good", "health=poor", "(intercept)"]
    assert table.header[-2:] == ["P(above 0)", "Rate ratio (90%)"]
    assert table.rows[2][-1].endswith("({low:.2f} to {high:.2f})".format(**ratios.loc["health=poor"]))
    assert table.rows[1][-2] == f"{ratios.p_positive['health=good']:.2f}"
    assert "against health=average" in squeezed(result)


def test_conclusions_that_change_stand_beside_the_verdict(lasso):
    sure, _, idle = lasso.data.columns.names
    swapped = lasso.map_fit.parameters[[2, 1, 0, 3]]
    result = dataclasses.replace(lasso, map_fit=dataclasses.replace(lasso.map_fit, parameters=swapped))
    assert result.conclusions == {"zeroed_but_sure": [sure], "kept_but_doubtful": [idle]}
    assert f"drops {sure}" in squeezed(str(result).split("\n\n")[0])


def test_a_curve_has_its_average_slope_and_no_weights():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.uniform(0, 2, 200), "treated": rng.integers(0, 2, 200)})
    y = X.dose**2 + X.treated + rng.normal(0, 0.05, 200)
    result = pr.compare(pr.Model(pr.Splines(), pr.Smooth(0.01)), X, y, folds=2, **QUICK)
    assert result.summary()["mean"].to_dict() == pytest.approx({"dose": 2 * X.dose.mean(), "treated": 1}, abs=0.05)
    assert list(result.posterior.summary().index) == ["treated"]
    assert pr.fit_map(result.model, X[["dose"]], y).summary().empty


@pytest.mark.parametrize(("sd", "method"), [(0.1, "refits"), (3.0, "weights")])
def test_other_widths_match_the_conjugate_posterior(sd, method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    y = X @ [1.0, -0.5] + rng.normal(size=60)
    model = pr.Model(pr.Network((), bias=False), pr.Gaussian(sd), likelihood=pr.GaussianNoise(1.0), scaling="none")
    result = pr.compare(model, X, y, folds=2, seed=0, n_jobs=1)
    found, scores = result.sensitivity, []
    assert found.method == method
    for factor, (means, sds, _, _) in zip((1 / 3, 1, 3), found.effects, strict=True):
        covariance = np.linalg.inv(X.T @ X + np.eye(2) / (factor * sd) ** 2)
        mean, leverage = covariance @ X.T @ y, np.einsum("ij,jk,ik->i", X, covariance, X)
        assert np.abs((means - mean) / sds).max() < 0.2
        assert sds == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.15)
        scores.append(stats.norm.logpdf((y - X @ mean) / (1 - leverage), 0, (1 - leverage) ** -0.5).mean())
    assert [change.value for change in found.score_changes] == pytest.approx(
        np.delete(scores, 1) - scores[1], abs=0.015
    )
    outcomes = {finding.code: finding.outcome for finding in result.findings}
    assert outcomes["prior_width"] == ("problem" if method == "refits" else "pass")


@pytest.mark.parametrize(
    "prior",
    [pr.Laplace(2.0), pr.ElasticNet(1, 2), pr.L1L2(1, 2), pr.L2([1, 2]), pr.Truncated(pr.L1(1), 0), pr.Uniform(-1, 2)],
)
def test_a_widened_prior_is_that_of_the_values_times_the_factor(prior):
    theta, wide = np.array([0.3, 0.8]), widened(prior, 3.0)
    assert wide.at(1.0).penalty(3 * theta) == pytest.approx(prior.at(1.0).penalty(theta))
    assert np.array(wide.support) == pytest.approx(3 * np.array(prior.support))


def test_every_built_in_prior_with_a_width_can_be_widened():
    assert set(PRIORS.values()) - set(POWERS) == {pr.Flat, pr.Horseshoe, pr.Uniform}


def test_reweighting_a_group_lasso_gives_the_posterior_at_the_other_width(patients):
    X, y = patients
    found = pr.compare(pr.Model(LINEAR, pr.GroupL1(3.0)), X, y * 1.0, test=(X[:5], None), seed=0, n_jobs=1).sensitivity
    narrow = pr.sample_posterior(pr.Model(LINEAR, pr.GroupL1(9.0)), X, y * 1.0, seed=1, n_jobs=1).summary()
    assert found.method == "weights"
    assert np.abs((found.effects[0, 0] - narrow["mean"][:3]) / narrow.sd[:3]).max() < 0.25


def test_widths_that_would_cost_too_much_are_left_out_with_a_word(held_out):
    result = held_out(pr.Model(LINEAR, pr.Uniform(-2, 2)), draws=400)
    assert "not tried at other widths, as the draws cannot be reweighted" in squeezed(result)


def test_a_ratio_whose_interval_spans_many_powers_of_ten_keeps_two_digits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    text = str(pr.compare(pr.Model(pr.Network(()), pr.Gaussian(10)), x, x > 0, folds=2, seed=0))
    ratios = next(line for line in text.splitlines() if line.lstrip().startswith("x0 ")).split("  ")[-1]
    assert len(ratios) < 35 and not re.search(r"\d{8}", ratios.replace(",", ""))
