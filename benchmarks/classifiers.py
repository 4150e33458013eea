"""`Model()` against tuned logistic regression on small tables, each cut in half with at most 200 rows to train on."""

import argparse

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import priorreg as pr
from benchmarks.common import mean_and_error, publish, read, timed


def _split_at_median(name):
    X, y = read(name)
    return X, y > y.median()


def _digits(*labels):
    X, y = datasets.load_digits(return_X_y=True)
    return X[np.isin(y, labels)], y[np.isin(y, labels)]


#: The defaults were chosen on the first of these, and only confirmed on the second.
CHOSEN_ON = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "pima": lambda: read("classification/pima_test"),
    "birthwt": lambda: read("applied/birthwt"),
    "synth": lambda: read("classification/synth_train"),
}
CONFIRMED_ON = {
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "penguins": lambda: read("classification/penguins"),
    "pbc": lambda: read("applied/pbc"),
    "digits 3, 5, 8": lambda: _digits(3, 5, 8),
    "diabetes, above median": lambda: _split_at_median("diabetes"),
    "concrete, above median": lambda: _split_at_median("uci/concrete"),
}


def halves(load, seed):
    X, y = load()
    X, y = pd.get_dummies(pd.DataFrame(X), dtype=float).to_numpy(float), np.asarray(y)
    return train_test_split(X, y, train_size=min(len(y) // 2, 200), stratify=y, random_state=seed)


def tuned_logistic(X, y):
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=10_000))
    strength = "logisticregression__" + ("alpha" if "alpha" in peer[-1].get_params() else "C")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return GridSearchCV(peer, {strength: np.logspace(-3, 3, 13)}, scoring="neg_log_loss", cv=folds).fit(X, y)


def row(name, load, n_splits):
    found = []
    for seed in range(n_splits):
        X, X_test, y, y_test = halves(load, seed)
        model = pr.Model(likelihood=pr.Categorical())
        posterior, seconds = timed(pr.sample_posterior, model, X, y, seed=seed, progress=False)
        losses = [log_loss(y_test, p) for p in (posterior.predict(X_test), tuned_logistic(X, y).predict_proba(X_test))]
        found.append((*losses, seconds, posterior.diagnostics.status == "converged"))
        print(name, seed, np.round(found[-1], 3), flush=True)
    ours, theirs, seconds, converged = np.transpose(found)
    return {
        "Table": name,
        "Rows": len(y),
        "Log loss, ours / linear": f"{ours.mean():.3f} / {theirs.mean():.3f}",
        "Difference": mean_and_error(ours - theirs, 3),
        "Seconds, mean and most": f"{seconds.mean():.1f}, {seconds.max():.1f}",
        "Converged": f"{converged.sum():.0f} of {n_splits}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=4)
    n_splits = parser.parse_args().splits
    publish("accuracy.md", "classifiers", [row(*table, n_splits) for table in (CHOSEN_ON | CONFIRMED_ON).items()])
