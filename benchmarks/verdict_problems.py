"""Families of problems for `benchmarks.verdicts`, each with the true gap of its fit over fresh rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import priorreg as pr
from priorreg.comparison.gap import measure_gaps

LINE = pr.Network(())


class Case(NamedTuple):
    """`truth(result)` gives the gap of each of many fresh rows. `groups` is all that `compare` is told besides."""

    model: pr.Model
    X: Any
    y: Any
    truth: Callable[[pr.Comparison], np.ndarray]
    groups: Any = None


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def ridge_gaps(result, X, fresh, strength):
    """Both fits share a mean, so a row's gap depends on its leverage alone; a learned noise sd takes a quadrature."""
    A, B = (np.c_[(rows - X.mean(axis=0)) / X.std(axis=0), np.ones(len(rows))] for rows in (X, fresh))
    leverage = np.einsum("ri,ri->r", B @ np.linalg.inv(A.T @ A + np.diag([strength] * X.shape[1] + [0])), B)
    if result.model.likelihood.sd is not None:
        return (leverage - np.log1p(leverage)) / 2
    sds = np.quantile(result.posterior.noise_sd, (np.arange(400) + 0.5) / 400) / result.map_fit.noise_sd
    z = np.linspace(-10, 10, 801) * sds.max()
    density = stats.norm.pdf(z[:, None], scale=sds).mean(axis=1)
    entropy = special.entr(density).sum() * (z[1] - z[0]) + np.log1p(leverage) / 2
    return (np.log(2 * np.pi) + np.mean(sds**2) * (1 + leverage)) / 2 - entropy


def ridge(rng, X, fresh, strength=None, repeats=1, effects=0.0, groups=None):
    strength = strength or log_uniform(rng, 0.1, 20)
    y = (X - X.mean(axis=0)) / X.std(axis=0) @ rng.normal(size=X.shape[1]) / np.sqrt(max(strength, 1))
    X, y = X.repeat(repeats, axis=0), (y + effects + rng.normal(size=len(X))).repeat(repeats)
    model = pr.Model(LINE, pr.L2(strength), likelihood=pr.GaussianNoise(1.0 if rng.uniform() < 0.5 else None))
    return Case(model, X, y, lambda result: ridge_gaps(result, X, fresh, strength), groups)


def long_run(model, X, y, fresh):
    """The gaps from a posterior of its own, with ten times the budget."""

    def truth(result):
        posterior = pr.sample_posterior(model, X, y, draws=1500, budget=10, seed=result.seed + 1, n_jobs=1)
        return measure_gaps(result.map_fit, posterior, fresh, 1).rows

    return truth


def columns(draw):
    """A family of ridge problems whose cells come from `draw(rng)(shape)`."""

    def family(rng):
        n_columns, cells = rng.integers(2, 21), draw(rng)
        n_rows = int(n_columns * log_uniform(rng, 1.5, 40)) + 15
        return ridge(rng, cells((n_rows, n_columns)), cells((50_000, n_columns)))

    return family


def heavy_tails(rng):
    df = rng.choice([3, 4, 6])
    return lambda shape: rng.standard_t(df, shape)


def skews(rng):
    sd = rng.uniform(0.5, 1.25)
    return lambda shape: rng.lognormal(0, sd, shape)


