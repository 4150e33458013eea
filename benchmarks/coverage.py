"""What "approximate" is worth: how often a pool's 90% intervals cover a network that was drawn from the prior."""

import argparse

import numpy as np

import priorreg as pr
from benchmarks.common import mean_and_error, publish

N_ROWS, N_JUDGED, N_FEATURES = 1000, 500, 10
#: The default network and priors, with proper ones for the intercept and the noise, and no scaling to the targets.
MODEL = pr.Model(intercept_prior=pr.Gaussian(1), likelihood=pr.GaussianNoise(pr.LogNormal(0.3, 0.5)), scaling="none")


def covered(seed, budget):
    """The share of new rows at which the true function is inside its interval, and the posterior's status."""
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(N_ROWS, N_FEATURES)), rng.normal(size=(N_JUDGED, N_FEATURES))
    truth = pr.sample_prior(MODEL, X, rng.normal(size=N_ROWS), draws=1, seed=seed)
    posterior = pr.sample_posterior(MODEL, X, truth.simulate(X, seed=seed + 1)[0, 0], seed=seed, budget=budget)
    (low, high), function = posterior.interval(new, kind="mean"), truth.predict(new)
    found = np.mean((low < function) & (function < high)), posterior.diagnostics.status
    print(seed, *found, flush=True)
    return found


def row(name, shares):
    return {"Status": name, "Networks": len(shares), "Covered, %": mean_and_error(100 * np.array(shares), 1)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=40)
    parser.add_argument("--budget", type=float, default=1.0)
    args = parser.parse_args()
    found = [covered(1000 + 2 * index, args.budget) for index in range(args.networks)]
    groups = {status: [share for share, own in found if own == status] for status in ("converged", "approximate")}
    groups["all"] = [share for share, _ in found]
    publish("accuracy.md", "coverage", [row(name, shares) for name, shares in groups.items() if len(shares) > 1])
