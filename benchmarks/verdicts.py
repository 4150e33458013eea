"""How often the default call's verdict is right, and whether a network's `gap_error` is honest."""

import argparse
import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import priorreg as pr
from benchmarks.common import publish
from benchmarks.verdict_problems import FAMILIES
from priorreg.jobs import run_jobs

#: A few rows carry the gap when this share of the fresh rows has half of it, or the result names such rows.
FEW = 0.01


def judge(family, index, seed):
    """One default comparison, with no test rows, beside the truth."""
    make, _, n_seeds = FAMILIES[family]
    case = make(np.random.default_rng([seed, list(FAMILIES).index(family), index // n_seeds]))
    start = time.process_time()
    result = pr.compare(case.model, case.X, case.y, groups=case.groups, seed=1000 * seed + index, n_jobs=1)
    gaps = np.sort(case.truth(result))
    by_few = len(result.dominant_rows) > 0 or result.wild_rows is not None
    return {
        "family": family,
        "index": index,
        "truth": gaps.mean(),
        "by_few": gaps[-int(FEW * len(gaps)) :].sum() > gaps.sum() / 2 or by_few,
        **{name: getattr(result, name) for name in ("verdict", "reason", "gap", "gap_error", "bounds", "tolerance")},
        "seconds": time.process_time() - start,
    }


def tally(name, runs):
    ratio, undecided = runs.truth / runs.tolerance, runs.verdict == "undecided"
    clear = ((ratio > 3) | (ratio < 1 / 3)) & ~runs.by_few
    return {
        "Family": name.capitalize(),
        "Problems": len(runs),
        "Truly differ": (ratio > 1).sum(),
        "Wrong": (runs.verdict == np.where(ratio > 1, "agree", "differ")).sum(),
        "Undecided": undecided.sum(),
        "Clear cases": clear.sum(),
        "Of those, undecided": (clear & undecided).sum(),
    }


def families_study(args):
    tasks = [
        (name, k, args.seed) for name in args.family or FAMILIES for k in range(round(args.share * FAMILIES[name][1]))
    ]
    runs = pd.DataFrame(Parallel(args.n_jobs)(delayed(judge)(*task) for task in tasks[::-1]))[::-1]
    if args.csv:
        runs.to_csv(args.csv, index=False)
    rows = [tally(*each) for each in (*runs.groupby("family", sort=False), ("all", runs))]
    if args.share == 1 and not args.family:
        publish("accuracy.md", "known gaps", rows)
    else:
        print(pd.DataFrame(rows).to_string(index=False))
    print(f"{runs.seconds.sum():.0f} CPU seconds")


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


def network_study(args):
    ratios, contradictions, n_runs, n_undecided = np.transpose(
        run_jobs(network_problem, [(k,) for k in range(round(20 * args.share))], args.n_jobs)
    )
    row = {
        "Problems": len(ratios),
        "Default runs": int(n_runs.sum()),
        "Undecided": int(n_undecided.sum()),
        "Contradict the long run": int(contradictions.sum()),
        "Spread / `gap_error` (rms)": f"{np.sqrt(ratios.mean()):.2f}",
        "The same, worst problem": f"{np.sqrt(ratios.max()):.2f}",
    }
    if args.share == 1:
        publish("accuracy.md", "network gaps", [row])
    else:
        print(row)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=["families", "network"], default="families")
    parser.add_argument("--share", type=float, default=1.0, help="of the problems; a part is printed but not published")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="only this one; may be repeated")
    parser.add_argument("--seed", type=int, default=0, help="each gives other problems in every family")
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--csv", help="also write each verdict to this file")
    arguments = parser.parse_args()
    {"families": families_study, "network": network_study}[arguments.study](arguments)
