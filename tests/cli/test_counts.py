"""Counts, weights, random intercepts and missing cells on the command line."""

import io

import numpy as np
import pandas as pd
import pytest

import priorreg as pr


def test_a_weighted_count_model_with_gaps_predicts_as_in_python(table, run):
    rng = np.random.default_rng(0)
    table = table.assign(years=rng.uniform(1, 5, 30).round(2), w=rng.integers(1, 4, 30))
    table = table.assign(y=rng.poisson(table.years * np.exp(table.x / 2)), x=table.x.mask(table.index == 4))
    table.to_csv("data.csv", index=False)
    flags = "--likelihood poisson --exposure years --weights w --impute --prior-of site=l2:2 --features x,site"
    done = run(f"compare data.csv --target y --linear --prior l2:1 {flags} --seed 0 --save fit.nc --report out.html")
    assert done.status == 0 and "filled in on 1 row" in " ".join(done.out.split())

    new = table.assign(site="west")
    new.to_csv("new.csv", index=False)
    model = pr.Model(pr.Network(()), {"site": pr.L2(2), ...: pr.L2(1)}, likelihood=pr.Poisson("years"), impute=True)
    fit = pr.fit_map(model, table[["x", "site", "years"]], table.y, sample_weight=table.w)
    predicted = pd.read_csv(io.StringIO(run("predict fit.nc new.csv").out))
    np.testing.assert_allclose(predicted.map_mean, fit.predict(new), rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--likelihood binomial", "needs `--trials`"),
        ("--exposure x", "takes no --exposure"),
        ("--likelihood poisson", "never negative"),
        ("--weights x", "weights of zero or above"),
    ],
)
def test_flags_that_do_not_fit_name_their_cause(table, run, flags, cause):
    done = run(f"compare data.csv --target y --linear {flags}")
    assert done.status == 2 and cause in done.err
