"""Each study runs in its quick mode, and must repeat its published numbers and show what its page reports."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from case_studies import STUDIES, run_study

PAGES = Path(__file__).parents[1] / "docs" / "case-studies"
#: The published numbers that a quick run repeats, as patterns of their paths, each with its relative tolerance.
REPEATED = {
    # In the box, twin nodes share one output weight in any proportion, so `n_effective` has no one value.
    "wave": {"printed|pruned/expected|mode/(L|box(?!.*n_effective)|sd 5)": 1e-3, "posterior/.*(_mse|noise_sd)": 0.04},
    "smoothness": {"sizes|mode/20 splines": 1e-3, "posterior/.*_mse": 0.04},
    "deep": {"best mode.*(_mse|objective)": 0.02, "posterior.*(_mse|noise_sd)": 0.04},
    "overfitting": {"two_curves|best/|marks/L2": 2e-3, "mean_draw|marks/posterior": 0.04},
    "ill_posed": {"equal_modes": 0, "r_hat_of_predictions": 0.03},
    "lottery": {"first_sample/[2-6]": 0.02},
    "implicit": {"first_sample/(L|early|dropout|input)": 0.02},
    "polynomial": {"single_terms|as_printed|strengths/last": 1e-3, r"degrees/degree \d/": 0.05},
    "white_cats": {"first_sample": 0.01},
    "diabetes": {"published_model": 0.03},
}
#: Numbers in the pages' tables that are not our results: levels, others' figures, and odds kept as a logarithm.
QUOTED = {"90%", "95%", "79.2", "82.2", "96.5", "77.2", "312.5", "0.237", "0.59", "2.7"}


def page_of(name):
    return (PAGES / f"{name.replace('_', '-')}.md").read_text(encoding="utf-8")


def by_path(value, path=()):
    """The numbers alone."""
    if not isinstance(value, dict | list):
        return {"/".join(map(str, path)): value} if isinstance(value, int | float) else {}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, item in items for place, leaf in by_path(item, (*path, key)).items()}


def published(name):
    return json.loads((PAGES / "results" / f"{name}.json").read_text(encoding="utf-8"))


@pytest.fixture
def study(tmp_path):
    def run(name):
        numbers = run_study(name, tmp_path, quick=True)
        assert {path.name for path in tmp_path.iterdir()} == set(re.findall(r"\(results/(.+?)\)", page_of(name)))
        assert numbers.keys() == published(name).keys()
        for pattern, tolerance in REPEATED[name].items():
            now, then = (
                {path: value for path, value in by_path(each).items() if re.match(pattern, path)}
                for each in (numbers, published(name))
            )
            assert then and now == pytest.approx(then, rel=tolerance, abs=1e-4)
        return numbers

    return run


@pytest.mark.parametrize("name", STUDIES)
def test_a_pages_tables_hold_its_published_numbers(name):
    values = np.abs(list(by_path(published(name)).values()))
    cells = [cell for line in page_of(name).splitlines() if line.startswith("|") for cell in line.split("|")[2:]]
    strays = set()
    for digits, per_cent in re.findall(r"(?<![\w.])(\d+\.\d+|\d+(?=%))(%?)", re.sub("`.*?`", "", " ".join(cells))):
        half_step = 0.5001 * 10.0 ** -len(digits.partition(".")[2])
        if np.abs(values * (100 if per_cent else 1) - float(digits)).min() > half_step:
            strays.add(digits + per_cent)
    assert strays <= QUOTED


def test_every_study_is_in_the_index():
    index = (PAGES / "index.md").read_text(encoding="utf-8")
    assert all(f"({name.replace('_', '-')}.md)" in index for name in STUDIES)


def test_wave(study):
    found = study("wave")
    printed, mode, posterior = found["printed"], found["mode"], found["posterior"]
    assert [fit["objective"] for fit in printed.values()] == pytest.approx([248.953, 399.965, 438.179], abs=0.002)
    assert [fit["expected_mse"] for fit in printed.values()] == pytest.approx([79.204, 82.182, 96.507], abs=1)
    assert [mode[name]["objective"] for name in ("L2 0.1", "L1 1.45")] == pytest.approx([399.948, 420.211], abs=0.01)
    assert found["descent"]["no penalty"]["training_mse"] == pytest.approx(2.5, abs=0.15)
    assert found["sd_that_l2_means"] == pytest.approx(5)
    assert found["pruned"]["hidden"] == [3] and found["pruned"]["largest_change"] < 1e-9
    assert posterior["scales learned"]["expected_mse"] < 79 < posterior["L2 0.1"]["expected_mse"] < 90
    assert posterior["sd 5, noise learned"]["expected_mse"] > 100


def test_smoothness(study):
    found, splines = study("smoothness"), "20 splines, strength learned"
    assert found["mode"][splines]["expected_mse"] == pytest.approx(82.9, abs=0.1)
    assert found["posterior"][splines]["expected_mse"] == pytest.approx(82.9, abs=1)
    assert found["sizes"]["100"]["n_effective"] == pytest.approx(10.1, abs=0.1)


def test_deep(study):
    found = study("deep")
    free, shrunk, posterior = (found[name] for name in ("descent, no penalty", "descent, L2 0.1", "posterior, sd 5"))
    assert found["n_parameters"] == 251
    assert free["training_mse"] < shrunk["training_mse"] == pytest.approx(2.6, abs=0.1)
    assert found["best mode, L2 0.1"]["expected_mse"] == pytest.approx(77.94, abs=0.5)
    assert found["best mode, L2 0.1"]["n_effective"] < 12
    assert shrunk["weight_sd"] < 2 and posterior["weight_sd"] == pytest.approx(5, abs=0.3)
    assert posterior["expected_mse"] < 77.9


def test_overfitting(study):
    found = study("overfitting")
    assert found["best"]["training"] == pytest.approx(9.0**2, abs=0.5)  # the sample's residual rms is 9.0
    assert found["best"]["expected"] == pytest.approx(64, abs=0.2)
    assert {mark["verdict"] for mark in found["marks"].values()} == {"overfits"}
    for (_, lowest, _), (_, last) in zip(found["lowest_on_each_path"], found["end_of_each_path"], strict=True):
        assert lowest < last
    assert 0.35 < found["draws_that_overfit"] < 0.75
    curves = found["two_curves"]
    assert curves["training_mse"]["line"] == curves["training_mse"]["wave"]
    extra = np.square(0.3 * np.array([-7, 56, -112, 64]) + [1, 0, 0, 0]).sum() - 1
    assert curves["log10_odds_for_the_line"]["Gaussian(sd=5.0)"] == pytest.approx(extra / 50 / np.log(10), rel=1e-4)


def test_ill_posed(study):
    found = study("ill_posed")
    gorge = found["gorge"]
    assert all(np.ptp(each["ends"], axis=0).min() > 5 for each in gorge.values())
    assert np.ptp(gorge["Gaussian, sd 5"]["modes"], axis=0).max() < 0.01
    assert np.min(gorge["no penalty"]["modes"], axis=0)[1] > 100
    assert [w2 for _, w2 in gorge["box 10"]["modes"]] == [10, 10]
    assert list(found["equal_modes"].values()) == [8, 8, 8, 8, 2]
    assert found["r_hat_of_weights"] > 1.5 and found["r_hat_of_predictions"] < 1.03


def test_lottery(study):
    found = study("lottery")
    mse = {way: numbers["mean_mse"] for way, numbers in found["ways"].items()}
    assert mse["best in hindsight"] <= min(mse["cross-validation"], mse["evidence"])
    assert max(mse["cross-validation"], mse["posterior, scales learned"]) < mse["article's rule"]
    assert found["mean_mse_by_strength"]["0.3"] > found["mean_mse_by_strength"]["0.03"] + 20


def test_implicit(study):
    mse = {name: numbers["median_mse"] for name, numbers in study("implicit")["methods"].items()}
    assert mse["L2 0.01"] < mse["nothing"] < mse["L2 0.1"]
    assert mse["dropout 0.05"] < mse["dropout 0.5"] - 10 and mse["input noise 0.02"] < mse["input noise 0.1"] - 10


def test_polynomial(study):
    found = study("polynomial")
    unpenalised = [found["degrees"][f"degree {degree}"] for degree in (1, 2, 3, 4, 100)]
    assert (np.diff([fit["training_mae"] for fit in unpenalised]) < 0).all()
    assert np.argmin([fit["test_mae"] for fit in unpenalised]) == 1 and unpenalised[-1]["posterior"] is None
    assert found["single_terms"]["1e9 on x^4"]["test_mae"] == pytest.approx(unpenalised[2]["test_mae"], rel=1e-4)
    strengths = found["strengths"]
    assert [fit["n_terms"] for fit in strengths["path"].values()] == [4, 2, 0]
    assert strengths["last_intercept"] == pytest.approx(strengths["median_of_y"], rel=1e-5)
    assert (np.diff(found["as_printed"]["printed"]) > 800).all()


def test_white_cats(study):
    priors = study("white_cats")["priors"]
    informed = [priors.pop(name) for name in ("doubts colour", "pupils and ears only")]
    for fit in ("mode", "posterior"):
        assert all(each[fit]["test_accuracy"] > 0.8 for each in informed)
        assert all(each[fit]["test_accuracy"] < 0.7 < 0.9 < each[fit]["training_accuracy"] for each in priors.values())
    assert priors["group lasso"]["keeps"]["background"] < max(
        map(priors["group lasso"]["keeps"].get, ("coat", "irises"))
    )
    assert priors["box 2"]["log_loss_saved"][0] > 0.3


def test_diabetes(study):
    found = study("diabetes")
    zeros = {name: each for name, each in found["features"].items() if each["lasso"] == 0}
    real = [name for name, each in zeros.items() if each["chance_negligible"]["evidence's strength"] > 0.8]
    assert real == ["age"] and len(zeros) >= 3
    assert found["comparison"]["verdict"] == "agree"
    assert found["published_model"] == pytest.approx({"lambda": 0.237, "l1_ratio": 0.59}, abs=0.025)
