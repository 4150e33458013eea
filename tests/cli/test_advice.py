"""Advice names flags on the command line, and arguments in Python."""

import ast
import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import priorreg as pr
from priorreg.reporting import flags

SOURCES = [path for path in Path(pr.__file__).parent.rglob("*.py") if path.name != "flags.py"]


def test_the_verdict_names_flags_in_the_text_and_the_report(table, run):
    line = "compare data.csv --target y --linear --prior l2:1 --test data.csv --draws 100 --seed 0 --save fit.nc"
    run(line)
    out = run(f"{line} --report out.html --tolerance {pr.load('fit.nc').gap}").out
    advice = "give more `--test` rows, which need no targets"
    assert advice in " ".join(out.split())
    assert "give more <code>--test</code>" in Path("out.html").read_text(encoding="utf-8")
    in_python = dataclasses.replace(pr.load("fit.nc"), command=None)
    assert advice.replace("--", "") in " ".join(str(in_python).split())


@pytest.mark.parametrize(
    ("python", "typed"),
    [
        ("Judge more rows with `folds=10`.", "Judge more rows with `--folds 10`."),
        ('Use `fitter="search"` or raise `target_accept`.', "Use `--fitter search` or raise `--target-accept`."),
        ("The table has no column 'budget'.", "The table has no column 'budget'."),
    ],
)
def test_only_marked_arguments_are_reworded(python, typed):
    assert flags.as_flags(python) == typed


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


def test_the_rewordings_match_the_library_and_the_flags(run):
    nodes = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    assert [phrase for phrase in flags.PHRASES if phrase not in texts] == []
    offered = set(re.findall(r"--[\w-]+", run("compare --help").out))
    assert {*map(flags.flag, flags.ARGUMENTS), *re.findall(r"--[\w-]+", " ".join(flags.PHRASES.values()))} <= offered


def test_our_own_indicators_are_named_as_the_cause_and_the_way_out_gives_least_squares(table, run):
    table = table.assign(site=["a", "b", "c"] * 10)
    table.to_csv("data.csv", index=False)
    line = "compare data.csv --target y --linear --folds 2 --draws 100 --seed 0 --n-jobs 1"
    status, _, err = run(f"{line} --prior flat")
    assert status == 2 and "priorreg gives every level of 'site' an indicator" in err
    assert run(f"{line} --save fit.nc {re.search(r'--prior [a-z]+:[0-9]+', err)[0]}").status == 0
    inputs = np.column_stack([table.x, *(table.site == level for level in "abc")])
    expected = inputs @ np.linalg.lstsq(inputs, table.y, rcond=None)[0]
    np.testing.assert_allclose(pr.load("fit.nc").map_fit.predict(table), expected, atol=1e-4)
