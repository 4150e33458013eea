"""Seconds for every public function and command, on a small table and a large one."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import priorreg as pr
from benchmarks.common import process, publish, timed

SIZES = [(150, 3), (50_000, 15)]
RIDGE, LASSO = (pr.Model(pr.Network(()), prior) for prior in (pr.L2(1), pr.L1(5)))
LOGISTIC = pr.Model(pr.Network(()), pr.L2(1), likelihood=pr.Categorical())
NETWORK = pr.Model(pr.Network((6,)), pr.L2(1))


def table(n_rows, n_columns):
    """Skewed columns in unequal units, and one of text."""
    rng = np.random.default_rng(n_rows)
    Z = rng.normal(size=(n_rows, n_columns - 1))
    X = pd.DataFrame(np.exp(0.4 * Z) * 10.0 ** rng.integers(-2, 4, n_columns - 1)).add_prefix("x")
    y = Z[:, 0] + np.tanh(Z[:, 0] * Z[:, 1]) + 0.5 * rng.normal(size=n_rows)
    return X.assign(site=rng.choice(["north", "south", "west"], n_rows)), y


def measure(n_rows, n_columns, folder):
    (X, y), seconds = table(n_rows, n_columns), {}
    numbers, file, saved = X.drop(columns="site"), folder / "table.csv", folder / "fit.nc"
    X.assign(y=y).to_csv(file, index=False)

    def run(name, function, *arguments, **keywords):
        result, seconds[name] = timed(function, *arguments, **keywords)
        print(f"{n_rows:,} rows, {name}: {seconds[name]:.2f} s", flush=True)
        return result

    run("`as_dataset`", pr.as_dataset, X, y, classes=False)
    fit = run("`fit_map`, network", pr.fit_map, NETWORK, X, y, seed=0)
    run("`train`, 1,000 steps", pr.train, NETWORK, X, y, steps=1000, seed=0)
    run("`prune`", pr.prune, fit, X, y)
    run("`from_weights`", pr.from_weights, NETWORK, X, y, fit.weights, fit.biases)
    run("`from_sklearn`", pr.from_sklearn, Ridge().fit(numbers, y), numbers, y)
    run("`to_pymc`", pr.to_pymc, NETWORK, X, y)
    run("`sample_prior`", pr.sample_prior, NETWORK, X, y, seed=0)
    run("`sample_posterior`, logistic", pr.sample_posterior, LOGISTIC, X, y > 0, seed=0)
    posterior = run("`sample_posterior`, lasso", pr.sample_posterior, LASSO, X, y, seed=0)
    run("`.predict`", posterior.predict, X)
    run("`.log_score`", posterior.log_score, X, y)
    run("`.interval`", posterior.interval, X)
    run("`.to_arviz`", posterior.to_arviz)
    run("`check_prior`", pr.check_prior, pr.fit_map(LASSO, X, y), posterior)
    run("`compare`, logistic", pr.compare, LOGISTIC, X, y > 0, seed=0)
    result = run("`compare`, lasso", pr.compare, LASSO, X, y, seed=0)
    run("`.save_report`", result.save_report, folder / "report.html")
    run("`save` and `load`", lambda: (pr.save(result, saved), pr.load(saved)))
    run("`sweep`, ridge, printed", lambda: str(pr.sweep(RIDGE, X, y, seed=0)))
    run("`sweep`, lasso, printed", lambda: str(pr.sweep(LASSO, X, y, seed=0)))
    run("`compare_priors`, two", pr.compare_priors, RIDGE, X, y, priors={"a": pr.L2(1), "b": pr.L1(5)}, seed=0)
    run("`trace_overfitting`, ridge", pr.trace_overfitting, RIDGE, X, y, seed=0)
    run("`PriorRegressor.fit`, ridge", pr.PriorRegressor(RIDGE).fit, numbers, y)
    flags = [file, "--target", "y", "--linear", "--prior", "l2:1", "--seed", "0"]
    run("`priorreg compare`, ridge", process, "-m", "priorreg", "compare", *flags, "--save", saved)
    run("`priorreg predict`", process, "-m", "priorreg", "predict", saved, file)
    run("`priorreg sweep`, ridge", process, "-m", "priorreg", "sweep", *flags)
    return seconds


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as place:
        pr.compare(LASSO, *table(40, 3), folds=2, seed=0).save_report(Path(place) / "report.html")  # loads libraries
        columns = {f"{n:,} × {k}": measure(n, k, Path(place)) for n, k in SIZES}
    names = next(iter(columns.values()))
    rows = [{"Call": name} | {size: f"{found[name]:.2f}" for size, found in columns.items()} for name in names]
    publish("performance.md", "survey", rows)


if __name__ == "__main__":
    main()
