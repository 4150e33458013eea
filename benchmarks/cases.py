"""The models and tables that speed is measured on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import priorreg as pr


@dataclass(frozen=True)
class Case:
    """`sd` is the prior's, or None to learn it. A table with one column is the wave; the rest are simulated.

    With `n_levels`, the table has a last column of codes, which is a random intercept.
    """

    n_rows: int
    n_columns: int
    hidden: tuple
    activation: str
    sd: float | None
    noise: float = 1.0
    laplace: bool = False
    classes: bool = False
    draws: int = 500
    chains: int = 4
    counts: bool = False
    weighted: bool = False
    n_levels: int = 0

    @property
    def sizes(self):
        return (self.n_columns, *self.hidden, 1)

    def __str__(self):
        function = (
            f"{self.sizes} {self.activation}".replace(", ", ",") if self.hidden else f"linear, {self.n_columns} columns"
        )
        prior = "learned" if self.sd is None else "Laplace" if self.laplace else "Gaussian"
        notes = ", two classes" * self.classes + ", Poisson" * self.counts + ", row weights" * self.weighted
        return f"{function}, {self.n_rows:,} rows, {prior}{notes}" + f", {self.n_levels} levels" * bool(self.n_levels)

    @property
    def weights(self):
        return np.random.default_rng(0).gamma(2, 0.5, self.n_rows) if self.weighted else None

    def table(self):
        if self.n_columns == 1:
            X, y = pr.datasets.wave()
            return stats.zscore(X), stats.zscore(y)
        rng = np.random.default_rng(self.n_rows + self.n_columns)
        X = stats.zscore(rng.normal(size=(self.n_rows, self.n_columns)) + 0.5 * rng.normal(size=(self.n_rows, 1)))
        signal = np.sin(X @ rng.normal(size=(self.n_columns, 4)) / np.sqrt(self.n_columns) + rng.uniform(0, 6, 4))
        y = stats.zscore(signal.sum(axis=1))
        if self.n_levels:
            codes = rng.permutation(self.n_rows) % self.n_levels
            X, y = np.column_stack([X, codes]), y + rng.normal(size=self.n_levels)[codes]
        if self.counts:
            return X, rng.poisson(np.exp(y / 2))
        y = y + self.noise * rng.normal(size=self.n_rows) / np.sqrt(self.weights if self.weighted else 1)
        return X, 1 * (y > 0) if self.classes else stats.zscore(y)

    def features(self, X):
        """As priorreg takes them, with any levels as text."""
        if not self.n_levels:
            return X
        return pd.DataFrame(X[:, :-1]).add_prefix("x").assign(level=[f"level {code:.0f}" for code in X[:, -1]])

    def model(self):
        prior = (pr.Laplace if self.laplace else pr.Gaussian)(sd=self.sd)
        prior = {"level": pr.Gaussian(pr.HalfNormal(1)), ...: prior} if self.n_levels else prior
        likelihood = pr.Categorical() if self.classes else pr.Poisson() if self.counts else pr.GaussianNoise()
        scaling = "none" if self.weighted else "standard"  # scaling is weighted, and the peers' is not
        return pr.Model(pr.Network(self.hidden, self.activation), prior, likelihood=likelihood, scaling=scaling)


CASES = [
    Case(1000, 20, (), "identity", 1.0, draws=1000),
    Case(1000, 20, (), "identity", 0.3, laplace=True, draws=1000),
    Case(100, 1, (8,), "centered_sigmoid", 3.0, draws=1000),
    Case(100, 1, (8,), "tanh", None, draws=1000),
    Case(100, 1, (10, 10, 10), "sigmoid", 2.0),
    Case(1000, 8, (50,), "relu", 0.2, draws=400),
    Case(300, 8, (32,), "silu", None, draws=1000),
    Case(300, 5, (16,), "silu", 0.7, classes=True),
    Case(300, 8, (128,), "centered_sigmoid", 0.5, draws=400),
    Case(10_000, 4, (50,), "silu", 0.2, noise=5.0, draws=200, chains=2),
]
APPLIED = {
    "poisson": Case(5000, 20, (), "identity", 1.0, draws=1000, counts=True),
    "random-intercept": Case(2000, 5, (), "identity", 1.0, draws=1000, n_levels=200),
    "weighted-network": Case(300, 5, (16,), "silu", 0.7, weighted=True),
}
