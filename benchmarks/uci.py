"""The UCI regression benchmarks on their standard splits, beside published HMC and a tuned MLPRegressor."""

import argparse
import itertools
import json
import resource
import warnings
from collections import Counter

import numpy as np
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import priorreg as pr
from benchmarks.common import mean_and_error, publish, reference, rmse, splits, timed

SETS = ["yacht", "concrete", "wine", "power"]


def against(values, published, error, sign):
    """Ours beside the published figure, and whether ours is as good within the combined standard error."""
    as_good = sign * (np.mean(values) - published) >= -np.hypot(stats.sem(values) if len(values) > 1 else 0, error)
    ours = mean_and_error(values) if len(values) > 1 else f"{values[0]:.2f}"
    return f"{ours} / {published:.2f} ± {error:.2f}{'' if as_good else ' (behind)'}"


def posterior_row(name, n_splits, budget):
    known = json.loads(reference("uci/published.json").read_text())["results"][name]
    model, found, statuses = pr.Model(pr.Network((known["hidden_units"],))), [], Counter()
    for seed, (X, y, X_test, y_test) in enumerate(itertools.islice(splits(f"uci/{name}"), n_splits)):
        posterior, seconds = timed(pr.sample_posterior, model, X, y, seed=seed, budget=budget)
        covered = np.abs(posterior.cdf(X_test, y_test) - 0.5) < 0.45
        score = posterior.log_score(X_test, y_test).mean()
        found.append((rmse(posterior.predict(X_test), y_test), score, covered.mean(), seconds))
        statuses[posterior.diagnostics.status] += 1
        print(name, seed, np.round(found[-1], 3), posterior.diagnostics.status, flush=True)
    return summary(name, known["hmc"], found, statuses)


def summary(name, hmc, found, statuses):
    errors, scores, coverage, seconds = np.transpose(found)
    return {
        "Table": name,
        "Splits": len(found),
        "RMSE, ours / HMC": against(errors, hmc["rmse"], hmc["rmse_se"], -1),
        "Log score, ours / HMC": against(scores, hmc["test_ll"], hmc["test_ll_se"], 1),
        "90% cover": f"{coverage.mean():.1%}",
        "Seconds": f"{seconds.mean():.0f}",
        "Status": ", ".join(f"{count} {status}" for status, count in statuses.items()),
    }


def tuned_network(X, y):
    """The same network in scikit-learn, with its penalty chosen by three-fold cross-validation."""
    network = MLPRegressor(
        hidden_layer_sizes=(50,), activation=pr.Network().activation, solver="lbfgs", max_iter=500, random_state=0
    )
    scaled = TransformedTargetRegressor(make_pipeline(StandardScaler(), network), transformer=StandardScaler())
    grid = {"regressor__mlpregressor__alpha": [1e-3, 1e-2, 0.1, 1, 10]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return GridSearchCV(scaled, grid, cv=KFold(3, shuffle=True, random_state=0), n_jobs=-1).fit(X, y)


def mode_row(name, n_splits):
    found = []
    for seed, (X, y, X_test, y_test) in enumerate(itertools.islice(splits(f"uci/{name}"), n_splits)):
        ours, our_seconds = timed(pr.fit_map, pr.Model(pr.Network((50,))), X, y, seed=seed)
        theirs, their_seconds = timed(tuned_network, X, y)
        errors = [rmse(fit.predict(X_test), y_test) for fit in (ours, theirs)]
        found.append((*errors, our_seconds, their_seconds, ours.converged))
        print(name, seed, np.round(found[-1], 3), flush=True)
    means = np.mean(found, axis=0)
    return {
        "Table": name,
        "Splits": len(found),
        "RMSE, ours / MLPRegressor": f"{means[0]:.3f} / {means[1]:.3f}",
        "Seconds, ours / MLPRegressor": f"{means[2]:.1f} / {means[3]:.1f}",
        "Ours converged": f"{means[4]:.0%}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["posterior", "mode", "protein"])
    parser.add_argument("--splits", type=int, nargs=4, default=[20] * 4, help=f"how many for each of {SETS}")
    parser.add_argument("--budgets", type=float, nargs=4, default=[1.0] * 4, help="for each of them")
    args = parser.parse_args()
    if args.study == "posterior":
        publish(
            "accuracy.md", "uci", [posterior_row(*each) for each in zip(SETS, args.splits, args.budgets, strict=True)]
        )
    elif args.study == "mode":
        publish("accuracy.md", "uci modes", [mode_row(*pair) for pair in zip(SETS, args.splits, strict=True)])
    else:
        row = posterior_row("protein", 1, 1.0)
        row["Peak memory"] = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"
        publish("performance.md", "protein", [row])


if __name__ == "__main__":
    main()
