import dataclasses
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from reporting.pages import AWKWARD, LINEAR, QUICK, Page, squeezed
from scipy import stats
from sklearn.linear_model import Ridge

import priorreg as pr
from priorreg.comparison.estimates import Estimate
from priorreg.reporting.formats import brief, number, row_label, with_error
from priorreg.reporting.verdict_words import widest_rows


def numbers_after(label, text, n=1):
    """The first n numbers that follow a label."""
    found = re.findall(r"-?\d[\d,]*\.?\d*(?:e[+-]\d+)?", squeezed(text).split(label, 1)[1])
    return [float(each.replace(",", "")) for each in found[:n]]


def with_trials(result, **changes):
    return dataclasses.replace(result, trials=tuple(dataclasses.replace(t, **changes) for t in result.trials))


@pytest.mark.parametrize(
    ("value", "error", "spelled"),
    [
        (0.08123, 0.0124, "0.081 ± 0.012"),
        (123456.7, 2345.6, "123,457 ± 2,346"),
        (-0.00001, 0.5, "0.00 ± 0.50"),
        (1.234e-9, 5.6e-11, "1.234e-09 ± 5.6e-11"),
        (1.0, 0.0, "1 ± 0"),
        (0.5, np.inf, "0.5"),
        (np.nan, np.nan, "n/a"),
    ],
)
def test_an_estimate_has_the_digits_that_its_error_allows(value, error, spelled):
    assert with_error(Estimate(value, error)) == spelled


def test_numbers_and_priors_are_short():
    assert [number(value) for value in (999.6, 12345.6, -0.0, 2.5e12)] == ["1,000", "12,346", "0", "2.5e+12"]
    assert brief(pr.Gaussian(sd=np.linspace(1 / 3, 2, 500))) == "Gaussian(sd=0.333 to 2)"
    assert brief(pr.Truncated(pr.L1(2), low=0)) == "Truncated(prior=L1(strength=2), low=0)"


def test_the_text_has_the_results_numbers(ridge):
    text = str(ridge)
    assert numbers_after("Gap:", text, 3) == pytest.approx([ridge.gap, ridge.gap_error, 0.02], rel=0.06)
    move = np.sqrt(np.mean((ridge.rows.posterior.mean - ridge.rows.map.mean) ** 2))
    assert numbers_after("move by about", text, 3) == pytest.approx([move, 90, 100 * (ridge.width_ratio - 1)], rel=0.1)
    for label, name in (("Log score", "log_score"), ("90% coverage", "coverage"), ("Error (rms)", "rmse")):
        expected = [part for side in ("map", "posterior", "difference") for part in ridge.scores[side][name]]
        assert numbers_after(label, text, 6) == pytest.approx(expected, rel=0.06)
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(("factor", "verdict", "side"), [(100, "agree", "below"), (0.01, "differ", "above")])
def test_the_headline_is_the_verdict(ridge, factor, verdict, side):
    text = str(dataclasses.replace(ridge, tolerance=ridge.gap * factor))
    assert text.splitlines()[0].endswith(verdict)
    assert f"a row, {side} the tolerance" in squeezed(text)
    assert ("Keep the penalised fit: it is cheaper" in text) == (verdict == "agree")


@pytest.mark.parametrize(("lead", "winner"), [(1.0, "The posterior."), (-1.0, "The penalised fit.")])
def test_the_better_fit_is_named_with_its_lead(ridge, lead, winner):
    ours = ridge.trials[0].map_predictions
    result = with_trials(ridge, posterior_predictions=dataclasses.replace(ours, log_score=ours.log_score + lead))
    assert f"Better: {winner} Its held-out log score is higher by 1" in squeezed(result)


