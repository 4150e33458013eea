import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from priorreg.data import as_dataset
from priorreg.errors import InputError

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
    assert_array_equal(data.X, expected.to_numpy(float), strict=True)


def test_frames_match_by_name_and_arrays_by_position():
    data = learn(BIRDS)
    assert_array_equal(data.columns.encode(BIRDS.iloc[2:3, ::-1].assign(extra=np.nan)), data.X[2:3])
    assert_array_equal(data.columns.encode(BIRDS.to_numpy().tolist()), data.X)


@pytest.mark.parametrize(("fitted", "given"), [([0, 1], [1, 0]), ([1, 0], [0, 1])])
def test_numbered_columns_are_not_paired_out_of_order(fitted, given):
    frame = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]])
    assert_array_equal(learn(frame[fitted]).columns.encode(frame[given]), frame[fitted])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (BIRDS.rename(columns={"mass": "Mass"}), r"no column 'mass'. Did you mean 'Mass'\?"),
        (BIRDS.replace("Biscoe", "Anvers"), r"'island' has 'Anvers' in row 2 \(index 1\)"),
        (BIRDS.assign(sex=["male", " ", "male", "male"]), "'sex' has a missing.*row 2"),
        (BIRDS.assign(mass=[1, 2, np.inf, 4]), "'mass' has an infinite.*row 3"),
        (BIRDS.assign(mass="heavy"), "'mass' holds text"),
        (np.ones(4), "1 column.*fitted on 4"),
    ],
)
def test_bad_new_rows_are_named(X, message):
    with pytest.raises(InputError, match=message):
        learn(BIRDS).columns.encode(X)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "oops", "2"], "also 'oops' in row 3"),
        (["?"] * 8 + [1, 2], r"also '\?' in row 1"),
        (["1,5", "2,5"] * 2, "'1,5'.*not a plain number"),
        (["$5", "$10"] * 2, "not a plain number"),
        (["5%", "10%"] * 2, "not a plain number"),
        (["ann", "bo", "cy"], "identifier"),
        ([f"id{i}" for i in range(30)] + ["id0"], "identifier"),
        (["Dream", "dream", "Biscoe", "Dream"], "letter case"),
        (pd.to_datetime(["2024-01-05", "2024-01-06"] * 2), "dates"),
        *[
            ([date] * 4, "dates")
            for date in ["2024-01-05", "1/5/24", "05.01.2024", "5 Jan 2024", "05-JAN-24", "January 5, 2024"]
            + ["2024-01-05T10:00:00Z", "Fri, 5 Jan 2024 10:00", "2024-01", "10:30"]
        ],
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
    assert_array_equal(columns.encode([8.0, 4.0]), [[0, 0, 1], [1, 0, 0]])


def test_too_many_indicators_are_refused():
    with pytest.raises(InputError, match="6,000 columns"):
        learn(pd.DataFrame({"c": pd.Categorical(range(6000))}))
