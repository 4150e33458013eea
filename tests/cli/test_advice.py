"""Advice names flags on the command line, and arguments in Python."""

import ast
import dataclasses
import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import priorreg as pr
from priorreg.advice import Argument, Either, advise
from priorreg.reporting import flags
from priorreg.results.diagnostics import Diagnostics, Finding
from priorreg.sampling.sample import warn_if_unconverged

SOURCES = list(Path(pr.__file__).parent.rglob("*.py"))


def test_the_verdict_names_flags_in_the_text_and_the_report(table, run):
    line = "compare data.csv --target y --linear --prior l2:1 --test data.csv --draws 100 --seed 0"
    run(line := f"{line} --save fit.nc --keep-rows")
    out = run(f"{line} --report out.html --tolerance {pr.load('fit.nc').gap}").out
    advice = "give more `--test` rows, which need no targets"
    assert advice in " ".join(out.split())
    assert "give more <code>--test</code>" in Path("out.html").read_text(encoding="utf-8")
    in_python = dataclasses.replace(pr.load("fit.nc"), command=None)
    assert advice.replace("--", "") in " ".join(str(in_python).split())


@pytest.mark.parametrize(
    ("part", "python", "typed"),
    [
        (Argument("target_accept"), "`target_accept`", "`--target-accept`"),
        (Argument("folds", "10"), "`folds=10`", "`--folds 10`"),
        (Argument("fitter", '"search"', "search"), '`fitter="search"`', "`--fitter search`"),
        (Argument("drop_missing", "True", ""), "`drop_missing=True`", "`--drop-missing`"),
        (Either("L2(1)", "l2:1"), "L2(1)", "l2:1"),
        ("the column '`budget`'", "the column '`budget`'", "the column '`budget`'"),
    ],
)
def test_errors_keep_their_arguments_through_a_worker_and_users_text_stays_text(part, python, typed):
    error = pickle.loads(pickle.dumps(pr.InputError(advise("Use {}.", part))))
    assert str(error) == f"Use {python}."
    assert flags.as_flags("error: " + str(error)) == f"error: Use {typed}."


def test_a_table_with_several_faults_names_flags_or_arguments_but_never_both(table, run):
    table = table.assign(name=[f"n{row}" for row in range(30)], x=table.x.mask(table.index == 3))
    table.to_csv("data.csv", index=False)
    err = run("compare data.csv --target y").err
    assert "--drop-missing" in err and err.count("--categories") == 1 and "astype" not in err and "=True" not in err
    with pytest.raises(pr.InputError, match="drop_missing=True.*astype") as caught:
        pr.fit_map(pr.Model(), table.drop(columns="y"), table.y)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep data.csv --target y --points 1", "--points is 1"),
        ("sweep data.csv --target y --prior flat", "such as --prior l2:1."),
        ("convert sklearn.Lasso --alpha 1 --n-rows 0", "--n-rows is 0"),
        ("predict table data.csv", "error: table is not a saved"),
    ],
)
def test_errors_name_the_flag_that_was_typed(line, message, table, run):
    Path("table").write_text("x" * 100)
    assert message in run(line).err


def test_every_argument_that_advice_names_is_a_flag(run):
    nodes = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]
    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Argument"]
    named = {flags.flag(call.args[0].value) for call in calls if isinstance(call.args[0], ast.Constant)}
    offered = set(re.findall(r"--[\w-]+", run("compare --help").out + run("sweep --help").out))
    only_in_python = {"--steps", "--sample-weight"}  # no command can reach the advice that names these
    assert "--drop-missing" in named and not named - offered - only_in_python


def test_a_flat_prior_on_a_text_column_gives_least_squares(table, run):
    table = table.assign(site=["a", "b", "c"] * 10)
    table.to_csv("data.csv", index=False)
    line = "compare data.csv --target y --linear --folds 2 --draws 100 --seed 0 --n-jobs 1"
    assert run(f"{line} --prior flat --save fit.nc").status == 0
    inputs = np.column_stack([table.x, *(table.site == level for level in "abc")])
    expected = inputs @ np.linalg.lstsq(inputs, table.y, rcond=None)[0]
    np.testing.assert_allclose(pr.load("fit.nc").map_fit.predict(table), expected, atol=1e-4)


def test_warnings_and_failures_keep_the_arguments_of_their_findings():
    finding = Finding("stuck", "problem", "The chains are stuck.", advise("Raise {}.", Argument("budget")))
    diagnostics = Diagnostics("approximate", 1.5, 10.0, 0, 100, (finding,))
    with pytest.warns(pr.ConvergenceWarning, match="Raise `budget`") as caught:
        warn_if_unconverged(SimpleNamespace(diagnostics=diagnostics))
    assert flags.as_flags(caught[0].message.args[0]).endswith("stuck. Raise `--budget`.")


def test_a_warning_reads_as_plain_text():
    with pytest.warns(pr.ConvergenceWarning) as caught:
        pr.fit_map(pr.Model(pr.Network((8,)), pr.L2(0.001)), *pr.datasets.wave(), starts=1, budget=1e-6, seed=0)
    assert type(str(caught[0].message)) is str and "`budget" in str(caught[0].message)