def test_each_reason_for_no_verdict_has_its_own_next_step(ridge, failed):
    rough = dataclasses.replace(ridge.posterior.diagnostics, status="approximate")
    split = dataclasses.replace(ridge.trials[0].gaps, chains=np.array([0.0, 9.0, 0.0, 0.0]))
    cases = {
        "near_tolerance": (dataclasses.replace(ridge, tolerance=ridge.gap), "within the range", "`test` rows"),
        "map_unconverged": (with_trials(ridge, map_converged=False), "short of a mode", "Train for longer"),
        "posterior_failed": (failed, "Sampling failed", "Do not use these draws"),
        "not_arrived": (with_trials(ridge, has_arrived=False), "had not reached the posterior", "Raise `budget`"),
        "chains_disagree": (
            with_trials(dataclasses.replace(ridge, tolerance=5.0), diagnostics=rough, gaps=split),
            "both sides",
            "Raise `budget`",
        ),
    }
    for reason, (result, why, step) in cases.items():
        assert result.reason == reason
        headline, rest = squeezed(result).split("Why:")
        assert "undecided" in headline
        assert why in rest.split("Next:")[0]
        assert step in rest.split("Next:")[1]


def test_a_failed_posterior_shows_no_numbers(failed):
    for text in (str(failed), str(failed.posterior)):
        assert "non-finite" in text
        assert not re.search(r"Gap:|Posterior \(90%\)|\bnan\b", text)


def test_a_strength_is_shown_as_the_prior_at_the_learned_noise(ridge, table):
    fit, y = ridge.map_fit, table[1][:30]
    sd = fit.noise_sd / y.std(ddof=0) / np.sqrt(2.0)
    assert numbers_after("amounts to Gaussian", fit) == pytest.approx([sd], rel=0.005)
    for result in (ridge, fit, ridge.posterior):
        assert "so it was learned. A strength's prior is tied to it" in squeezed(result)
        assert numbers_after("noise sd HalfCauchy", result) == pytest.approx([y.std(ddof=0)], rel=0.005)


def test_only_a_learned_noise_is_called_learned_and_only_a_tied_prior_tied(table, curve):
    given = pr.fit_map(pr.Model(LINEAR, pr.L2(2.0), likelihood=pr.GaussianNoise(sd=1.5)), *table)
    assert "learned" not in str(given)
    assert "GaussianNoise(sd=1.5)" in str(given)
    assert "was learned" in str(curve)
    assert "tied" not in str(curve)


def test_coefficients_are_in_original_units(ridge, table):
    X, y = (part[:30].to_numpy() for part in table)
    reference = Ridge(alpha=2.0).fit((X - X.mean(axis=0)) / X.std(axis=0), y).coef_ / X.std(axis=0)
    for name, expected in zip(AWKWARD, reference, strict=True):
        mode, _, low, high = numbers_after(name, ridge, 4)
        assert mode == pytest.approx(expected, rel=1e-3)
        assert low < expected < high


def test_exact_zeros_are_marked(lasso):
    assert f"{AWKWARD[2]} exactly 0" in squeezed(lasso)
    assert "sets 1 of 3 effects to exactly zero" in squeezed(lasso)


def test_a_class_coefficient_carries_its_class(classes):
    fit = classes.map_fit
    for position, label in enumerate(fit.classes[1:], 1):
        expected = fit.coefficients[AWKWARD[1]][position] - fit.coefficients[AWKWARD[1]][0]
        assert numbers_after(f"{AWKWARD[1]} [{label}]", classes) == pytest.approx([expected], rel=1e-3)


def test_dropped_rows_notes_and_the_folds_problems_are_told(table):
    X, y = table[0].copy(), table[1]
    X.iloc[:2, 0] = np.nan
    result = pr.compare(pr.Model(LINEAR, pr.L2(1.0)), X, y, folds=3, drop_missing=True, **QUICK)
    apart = pr.diagnose(np.random.default_rng(0).normal(size=(4, 50)) + np.arange(4)[:, None])
    result = with_trials(result, diagnostics=apart, map_converged=False)
    text = squeezed(dataclasses.replace(result, map_fit=dataclasses.replace(result.map_fit, notes=("Mind this.",))))
    assert "Dropped for missing values: 2 rows" in text
    assert "Mind this." in text
    assert "did not converge in 3 of 3 folds" in text
    assert "Sampling in 3 folds: 3 approximate" in text
    assert text.count("The chains disagree on the predictions") == 1


