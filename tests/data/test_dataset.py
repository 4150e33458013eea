import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from priorreg.data import as_dataset, encode_target
from priorreg.errors import InputError
from samples import encode

X4 = np.array([-1.0, 0.0, 0.5, 1.0])
Y4 = np.array([-2.0, 0.0, 5.0, 2.0])


def test_clean_arrays_are_not_copied():
    X = np.column_stack([X4, np.ones(4)])
    data = as_dataset(X, Y4, classes=False)
    assert data.X is X and np.shares_memory(encode(data.columns, X), X) and np.shares_memory(data.y, Y4)
    assert (data.columns.names, data.columns.named, data.target) == (("x0", "x1"), False, "y")
    assert as_dataset(data, None, classes=False) is data


def test_numbers_do_not_load_pandas():
    code = (
        "import sys; from priorreg.data import as_dataset; "
        "[as_dataset([1, 2, 3], [0, 1, 1], classes=c).columns.read([4]) for c in (True, False)]; "
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("y", [Y4.tolist(), Y4[:, None], pd.Series(Y4), pd.DataFrame({"y": Y4}), Y4.astype(str)])
def test_forms_of_target(y):
    data = as_dataset(X4, y, classes=False)
    assert_array_equal(data.y, Y4, strict=True)
    assert data.X.shape == (4, 1)


def test_a_missing_value_is_named_or_dropped_on_request():
    X = pd.DataFrame({"x": [-1, 0, np.nan, 1]})
    with pytest.raises(InputError, match=r"'x' has a missing value \(NaN\) in row 3 \(index 2\)"):
        as_dataset(X, Y4, classes=False)
    data = as_dataset(X, Y4, classes=False, drop_missing=True)
    assert (data.n_rows, data.n_dropped) == (3, 1)
    assert_array_equal(np.column_stack([data.row_labels, data.X, data.y]), [[0, -1, -2], [1, 0, 0], [3, 1, 2]])


def test_dropping_forgets_levels_and_classes_of_dropped_rows_and_leaves_the_input_alone():
    X = pd.DataFrame({"x": [np.nan, 1, 2, 3, 4], "g": ["a", "b", "c", "b", "c"]})
    before = X.copy()
    data = as_dataset(X, ["k", "m", "n", None, "m"], classes=True, drop_missing=True)
    assert (data.columns.feature_names, data.classes.tolist()) == (("x", "g=c"), ["m", "n"])
    assert_array_equal(np.column_stack([data.X, data.y]), [[1, 0, 0], [2, 1, 1], [4, 1, 0]])
    pd.testing.assert_frame_equal(X, before)


def test_dropping_keeps_infinity_an_error_in_the_callers_row():
    with pytest.raises(InputError, match=r"infinite value in row 3 \(index 2\)"):
        as_dataset([np.nan, 0, np.inf, 1], Y4, classes=False, drop_missing=True)
    with pytest.raises(InputError, match="leaves 1 of 4.*'x0' lacks 3"):
        as_dataset([np.nan, 0, np.nan, np.nan], Y4, classes=False, drop_missing=True)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X4, [1, np.nan, 2, 3], r"target 'y' has a missing value \(NaN\) in row 2 \(index 1\)"),
        (pd.Series([1, 2, -np.inf, 3], list("abcd"), name="v"), Y4, r"'v' has an infinite.*\(index 'c'\)"),
        (pd.Series([1, None, 2, 3], dtype="Int64"), Y4, "missing.*row 2"),
        (np.ma.masked_equal([1, 2, -999, 3], -999), Y4, "missing.*row 3"),
        ([["a"], [np.nan], ["b"], ["a"]], Y4, "missing.*row 2"),
        ({"a": X4, "b": [None] * 4}, Y4, "'b' is missing .* every row"),
        (X4, Y4[:3], "4 rows but y has 3"),
        ([], [], "empty"),
        ([1], [1], "at least two rows"),
        (np.empty((4, 0)), Y4, "no columns"),
        (X4, np.ones(4), "constant"),
        (X4, list("abab"), r"text.*likelihood=Categorical\(\)"),
        (X4, np.ones((4, 2)), "2 columns"),
        (X4, None, "y is None"),
        (X4 + 1j, Y4, "complex"),
        (sparse.eye(40_000), Y4, "cells"),
        (np.ones((4, 2, 2)), Y4, "3 dimensions"),
        ([[1, 2], [3]], [1, 2], "differ in length"),
        (pd.DataFrame(np.eye(4), columns=["a", "b", "a ", "c"]), Y4, "'a' is duplicated"),
        (pd.Series(X4), pd.Series(Y4)[::-1], "different order"),
        (np.broadcast_to(1, (10**9, 1)), Y4, "1,000,000,000 rows"),
        (np.broadcast_to(1, (10**6, 1000)), Y4, "cells"),
    ],
)
def test_bad_input_names_its_cause(X, y, message):
    with pytest.raises(InputError, match=message):
        as_dataset(X, y, classes=False)


@pytest.mark.parametrize(
    "y",
    [[10, 2, 10, 2], ["b", "a", "b ", "a"], [True, False, True, False], pd.Categorical([1.5, 0.5, 1.5, 0.5])],
)
def test_classes_are_sorted_labels_and_codes(y):
    data = as_dataset(X4, y, classes=True)
    assert data.classes.tolist() == [y[1], y[0]]
    assert_array_equal(data.y, np.array([1.0, 0, 1, 0]), strict=True)
    assert_array_equal(encode_target([y[0], y[0]], data.classes, 2), [1, 1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 4, "only one class, 'a'"),
        ([0, 1, 0.5, 1], "continuous, with 0.5 in row 3"),
        (np.arange(50) * 7, "continuous"),
        ([0, 1, "?", 1], r"also '\?' in row 3"),
        ([0, 1, np.nan, 1], "missing.*row 3"),
        ([0, 1, np.inf, 1], "infinite.*row 3"),
    ],
)
def test_bad_classes_name_their_cause(y, message):
    with pytest.raises(InputError, match=message):
        as_dataset(np.arange(len(y)), y, classes=True)


def test_held_out_targets():
    assert_array_equal(encode_target([3, 3], None, 2), [3, 3])
    assert_array_equal(encode_target([7.0, 2.0], np.array([2, 7]), 2), [1, 0])
    with pytest.raises(InputError, match="'emu' in row 2.*class"):
        encode_target(["cat", "emu"], np.array(["cat", "dog"]), 2)
    with pytest.raises(InputError, match="missing.*row 2"):
        encode_target([1, np.nan], None, 2)


def test_take_keeps_columns_classes_and_labels():
    data = as_dataset(pd.DataFrame({"g": list("abca")}, index=[5, 6, 7, 8]), list("ppqq"), classes=True)
    part = data.take([3, 0])
    assert part.columns == data.columns and part.classes.tolist() == ["p", "q"]
    assert_array_equal(np.column_stack([part.row_labels, part.X, part.y]), [[8, 0, 1], [5, 0, 0]])
