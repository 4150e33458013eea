"""--groups and --time."""

import numpy as np
import pandas as pd
import pytest

import priorreg as pr

LINE = "data.csv --target y --linear --prior l2:1 --seed 0 --n-jobs 1 --save fit.nc --keep-rows"


def test_groups_with_a_prior_of_their_own_are_a_random_intercept_judged_on_new_levels(table, run):
    table[["x", "y"]].assign(site=list("abcde") * 6).to_csv("data.csv", index=False)
    assert run(f"compare {LINE} --groups site --prior-of site=gaussian").status == 0
    result = pr.load("fit.nc")
    assert "site_scale" in result.map_fit.learned and result.new_levels == {"site": 30}


def test_groups_are_read_as_labels_and_leave_the_features(table, run):
    table = table[["x", "y"]].assign(site=["1", "01", "1.0"] * 10, x=table.x.mask(table.index == 0))
    table.to_csv("data.csv", index=False)
    assert run(f"compare {LINE} --groups site --drop-missing").status == 0
    result = pr.load("fit.nc")
    assert result.map_fit.feature_names == ("x",)
    assert [len(set(trial.labels % 3)) for trial in result.trials] == [1, 1, 1]
    assert "3 folds of whole groups" in " ".join(
        run(f"sweep {LINE} --groups site --folds 3 --drop-missing --no-posterior").out.split()
    )
    assert "test rows from 3 groups" in " ".join(
        run(f"compare {LINE} --groups site --test data.csv --drop-missing").out.split()
    )


def test_time_trains_on_the_past_in_any_order_of_rows(table, run):
    days = np.random.default_rng(0).permutation(30) // 2
    table = table[["x", "y"]].assign(day=pd.Timestamp("2023-12-25") + pd.to_timedelta(days, "D"))
    table.to_csv("data.csv", index=False)
    assert run(f"compare {LINE} --time day --folds 2").status == 0
    result = pr.load("fit.nc")
    for trial, start in zip(result.trials, (5, 10), strict=True):
        past, judged = table[days < start], table[(start <= days) & (days < start + 5)]
        np.testing.assert_allclose(
            trial.map_predictions.mean, pr.fit_map(result.model, past.x, past.y).predict(judged.x)
        )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--groups dya", "no column 'dya'"),
        ("--time day", "'01/02/03' in row 1"),
        ("--groups y", "is the target"),
        ("--time day --test data.csv", "cannot go with --test"),
    ],
)
def test_a_bad_column_is_named(flags, message, table, run):
    table.assign(day="01/02/03").to_csv("data.csv", index=False)
    status, _, err = run(f"compare {LINE} {flags}")
    assert status == 2 and message in err
