import dataclasses
import functools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import priorreg as pr
from priorreg.comparison.gap import Gaps, measure_gaps
from priorreg.comparison.verdict import Measured, Pool, decide
from samples import linear, table


def conjugate_gaps(X, X_test, strength):
    A, B = (np.c_[rows, np.ones(len(rows))] for rows in (X, X_test))
    leverage = np.einsum("ri,ij,rj->r", B, np.linalg.inv(A.T @ A + np.diag([strength] * X.shape[1] + [0])), B)
    return (leverage - np.log1p(leverage)) / 2, leverage


@pytest.mark.parametrize("backend", ["auto", "kernel"])
@pytest.mark.parametrize(("n_rows", "verdict"), [(8, "differ"), (150, "agree")])
def test_the_gap_matches_its_closed_form(n_rows, verdict, backend):
    X, y = table(n_rows + 200, 4)
    result = pr.compare(linear(pr.L2(0.5), 0.5), X[200:], y[200:], test=(X[:200], None), seed=0, backend=backend)
    gaps, leverage = conjugate_gaps(X[200:], X[:200], 0.5)
    assert result.gap == pytest.approx(gaps.mean(), abs=4 * result.trials[0].gaps.error)
    assert result.gap_error == pytest.approx(np.hypot(stats.sem(gaps), result.trials[0].gaps.error), rel=0.25)
    assert result.width_ratio == pytest.approx(np.exp(np.log1p(leverage).mean() / 2), rel=0.03)
    assert result.shift < 0.05
    assert (result.verdict, result.better, result.scores) == (verdict, None, None)


def test_the_jackknife_removes_the_bias_of_few_draws():
    (X, y), model = table(60, 4), linear(pr.L2(0.5), 0.5)
    fit, wanted = pr.fit_map(model, X, y), conjugate_gaps(X, X, 0.5)[0].mean()
    found = [measure_gaps(fit, pr.sample_posterior(model, X, y, draws=8, seed=seed), X) for seed in range(200)]
    means = [gaps.rows.mean() for gaps in found]
    assert np.mean(means) == pytest.approx(wanted, abs=3 * stats.sem(means))
    assert np.mean([gaps.chains.mean() for gaps in found]) > 2 * wanted
    # A jackknife counts the variance of a quadratic term twice, so with so few draws it errs high by up to √2.
    assert 0.9 < np.sqrt(np.mean([gaps.error**2 for gaps in found])) / np.std(means) < 1.1 * np.sqrt(2)


