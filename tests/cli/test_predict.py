import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import priorreg as pr

RIDGE = pr.Model(pr.Network(hidden=()), pr.L2(1))


def read(text):
    return pd.read_csv(io.StringIO(text))


def test_a_comparison_predicts_with_both_fits(table, run):
    result = pr.compare(RIDGE, table[["x", "site"]], table.y, folds=2, draws=100, seed=0)
    pr.save(result, "fit.nc")
    table[["site", "x"]].to_csv("new.csv", index=False, encoding="utf-16", sep="\t")
    status, out, err = run("predict fit.nc new.csv --encoding utf-16 --level 0.5")
    expected = {}
    for name, fit in (("posterior", result.posterior), ("map", result.map_fit)):
        low, high = fit.interval(table, 0.5)
        expected |= {f"{name}_mean": fit.predict(table), f"{name}_low": low, f"{name}_high": high}
    assert (status, err) == (0, "")
    expected |= {"gap": result.predict(table).gap, "outside_range": False}
    pd.testing.assert_frame_equal(read(out), pd.DataFrame(expected), rtol=1e-13, atol=1e-15)


def test_classes_come_with_probabilities_and_stay_text(table, run):
    model = pr.Model(RIDGE.function, pr.L2(1), likelihood=pr.Categorical())
    fit = pr.fit_map(model, table[["x"]], np.where(table.y > 0, "=1+1", "grün"), seed=0)
    pr.save(fit, "fit.nc")
    written, chances = read(run("predict fit.nc data.csv").out), fit.predict(table)
    assert list(written) == ["class", "p_=1+1", "p_grün"]
    assert written["class"].tolist() == np.where(chances[:, 0] > 0.5, "'=1+1", "grün").tolist()
    np.testing.assert_allclose(written.iloc[:, 1:], chances, rtol=1e-13)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict data.csv fit.nc", "data.csv is not a saved priorreg result"),
        ("predict fit.nc new.csv", "new.csv: Column 'site' has 'west' in row 1 (file line 2)"),
        ("predict fit.nc data.csv --level 90", "between 0 and 1"),
    ],
)
def test_bad_input_prints_no_rows(line, message, table, run):
    pr.save(pr.fit_map(RIDGE, table[["x", "site"]], table.y, seed=0), "fit.nc")
    table.assign(site="west").to_csv("new.csv", index=False)
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("classes", [False, True])
def test_rows_with_gaps_stay_in_place_and_blank(classes, table, run):
    model = pr.Model(RIDGE.function, pr.L2(1), likelihood=pr.Categorical()) if classes else RIDGE
    pr.save(pr.fit_map(model, table[["x", "site"]], 1 * (table.y > 0), seed=0), "fit.nc")
    expected = run("predict fit.nc data.csv").out.splitlines()
    table.loc[0, "x"] = table.loc[29, "site"] = table.loc[5, "y"] = np.nan
    table.to_csv("new.csv", index=False)
    status, out, err = run("predict fit.nc new.csv")
    assert (status, out) == (2, "") and "--drop-missing" in err
    status, out, err = run("predict fit.nc new.csv --drop-missing")
    assert status == 0 and "2 of 30 rows" in err
    lines = out.splitlines()
    assert lines[1] == lines[30] == ",," and len(lines) == 31
    pd.testing.assert_frame_equal(*(read("\n".join([each[0], *each[2:30]])) for each in (lines, expected)))


def test_codes_and_dates_are_read_at_prediction_as_they_were_in_training(table, run):
    days = pd.date_range("2024-01-02", periods=30, freq="9D")
    table = table.assign(code=["01", "02", "1", "1.1", "1.10"] * 6, day=days.strftime("%d/%m/%Y"), id=range(30))
    Path("data.csv").write_text("Sales\n" + table.to_csv(index=False), encoding="cp1252")
    line = "compare data.csv --target y --categories code --linear --prior l2:1 --folds 2 --draws 100 --quiet"
    status, _, err = run(f"{line} --save fit.nc")
    assert (status, err.count("\n")) == (0, 1)
    assert all(part in err for part in ("cp1252", "file line 2", "left out 'id'", "'day' as days", "day first"))
    expected = read(run("predict fit.nc data.csv").out)
    assert expected.map_mean.nunique() == 30 and len(pr.load("fit.nc").map_fit.feature_names) == 8
    for rows in ([0, 1], [4]):  # alone, 01 and 02 look like numbers, and 02/01/2024 could be in February
        table.iloc[rows].to_csv("new.csv", index=False)
        found = read(run("predict fit.nc new.csv").out)
        np.testing.assert_allclose(found.iloc[:, :6], expected.iloc[rows, :6], rtol=1e-9)
