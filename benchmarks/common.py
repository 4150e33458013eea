"""Reference tables, timing, and writing results into the docs."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import priorreg as pr

DOCS = Path(__file__).parent.parent / "docs"
warnings.simplefilter("ignore", pr.ConvergenceWarning)


def reference(name):
    if "PRIORREG_DATA" not in os.environ:
        sys.exit("Set PRIORREG_DATA to the folder of reference tables; docs/accuracy.md lists them.")
    return Path(os.environ["PRIORREG_DATA"]) / name


def read(name):
    """A reference table as (X, y). Its target is the last column."""
    rows = pd.read_csv(reference(f"{name}.csv")).dropna()
    return rows.iloc[:, :-1], rows.iloc[:, -1]


def splits(name):
    """The standard splits of a table, each as (X, y, X_test, y_test)."""
    X, y = (part.to_numpy(float) for part in read(name))
    for test in json.loads(reference(f"{name}_test_rows.json").read_text()):
        yield np.delete(X, test, axis=0), np.delete(y, test), X[test], y[test]


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start


def best_time(function, repeats=3):
    return min(timed(function)[1] for _ in range(repeats))


def rmse(predicted, y):
    return float(np.sqrt(np.mean((predicted - np.asarray(y)) ** 2)))


def mean_and_error(values, digits=2):
    return f"{np.mean(values):.{digits}f} ± {stats.sem(values):.{digits}f}"


def publish(page, name, rows):
    """Print rows (dicts) as a table, and put it between `<!-- name -->` and `<!-- end -->` in a docs page."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([str(row.get(column, "")) for column in columns] for row in rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    print(table, flush=True)
    path = DOCS / page
    text, n_found = re.subn(
        rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}{table}\n{m[2]}", path.read_text()
    )
    assert n_found == 1, f"{page} has no place for {name}"
    path.write_text(text)


def fresh(function, *arguments, limit=None):
    """The function's result from a new process, or None if that is stopped after `limit` seconds."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, *arguments).result(limit)
        except TimeoutError:
            for child in multiprocessing.active_children():
                child.kill()
            return None


def process(*arguments, repeats=1, **environment):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True, env=environment), repeats)
