"""`drop_missing` covers held-out rows too."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import priorreg as pr

MODEL = pr.Model(pr.Network(hidden=()), pr.L2(1))
RUNS = [
    (partial(pr.compare, draws=100), "test"),
    (partial(pr.compare_priors, priors=[pr.L2(1), pr.L2(9)], posterior=False), "test"),
    (partial(pr.trace_overfitting, paths=1, steps=20, posterior=False), "validation"),
]


@pytest.mark.parametrize(("function", "argument"), RUNS)
def test_the_result_is_that_of_the_complete_rows(function, argument):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=40), "site": ["a", "b"] * 20})
    y = X.x + rng.normal(size=40)
    X.loc[20, "x"] = X.loc[21, "site"] = y[22] = np.nan

    def run(start, **options):
        return function(MODEL, X[:20], y[:20], seed=0, n_jobs=1, **{argument: (X[start:], y[start:])}, **options)

    for start in (20, 22):
        with pytest.raises(pr.InputError, match="missing value.*drop_missing=True"):
            run(start)
    dropped = run(20, drop_missing=True)
    assert dropped.to_dict() == run(23).to_dict() | {"n_held_out_dropped": 3}
    assert "Dropped for missing values: 3 held-out rows." in " ".join(str(dropped).split())
    with pytest.raises(pr.InputError, match="missing values leaves 0 of 3"):
        function(MODEL, X[:20], y[:20], drop_missing=True, **{argument: (X[20:23], y[20:23])})
