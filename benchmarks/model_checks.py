"""How often the checks on the model fail when it is right, and when it is wrong in a known way."""

import argparse
from collections import Counter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit, softmax

import priorreg as pr
from benchmarks.common import publish

CODES = ("likelihood", "baseline", "coverage", "calibration")
SIZES = (60, 150, 400)
BY_SITE = "Gaussian with random intercepts, on new sites"


def classes(rng, logits):
    return (rng.uniform(size=(len(logits), 1)) > softmax(logits, axis=1).cumsum(axis=1)).sum(axis=1)


def counts(rng, f, X):
    return rng.negative_binomial(2, 2 / (2 + np.exp(1 + 0.7 * f)))


#: Each has a likelihood, and draws targets from a linear signal f of sd 1.
RIGHT = {
    "Gaussian": (pr.GaussianNoise(), lambda rng, f, X: 3 + f + rng.normal(size=len(f))),
    BY_SITE: (pr.GaussianNoise(), lambda rng, f, X: f + rng.normal(size=len(f))),
    "Laplace": (pr.LaplaceNoise(), lambda rng, f, X: f + rng.laplace(0, 0.7, len(f))),
    "Student": (pr.StudentNoise(), lambda rng, f, X: f + 0.7 * rng.standard_t(4, len(f))),
    "Varying": (pr.VaryingNoise(), lambda rng, f, X: f + rng.normal(0, 0.8 * np.exp(0.4 * X.x0))),
    "Gamma": (pr.Gamma(), lambda rng, f, X: rng.gamma(3, np.exp(0.6 * f) / 3)),
    "Poisson": (pr.Poisson("n"), lambda rng, f, X: rng.poisson(X.n * np.exp(0.7 * f - 1.5))),
    "Negative binomial": (pr.NegativeBinomial(), counts),
    "Binomial": (pr.Binomial("n"), lambda rng, f, X: rng.binomial(X.n, expit(f - 1))),
    "Two classes": (pr.Categorical(), lambda rng, f, X: rng.uniform(size=len(f)) < expit(2 * f - 1)),
    "Three classes": (pr.Categorical(), lambda rng, f, X: classes(rng, np.outer(f, [-1.5, 0, 1.5]))),
}
WRONG = {
    "Counts as Gaussian": (pr.GaussianNoise(), lambda rng, f, X: rng.poisson(np.exp(0.7 * f))),
    "Skewed amounts as Gaussian": (pr.GaussianNoise(), RIGHT["Gamma"][1]),
    "Proportions as Gaussian": (pr.GaussianNoise(), lambda rng, f, X: expit(2 * f + 1 + rng.normal(size=len(f)))),
    "Heavy tails as Gaussian": (pr.GaussianNoise(), lambda rng, f, X: 2 * f + rng.standard_t(2.5, len(f))),
    "Overdispersed as Poisson": (pr.Poisson(), counts),
    "Extra zeros as Poisson": (
        pr.Poisson(),
        lambda rng, f, X: rng.poisson(np.exp(1 + f / 2)) * (rng.uniform(size=len(f)) > 0.3),
    ),
    "Half the true noise sd": (pr.GaussianNoise(sd=0.5), RIGHT["Gaussian"][1]),
    "No signal": (pr.GaussianNoise(), lambda rng, f, X: rng.normal(size=len(f))),
}


def failed_checks(name, index, seed):
    """Of a default comparison. Every fourth is judged on test rows, and every other learns its prior's width."""
    likelihood, draw = (RIGHT | WRONG)[name]
    rng, n_rows = np.random.default_rng([seed, index, *name.encode()]), SIZES[index % len(SIZES)]
    X = pd.DataFrame(rng.normal(size=(n_rows + 300, 5))).add_prefix("x")
    weights = rng.normal(size=5)
    f = X.to_numpy() @ weights / np.linalg.norm(weights)
    if likelihood.exposure_field:
        X["n"] = rng.integers(1, 12, len(X))
    prior, groups = pr.Gaussian() if index % 2 else pr.Gaussian(1.0), None
    if name == BY_SITE:
        sites, groups = np.arange(len(X)) // 10, "site"
        X["site"], f = [f"s{site}" for site in sites], f + rng.normal(0, 0.7, len(X))[sites]
        prior = {"site": pr.Gaussian(), ...: prior}
    y = np.asarray(draw(rng, f, X))
    model = pr.Model(pr.Network(hidden=()), prior, likelihood=likelihood)
    test = (X[n_rows:], y[n_rows:]) if index % 8 < 2 else None
    result = pr.compare(model, X[:n_rows], y[:n_rows], test=test, groups=groups, seed=index, n_jobs=1)
    return [found.code for found in result.findings if found.code in CODES and found.outcome == "problem"]


def tally(name, runs):
    codes = Counter(code for run in runs for code in run)
    any_failed = sum(map(bool, runs))
    row = {"Simulation": name, "Tables": len(runs), "Any check fails": f"{any_failed} ({any_failed / len(runs):.1%})"}
    return row | {f"`{code}`": codes[code] for code in CODES}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=24, help="for each right model; a wrong one gets half")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n-jobs", type=int, default=-1)
    args = parser.parse_args()

    def run(name, n):
        runs = Parallel(args.n_jobs)(delayed(failed_checks)(name, index, args.seed) for index in range(n))
        print(tally(name, runs), flush=True)
        return runs

    right = {name: run(name, args.tables) for name in RIGHT}
    right["**All right models**"] = [each for runs in right.values() for each in runs]
    wrong = {name: run(name, args.tables // 2) for name in WRONG}
    publish("checks.md", "model checks", [tally(*each) for each in (right | wrong).items()])


if __name__ == "__main__":
    main()
