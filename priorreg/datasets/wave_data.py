"""The wave: John Thompson's noisy curve, with its true mean."""

from collections.abc import Callable
from importlib.resources import files
from numbers import Real
from typing import Any, overload

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.errors import InputError
from priorreg.limits import check_limit

NOISE_SD = 8.0


def wave() -> tuple[Array, Array]:
    """The 100 training points: X of shape (100, 1) and y of shape (100,)."""
    x, y = _read("wave_train.csv")
    return x[:, None], y


@overload
def wave_curve(x: None = None) -> tuple[Array, Array]: ...
@overload
def wave_curve(x: Array | list[float] | float) -> Array: ...
def wave_curve(x: Any = None) -> Array | tuple[Array, Array]:
    """The true mean at `x`, shape (row,). With no argument, (x, mean) at 1,001 points from 0 to 100."""
    grid, mean = _read("wave_truth.csv")
    if x is None:
        return grid, mean
    x = np.asarray(x, dtype=np.float64)
    if x.shape[1:] not in ((), (1,)):
        raise InputError(f"x has shape {x.shape}, but the wave has one feature; give (row,) or (row, 1).")
    outside = ~((x >= grid[0]) & (x <= grid[-1]))
    if outside.any():
        raise InputError(f"x includes {x[outside][0]:g}; the wave is known only from 0 to 100.")
    return np.interp(x[:, 0] if x.ndim == 2 else x, grid, mean)


def simulate_wave(n_rows: int = 100, *, noise_sd: float = NOISE_SD, seed: Any = None) -> tuple[Array, Array]:
    """A fresh sample: X, shape (row, 1), uniform from 0 to 100, and y, the curve plus Gaussian noise."""
    n_rows = count("n_rows", n_rows)
    if not isinstance(noise_sd, Real) or not 0 <= noise_sd < np.inf:
        raise InputError(f"noise_sd is {noise_sd!r}; give a finite number, zero or above.")
    check_limit("rows", n_rows, "simulate fewer")
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 100, size=(n_rows, 1))
    return X, wave_curve(X) + rng.normal(0, noise_sd, size=n_rows)


def wave_expected_mse(predict: Callable[[Array], Any]) -> float:
    """The expected test error: 64 plus the mean squared distance of `predict(X)` from the curve."""
    grid, mean = wave_curve()
    predicted = np.asarray(predict(grid[:, None]), dtype=np.float64)
    if predicted.shape not in (mean.shape, (len(mean), 1)):
        raise InputError(f"predict returned shape {predicted.shape} for {len(mean)} rows; return one mean a row.")
    return NOISE_SD**2 + float(np.mean((predicted.ravel() - mean) ** 2))


def _read(name: str) -> tuple[Array, Array]:
    with files("priorreg.datasets").joinpath(name).open(encoding="utf-8") as stream:
        x, y = np.loadtxt(stream, delimiter=",", skiprows=1).T.copy()
    return x, y
