import dataclasses

import numpy as np
import pandas as pd
import pytest
from reporting.pages import AWKWARD, LINEAR, QUICK

import priorreg as pr


@pytest.fixture(scope="session")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(70, 3)) * [1, 5, 20], columns=AWKWARD, index=[f"<i>{i}" for i in range(70)])
    return X, pd.Series(X @ [3, 0.4, 0] + 10 + rng.normal(size=70), name="$y^$")


@pytest.fixture(scope="session")
def held_out(table):
    """Compares a model on the first 30 rows, judged on the rest."""
    X, y = table

    def run(model, X=X, y=y, **options):
        return pr.compare(model, X[:30], y[:30], **{"test": (X[30:], y[30:])} | QUICK | options)

    return run


@pytest.fixture(scope="session")
def ridge(held_out):
    return held_out(pr.Model(LINEAR, pr.L2(2.0)))


@pytest.fixture(scope="session")
def lasso(held_out):
    return held_out(pr.Model(LINEAR, pr.L1(6.0)))


@pytest.fixture(scope="session")
def curve(held_out, table):
    return held_out(pr.Model(pr.Polynomial(3), pr.Gaussian(1.0)), X=table[0].iloc[:, :1])


@pytest.fixture(scope="session")
def classes(held_out, table):
    X, y = table
    labels = np.array(["_low", "$mid^$", "<b>high"])[np.digitize(y, [8.5, 11.5])]
    return held_out(pr.Model(LINEAR, pr.Gaussian(2.0), likelihood=pr.Categorical()), X=X.iloc[:, :2], y=labels)


@pytest.fixture(scope="session")
def failed(ridge):
    draws = ridge.posterior.parameters * np.nan
    posterior = dataclasses.replace(ridge.posterior, parameters=draws, diagnostics=pr.diagnose(draws))
    return dataclasses.replace(ridge, posterior=posterior, prior_findings=pr.check_prior(ridge.map_fit, posterior))


@pytest.fixture(scope="session")
def sweep(table):
    return pr.sweep(pr.Model(LINEAR, pr.L2(1.0)), *table, values=[0, 0.1, 10, 1000], folds=3, **QUICK)


@pytest.fixture(scope="session")
def priors(table):
    named = {"<b>$weak^$": pr.L2(0.1), "strong": pr.Model(pr.Polynomial(2), pr.L2(500.0))}
    return pr.compare_priors(pr.Model(LINEAR), *table, priors=named, folds=2, **QUICK)


@pytest.fixture(scope="session")
def overfitting(table):
    X, y = table
    model, validation = pr.Model(pr.Polynomial(3), pr.L2(0.01)), (X[30:], y[30:])
    return pr.trace_overfitting(model, X[:30], y[:30], validation=validation, paths=2, steps=200, seed=0, n_jobs=1)
