import io
import json

import numpy as np
import pandas as pd
import pytest

import priorreg as pr

SWEEP = "sweep data.csv --target y --linear --prior l2:1 --seed 0"


def test_the_command_gives_the_library_result_and_its_best_fit_predicts(table, run):
    model = pr.Model(pr.Network(hidden=()), pr.L2(1))
    expected = pr.sweep(model, table[["x", "site"]], table.y, values=[0.5, 50, 500], folds=3, draws=100, seed=0)
    status, out, _ = run(f"{SWEEP} --values 0.5,50,500 --folds 3 --draws 100 --json --save sweep.nc")
    assert (status, json.loads(out)) == (0, expected.to_dict())
    status, out, err = run("predict sweep.nc data.csv")
    written = pd.read_csv(io.StringIO(out))
    assert status == 0 and "L2(strength=0.5)" in err
    np.testing.assert_allclose(written.map_mean, expected.fits[0].predict(table))
    np.testing.assert_allclose(written.posterior_mean, expected.posteriors[0].predict(table))


def test_modes_alone_as_text_and_report(table, run):
    status, out, _ = run(f"{SWEEP} --points 4 --folds 2 --no-posterior --save sweep.nc --keep-rows --report sweep.html")
    result = pr.load("sweep.nc")
    assert (status, out, result.posteriors) == (0, f"{result}\n", (None,) * 4)
    assert result.command.startswith(f"priorreg {SWEEP}")


@pytest.mark.parametrize("flags", ["--values 1,x", "--values 1,-2", "--values 1 --points 3", "--prior flat"])
def test_bad_input_is_one_line(flags, table, run):
    status, out, err = run(f"{SWEEP} {flags}")
    assert (status, out, err.count("\n")) == (2, "", 1)
