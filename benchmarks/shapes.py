"""`compare` with defaults on tables that are long, wide or have many classes."""

import argparse

import numpy as np
from sklearn.datasets import make_classification

import priorreg as pr
from benchmarks.common import publish, timed


def curved(n_rows, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n_rows)


def many_classes():
    X, y = make_classification(2000, 10, n_informative=8, n_classes=50, n_clusters_per_class=1, random_state=0)
    return X, np.char.mod("class %d", y)


TABLES = {
    "1,000 by 10": lambda: curved(1000, 10),
    "100,000 by 10": lambda: curved(100_000, 10),
    "200 by 2,000": lambda: curved(200, 2000),
    "2,000 by 10, 50 classes": many_classes,
}


def row(name, budget):
    result, seconds = timed(pr.compare, pr.Model(), *TABLES[name](), seed=0, budget=budget)
    verdict = result.verdict + f" (`{result.reason}`)" * bool(result.reason)
    return {"Table": name, "Verdict": verdict, "Gap": f"{result.gap:.3g}", "Seconds": f"{seconds:.0f}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=1.0)
    budget = parser.parse_args().budget
    publish("accuracy.md", "shapes", [row(name, budget) for name in TABLES])
