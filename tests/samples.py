"""Small tables, models and checks that several test files use."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

import priorreg as pr
from priorreg.data.new_rows import read_new_rows

SQUARE = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
ONE_UNIT_X, ONE_UNIT_Y = np.array([-2.0, -1, 0, 1, 2]), np.array([-1.9, -1.5, 0, 1.5, 1.9])
ONE_UNIT = pr.Model(
    pr.Network((1,), "tanh", bias=False), pr.Gaussian(sd=1), likelihood=pr.GaussianNoise(sd=0.1), scaling="none"
)


@dataclass(frozen=True)
class Student(pr.Prior):
    """A user's own prior, which gives its density and nothing else."""

    scale: float = 1.0

    def log_density(self, theta, xp=np):
        return -2.5 * xp.log1p((theta / self.scale) ** 2 / 4)


def linear(prior, sd=None, *, bias=True, **parts):
    parts = {"likelihood": pr.GaussianNoise(sd=sd), "scaling": "none"} | parts
    return pr.Model(pr.Network((), bias=bias), prior, **parts)


def wave_model(prior):
    return pr.Model(pr.Network((8,), "centered_sigmoid"), prior, intercept_prior=prior, scaling="robust")


def table(n_rows=40, n_columns=3, seed=0, noise=0.5, n_classes=0):
    """Correlated features in unequal units, and a sparse linear target."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows, n_columns)) + 0.7 * rng.normal(size=(n_rows, 1))
    y = Z @ (rng.normal(size=n_columns) * (np.arange(n_columns) % 3 < 2)) + 1 + noise * rng.normal(size=n_rows)
    if n_classes:
        y = np.argsort(np.argsort(y + rng.logistic(size=n_rows))) * n_classes // n_rows
    return Z * rng.uniform(0.5, 2, n_columns) + rng.normal(size=n_columns), y


def sparse_table(n_rows, n_columns, seed=0):
    """Independent features, a target with unit noise, and its coefficients, of which five are not zero."""
    rng = np.random.default_rng(seed)
    X, effects = rng.normal(size=(n_rows, n_columns)), np.zeros(n_columns)
    effects[:5] = 3, -2, 2, -1.5, 1
    return X, X @ effects + rng.normal(size=n_rows), effects


def encode(columns, X):
    """New rows as a fit on these columns reads them."""
    return read_new_rows(columns, None, X, None, False, "").features


def assert_moments(draws, mean, sd=None, slack=0.0):
    """Draws (chain, draw, ...) have this mean and sd within four Monte Carlo errors."""
    centre, spread = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))
    for values, found, wanted in ((draws, centre, mean), ((draws - centre) ** 2 / (2 * spread), spread, sd)):
        if wanted is not None:
            error = array_stats.mcse(values, chain_axis=0, draw_axis=1, method="mean")
            assert np.all(np.abs(found - wanted) < 4 * np.hypot(error, slack)), (found, wanted, error)
