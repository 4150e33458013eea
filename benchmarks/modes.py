"""Time to a mode: `fit_map` beside scikit-learn, glum and `pm.find_MAP`, on the same objective."""

import argparse
import dataclasses
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import Lasso, LassoCV, LogisticRegression, Ridge, RidgeCV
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
        networks = (
            MLPRegressor(hidden_layer_sizes=case.hidden, activation=case.activation, random_state=k, **settings)
            for k in range(PEER_STARTS)
        )
        return [(fit.coefs_, fit.intercepts_) for fit in Parallel(-1)(delayed(each.fit)(X, y) for each in networks)]

    def find_map():
        reference, rng = pr.to_pymc(model, X, y), np.random.default_rng(0)
        shapes = {name: value.shape for name, value in reference.initial_point().items()}
        starts = [{name: rng.normal(size=shape) for name, shape in shapes.items()} for _ in range(PEER_STARTS)]
        points = [pm.find_MAP(start, model=reference, progressbar=False, maxeval=20_000) for start in starts]
        return [[[point[f"{kind}_{k}"] for k in layers] for kind in ("weights", "biases")] for point in points]

    row, times = {"Network": f"{case.sizes}, {case.n_rows:,} rows"}, []
    for name, peer in (("MLPRegressor", scikit_learn), ("`pm.find_MAP`", find_map)):
        found, seconds = timed(peer)
        best = min(pr.from_weights(model, X, y, *parameters).objective for parameters in found)
        row[name] = f"{best:.3f} in {seconds:.1f} s"
        times.append(seconds)
    for name, starts in (("Ours, ten starts", PEER_STARTS), ("Ours, by default", None)):
        fit, seconds = timed(pr.fit_map, model, X, y, seed=0, starts=starts)
        row[name] = f"{fit.objective:.3f} in {seconds:.2f} s = {seconds / min(times):.2f}×"
    return row


def linear_rows():
    rows = {}
    for n_rows in (100, 10_000, 1_000_000):
        case = Case(n_rows, 20, (), "identity", 1)
        (X, y), labels = case.table(), dataclasses.replace(case, classes=True).table()[1]
        ridge, lasso, logistic = (
            pr.Model(pr.Network(()), prior, likelihood=likelihood, scaling="none")
            for prior, likelihood in (
                (pr.L2(1), pr.GaussianNoise(1)),
                (pr.L1(0.02 * n_rows), pr.GaussianNoise(1)),
                (pr.Gaussian(1), pr.Categorical()),
            )
        )
        alphas, path = np.geomspace(1e-4, 1, 25), partial(pr.sweep, posterior=False, seed=0)
        for name, ours, model, target, peer in (
            ("Ridge", pr.fit_map, ridge, y, Ridge(1)),
            ("Lasso", pr.fit_map, lasso, y, Lasso(0.01, tol=1e-8)),
            ("Logistic", pr.fit_map, logistic, labels, LogisticRegression(tol=1e-8)),
            ("Ridge path", partial(path, values=n_rows * alphas), ridge, y, RidgeCV(alphas=n_rows * alphas)),
            ("Lasso path", partial(path, values=2 * n_rows * alphas), lasso, y, LassoCV(alphas=alphas, tol=1e-8)),
        ):
            repeats = 2 if n_rows > 10_000 else 20
            own, theirs = (
                best_time(job, repeats) for job in (partial(ours, model, X, target), partial(peer.fit, X, target))
            )
            cell = f"{1e3 * own:,.1f} / {1e3 * theirs:,.1f} ms = {own / theirs:.1f}×"
            rows.setdefault(name, {"With 20 columns": name})[f"{n_rows:,} rows"] = cell
    return list(rows.values())


def poisson_rows():
    """Both sides end within 1e-5 of one mode. glum's loss is half the mean deviance, and ours the summed deviance."""
    from glum import GeneralizedLinearRegressor, GeneralizedLinearRegressorCV

    rows, alphas = {}, np.geomspace(1e-1, 1e-4, 25)
    for n_rows in (10_000, 100_000):
        X, y = Case(n_rows, 20, (), "identity", 1, counts=True).table()
        for name, l1_ratio, prior, factor in (("ridge", 0, pr.L2, n_rows), ("lasso", 1, pr.L1, 2 * n_rows)):
            model = pr.Model(pr.Network(()), prior(0.01 * factor), likelihood=pr.Poisson(), scaling="none")
            settings = {"family": "poisson", "l1_ratio": l1_ratio, "gradient_tol": 1e-6}
            peer = GeneralizedLinearRegressor(alpha=0.01, **settings)
            np.testing.assert_allclose(pr.fit_map(model, X, y).weights[0][:, 0], peer.fit(X, y).coef_, atol=1e-5)
            path = partial(pr.sweep, values=factor * alphas, folds=5, posterior=False, seed=0)
            for job, ours, theirs, repeats in (
                ("", pr.fit_map, peer, 10),
                (" path", path, GeneralizedLinearRegressorCV(alphas=alphas, cv=5, **settings), 2),
            ):
                own, other = (
                    best_time(run, repeats) for run in (partial(ours, model, X, y), partial(theirs.fit, X, y))
                )
                row = rows.setdefault(name + job, {"With 20 columns": f"Poisson {name}{job}"})
                row[f"{n_rows:,} rows"] = f"{1e3 * own:,.1f} / {1e3 * other:,.1f} ms = {own / other:.1f}×"
    return list(rows.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--poisson", action="store_true", help="run only the comparison with glum")
    only_poisson = parser.parse_args().poisson
    warnings.simplefilter("ignore")
    pr.fit_map(pr.Model(pr.Network((2,))), *pr.datasets.wave())
    publish("groups.md", "poisson modes", poisson_rows())
    if only_poisson:
        return
    publish("performance.md", "linear modes", linear_rows())
    Parallel(-1)(delayed(MLPRegressor(max_iter=1).fit)(*pr.datasets.wave()) for _ in range(8))  # starts the workers
    publish("performance.md", "network modes", [network_row(case) for case in NETWORKS])


if __name__ == "__main__":
    main()
