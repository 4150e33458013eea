import dataclasses
import json
import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import priorreg as pr
from priorreg.reporting.repeat import comparison_code
from priorreg.reporting.verdict_words import widest_rows
from priorreg.results.diagnostics import Finding

BASE = "compare data.csv --target y"
QUICK = f"{BASE} --linear --prior l2:1 --folds 2 --draws 100"
LINEAR = pr.Network(hidden=())


@pytest.fixture
def call(table, monkeypatch):
    """Stops a command where it would start fitting, and records what it asked for."""
    asked = {}

    def record(model, data, **options):
        asked.update(options, model=model, data=data)
        raise pr.FitError("Stopped.")

    monkeypatch.setitem(vars(pr), "compare", record)
    return asked


def test_the_command_gives_the_library_result(table, run):
    model = pr.Model(LINEAR, pr.L2(1))
    expected = pr.compare(model, table[["x", "site"]], table.y, folds=2, draws=100, seed=4)
    status, out, _ = run(f"{QUICK} --seed 4 --json")
    printed = json.loads(out)
    assert status == 0
    for key in ("verdict", "gap", "scores", "map_fit", "posterior", "features"):
        assert printed[key] == expected.to_dict()[key]


def test_the_recorded_command_repeats_the_run(table, run):
    status, out, err = run(f"{QUICK} --quiet --save", "it's $mine.nc")
    first = pr.load("it's $mine.nc")
    assert (status, out, err) == (0, f"{first}\n", "")
    program, *words = shlex.split(first.command)
    assert (program, words[-2:]) == ("priorreg", ["--seed", str(first.seed)])
    assert run("", *words).out == out


def test_a_report_is_written(table, run):
    pr.save(pr.fit_map(pr.Model(LINEAR), table[["x"]], table.y), "fit.nc")
    assert run(f"{QUICK} --report fit.nc").status == 2
    os.remove("fit.nc")
    assert run(f"{QUICK} --seed 1 --report out.html").status == 0
    assert run(f"{QUICK} --seed 0 --report out.html").status == 0  # a report may replace a report
    assert "--seed 0" in Path("out.html").read_text(encoding="utf-8")
    assert sorted(os.listdir()) == ["data.csv", "out.html"]


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("", pr.Model()),
        ("--hidden 8,4 --activation relu", pr.Model(pr.Network((8, 4), "relu"))),
        ("--degree 4 --scaling robust", pr.Model(pr.Polynomial(4), scaling="robust")),
        ("--prior gaussian:5", pr.Model(prior=pr.Gaussian(sd=5), intercept_prior=pr.Flat())),
        ("--prior laplace:5", pr.Model(prior=pr.Laplace(sd=5))),
        ("--prior laplace", pr.Model(prior=pr.Laplace())),
        ("--prior gaussian:per-input", pr.Model(prior=pr.Gaussian(per_input=True))),
        ("--prior uniform:-1,2", pr.Model(prior=pr.Uniform(-1, 2))),
        ("--prior elastic-net:1,2", pr.Model(prior=pr.ElasticNet(sd=1, scale=2))),
        ("--prior l1l2:1,2", pr.Model(prior=pr.L1L2(l1=1, l2=2))),
        ("--prior L1:1e-3/l2:2", pr.Model(prior=[pr.L1(0.001), pr.L2(2)])),
        ("--linear --prior flat", pr.Model(LINEAR, pr.Flat())),
        ("--bias-prior l2:1 --intercept-prior l1:2", pr.Model(bias_prior=pr.L2(1), intercept_prior=pr.L1(2))),
        ("--noise-sd 8", pr.Model(likelihood=pr.GaussianNoise(8))),
        ("--likelihood laplace", pr.Model(likelihood=pr.LaplaceNoise())),
        ("--likelihood student:6 --noise-sd 2", pr.Model(likelihood=pr.StudentNoise(2, 6))),
        ("--linear --prior l1:2 --prior-of site=gaussian", pr.Model(LINEAR, {"site": pr.Gaussian(), ...: pr.L1(2)})),
        ("--splines", pr.Model(pr.Splines(), pr.Smooth())),
        ("--splines 6 --prior smooth:2", pr.Model(pr.Splines(6), pr.Smooth(2))),
        ("--monotone x --monotone a=b=down", pr.Model(monotone={"x": 1, "a=b": -1})),
        ("--impute", pr.Model(impute=True)),
        ("--likelihood gamma:3", pr.Model(likelihood=pr.Gamma(3))),
        ("--likelihood negative-binomial:2 --exposure x", pr.Model(likelihood=pr.NegativeBinomial(2, "x"))),
        ("--likelihood binomial --trials x", pr.Model(likelihood=pr.Binomial("x"))),
        ("--likelihood varying", pr.Model(likelihood=pr.VaryingNoise())),
    ],
)
def test_flags_spell_the_model(flags, model, call, run):
    run(f"{BASE} {flags}")
    assert call["model"] == model.suited_to(call["data"])


