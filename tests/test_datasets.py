import numpy as np
import pytest
from scipy import stats

from priorreg.datasets import simulate_wave, wave, wave_curve, wave_expected_mse
from priorreg.errors import InputError


def test_wave_has_the_published_scaling_and_noise():
    X, y = wave()
    assert (X.shape, y.shape) == ((100, 1), (100,))
    low, high = np.quantile(X, [0.05, 0.95])
    assert ((low + high) / 2, high - low) == pytest.approx((51.198, 90.002), abs=0.02)
    low, high = np.quantile(y, [0.05, 0.95])
    assert ((low + high) / 2, (high - low) / 10) == pytest.approx((28.389, 5.230), abs=0.02)
    assert np.sqrt(np.mean((y - wave_curve(X)) ** 2)) == pytest.approx(9.0, abs=0.05)


def test_curve_interpolates_its_table():
    x, mean = wave_curve()
    np.testing.assert_allclose(x, np.linspace(0, 100, 1001))
    np.testing.assert_array_equal(wave_curve(x), mean)
    assert wave_curve(0.05) == pytest.approx((52.667 + 52.636) / 2)


def test_simulation_is_seeded_uniform_and_gaussian():
    X, y = simulate_wave(2000, noise_sd=3, seed=0)
    np.testing.assert_array_equal(y, simulate_wave(2000, noise_sd=3, seed=0)[1])
    assert stats.kstest(X[:, 0], stats.uniform(0, 100).cdf).pvalue > 0.01
    assert stats.kstest(y - wave_curve(X), stats.norm(0, 3).cdf).pvalue > 0.01


def test_expected_error_is_noise_plus_distance():
    assert wave_expected_mse(wave_curve) == 64
    assert wave_expected_mse(lambda X: wave_curve(X)[:, None] + 3) == pytest.approx(73)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wave_curve([101]), "101"),
        (lambda: wave_curve(np.zeros((3, 2))), "one feature"),
        (lambda: simulate_wave(0), "n_rows"),
        (lambda: simulate_wave(10**12), "limit"),
        (lambda: simulate_wave(noise_sd=-1), "noise_sd"),
        (lambda: wave_expected_mse(lambda X: np.zeros(3)), "shape"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
