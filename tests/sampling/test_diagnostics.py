import numpy as np
import pytest
from arviz_stats.base import array_stats

import priorreg as pr
from samples import ONE_UNIT_X, ONE_UNIT_Y, assert_moments

NORMAL = np.random.default_rng(0).normal(size=(4, 500))


def altered(place, value):
    draws = NORMAL.copy()
    draws[place] = value
    return draws


@pytest.mark.parametrize(
    ("draws", "code"),
    [
        (altered(..., np.nan), "non_finite"),
        (altered((2, 17), np.nan), "non_finite"),
        (altered(..., 1.0), "constant"),
        (altered(3, 0.0), "stuck"),
    ],
    ids="abcd",
)
def test_broken_draws_fail_with_their_reason(draws, code):
    found = pr.diagnose(draws)
    assert (found.status, found.problems[0].code, found.ess) == ("failed", code, None)
    assert found.r_hat == (pytest.approx(1.5, abs=0.1) if code == "stuck" else None)


def test_mirrored_weights_pass_on_their_predictions():
    u, v = np.meshgrid(np.linspace(0.5, 2.5, 800), np.linspace(1.5, 2.5, 800))
    misfit = sum((y - v * np.tanh(u * x)) ** 2 for x, y in zip(ONE_UNIT_X, ONE_UNIT_Y, strict=True))
    mass = np.exp(-misfit / 0.02 - (u**2 + v**2) / 2).ravel()
    cells = np.random.default_rng(0).choice(mass.size, (4, 1000), p=mass / mass.sum())
    u, v = (values.ravel()[cells] * [[1], [1], [-1], [-1]] for values in (u, v))
    assert array_stats.rhat(u) == pytest.approx(1.73, abs=0.02)
    found = pr.diagnose(v * np.tanh(u))
    assert found.status == "converged"
    assert found.r_hat < 1.01
    assert_moments(v * np.tanh(u), 1.503, 0.070, slack=3e-4)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"predictions": NORMAL + [[0], [0], [0], [1]]}, "predictions"),
        ({"predictions": NORMAL.cumsum(axis=1)}, "predictions"),
        ({"predictions": NORMAL, "log_density": NORMAL + [[0], [0], [5], [5]]}, "log_density"),
        ({"predictions": NORMAL, "scales": NORMAL * [[1], [1], [1], [9]]}, "learned_scales"),
        ({"predictions": NORMAL, "diverging": NORMAL > 1.5}, "divergences"),
    ],
)
def test_chains_that_move_but_disagree_are_approximate(arguments, code):
    found = pr.diagnose(**arguments)
    assert (found.status, [finding.code for finding in found.problems]) == ("approximate", [code])


@pytest.mark.parametrize("draws", [NORMAL[:1], NORMAL[:, :3]], ids=["one chain", "three draws"])
def test_a_check_that_cannot_run_does_not_pass(draws):
    found = pr.diagnose(draws)
    assert (found.status, found.findings[0].outcome) == ("approximate", "not checked")