def test_settings_reach_the_library(call, run):
    settings = {"tolerance": 0.1, "backend": "pymc", "fitter": "adam", "draws": 7, "chains": 3, "budget": 2.5}
    settings |= {"n_jobs": -1, "folds": 5, "seed": 0, "tune": 9, "target_accept": 0.9}
    run(BASE, *(word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", str(value))))
    assert {name: call[name] for name in settings} == settings


@pytest.mark.parametrize(
    ("cells", "flags", "classes"),
    [
        (["no", "yes"], "", ["no", "yes"]),
        (["TRUE", "FALSE"], "", 2),
        ([0, 1], "", [0, 1]),
        ([0, 1], "--likelihood gaussian", None),
        ([0, 1], "--noise-sd 1", None),
        ([3, 5], "--categories y", [3, 5]),
    ],
)
def test_a_target_of_words_or_two_values_means_classes(cells, flags, classes, table, call, run):
    table.assign(y=cells * 15).to_csv("data.csv", index=False)
    run(f"{BASE} {flags}")
    found = call["data"].classes
    assert isinstance(call["model"].likelihood, pr.Categorical) == (classes is not None)
    assert (len(found) if classes == 2 else found if found is None else found.tolist()) == classes


def test_table_flags_apply_to_both_files(table, call, run):
    messy = table.assign(**{"a,b": [1, 2, 3] * 10, "id": range(30)})
    for name, frame in {"data.csv": messy.assign(y=table.y.where(table.index != 3)), "test.csv": messy[:5]}.items():
        Path(name).write_text("Title\n" + frame.to_csv(index=False, sep=":", decimal=","), encoding="cp1252")
    reading = "--encoding cp1252 --delimiter : --decimal , --skip-rows 1"
    columns = "--features x,site,id --features a,b --drop id --categories a,b --drop-missing"
    run(f"{BASE} {reading} {columns} --test test.csv")
    assert call["data"].columns.feature_names == ("x", "site=süd", "a,b=1", "a,b=2", "a,b=3")
    assert np.array_equal(call["data"].y, table.y.drop(3))
    assert np.array_equal(call["test"][1], table.y[:5])


def test_the_test_file_may_lack_the_target(table, run):
    line = f"{BASE} --linear --prior l2:1 --draws 100 --seed 0 --test test.csv --json"
    results = []
    for frame in (table, table[["site", "x"]], table.assign(y=np.nan)):
        frame[:9].to_csv("test.csv", index=False)
        results.append(json.loads(run(line).out))
    assert [result["better"] is None for result in results] == [False, True, True]
    assert len({(result["gap"], result["n_judged"]) for result in results}) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        ("compare data.csv", "required: --target"),
        ("compare absent.csv --target y", "Cannot read absent.csv"),
        ("compare data.csv --target yy", "Did you mean 'y'?"),
        ("compare stray.csv --target y", "'oops' in row 4 (file line 5)"),
        ("compare data.csv --target site --likelihood gaussian", "use `--likelihood categorical`"),
        ("compare data.csv --target site --likelihood categorical --noise-sd 1", "leave --noise-sd out"),
        (f"{BASE} --test stray.csv", "stray.csv: The target 'y'"),
        (f"{BASE} --test data.csv --folds 2", "not allowed with"),
        (f"{BASE} --linear --hidden 3", "not allowed with"),
        (f"{BASE} --linear --activation relu", "--activation needs hidden layers"),
        (f"{BASE} --hidden 3,x", "layer widths"),
        (f"{BASE} --degree 0", "--degree is 0"),
        (f"{BASE} --prior ridge", "l2:STRENGTH"),
        (f"{BASE} --prior l2", "form l2:STRENGTH"),
        (f"{BASE} --prior flat:1", "form flat"),
        (f"{BASE} --prior uniform:1", "form uniform:LOW,HIGH"),
        (f"{BASE} --prior gaussian:-1", "Gaussian sd is -1.0"),
        (f"{BASE} --prior flat", "such as gaussian:10."),
        (f"{BASE} --target-accept=2", "--target-accept is 2.0"),
        (f"{BASE} --encoding x", "data.csv: --encoding is 'x'"),
        (f"{BASE} --seed -1", "--seed is -1"),
        (f"{BASE} --n-jobs 0", "--n-jobs is 0"),
        (f"{BASE} --folds many", "whole number"),
    ],
)
def test_bad_input_is_one_line_and_status_2(line, message, table, run):
    table.assign(y=table.y.astype(object).where(table.index != 3, "oops")).to_csv("stray.csv", index=False)
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--report absent/out.html", "no folder"),
        ("--save .", "names a folder"),
        ("--save ./data.csv", "same file as the table"),
        ("--report soft.csv", "same file as the table"),
        ("--report hard.csv", "same file as the table"),
        ("--test test.csv --save test.csv", "same file as --test"),
        ("--report out --save out", "same file as --report"),
        ("--save test.csv", "a file that --save did not write"),
        ("--report test.csv", "a file that --report did not write"),
    ],
)
def test_a_bad_output_path_is_found_before_fitting(flags, message, table, call, run):
    os.symlink("data.csv", "soft.csv")
    os.link("data.csv", "hard.csv")
    table.to_csv("test.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = run(f"{BASE} {flags}")
    assert (status, call) == (2, {}) and message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_fit_that_raises_is_status_3(call, run):
    assert run(BASE) == (3, "", "priorreg: the fit failed: Stopped.\n")


def test_a_failed_posterior_is_shown_with_status_3_and_does_not_predict(table, run, monkeypatch):
    real = pr.diagnose

    def failing(*arguments, **options):
        stuck = Finding("stuck", "problem", "The chains are stuck.")
        return dataclasses.replace(real(*arguments, **options), status="failed", findings=(stuck,))

    monkeypatch.setattr("priorreg.sampling.sample.diagnose", failing)
    status, out, err = run(f"{QUICK} --json --quiet --save fit.nc")
    assert (status, json.loads(out)["verdict"]) == (3, "undecided")
    assert err == "priorreg: the fit failed: The chains are stuck.\n"
    assert run("predict fit.nc data.csv")[:2] == (3, "")


def test_test_rows_with_gaps_are_dropped_counted_and_named_by_file_line(table, run):
    table.loc[0, "x"] = table.loc[3, "y"] = float("nan")
    table.to_csv("new.csv", index=False)
    line = "compare data.csv --target y --linear --prior l2:1 --test new.csv --draws 100 --seed 0 --n-jobs 1"
    status, _, err = run(line)
    assert status == 2 and "new.csv" in err and "--drop-missing" in err
    status, out, _ = run(f"{line} --drop-missing --save fit.nc --keep-rows")
    assert status == 0 and "Dropped for missing values: 2 held-out rows." in " ".join(out.split())
    result = pr.load("fit.nc")
    assert result.rows.labels.tolist() == [3, 4, *range(6, 32)]
    assert widest_rows(result)[1].header[0] == "File line"
    assert "held_out" not in comparison_code(result) and "row_unit" not in comparison_code(result)


def test_time_is_read_in_any_spelling_of_dates(table, call, run):
    days = pd.date_range("2024-01-02", periods=30, freq="9D")[::-1]
    table.assign(day=days.strftime("%d/%m/%Y")).to_csv("data.csv", index=False)
    run(f"{BASE} --time day --folds 2")
    assert [(train.min(), test.tolist()) for train, test in call["folds"]] == [
        (20, [*range(10, 20)]),
        (10, [*range(10)]),
    ]


def test_weights_are_a_column_that_is_no_feature(table, call, run):
    table.assign(w=[1, 2, 3] * 10).set_axis([0.5] * 30).to_csv("data.csv")
    run(f"{BASE} --weights w --drop unnamed_1")
    assert (call["data"].columns.names, call["data"].weights.tolist()) == (("x", "site"), [1, 2, 3] * 10)
