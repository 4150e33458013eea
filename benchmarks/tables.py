"""`Model()` on the wave, on heteroscedastic data and on three classification tables."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import priorreg as pr
from benchmarks.common import mean_and_error, publish, read, timed


def row(name, posterior, seconds, result):
    return {"Table": name, "Result": result, "Status": posterior.diagnostics.status, "Seconds": f"{seconds:.0f}"}


def wave():
    posterior, seconds = timed(pr.sample_posterior, pr.Model(), *pr.datasets.wave(), seed=0)
    return row("wave", posterior, seconds, f"expected test MSE {pr.datasets.wave_expected_mse(posterior.predict):.1f}")


def motorcycle():
    X, y = read("mcycle")
    posterior, seconds = timed(pr.sample_posterior, pr.Model(likelihood=pr.VaryingNoise()), X, y, seed=0)
    low, high = posterior.interval(X)
    widths, covered = high - low, y.between(low, high)
    parts = {"before 14 ms": X.times < 14, "from 20 to 40 ms": X.times.between(20, 40)}
    result = "; ".join(
        f"{name}, 90% intervals are {widths[rows].mean():.0f} wide and cover {covered[rows].mean():.0%}"
        for name, rows in parts.items()
    )
    return row("mcycle, `VaryingNoise`", posterior, seconds, result)


def classes(name):
    if name == "penguins":
        X, y = read("classification/penguins")
        X, held = pd.get_dummies(X, dtype=float), np.arange(len(y)) % 3 == 0
        X, y, X_test, y_test = X[~held], y[~held], X[held], y[held]
    else:
        (X, y), (X_test, y_test) = (read(f"classification/{name}_{part}") for part in ("train", "test"))
    posterior, seconds = timed(pr.sample_posterior, pr.Model(likelihood=pr.Categorical()), X, y, seed=0)
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=10_000))
    strength = "logisticregression__" + ("alpha" if "alpha" in peer[-1].get_params() else "C")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    peer = GridSearchCV(peer, {strength: np.logspace(-3, 3, 13)}, scoring="neg_log_loss", cv=folds).fit(X, y)
    theirs = peer.predict_log_proba(X_test)[np.arange(len(y_test)), np.searchsorted(peer.classes_, y_test)]
    ours = posterior.log_score(X_test, y_test)
    result = f"log score {mean_and_error(ours, 3)}, tuned logistic regression {mean_and_error(theirs, 3)}"
    return row(name, posterior, seconds, f"{result}, paired difference {mean_and_error(ours - theirs, 3)}")


if __name__ == "__main__":
    publish("accuracy.md", "tables", [wave(), motorcycle(), *map(classes, ("pima", "synth", "penguins"))])
