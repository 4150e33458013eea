"""Priors by column, random intercepts, new levels and missing cells."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import priorreg as pr
from samples import assert_moments

LINE = pr.Network(())


def sites(n_rows=60, n_sites=6, seed=0):
    rng = np.random.default_rng(seed)
    site = np.arange(n_rows) % n_sites
    X = pd.DataFrame(
        {"dose": rng.normal(5, 2, n_rows), "site": [f"s{k:02}" for k in site], "age": rng.normal(size=n_rows)}
    )
    return X, 100 + 3 * X.dose + 10 * rng.normal(size=n_sites)[site] + 4 * rng.normal(size=n_rows)


def applied(data_dir, name):
    rows = pd.read_csv(data_dir / f"applied/{name}.csv")
    return rows.iloc[:, :-1], rows.iloc[:, -1], json.loads((data_dir / "applied/references.json").read_text()).get(name)


def test_each_column_takes_its_own_prior():
    X, y = sites()
    X = X.drop(columns="site").assign(noise=np.random.default_rng(1).normal(size=60))
    by_name = pr.fit_map(pr.Model(LINE, {"age": pr.L2(3), "dose": pr.Flat(), ...: pr.L1(50)}), X, y)
    by_term = pr.fit_map(pr.Model(LINE, pr.L1L2([0, 0, 50], [0, 3, 0])), X, y)
    assert by_name.coefficients == pytest.approx(by_term.coefficients) and by_name.coefficients["noise"] == 0
    assert eval(repr(by_name.model), vars(pr) | {name: getattr(pr, name) for name in pr.__all__}) == by_name.model


@pytest.mark.parametrize("prior", [pr.Gaussian(sd=10), pr.L2(16 / 100)], ids=repr)
@pytest.mark.parametrize("n_sites", [2, 6])
def test_a_random_intercept_solves_hendersons_equations_in_the_targets_units(prior, n_sites):
    X, y = sites(n_sites=n_sites)
    model = pr.Model(LINE, {"site": prior, ...: pr.Flat()}, likelihood=pr.GaussianNoise(4))
    A = np.column_stack([X.dose, X.age, pd.get_dummies(X.site), np.ones(60)])
    covariance = np.linalg.inv(A.T @ A / 16 + np.diag([0, 0, *[0.01] * n_sites, 0]))
    fit, posterior = pr.fit_map(model, X, y), pr.sample_posterior(model, X, y, seed=0)
    np.testing.assert_allclose([*fit.coefficients.values(), fit.intercept], covariance @ A.T @ y / 16, rtol=1e-7)
    assert fit.model.prior["site"].sd == pytest.approx(10) and "random intercept" in str(fit)

    # A new site has no effect in the point fit, and the prior's in the posterior.
    new = pd.DataFrame({"dose": 5.0, "site": ["far", "far", "away"], "age": 0.0})
    row = np.r_[5, 0, np.zeros(n_sites), 1]
    np.testing.assert_allclose(fit.predict(new), row @ covariance @ A.T @ y / 16)
    draws = posterior.draws(new)
    assert_moments(draws, fit.predict(new), np.sqrt(row @ covariance @ row + 100))
    assert np.array_equal(draws[..., 0], draws[..., 1]) and np.std(draws[..., 0] - draws[..., 2]) == pytest.approx(
        14.1, rel=0.05
    )


def test_random_intercepts_match_lmer(data_dir):
    X, y, reference = applied(data_dir, "sleepstudy")
    model = pr.Model(LINE, {"Subject": pr.Gaussian(), "Days": pr.Flat()})
    fit, posterior = pr.fit_map(model, X, y), pr.sample_posterior(model, X, y, seed=0)
    assert fit.learned == pytest.approx(
        {"noise_sd": reference["noise_sd"], "Subject_scale": reference["subject_sd"]}, rel=0.01
    )
    effects = {name: fit.coefficients[f"Subject={name}"] for name in reference["subject_effects"]}
    assert effects == pytest.approx(reference["subject_effects"], abs=0.2)
    found = {"Days": posterior.coefficients["Days"], "(Intercept)": posterior.intercept}
    assert {name: draws.std() for name, draws in found.items()} == pytest.approx(reference["standard_errors"], rel=0.15)
    assert np.median(posterior.learned["Subject_scale"]) == pytest.approx(reference["subject_sd"], rel=0.06)


def test_random_intercepts_match_glmer(data_dir):
    X, y, reference = applied(data_dir, "cbpp")
    model = pr.Model(LINE, {"herd": pr.Gaussian(), ...: pr.Flat()}, likelihood=pr.Binomial(trials="size"))
    fit, posterior = pr.fit_map(model, X, y), pr.sample_posterior(model, X, y, seed=0)
    for result in (fit, posterior):
        found = {name.replace("=", ""): value for name, value in result.coefficients.items()} | {
            "(Intercept)": result.intercept
        }
        for name, wanted in reference["coefficients"].items():
            assert np.mean(found[name]) == pytest.approx(wanted, abs=0.3 * reference["standard_errors"][name])
        assert np.median(result.learned["herd_scale"]) == pytest.approx(reference["herd_sd"], abs=0.07)


def test_a_flat_text_column_gives_contrasts_against_its_first_level():
    X, y = sites()
    A = np.column_stack([X.dose, pd.get_dummies(X.site, drop_first=True), X.age, np.ones(60)])
    wanted = np.insert(np.linalg.lstsq(A, y)[0], 1, 0)
    fit, posterior = (call(pr.Model(LINE, pr.Flat()), X, y, seed=0) for call in (pr.fit_map, pr.sample_posterior))
    np.testing.assert_allclose([*fit.coefficients.values(), fit.intercept], wanted, atol=1e-6)
    assert_moments(posterior.coefficients["site=s03"], wanted[4])
    with pytest.raises(pr.InputError, match="flat prior says nothing"):
        pr.compare(pr.Model(LINE, pr.Flat()), X, y, test=(X.assign(site="new"), y), seed=0)


def test_a_networks_entry_covers_that_inputs_first_weights(tmp_path):
    X, y = sites()
    model = pr.Model(pr.Network((3,)), {"age": pr.Gaussian(1e-4), "site": pr.Gaussian(), ...: pr.Gaussian(1)})
    result = pr.compare(model, X, y, test=(X.assign(site="new")[:5], y[:5]), draws=50, budget=0.1, seed=0)
    assert np.abs(result.posterior.weights[0][:, :, 1]).max() < 1e-3 and "site_scale" in result.posterior.learned
    assert {"age_weights", "site_weights", "site_scale", "weights_0"} <= set(pr.to_pymc(model, X, y).named_vars)
    spreads = [result.posterior.draws(rows[:6]).std(axis=(0, 1)).mean() for rows in (X, X.assign(site="new"))]
    assert spreads[1] > 2 * spreads[0]
    pr.save(result, tmp_path / "fit.nc")
    assert pr.load(tmp_path / "fit.nc").model == result.model
    result.save_report(tmp_path / "report.html")


def test_only_test_rows_and_declared_categories_may_bring_a_new_word():
    X, y = sites()
    model, new = pr.Model(LINE, pr.L2(1)), X[:4].assign(site=["s00", "s01", "elsewhere", "elsewhere"])
    with pytest.raises(pr.InputError, match="'elsewhere' in row 3"):
        pr.fit_map(model, X, y).predict(new)
    low, high = pr.sample_posterior(model, X.astype({"site": "category"}), y, seed=0).interval(new, kind="mean")
    assert (high - low)[2:].min() > 2 * (high - low)[:2].max()
    result = pr.compare(model, X, y, test=(new, y[:4]), seed=0)
    assert result.rows.gaps[2:].min() > 10 * result.rows.gaps[:2].max()


def test_a_sweep_varies_the_prior_on_the_rest():
    X, y = sites()
    result = pr.sweep(
        pr.Model(LINE, {"dose": pr.Flat(), ...: pr.L1(1)}), X, y, values=[0.1, 1e4], posterior=False, seed=0
    )
    assert result.n_nonzero[-1] == 1 and result.models[1].prior == {"dose": pr.Flat(), ...: pr.L1(1e4)}


def test_imputing_matches_scikit_learns_pipeline_and_says_so():
    X, y = sites()
    X = X.drop(columns="site").mask(np.random.default_rng(0).uniform(size=(60, 2)) < [0.2, 0])
    fit = pr.fit_map(pr.Model(LINE, pr.L2(2), impute=True), X, y)
    peer = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), Ridge(2)).fit(X, y)
    new = X[:9].assign(age=np.nan)
    np.testing.assert_allclose(fit.predict(new), peer.predict(new))
    assert (
        f"filled in on {X.dose.isna().sum()} rows" in " ".join(str(fit).split()) and "dose missing" in fit.coefficients
    )
    assert "Dropped for missing" in " ".join(str(pr.fit_map(pr.Model(LINE), X, y, drop_missing=True)).split())
    with pytest.raises(pr.InputError, match="impute=True"):
        pr.fit_map(pr.Model(LINE), X, y)


def test_every_patient_is_used_and_gets_a_prediction(data_dir):
    X, y, _ = applied(data_dir, "pbc")
    X.loc[3, "sex"] = None
    result = pr.compare(pr.Model(LINE, pr.L2(10), impute=True), X, y, seed=0)
    assert len(result.rows.gaps) == 345 and np.isfinite(result.posterior.predict(X)).all()
    assert result.scores["posterior"]["log_score"].value > result.scores["baseline"]["log_score"].value + 0.1


@pytest.mark.parametrize("values", [(0, 1), (False, True), (0.5, 1.5), ("no", "yes")])
def test_with_no_likelihood_named_two_values_are_classes(values):
    X, y = sites()
    X, target = X[["dose", "age"]], np.array(values)[(y > y.median()).astype(int)]
    fit = pr.fit_map(pr.Model(LINE, pr.L2(1), scaling="none"), X, target)
    np.testing.assert_allclose(
        fit.predict(X), LogisticRegression(tol=1e-10).fit(X, y > y.median()).predict_proba(X), atol=1e-4
    )
    assert fit.classes.tolist() == list(values)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ({"dosse": pr.Flat()}, "Did you mean 'dose'"),
        ({"dose": 3}, "give a prior"),
        ({"dose": pr.Flat(), 0: pr.Flat()}, "named twice"),
    ],
)
def test_bad_priors_by_column_name_their_cause(prior, cause):
    with pytest.raises(pr.InputError, match=cause):
        pr.fit_map(pr.Model(LINE, prior), *sites())
