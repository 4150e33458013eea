import numpy as np
import pandas as pd
import pytest

import priorreg as pr
from samples import encode


def test_one_error_names_every_columns_problem():
    X = pd.DataFrame({"id": list("abcd"), "day": ["1/5/2024"] * 4, "x": [1, np.nan, 3, 4]})
    with pytest.raises(pr.InputError) as raised:
        pr.as_dataset(X, ["1", "2", "oops", "4"], classes=False)
    raised.match(r"4 problems.*'id' looks like an identifier.*'day' has dates.*'oops'.*'x' has a missing value")
    assert str(raised.value).count("astype") == 1
    with pytest.raises(pr.InputError, match="2 problems"):
        pr.as_dataset(X, [1, 2, 3, 4], classes=False, drop_missing=True)


@pytest.mark.parametrize("names", [["x", "site", "flag"], ["x", "flag"], ["x"], ["site"]])
def test_a_series_labelled_by_the_columns_is_one_row(names):
    X = pd.DataFrame({"flag": [True, False] * 3, "site": list("abcabc"), "x": np.arange(6.0)})
    data = pr.as_dataset(X[names], np.arange(6), classes=False)
    np.testing.assert_array_equal(encode(data.columns, X.iloc[4]), data.X[4:5])
    if len(names) == 1:
        np.testing.assert_array_equal(encode(data.columns, X[names[0]].set_axis([*names, *"ABCDE"])), data.X)
    else:
        with pytest.raises(pr.InputError, match="no column 'x'"):
            encode(data.columns, X.iloc[4].drop("x"))
