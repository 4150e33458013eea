from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import priorreg as pr
from priorreg.data import as_dataset
from priorreg.errors import InputError
from priorreg.functions import Indicators
from samples import encode

BIRDS = pd.DataFrame(
    {
        "mass": [3.5, 4.0, 5.5, 4.5],
        "island": ["Dream", "Biscoe", "Torgersen", "Dream"],
        "sex": ["male", "female", "female", "male"],
        "ringed": [True, False, False, True],
    }
)


def learn(X):
    return as_dataset(X, np.arange(len(X)), classes=False)


@pytest.mark.parametrize("X", [BIRDS, BIRDS.astype(object), BIRDS.convert_dtypes(dtype_backend="pyarrow")])
def test_text_becomes_indicators(X):
    data = learn(X)
    expected = pd.get_dummies(BIRDS, prefix_sep="=")[list(data.columns.feature_names)]
    assert list(expected) == [
        "mass",
        "island=Biscoe",
        "island=Dream",
        "island=Torgersen",
        "sex=male",
        "ringed",
    ]
    assert_array_equal(Indicators(data.columns.levels).transform(data.X), expected.to_numpy(float), strict=True)


def test_frames_match_by_name_and_arrays_by_position():
    data = learn(BIRDS)
    assert_array_equal(encode(data.columns, BIRDS.iloc[2:3, ::-1].assign(extra=np.nan)), data.X[2:3])
    assert_array_equal(encode(data.columns, BIRDS.to_numpy().tolist()), data.X)


@pytest.mark.parametrize(("fitted", "given"), [([0, 1], [1, 0]), ([1, 0], [0, 1])])
def test_numbered_columns_are_not_paired_out_of_order(fitted, given):
    frame = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]])
    assert_array_equal(encode(learn(frame[fitted]).columns, frame[given]), frame[fitted])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (BIRDS.rename(columns={"mass": "mas"}), r"no column 'mass'. Did you mean 'mas'\?"),
        (BIRDS.replace("Biscoe", "Anvers"), r"'island' has 'Anvers' in row 2 \(index 1\)"),
        (BIRDS.assign(sex=["male", " ", "male", "male"]), "'sex' has a missing.*row 2"),
        (BIRDS.assign(mass=[1, 2, np.inf, 4]), "'mass' has an infinite.*row 3"),
        (BIRDS.assign(mass="heavy"), "'mass' holds text"),
        (np.ones(4), "1 column.*fitted on 4"),
    ],
)
def test_bad_new_rows_are_named(X, message):
    with pytest.raises(InputError, match=message):
        encode(learn(BIRDS).columns, X)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "oops", "2"], "also 'oops' in row 3"),
        (["?"] * 8 + [1, 2], r"also '\?' in row 1"),
        (["1,5", "2,5"] * 2, "'1,5'.*one decimal mark"),
        (["1,500", "2,500"] * 2, "'1,500'.*thousands or decimals"),
        (["$5", "€10"] * 2, "'€10'.*one unit"),
        (["ann", "bo", "cy"], "identifier"),
        ([f"id{i}" for i in range(30)] + ["id0"], "identifier"),
        (["1/5/24", "2/5/24"] * 2, "day or the month"),
        (["13/5/2024", "5/13/2024"] * 2, "day or the month"),
        (["2024-01-05", "2024-02-30"] * 2, "also '2024-02-30' in row 2"),
        (["2024-01-05", "soon"] * 2, "also 'soon' in row 2"),
        (["10:30", "11:00"] * 2, "times of day"),
    ],
)
def test_doubtful_text_becomes_categories_only_on_request(cells, message):
    X = pd.DataFrame({"c": cells})
    with pytest.raises(InputError, match=f"'c'.*{message}"):
        learn(X)
    assert len(learn(X.astype("category")).columns.levels[0]) == X["c"].nunique()


