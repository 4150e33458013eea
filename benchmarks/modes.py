"""Time to a mode: `fit_map` beside scikit-learn and `pm.find_MAP`, on the same objective."""

import dataclasses
import warnings

import numpy as np
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neural_network import MLPRegressor

import priorreg as pr
from benchmarks.cases import Case
from benchmarks.common import best_time, publish, timed

NETWORKS = [Case(100, 1, (8,), "tanh", 1), Case(100, 1, (10, 10, 10), "tanh", 1), Case(1000, 8, (50,), "tanh", 1)]
STRENGTH, PEER_STARTS = 0.1, 10


def network_row(case):
    """The peers get ten starts each, and tolerances tight enough to reach a mode."""
    import pymc as pm

    (X, y), strength = case.table(), STRENGTH * case.n_columns**2
    network = pr.Network(case.hidden, case.activation)
    model = pr.Model(network, pr.L2(strength), pr.Flat(), likelihood=pr.GaussianNoise(1), scaling="none")
    layers = range(len(case.hidden) + 1)

    def scikit_learn():
        settings = {"solver": "lbfgs", "alpha": strength, "tol": 1e-7, "max_iter": 10_000, "max_fun": 20_000}
        fits = [
            MLPRegressor(hidden_layer_sizes=case.hidden, activation=case.activation, random_state=k, **settings).fit(
                X, y
            )
            for k in range(PEER_STARTS)
        ]
        return [(fit.coefs_, fit.intercepts_) for fit in fits]

    def find_map():
        reference, rng = pr.to_pymc(model, X, y), np.random.default_rng(0)
        shapes = {name: value.shape for name, value in reference.initial_point().items()}
        starts = [{name: rng.normal(size=shape) for name, shape in shapes.items()} for _ in range(PEER_STARTS)]
        points = [pm.find_MAP(start, model=reference, progressbar=False, maxeval=20_000) for start in starts]
        return [[[point[f"{kind}_{k}"] for k in layers] for kind in ("weights", "biases")] for point in points]

    fit, seconds = timed(pr.fit_map, model, X, y, seed=0)
    row, times = (
        {"Network": f"{case.sizes}, {case.n_rows:,} rows", "Ours": f"{fit.objective:.3f} in {seconds:.2f} s"},
        [],
    )
    for name, peer in (("MLPRegressor", scikit_learn), ("`pm.find_MAP`", find_map)):
        found, peer_seconds = timed(peer)
        best = min(pr.from_weights(model, X, y, *parameters).objective for parameters in found)
        row[name] = f"{best:.3f} in {peer_seconds:.1f} s"
        times.append(peer_seconds)
    return row | {"Share of the faster's time": f"{seconds / min(times):.2f}"}


def linear_row(n_rows):
    case = Case(n_rows, 20, (), "identity", 1)
    (X, y), labels = case.table(), dataclasses.replace(case, classes=True).table()[1]
    row = {"Rows, with 20 columns": f"{n_rows:,}"}
    for name, prior, likelihood, target, peer in (
        ("Ridge", pr.L2(1), pr.GaussianNoise(), y, Ridge(1)),
        ("Lasso", pr.L1(0.02 * n_rows), pr.GaussianNoise(), y, Lasso(0.01, tol=1e-8)),
        ("Logistic", pr.Gaussian(1), pr.Categorical(), labels, LogisticRegression(tol=1e-8)),
    ):
        model = pr.Model(pr.Network(()), prior, likelihood=likelihood, scaling="none")
        repeats = 3 if n_rows > 10_000 else 20
        ours = best_time(lambda: pr.fit_map(model, X, target), repeats)  # noqa: B023
        theirs = best_time(lambda: peer.fit(X, target), repeats)  # noqa: B023
        row[name] = f"{1e3 * ours:,.1f} / {1e3 * theirs:,.1f} ms = {ours / theirs:.1f}×"
    return row


def main():
    warnings.simplefilter("ignore")
    pr.fit_map(pr.Model(pr.Network((2,))), *pr.datasets.wave())
    publish("performance.md", "linear modes", [linear_row(n_rows) for n_rows in (100, 10_000, 1_000_000)])
    publish("performance.md", "network modes", [network_row(case) for case in NETWORKS])


if __name__ == "__main__":
    main()