def wild_cells(rng):
    """One to three cells are mistyped, and fresh rows have such cells as often."""
    n_rows, n_columns, n_wild = int(log_uniform(rng, 60, 3000)), rng.integers(2, 9), rng.integers(1, 4)
    size = log_uniform(rng, 10, 10_000)

    def rows(n):
        X, wild = rng.normal(size=(n, n_columns)), rng.choice(n, n * n_wild // n_rows, replace=False)
        X[wild, rng.integers(n_columns, size=len(wild))] = size
        return X

    return ridge(rng, rows(n_rows), rows(100_000))


def repeated_rows(rng):
    n_columns = rng.integers(3, 31)
    X, fresh = (rng.normal(size=(n, n_columns)) for n in (int(n_columns * log_uniform(rng, 1.2, 8)) + 15, 20_000))
    return ridge(rng, X, fresh, repeats=rng.integers(2, 6))


def grouped_rows(rng):
    """Rows of a group lie close together and share an effect. Fresh rows come from new groups."""
    n_columns, size, within = rng.integers(3, 21), rng.integers(3, 9), rng.uniform(0.05, 0.5)
    groups = np.arange(int(n_columns * log_uniform(rng, 0.7, 6)) + 10).repeat(size)
    X = rng.normal(size=(groups[-1] + 1, n_columns))[groups] + within * rng.normal(size=(len(groups), n_columns))
    fresh = np.hypot(1, within) * rng.normal(size=(20_000, n_columns))
    return ridge(rng, X, fresh, effects=0.5 * rng.normal(size=groups[-1] + 1)[groups], groups=groups)


def rare_classes(rng):
    n_rows, n_columns, n_events = int(log_uniform(rng, 100, 800)), rng.integers(2, 21), int(log_uniform(rng, 4, 30))
    X, fresh = rng.normal(size=(n_rows, n_columns)), rng.normal(size=(2000, n_columns))
    risk = X @ rng.normal(size=n_columns) * rng.uniform(0.3, 2) / np.sqrt(n_columns) + rng.logistic(size=n_rows)
    y, model = (
        risk >= np.sort(risk)[-n_events],
        pr.Model(LINE, pr.L2(log_uniform(rng, 0.1, 10)), likelihood=pr.Categorical()),
    )
    return Case(model, X, y, long_run(model, X, y, fresh))


def wide_tables(rng):
    """More columns than rows, under penalties from weak to overwhelming. One in eight is a lasso."""
    n_rows = rng.integers(20, 61)
    X, fresh = (rng.normal(size=(n, int(n_rows * 1.2 + 40))) for n in (n_rows, 5000))
    if rng.uniform() > 1 / 8:
        return ridge(rng, X, fresh, X.shape[1] * log_uniform(rng, 0.3, 30))
    model = pr.Model(LINE, pr.L1(log_uniform(rng, 15, 150)))
    y = X[:, :3] @ [1, -1, 0.5] + rng.normal(size=n_rows)
    return Case(model, X, y, long_run(model, X, y, fresh[:1000]))


def small_networks(rng):
    n_columns, n_rows = rng.integers(1, 4), int(log_uniform(rng, 30, 200))
    X, fresh = rng.normal(size=(n_rows, n_columns)), rng.normal(size=(1000, n_columns))
    y = np.sin(X @ rng.normal(size=(n_columns, 3)) + rng.uniform(0, 6, 3)).sum(axis=1) + 0.5 * rng.normal(size=n_rows)
    prior = [pr.Gaussian(), pr.Gaussian(1), pr.L2(0.3), pr.Laplace(1)][rng.integers(4)]
    likelihood, y = (pr.Categorical(), y > np.median(y)) if rng.uniform() < 0.2 else (pr.GaussianNoise(), y)
    model = pr.Model(pr.Network((int(rng.integers(3, 7)),)), prior, likelihood=likelihood)
    return Case(model, X, y, long_run(model, X, y, fresh))


#: By name: what makes a case, how many verdicts it gets of the thousand, and how many seeds each case is run with.
FAMILIES = {
    "heavy tails": (columns(heavy_tails), 160, 1),
    "skewed columns": (columns(skews), 160, 1),
    "wild cells": (wild_cells, 130, 1),
    "repeated rows": (repeated_rows, 130, 1),
    "grouped rows": (grouped_rows, 130, 1),
    "rare classes": (rare_classes, 120, 1),
    "wide tables": (wide_tables, 119, 1),
    "small networks": (small_networks, 51, 3),
}