@pytest.mark.parametrize("levels", [("10-19", "20-29"), ("Decile 1", "Market 2"), ("June", "May"), ("None", "x")])
def test_ordinary_labels_are_not_mistaken(levels):
    assert learn(pd.DataFrame({"c": levels * 2})).columns.levels == (levels,)


def test_numbers_and_truth_values_held_as_text_are_numbers():
    X = pd.DataFrame({"a": [" 1.5", "-2e3", "7"], "b": ["TRUE", "false", "True"]})
    assert_array_equal(learn(X).X, [[1.5, 1], [-2000, 0], [7, 1]])


def test_numeric_levels_match_whatever_their_type():
    columns = learn(pd.DataFrame({"c": pd.Categorical([4, 6, 8], categories=[4, 5, 6, 8])})).columns
    assert columns.feature_names == ("c=4", "c=6", "c=8")
    assert_array_equal(encode(columns, [8.0, 4.0]), [[2], [0]])


DAYS = [date(2024, 1, 5), date(2024, 2, 29), date(1999, 12, 31)]
SPELLINGS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"]
SPELLINGS += ["%a, %d %b %Y 00:00", "%Y-%m-%dT01:00:00+01:00"]


@pytest.mark.parametrize(
    "cells",
    [DAYS, pd.to_datetime(DAYS), pd.to_datetime(DAYS, utc=True), *([f"{day:{s}}" for day in DAYS] for s in SPELLINGS)],
)
def test_dates_are_days_since_1970_in_any_spelling(cells):
    expected = [[(day - date(1970, 1, 1)).days] for day in DAYS]
    data = learn(pd.DataFrame({"day": cells}))
    assert_array_equal(data.X, expected)
    assert_array_equal(encode(data.columns, pd.DataFrame({"day": cells}).head(1)), expected[:1])
    assert_array_equal(encode(data.columns, np.array(DAYS, "datetime64[ns]")), expected)
    with pytest.raises(InputError, match="45296.*fitted on dates"):
        encode(data.columns, pd.DataFrame({"day": [45296]}))


def test_spellings_of_one_label_are_merged_unless_declared():
    X = pd.DataFrame({"city": ["São Paulo", "SÃO\u00a0PAULO", "Sa\u0303o Paulo", "Ｏslo", "Oslo", "Oslo"]})
    data = learn(X)
    assert data.columns.levels == (("Oslo", "São Paulo"),)
    assert_array_equal(data.X[:, 0], [1, 1, 1, 0, 0, 0])
    assert_array_equal(encode(data.columns, ["são  paulo", "OSLO"]), [[1], [0]])
    assert len(learn(X.astype("category")).columns.levels[0]) == 4
    assert as_dataset(np.arange(4), ["yes", "no", "Yes", "yes"], classes=True).classes.tolist() == ["no", "yes"]


def test_a_new_code_is_not_taken_for_an_equal_number():
    assert_array_equal(encode(learn(pd.Categorical([1.1, 2.5])).columns, ["2.50"]), [[1]])
    for known, given in [(["1.1", "2.5"], ["1.1", "1.10"]), (["01", "02"], ["1"])]:
        assert encode(learn(pd.Categorical(known)).columns, given).min() < 0


@pytest.mark.parametrize("kind", ["polars", "dict"])
def test_a_table_without_an_index_is_paired_with_a_shuffled_target_by_position(kind):
    make = pytest.importorskip("polars").DataFrame if kind == "polars" else dict
    data = as_dataset(make({"x": [1.0, 2.0, 3.0]}), pd.Series([5.0, 6.0, 8.0], [2, 0, 1]), classes=False)
    assert_array_equal(np.c_[data.X, data.y], [[1, 5], [2, 6], [3, 8]])


def test_too_many_indicators_are_refused():
    with pytest.raises(InputError, match="60,000 columns"):
        pr.fit_map(pr.Model(), learn(pd.DataFrame({"c": pd.Categorical(range(60_000))})))
