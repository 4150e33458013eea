"""The experiment behind the default width and activation: held-out log scores across many tables."""

import numpy as np

import priorreg as pr
from benchmarks.common import publish, read

TABLES = ["mcycle", "prostate", "diabetes", "uci/yacht", "uci/concrete", "uci/wine", "mile/airfoil"]
CLASS_TABLES = ["classification/pima_test", "classification/synth_train", "classification/penguins"]
NETWORKS = [pr.Network((8,), "tanh"), pr.Network((16,), "tanh"), pr.Network((32,), "tanh")]
NETWORKS += [pr.Network((16,), "silu"), pr.Network((32,), "silu"), pr.Network((32,), "relu")]


def main():
    names = [f"{network.activation} {network.hidden[0]}" for network in NETWORKS]
    rows, scores = [], []
    for table in ["wave", *TABLES, *CLASS_TABLES]:
        if table == "wave":
            (X, y), (X_test, y_test) = pr.datasets.wave(), pr.datasets.simulate_wave(1000, seed=0)
        else:
            X, y = read(table)
            held = np.random.default_rng(0).uniform(size=len(y)) < 0.3
            X, y, X_test, y_test = X[~held], y[~held], X[held], y[held]
        likelihood = pr.Categorical() if table in CLASS_TABLES else pr.GaussianNoise()
        fits = [pr.sample_posterior(pr.Model(f, likelihood=likelihood), X, y, seed=0, budget=0.06) for f in NETWORKS]
        scores.append([fit.log_score(X_test, y_test).mean() for fit in fits])
        cells = {name: f"{score:.3f}" for name, score in zip(names, scores[-1], strict=True)}
        rows.append({"Table": table.split("/")[-1].split("_")[0]} | cells)
        print(rows[-1], [round(fit.diagnostics.ess or 0) for fit in fits], flush=True)
    losses = np.max(scores, axis=1, keepdims=True) - scores
    for label, values in (("Mean", losses.mean(axis=0)), ("Median", np.median(losses, axis=0))):
        rows.append(
            {"Table": f"**{label} loss to the best**"} | dict(zip(names, np.char.mod("%.3f", values), strict=True))
        )
    publish("accuracy.md", "defaults", rows)


if __name__ == "__main__":
    main()