@pytest.mark.parametrize("likelihood", [pr.LaplaceNoise(), pr.StudentNoise(df=3), pr.VaryingNoise()], ids=repr)
def test_other_noises_match_quadrature(likelihood):
    X, y = table(25, 2)
    result = pr.compare(
        linear(pr.Gaussian(1), likelihood=likelihood), X[3:], y[3:], test=(X[:3], y[:3]), seed=0, draws=1000
    )
    grid = np.sinh(np.linspace(-6, 6, 1501))
    for row, found in zip(X[:3], result.rows.gaps, strict=True):
        p, q = (fit.log_score(np.tile(row, (len(grid), 1)), grid) for fit in (result.posterior, result.map_fit))
        assert found == pytest.approx(integrate.trapezoid(np.exp(p) * (p - q), grid), rel=0.05, abs=5e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_match_a_direct_sum(n_classes):
    X, codes = table(70, 3, n_classes=n_classes)
    y = np.array(["a", "b", "c"])[codes]
    model = linear(pr.Gaussian(3), likelihood=pr.Categorical())
    result = pr.compare(model, X[:30], y[:30], test=(X[30:], y[30:]), seed=0, draws=1000)
    p, q = result.posterior.predict(X[30:]), result.map_fit.predict(X[30:])
    assert result.gap == pytest.approx(special.rel_entr(p, q).sum(axis=1).mean(), abs=result.trials[0].gaps.error)
    assert result.shift == pytest.approx(np.sqrt(np.mean((p - q) ** 2)), rel=0.01)
    assert result.width_ratio is None
    assert result.scores["map"]["log_score"].value == pytest.approx(np.log(q[np.arange(40), codes[30:]]).mean())
    assert np.abs(result.posterior.biases[0].sum(axis=-1)).max() < 1e-9 or n_classes == 2


def test_folds_are_refitted_and_scored_on_held_out_rows():
    (X, y), model = table(23), linear(pr.L2(1), scaling="standard")
    result = pr.compare(model, X, y, seed=0)
    assert (result.n_folds, len(result.trials), sorted(result.rows.labels)) == (10, 10, list(range(23)))
    for trial in result.trials:
        rest = np.delete(np.arange(23), trial.labels)
        np.testing.assert_allclose(
            trial.map_predictions.mean, pr.fit_map(model, X[rest], y[rest]).predict(X[trial.labels])
        )
    errors = result.rows.map.mean - y[result.rows.labels]
    assert result.scores["map"]["rmse"].value == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result.map_fit.n_rows == result.posterior.n_rows == 23
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [found[key] for key in ("gap", "gap_error", "shift", "width_ratio", "verdict", "better")] == [
        result.gap,
        result.gap_error,
        result.shift,
        result.width_ratio,
        result.verdict,
        result.better,
    ]


def test_no_held_out_target_reaches_its_folds_fits():
    (X, y), model = table(30, 2), pr.Model(pr.Network((2,)), pr.Gaussian(1))
    first = pr.compare(model, X, y, folds=2, seed=0, draws=100, tune=100).trials[0]
    y[first.labels] += 100
    second = pr.compare(model, X, y, folds=2, seed=0, draws=100, tune=100, n_jobs=1).trials[0]
    assert np.array_equal(first.gaps.rows, second.gaps.rows)
    assert np.array_equal(first.posterior_predictions.mean, second.posterior_predictions.mean)


def test_a_tiny_table_holds_out_single_rows():
    assert [len(trial.labels) for trial in pr.compare(linear(pr.L2(1), 1), *table(4), seed=0).trials] == [1] * 4
    with pytest.raises(ValueError, match="No row .* can be held out"):
        pr.compare(linear(pr.L2(1), 1), *table(2))


def gaps(value, chains=None, error=0.001, rivals=()):
    return Pool(
        [
            Measured(
                gaps=Gaps(np.full(50, value), error, np.array(chains or [value] * 4), np.zeros(50), None),
                rival_gaps=rivals,
            )
        ]
    )


@pytest.mark.parametrize(
    ("parts", "status", "converged", "wanted"),
    [
        (gaps(0.017), "converged", True, ("agree", "")),
        (gaps(0.023), "converged", True, ("differ", "")),
        (gaps(0.0185), "converged", True, ("undecided", "near_tolerance")),
        (gaps(0.01, [0.01, 0.01, 0.01, 0.03]), "converged", True, ("agree", "")),
        (gaps(0.01, [0.01, 0.01, 0.01, 0.03]), "approximate", True, ("undecided", "chains_disagree")),
        (gaps(0.5), "approximate", True, ("differ", "")),
        (gaps(0.5), "failed", True, ("undecided", "posterior_failed")),
        (gaps(0.5), "converged", False, ("undecided", "map_unconverged")),
        (gaps(0.5, error=0.3), "converged", True, ("differ", "")),
        (gaps(0.01, rivals=(0.012,)), "converged", True, ("agree", "")),
        (gaps(0.01, rivals=(0.012, 0.03)), "converged", True, ("undecided", "rival_fits")),
        (gaps(0.04, rivals=(0.01,)), "converged", True, ("undecided", "rival_fits")),
        (gaps(0.1, error=0.1), "converged", True, ("undecided", "wide_error")),
        (gaps(np.nan), "converged", True, ("undecided", "near_tolerance")),
    ],
)
def test_the_verdict_follows_its_rules(parts, status, converged, wanted):
    assert decide(parts, parts.bounds, [status], converged, 0.02, False) == wanted


def test_the_verdict_never_rests_on_chains_that_have_not_arrived():
    parts = gaps(0.5)
    behind = Pool([*parts.parts, dataclasses.replace(parts.parts[0], has_arrived=False)])
    assert decide(behind, behind.bounds, ["approximate"], True, 0.02, True) == ("undecided", "not_arrived")
    assert decide(parts, parts.bounds, ["approximate"], True, 0.02, True, False) == ("undecided", "not_arrived")


@pytest.mark.parametrize(("last", "crosses"), [(0.015, False), (0.05, True)])
def test_folds_may_have_different_numbers_of_chains(last, crosses):
    pool = Pool([*gaps(0.01).parts, *gaps(0.01, [0.01] * 6 + [last]).parts])
    assert pool.chains_cross(-1, 0.02) == crosses


def test_recentring_leaves_the_gap_that_comes_from_spread_alone():
    (X, y), model = table(30, 2), linear(pr.Gaussian(1), 1.0)
    fit, posterior = pr.fit_map(model, X, y), pr.sample_posterior(model, X, y, seed=0)
    moved = dataclasses.replace(posterior, parameters=posterior.parameters + 0.3 * np.arange(4)[:, None, None])
    ratios = 1 + posterior.draws(X).var(axis=(0, 1))
    assert measure_gaps(fit, moved, X).rows.mean() > 0.1
    local = measure_gaps(fit, moved, X, recentred=True).rows.mean()
    assert local == pytest.approx(np.mean(ratios - 1 - np.log(ratios)) / 2, rel=0.05)


def test_a_clear_verdict_on_a_network_stops_early_and_is_not_called_converged():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 10))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=1500)
    result = pr.compare(pr.Model(), X[:1000], y[:1000], test=(X[1000:], y[1000:]), seed=0)
    assert (result.verdict, result.posterior.diagnostics.status) == ("differ", "approximate")
    assert result.posterior.work < 0.15
    assert result.scores["posterior"]["log_score"].value > stats.norm(0, 0.3).logpdf(0.3) - 0.15
    assert 0 < result.gap_around_fit < result.gap
    assert result.gap_around_fit + result.gap_from_other_fits == pytest.approx(result.gap)
    assert "comes from other fits" in " ".join(str(result).split())


