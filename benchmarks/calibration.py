"""Simulation-based calibration (Talts et al., 2018) of a small network under every prior and likelihood.

Parameters are drawn from the prior and targets from the likelihood. If the sampler is right, the rank of each
true quantity among the posterior's draws is uniform.
"""

import argparse
import dataclasses

import numpy as np
from scipy import stats

import priorreg as pr
from benchmarks.common import publish
from priorreg.jobs import run_jobs

SCALE, NOISE = pr.LogNormal(1, 0.5), pr.LogNormal(0.5, 0.4)
CASES = [
    (pr.Gaussian(1), pr.GaussianNoise(0.5), 0),
    (pr.Gaussian(SCALE), pr.GaussianNoise(NOISE), 0),
    (pr.Gaussian(SCALE, per_input=True), pr.GaussianNoise(NOISE), 0),
    (pr.Laplace(1), pr.GaussianNoise(NOISE), 0),
    (pr.Laplace(SCALE), pr.GaussianNoise(0.5), 0),
    (pr.Uniform(-2, 2), pr.GaussianNoise(NOISE), 0),
    (pr.ElasticNet(2, 1), pr.GaussianNoise(NOISE), 0),
    (pr.L2(0.3), pr.GaussianNoise(NOISE), 0),
    (pr.L1(0.6), pr.LaplaceNoise(NOISE), 0),
    (pr.Gaussian(SCALE), pr.LaplaceNoise(0.5), 0),
    (pr.Gaussian(1), pr.StudentNoise(NOISE), 0),
    (pr.Laplace(SCALE), pr.StudentNoise(0.5), 0),
    (pr.Gaussian(0.5), pr.VaryingNoise(), 0),
    (pr.Gaussian(pr.LogNormal(0.5, 0.3)), pr.VaryingNoise(), 0),
    (pr.Laplace(1), pr.Categorical(), 2),
    (pr.Gaussian(SCALE), pr.Categorical(), 2),
    (pr.Gaussian(1), pr.Categorical(), 3),
    (pr.Gaussian(SCALE), pr.Categorical(), 3),
    (pr.Gaussian(0.7), pr.Poisson(exposure=2), 0),
    (pr.Gaussian(0.7), pr.NegativeBinomial(pr.LogNormal(3, 0.5), exposure=2), 0),
    (pr.Gaussian(SCALE), pr.Binomial(trials=2), 0),
    (pr.L2(1), pr.Gamma(pr.LogNormal(3, 0.5)), 0),
]
NETWORK, LINEAR, CURVES, RISING = pr.Network((3,), "tanh"), pr.Network(()), pr.Splines(6), {0: 1}
#: Each is a function, its monotone columns, and then a case as above. Lines need a proper prior to be drawn from.
SHAPED_CASES = [
    (CURVES, None, pr.Smooth(0.1, pr.Gaussian(1)), pr.GaussianNoise(NOISE), 0),
    (CURVES, None, pr.Smooth(lines=pr.Gaussian(1)), pr.GaussianNoise(NOISE), 0),
    (CURVES, None, pr.Smooth(0.1, pr.Gaussian(1)), pr.Categorical(), 2),
    (CURVES, RISING, pr.Smooth(0.1, pr.Gaussian(1)), pr.GaussianNoise(NOISE), 0),
    (LINEAR, RISING, pr.Laplace(SCALE), pr.GaussianNoise(NOISE), 0),
    (NETWORK, {0: 1, 1: -1}, pr.Gaussian(SCALE), pr.GaussianNoise(NOISE), 0),
]
#: The same, for sparse priors. Those that end in a number of columns take the Gibbs route.
SHAPED_CASES += [
    (NETWORK, None, pr.GroupL1(0.6), pr.GaussianNoise(NOISE), 0),
    (NETWORK, None, pr.GroupLaplace(SCALE), pr.Categorical(), 3),
    (NETWORK, None, pr.Horseshoe(), pr.GaussianNoise(NOISE), 0),
    (LINEAR, None, pr.Horseshoe(), pr.Categorical(), 2),
    (LINEAR, None, pr.L1(6), pr.GaussianNoise(NOISE), 0, 120),
    (LINEAR, None, pr.L1L2(3, 10), pr.GaussianNoise(NOISE), 0, 120),
    (CURVES, None, pr.GroupL1(6), pr.GaussianNoise(NOISE), 0, 30),
    (LINEAR, None, pr.Horseshoe(4), pr.GaussianNoise(NOISE), 0, 40),
    (LINEAR, None, pr.L1(10), pr.Categorical(), 2, 120),
]
N_ROWS, N_KEPT = 15, 49


