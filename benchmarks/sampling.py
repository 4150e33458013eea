"""Effective draws of predictions a second: priorreg beside PyMC with nutpie, and NumPyro in both precisions.

Each side runs in a fresh process with its libraries imported and its disk caches warm. The clock runs from the
call to the result. The score is the worst bulk effective sample size over ten fixed rows, over that time.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

import priorreg as pr
from benchmarks import peers
from benchmarks.cases import CASES
from benchmarks.common import publish, timed

CHAINS, N_ROWS = 4, 10


def tune(case):
    return min(case.draws, 400)


def ours(case):
    """Each side returns its predictions, its seconds, and the seconds of those spent compiling or loading code."""
    import numba  # noqa: F401
    import nutpie  # noqa: F401

    X, y = case.table()
    small = {"draws": 8, "tune": 1, "max_depth": 1, "chains": 1}
    _, loading = timed(pr.sample_posterior, case.model(), X[::5][:50], y[::5][:50], seed=0, **small)
    found, seconds = timed(
        pr.sample_posterior, case.model(), X, y, seed=0, chains=CHAINS, draws=case.draws, tune=tune(case)
    )
    draws = found.draws(X[:: len(X) // N_ROWS])
    return np.log(draws[..., 1] / draws[..., 0]) if case.classes else draws, loading + seconds, loading


def pymc(case, compile_only=False):
    import nutpie
    import pymc  # noqa: F401
    from threadpoolctl import threadpool_limits

    X, y = case.table()
    compiled, compiling = timed(lambda: nutpie.compile_pymc_model(peers.pymc_model(case, X, y), freeze_model=True))
    if compile_only:
        return None
    with threadpool_limits(1):
        trace, seconds = timed(
            nutpie.sample,
            compiled,
            draws=case.draws,
            tune=tune(case),
            chains=CHAINS,
            seed=0,
            progress_bar=False,
            save_warmup=False,
        )
    draws = {name: values.values for name, values in trace.posterior.data_vars.items()}
    return peers.predictions(case, X[:: len(X) // N_ROWS], draws), compiling + seconds, compiling


def numpyro(case, double):
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64(double)
    import jax

    compiling = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: (
            compiling.append(seconds) if event.endswith(("backend_compile_duration", "mlir_module_duration")) else None
        )
    )
    X, y = case.table()
    start = time.perf_counter()
    kernel = numpyro.infer.NUTS(lambda: peers.numpyro_model(case, X, y), dense_mass=not case.hidden)
    run = numpyro.infer.MCMC(
        kernel, num_warmup=tune(case), num_samples=case.draws, num_chains=CHAINS, progress_bar=False
    )
    run.run(jax.random.key(0))
    draws = {name: np.asarray(values) for name, values in run.get_samples(group_by_chain=True).items()}
    seconds = time.perf_counter() - start
    return peers.predictions(case, X[:: len(X) // N_ROWS], draws), seconds, sum(compiling)


def fresh(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(case):
    fresh(pymc, case, True)
    sides = {
        "Ours": (ours, case),
        "PyMC": (pymc, case),
        "NumPyro 32": (numpyro, case, False),
        "NumPyro 64": (numpyro, case, True),
    }
    axes, rates, row, r_hats, moments = {"chain_axis": 0, "draw_axis": 1}, {}, {"Case": str(case)}, [], []
    for name, job in sides.items():
        draws, seconds, compiling = fresh(*job)
        ess = array_stats.ess(draws, **axes).min()
        rates[name] = np.array([ess / seconds, ess / (seconds - compiling)])
        row[name] = (
            "{:,.0f} ({:,.0f})".format(*rates[name]) if ess > 10 * seconds else "{:.1f} ({:.1f})".format(*rates[name])
        )
        r_hats.append(array_stats.rhat(draws, **axes).max())
        moments.append((draws.mean(axis=(0, 1)), array_stats.mcse(draws, **axes)))
        print(f"  {name}: {ess:.0f} effective draws in {seconds:.1f} s, R-hat {r_hats[-1]:.3f}", flush=True)
    own = rates.pop("Ours")
    lead = own / np.max(list(rates.values()), axis=0)
    miss = max(np.abs((mean - moments[0][0]) / np.hypot(error, moments[0][1])).max() for mean, error in moments[1:])
    row |= {"Lead": "{:.1f}× ({:.1f}×)".format(*lead), "Worst R-hat": f"{max(r_hats):.2f}", "Worst z": f"{miss:.1f}"}
    print(row, flush=True)
    return row, lead, own / rates["PyMC"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="*", default=range(len(CASES)))
    cases = [CASES[index] for index in parser.parse_args().cases]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    fresh(ours, CASES[2])
    rows, leads, over_pymc = zip(*map(measure, cases), strict=True)
    small = [0 < max(case.hidden, default=0) <= 50 and case.activation != "tanh" for case in cases]
    means = {
        "**Geometric mean**": leads,
        "**Against PyMC, networks up to 50 wide, without tanh**": np.array(over_pymc)[small],
    }
    totals = [
        {"Case": name, "Lead": "{:.1f}× ({:.1f}×)".format(*stats.gmean(values))}
        for name, values in means.items()
        if len(values)
    ]
    publish("performance.md", "sampling", [*rows, *totals])


if __name__ == "__main__":
    main()