def test_weights_that_are_no_mode_get_their_own_gap(table, held_out):
    X, y = table
    result = held_out(pr.from_weights(pr.Model(LINEAR, pr.L2(1.0)), X[:30], y[:30], [np.zeros(3)], [np.zeros(1)]))
    assert "They are not a mode" in squeezed(result)
    assert numbers_after("own gap is", result) == pytest.approx([result.given_gap.value], rel=0.05)
    assert "has not converged" in str(result.given_fit)
    rms = np.sqrt(np.mean((y[30:] - y[:30].mean()) ** 2))  # zero weights predict the mean
    assert result.to_dict()["given_fit"]["scores"]["rmse"]["value"] == pytest.approx(rms)
    assert "Mean ± error Your weights Penalised fit" in squeezed(result)
    assert numbers_after("Error (rms)", result) == pytest.approx([rms], rel=0.01)
    gain = (30 - result.map_fit.objective) / (2 * result.map_fit.noise_sd**2 / y[:30].var(ddof=0))
    assert numbers_after("found from them, whose log posterior is", result) == pytest.approx([gain], rel=0.005)


@pytest.mark.parametrize(
    ("share", "route", "advice"),
    [
        (0.1, "kernel", "more draws would not help; to settle it, give more `test` rows, which need no targets."),
        (1, "kernel", "to settle it, give more `test` rows, which need no targets, and raise `budget`."),
        (10, "kernel", "to settle it, raise `budget`."),
        (10, "exact", "to settle it, raise `draws`."),
    ],
)
def test_the_advice_on_an_open_verdict_follows_the_source_of_its_error(ridge, share, route, advice):
    gaps = ridge.trials[0].gaps
    result = with_trials(ridge, gaps=dataclasses.replace(gaps, error=share * stats.sem(gaps.rows)))
    posterior = dataclasses.replace(ridge.posterior, route=route)
    assert advice in squeezed(dataclasses.replace(result, tolerance=ridge.gap, posterior=posterior, options={}))


@pytest.mark.parametrize(
    ("label", "spelled"),
    [
        (np.datetime64("2012-02-26", "us"), "2012-02-26"),
        (np.datetime64("2012-02-26T10", "ns"), "2012-02-26 10:00"),
        (np.timedelta64(90 * 10**9, "ns"), "0:01:30"),
        (("north", pd.Timestamp("2012-02-26")), "north, 2012-02-26"),
    ],
)
def test_dates_are_no_finer_than_they_need_be(label, spelled):
    assert row_label(label) == spelled


def test_the_widest_rows_say_which_class_is_which(classes):
    table = widest_rows(classes)[1]
    assert table.header[:3] == ["Row", "Observed class", "Probability of class"]
    label, observed, moved, probability = table.rows[0][:4]
    row, names = classes.rows.labels.tolist().index(label), classes.data.classes.tolist()
    assert observed == names[int(classes.rows.y[row])]
    assert float(probability) == pytest.approx(classes.rows.map.mean[row, names.index(moved)], abs=1e-3)


def test_control_characters_never_reach_the_terminal(ridge):
    assert "\\x1b[2J" in str(dataclasses.replace(ridge.map_fit, notes=("\x1b[2J",)))


@pytest.mark.parametrize("name", ["ridge", "classes", "failed", "sweep", "priors", "overfitting"])
def test_a_notebook_shows_the_words_of_the_text(request, name):
    result = request.getfixturevalue(name)
    page = Page(result._repr_html_())

    def words(text):
        return re.findall(r"\w+", re.sub(r"\[(ok|problem|not checked)\]|\b(Pass|Problem|Not checked)\b", "", text))

    assert words(page.text) == words(str(result))
    assert not {"script", "i"} & {tag for tag, _ in page.tags}


def test_studies_lead_with_their_answer(sweep, priors, overfitting):
    assert f"{sweep.choice.high:g}" in str(sweep).splitlines()[0]
    assert len(re.findall(r"\d\*", str(sweep))) == sweep.choice.plausible.sum()
    assert numbers_after("Non-zero", sweep, 3)[1:] == pytest.approx([sweep.training_error[0], sweep.cv_error[0]], 1e-3)
    assert "is that of <b>$weak^$" in squeezed(priors)
    assert overfitting.verdicts["MAP fit"] in str(overfitting).splitlines()[0]
    assert numbers_after("is below", overfitting) == pytest.approx([overfitting.threshold], rel=1e-3)


def test_text_loads_no_heavy_library():
    code = "import sys, priorreg.reporting.text; print({'matplotlib', 'jinja2', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