def quantities(result, X, y):
    """For each draw: a prediction, the log-likelihood, the size of the first weights, and any learned values."""
    learned = [values.reshape(len(result.flat_draws), -1)[:, 0] for values in result.learned.values()]
    outputs = result.given(result.design.encoded(X[:1])).outputs[:, 0, 0]
    size = np.abs(result.weights[0]).sum(axis=(2, 3)).ravel()
    return np.array([outputs, result.log_likelihood(X, y).sum(axis=-1).ravel(), size, *learned])


def ranks(model, n_classes, seed, n_columns=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, n_columns))
    if model.likelihood.exposure_column is not None:
        X = np.column_stack([X, rng.integers(1, 6, N_ROWS)])
    while True:  # a condition on the targets alone leaves ranks uniform
        stand_in = np.arange(N_ROWS) % (n_classes or 2) + (0 if model.likelihood.is_discrete else 1 - bool(n_classes))
        truth = pr.sample_prior(model, X, stand_in, draws=1, seed=int(rng.integers(2**31)))
        y = model.likelihood.draw(truth.given(truth.design.encoded(X)), rng)[0]
        if len(set(y)) >= max(n_classes, 2):
            break
    posterior = pr.sample_posterior(model, X, y, chains=1, tune=200, draws=8 * N_KEPT, target_accept=0.9, seed=seed)
    thinned = dataclasses.replace(
        posterior,
        parameters=posterior.parameters[:, ::8],
        learned={name: values[:, ::8] for name, values in posterior.learned.items()},
    )
    return (quantities(thinned, X, y) < quantities(truth, X, y)).sum(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--cases", type=int, nargs="*", help="run only these, and leave the docs alone")
    args, cases = parser.parse_args(), [(NETWORK, None, *case) for case in CASES] + SHAPED_CASES
    n_simulations, rows, p_values = args.simulations, [], []
    for index in args.cases or range(len(cases)):
        function, monotone, prior, likelihood, n_classes, *width = cases[index]
        model = pr.Model(function, prior, None, pr.Gaussian(1), likelihood, "none", monotone=monotone)
        tasks = [(model, n_classes, 10_000 * index + k, *width) for k in range(n_simulations)]
        found = np.array(run_jobs(ranks, tasks))
        p_values.append([stats.chisquare(np.bincount(column // 5, minlength=10)).pvalue for column in found.T])
        label = f"`{likelihood!r}`" + (f", {n_classes} classes" if n_classes else "")
        label += "".join(f", {n_columns} columns" for n_columns in width)
        rows.append(
            {
                "Prior": f"`{prior!r}`" + ", linear" * (function == LINEAR) + ", monotone" * bool(monotone),
                "Likelihood": label,
                "Tests": found.shape[1],
                "Least p": f"{min(p_values[-1]):.3f}",
            }
        )
        print(rows[-1], flush=True)
    every = np.concatenate(p_values)
    verdict = "passes" if every.min() > 0.05 / len(every) else "FAILS"
    rows.append(
        {
            "Prior": f"All, {n_simulations} simulations each",
            "Likelihood": f"{verdict} at 0.05 / {len(every)}",
            "Tests": len(every),
            "Least p": f"{every.min():.4f}",
        }
    )
    if not args.cases:
        publish("accuracy.md", "calibration", rows)


if __name__ == "__main__":
    main()
