"""Start-up times, whole commands, the kernel's arithmetic rate, and how time and memory grow with the rows."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import priorreg as pr
from benchmarks.cases import Case
from benchmarks.common import best_time, fresh, process, publish, timed
from priorreg.interop.tables import read_table
from priorreg.kernel.likelihood import Kernel
from priorreg.model.problem import bind

WAVE = Path(pr.datasets.__file__).with_name("wave_train.csv")
OURS = """
import priorreg as pr
model = pr.Model(pr.Network((8,), "centered_sigmoid"), pr.Gaussian(3))
pr.sample_posterior(model, *pr.datasets.wave(), chains=4, draws=1000, seed=0)
"""
BY_HAND = f"""
import numpy as np, nutpie, pymc as pm
x, y = np.loadtxt({str(WAVE)!r}, delimiter=",", skiprows=1).T
x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
with pm.Model() as model:
    w, b, v = (pm.Normal(name, 0, 3, shape=8) for name in "wbv")
    mean = (pm.math.sigmoid(x[:, None] * w + b) - 0.5) @ v + pm.Flat("c")
    pm.Normal("y", mean, pm.HalfCauchy("sd", 1), observed=y)
nutpie.sample(nutpie.compile_pymc_model(model), chains=4, draws=1000, seed=0, progress_bar=False)
"""


def whole_processes(folder):
    numpy = process("-c", "import numpy", repeats=5)
    ours, by_hand = process("-c", OURS, repeats=2), process("-c", BY_HAND, repeats=2)
    flags = ["--hidden", "8", "--activation", "centered_sigmoid", "--scaling", "robust", "--prior", "l2:0.1"]
    compare = ["-m", "priorreg", "compare", "--target", "y", "--seed", "0"]
    X, y = Case(1000, 10, (), "identity", 1, noise=0.3).table()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / "table.csv", index=False)
    one_posterior = timed(pr.sample_posterior, pr.Model(), X, y, seed=0)[1]
    found = {
        "`import priorreg`": f"{process('-c', 'import priorreg', repeats=5) / numpy:.1f}× `import numpy`",
        "`priorreg --help`": f"{process('-m', 'priorreg', '--help', repeats=5) / numpy:.1f}× `import numpy`",
        "Compilation on the first run": f"{process('-c', OURS, NUMBA_CACHE_DIR=str(folder)) - ours:.1f} s",
        "A script that samples the wave": f"{ours:.1f} s, against {by_hand:.1f} s by hand in PyMC with nutpie",
        "`priorreg compare` on the wave, (1,8,1), ten folds": f"{process(*compare, WAVE, *flags):.0f} s",
        "`priorreg compare` with defaults, 1,000 rows by 10": f"{process(*compare, folder / 'table.csv'):.0f} s",
        "`sample_posterior` with defaults, the same table": f"{one_posterior:.0f} s",
    }
    return [{"Whole process": name, "Time": result} for name, result in found.items()]


def gradient_seconds(case):
    problem = bind(case.model(), *case.table())
    kernel, theta = Kernel.of(problem, np.float32), 0.1 * np.random.default_rng(0).normal(size=problem.n_parameters)
    return best_time(lambda: kernel.evaluate(theta, 0.0), 30), problem.n_parameters


def kernel_rates():
    square = np.ones((1024, 1024), np.float32)
    with threadpool_limits(1):
        peak = 2 * 1024**3 / best_time(lambda: square @ square, 10)
    rows = []
    for hidden, activation in (((50,), "relu"), ((50,), "tanh"), ((128, 128), "tanh")):
        case = Case(1000, 8, hidden, activation, 1)
        seconds, n_parameters = gradient_seconds(case)
        rate = case.n_rows * (6 * n_parameters - 2 * 9 * hidden[0]) / seconds  # no gradient flows into the inputs
        rows.append(
            {
                "Network, on 1,000 rows": f"{case.sizes} {activation}",
                "Gradient": f"{1e6 * seconds:,.0f} µs",
                "GFLOP/s": f"{rate / 1e9:.0f}",
                "Share of BLAS's peak": f"{rate / peak:.0%}",
            }
        )
    return rows


def four_thousand_draws():
    small = Case(300, 4, (8,), "tanh", 1)
    return pr.sample_posterior(small.model(), *small.table(), draws=1000, seed=0)


def growth(folder):
    posterior, times = four_thousand_draws(), {}
    for n_rows in (10_000, 100_000):
        X, y = Case(n_rows, 4, (), "identity", 1).table()
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / "rows.csv", index=False)
        result = pr.compare(pr.Model(pr.Network(()), pr.L2(1)), X, y, seed=0)
        for name, seconds in {
            "Gradient of (4,50,1)": gradient_seconds(Case(n_rows, 4, (50,), "tanh", 1))[0],
            "`predict`, 4,000 draws of (4,8,1)": timed(posterior.predict, X)[1],
            "Reading a CSV file": best_time(lambda: read_table(folder / "rows.csv")),
            "`save_report`": best_time(lambda: result.save_report(folder / "report.html"), 2),  # noqa: B023
        }.items():
            times.setdefault(name, []).append(seconds)
    return [
        {"Job": name, "10,000 rows": f"{a:.3g} s", "100,000 rows": f"{b:.3g} s", "Ratio": f"{b / a:.1f}"}
        for name, (a, b) in times.items()
    ]


def million_rows():
    """Run in a fresh process, so that its peak memory is this job's."""
    posterior, X, rows = four_thousand_draws(), np.random.default_rng(0).normal(size=(1_000_000, 4)), []
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    for method in ("predict", "interval"):
        start = time.process_time()
        seconds = timed(getattr(posterior, method), X)[1]
        extra = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        busy = (time.process_time() - start) / seconds
        found = {
            "Seconds": f"{seconds:.0f}",
            "Cores busy": f"{busy:.1f}",
            "Peak beyond the data": f"{extra / 1e6:.0f} MB",
        }
        rows.append({"1,000,000 rows, 4,000 draws of (4,8,1)": f"`{method}`"} | found)
    return rows


if __name__ == "__main__":
    publish("performance.md", "million", fresh(million_rows))
    with tempfile.TemporaryDirectory() as place:
        publish("performance.md", "processes", whole_processes(Path(place)))
        publish("performance.md", "kernel", kernel_rates())
        publish("performance.md", "growth", growth(Path(place)))
