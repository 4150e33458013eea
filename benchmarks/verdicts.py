"""How often verdicts are right where the gap is known, and whether a network's `gap_error` is honest."""

import argparse

import numpy as np
from scipy import optimize

import priorreg as pr
from benchmarks.common import publish
from priorreg.jobs import run_jobs

TOLERANCE = 0.02


def known_gap(seed):
    """A ridge problem, its true gap over the population of test rows, and the default verdict.

    The spread of the test rows is set so that half the true gaps lie within a factor of two of the tolerance.
    """
    rng = np.random.default_rng(seed)
    n_columns, strength = rng.integers(2, 21), np.exp(rng.uniform(-2, 3))
    X = rng.normal(size=(int(n_columns * rng.uniform(2, 8)) + 10, n_columns))
    y = X @ rng.normal(size=n_columns) / np.sqrt(strength) + rng.normal(size=len(X))
    A = np.c_[X, np.ones(len(X))]
    covariance = np.linalg.inv(A.T @ A + np.diag([strength] * n_columns + [0]))
    population = rng.normal(size=(20_000, n_columns))
    square = np.einsum("ri,ri->r", population @ covariance[:-1, :-1], population)
    cross = 2 * population @ covariance[:-1, -1]

    def true_gap(spread):
        leverage = spread**2 * square + spread * cross + covariance[-1, -1]
        return np.mean(leverage - np.log1p(leverage)) / 2

    wanted = TOLERANCE * np.exp(rng.normal(0, 1))
    spread = optimize.brentq(lambda s: true_gap(s) - wanted, 0, 100) if true_gap(0) < wanted else 0.1
    model = pr.Model(pr.Network(()), pr.L2(strength), likelihood=pr.GaussianNoise(1), scaling="none")
    test = spread * population[rng.choice(len(population), rng.integers(50, 300), replace=False)]
    result = pr.compare(model, X, y, test=(test, None), seed=seed, backend="kernel" if seed % 5 == 0 else "auto")
    return true_gap(spread), result.verdict, (result.gap - true_gap(spread)) / result.gap_error


def linear_study():
    gaps, verdicts, errors = map(np.array, zip(*run_jobs(known_gap, [(seed,) for seed in range(500)]), strict=True))
    wrong = verdicts == np.where(gaps > TOLERANCE, "agree", "differ")
    clear = (gaps > 2 * TOLERANCE) | (gaps < TOLERANCE / 2)
    rows = [
        {
            "True gap": name,
            "Problems": some.sum(),
            "Wrong": wrong[some].sum(),
            "Undecided": (verdicts[some] == "undecided").sum(),
            "Rms miss, in `gap_error`": f"{np.sqrt(np.mean(errors[some] ** 2)):.2f}",
        }
        for name, some in (
            ("Within a factor of two of the tolerance", ~clear),
            ("Further away", clear),
            ("All", gaps > 0),
        )
    ]
    publish("accuracy.md", "known gaps", rows)


def network_problem(index, n_repeats=4):
    """Default comparisons over seeds and fresh test rows, and one with ten times the draws."""
    rng = np.random.default_rng(index)
    n_columns, n_rows = 1 + index % 3, int(np.exp(rng.uniform(np.log(30), np.log(150))))
    directions, phases = rng.normal(size=(n_columns, 3)), rng.uniform(0, 6, 3)
    X = rng.normal(size=(n_rows, n_columns))
    y = np.sin(X @ directions + phases).sum(axis=1) + 0.5 * rng.normal(size=n_rows)
    prior = [pr.Gaussian(), pr.Gaussian(1), pr.L2(0.3), pr.Laplace(1)][index % 4]
    likelihood = pr.Categorical() if index % 5 == 4 else pr.GaussianNoise()
    y = y > np.median(y) if index % 5 == 4 else y
    model = pr.Model(
        pr.Network((int(rng.integers(4, 11)),), ["tanh", "silu"][index // 10]), prior, likelihood=likelihood
    )

    def run(seed, n_test, **settings):
        return pr.compare(model, X, y, test=(rng.normal(size=(n_test, n_columns)), None), seed=seed, **settings)

    runs = [run(seed, 200) for seed in range(n_repeats)]
    long = run(99, 1000, draws=10 * int(np.median([result.posterior.n_draws for result in runs])), budget=10)
    contradictions = sum({result.verdict, long.verdict} == {"agree", "differ"} for result in runs)
    variance, claimed = (
        np.var([result.gap for result in runs], ddof=1),
        np.mean([result.gap_error**2 for result in runs]),
    )
    print(
        index,
        model.prior,
        [f"{r.gap:.4f}±{r.gap_error:.4f} {r.statuses[0][:4]} {r.posterior.n_draws}" for r in (*runs, long)],
        flush=True,
    )
    return variance / claimed, contradictions, n_repeats, sum(result.verdict == "undecided" for result in runs)


def network_study():
    ratios, contradictions, n_runs, n_undecided = np.transpose(run_jobs(network_problem, [(k,) for k in range(20)]))
    row = {
        "Problems": len(ratios),
        "Default runs": int(n_runs.sum()),
        "Undecided": int(n_undecided.sum()),
        "Contradict the long run": int(contradictions.sum()),
        "Spread / `gap_error` (rms)": f"{np.sqrt(ratios.mean()):.2f}",
        "The same, worst problem": f"{np.sqrt(ratios.max()):.2f}",
    }
    publish("accuracy.md", "network gaps", [row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["linear", "network"])
    {"linear": linear_study, "network": network_study}[parser.parse_args().study]()