def test_an_unconverged_point_fit_leaves_the_verdict_undecided():
    result = pr.compare(linear(pr.L2(1)), *table(), folds=2, seed=0, fitter=functools.partial(pr.train, steps=2))
    assert (result.verdict, result.reason) == ("undecided", "map_unconverged")


def test_the_posterior_wins_where_it_knows_which_rows_are_uncertain():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(520, 8)) * np.r_[np.ones(270), np.full(250, 8)][:, None]
    y = X.sum(axis=1) + rng.normal(size=520)
    assert pr.compare(linear(pr.L2(0.01)), X[:20], y[:20], test=(X[20:], y[20:]), seed=0).better == "posterior"


@pytest.mark.slow
def test_gradient_descent_against_pymc_gives_the_fast_routes_answer():
    (X, y), model = table(60), linear(pr.L1(3), scaling="standard")
    run = functools.partial(pr.compare, model, X[:15], y[:15], test=(X[15:], y[15:]), seed=0)
    plain, fast = run(backend="pymc", fitter="gd", chains=2, draws=1000), run()
    assert (plain.posterior.route, plain.map_fit.method) == ("pymc", "gd")
    assert plain.gap == pytest.approx(fast.gap, abs=4 * np.hypot(plain.trials[0].gaps.error, fast.trials[0].gaps.error))


@pytest.mark.parametrize(
    ("prior", "code"),
    [(pr.Gaussian(5), "prior_fit"), (pr.Gaussian(0.1), "prior_tails"), (pr.Uniform(-0.1, 0.1), "prior_bounds")],
)
def test_a_prior_that_fights_the_data_is_named(prior, code):
    (X, y), model = table(200), linear(prior, 0.5)
    assert [found.code for found in pr.compare(model, X, y, test=(X, None), seed=0).prior_findings] == [code]


def test_a_learned_value_outside_the_posteriors_interval_is_named():
    (X, y), model = table(), linear(pr.L2(1))
    fit = dataclasses.replace(pr.fit_map(model, X, y), learned={"noise_sd": 5.0})
    assert pr.check_prior(fit, pr.sample_posterior(model, X, y, seed=0))[-1].code == "learned_value"


@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    unit=st.sampled_from([1e-12, 1e-3, 7.0, 1e12]),
    prior=st.sampled_from([pr.L2(1), pr.L1(2), pr.Gaussian()]),
    n_rows=st.sampled_from([9, 200]),
)
def test_units_and_order_change_no_conclusion(seed, unit, prior, n_rows):
    (X, y), model, rng = table(n_rows + 100, 4, seed), pr.Model(pr.Network(()), prior), np.random.default_rng(seed)
    rows, columns = 100 + rng.permutation(n_rows), rng.permutation(4)
    first = pr.compare(model, X[100:], y[100:], test=(X[:100], y[:100]), seed=0)
    X, y = X[:, columns] * unit, (y + 5) * unit
    second = pr.compare(model, X[rows], y[rows], test=(X[:100], y[:100]), seed=0)
    assert {first.verdict, second.verdict} != {"agree", "differ"}
    assert {first.better, second.better} != {"map", "posterior"}
    assert second.gap == pytest.approx(first.gap, abs=4 * np.hypot(*(r.trials[0].gaps.error for r in (first, second))))
    np.testing.assert_allclose(second.rows.map.mean / unit - 5, first.rows.map.mean, atol=1e-5)
