import json

import numpy as np
import pytest
from numpy.polynomial import Polynomial

import priorreg as pr

GRID = np.linspace(-1, 1, 201)
TRUTH = GRID, np.sin(3 * GRID), 0.5
MODEL = pr.Model(pr.Polynomial(3), pr.Flat(), likelihood=pr.GaussianNoise(sd=0.5))
BRIEF = {"paths": 2, "steps": 1500, "seed": 0}


def sample(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n_rows)
    return x, np.sin(3 * x) + rng.normal(0, 0.5, n_rows)


x, y = sample(30, 0)


def test_with_the_truth_the_threshold_is_the_training_loss_of_its_projection():
    rigid = pr.fit_map(pr.Model(pr.Polynomial(3), pr.L2(1e9)), x, y)
    result = pr.trace_overfitting(MODEL, x, y, truth=TRUTH, fits={"rigid": rigid}, **BRIEF)
    best, least_squares = Polynomial.fit(*TRUTH[:2], 3), Polynomial.fit(x, y, 3)
    assert result.threshold == pytest.approx(np.mean((best(x) - y) ** 2))
    assert result.best.expected == pytest.approx(0.25 + np.mean((best(GRID) - TRUTH[1]) ** 2))
    mode = result.marks["MAP fit"]
    assert mode.expected == pytest.approx(0.25 + np.mean((least_squares(GRID) - TRUTH[1]) ** 2))
    assert result.verdicts == {"MAP fit": "overfits", "rigid": "underfits", "posterior mean": "overfits"}

    for path in result.paths:
        assert (np.diff(path.training) < 1e-12).all() and path.steps[-1] == 1500
        assert path.training[-1] == pytest.approx(mode.training, rel=1e-6)
    assert result.best_fitted.expected == min(path.expected.min() for path in result.paths) > result.best.expected
    # A draw's squared error exceeds the mode's by σ² times a chi-squared with a degree for each parameter.
    assert (result.cloud.training.mean() - mode.training) * 30 / 0.25 == pytest.approx(4, abs=0.45)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["threshold"] == result.threshold


def test_few_validation_rows_leave_the_verdict_open():
    held_x, held_y = sample(12, 1)
    result = pr.trace_overfitting(MODEL, x, y, validation=(held_x, held_y), posterior=False, **BRIEF)
    assert result.marks["MAP fit"].expected == pytest.approx(np.mean((Polynomial.fit(x, y, 3)(held_x) - held_y) ** 2))
    assert result.verdicts == {"MAP fit": "undecided"} and result.judge(100.0) == "underfits"
    assert result.threshold == result.best_fitted.training and result.cloud is None


def test_a_fit_that_the_rows_cannot_tell_from_the_best_is_never_judged():
    model = pr.Model(pr.Polynomial(3), pr.L2(0.01), likelihood=MODEL.likelihood)
    fits = {"a hair closer": pr.fit_map(MODEL, x, y)}
    result = pr.trace_overfitting(model, x, y, validation=sample(12, 1), fits=fits, **BRIEF)
    assert result.marks["a hair closer"].training < result.marks["MAP fit"].training
    assert set(result.verdicts.values()) == {"undecided"}


def test_held_out_rows_are_cut_from_the_table_and_the_result_repeats():
    model = pr.Model(pr.Network((3,), "tanh"), pr.Flat(), likelihood=pr.Categorical())
    features, targets = sample(40, 2)
    options = BRIEF | {"steps": 200}
    one, two = (pr.trace_overfitting(model, features, targets > 0, n_jobs=n, **options) for n in (1, 2))
    assert one.data.n_rows == 30 and one.error_name == "log loss" and "improper" in one.notes[0]
    assert one.to_dict() == two.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": TRUTH, "validation": (x, y)}, "one or the other"),
        ({"truth": TRUTH[:2]}, "truth must be"),
        ({"validation": x}, "validation must be"),
        ({"fits": [1]}, "fits is"),
        ({"paths": 0}, "paths is"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(pr.InputError, match=message):
        pr.trace_overfitting(MODEL, x, y, **options)


def test_a_fit_that_has_seen_the_held_out_rows_is_refused():
    with pytest.raises(pr.InputError, match="fitted to 30 rows"):
        pr.trace_overfitting(MODEL, x, y, fits={"mine": pr.fit_map(MODEL, x, y)})
