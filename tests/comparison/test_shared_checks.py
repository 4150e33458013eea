"""Arguments that several functions share are refused alike, before any fitting."""

import pytest

import priorreg as pr
from samples import table

X, Y = table()
MODEL = pr.Model(pr.Polynomial(3), pr.L2(1))
NEEDS = {"compare_priors": {"priors": [pr.L2(1), pr.L2(2)]}}
HELD_OUT = {"compare": "test", "compare_priors": "test", "trace_overfitting": "validation", "train": "validation"}


def call(function, **options):
    def has_started(*_):
        pytest.fail("Fitting started.")

    getattr(pr, function)(MODEL, X, Y, **{"progress": has_started} | NEEDS.get(function, {}) | options)


@pytest.mark.parametrize("function", HELD_OUT)
@pytest.mark.parametrize(
    ("rows", "message"),
    [(X, "{} must be a pair"), ((X, Y[1:]), "lengths must match"), ((X * 1e80, Y), "too large to compute")],
    ids=["no pair", "lengths", "overflow"],
)
def test_bad_held_out_rows(function, rows, message):
    with pytest.raises(pr.InputError, match=message.format(HELD_OUT[function])):
        call(function, **{HELD_OUT[function]: rows})


@pytest.mark.parametrize("function", ["compare_priors", "trace_overfitting", "train"])
def test_absent_targets_are_named_where_they_are_needed(function):
    with pytest.raises(pr.InputError, match=f"{HELD_OUT[function]} must be a pair.*y is None"):
        call(function, **{HELD_OUT[function]: (X, None)})


@pytest.mark.parametrize("function", [*HELD_OUT, "sweep"])
def test_progress_must_be_a_function(function):
    with pytest.raises(pr.InputError, match="progress is True"):
        call(function, progress=True)
