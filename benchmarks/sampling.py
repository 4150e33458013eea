"""Effective draws of predictions a second: priorreg beside PyMC with nutpie, and NumPyro in both precisions.

Each side runs in a fresh process with its libraries imported and its disk caches warm. The clock runs from the
call to the result. The score is the worst bulk effective sample size over ten fixed rows, over that time.
Every peer gets one run. Further runs are of ours and of the fastest peer.
"""

import argparse
import os
import time
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

import priorreg as pr
from benchmarks import peers
from benchmarks.cases import APPLIED, CASES
from benchmarks.common import fresh, publish, timed

N_ROWS, AXES = 10, {"chain_axis": 0, "draw_axis": 1}
#: A peer is stopped after the first of these, and credited with every draw as effective in the second, in seconds.
TIME_LIMIT, CREDITED = 110, 90


def tune(case):
    """The peers' warm-up, kept short since it counts against them."""
    return min(case.draws // 2, 300 if case.sd is None or case.n_levels else 200)


def ours(case, seed=0):
    """Each side returns its predictions, its seconds, and the seconds of those spent compiling or loading code."""
    import numba  # noqa: F401
    import nutpie  # noqa: F401

    X, y = case.table()
    X = case.features(X)
    small = partial(pr.sample_posterior, case.model(), X[::5][:50], y[::5][:50], seed=0, draws=8, tune=1, chains=1)
    loading = timed(small, max_depth=1)[1] + timed(small, budget=1e-6)[1]  # each kind of trajectory loads its own code
    settings = {"chains": case.chains, "draws": case.draws, "sample_weight": case.weights}
    found, seconds = timed(pr.sample_posterior, case.model(), X, y, seed=seed, **settings)
    draws = found.draws(X[:: len(X) // N_ROWS])
    depth = round(np.log2(np.median(found.sample_stats.get("n_steps", 1)) + 1)) + 1  # NUTS goes half as far
    outputs = np.log(draws[..., 1] / draws[..., 0]) if case.classes else np.log(draws) if case.counts else draws
    return outputs, loading + seconds, loading, depth


def pymc(case, seed, compile_only=False):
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
            chains=case.chains,
            seed=seed,
            progress_bar=False,
            save_warmup=False,
        )
    draws = {name: values.values for name, values in trace.posterior.data_vars.items()}
    return peers.predictions(case, X[:: len(X) // N_ROWS], draws), compiling + seconds, compiling


def numpyro(case, seed, double, depth=10):
    import numpyro

    numpyro.set_host_device_count(case.chains)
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
    kernel = numpyro.infer.NUTS(
        lambda: peers.numpyro_model(case, X, y),
        dense_mass=not (case.hidden or case.n_levels),
        max_tree_depth=depth,
        init_strategy=numpyro.infer.init_to_median,
    )
    run = numpyro.infer.MCMC(
        kernel, num_warmup=tune(case), num_samples=case.draws, num_chains=case.chains, progress_bar=False
    )
    run.run(jax.random.key(seed))
    draws = {name: np.asarray(values) for name, values in run.get_samples(group_by_chain=True).items()}
    seconds = time.perf_counter() - start
    return peers.predictions(case, X[:: len(X) // N_ROWS], draws), seconds, sum(compiling)


def rates_of(draws, seconds, compiling):
    """With compilation, and without."""
    ess = array_stats.ess(draws, **AXES).min()
    print(
        f"  {ess:.0f} effective draws in {seconds:.1f} s, R-hat {array_stats.rhat(draws, **AXES).max():.3f}", flush=True
    )
    return np.array([ess / seconds, ess / (seconds - compiling)])


def ratios(pair):
    return "{:.1f}× ({:.1f}×)".format(*pair)


PEERS = {"PyMC": (pymc,), "NumPyro 32": (numpyro, False), "NumPyro 64": (numpyro, True)}


def run_peer(name, case, seed, *more):
    side, *arguments = PEERS[name]
    return fresh(side, case, seed, *arguments, *more, limit=TIME_LIMIT)


def rates_or_bound(case, run):
    return np.full(2, case.chains * case.draws / CREDITED) if run is None else rates_of(*run)


def describe(case, runs):
    """A row of the table, the lead over the fastest peer, and the lead over PyMC."""
    rates, row = {name: rates_or_bound(case, run) for name, run in runs.items()}, {"Case": str(case)}
    for name, pair in rates.items():
        form = "{:,.0f} ({:,.0f})" if pair[0] > 10 else "{:.1f} ({:.1f})"
        row[name] = form.format(*pair) if runs[name] else f"under {pair[0]:.1f}"
    own, finished = rates.pop("Ours"), [run[0] for run in runs.values() if run]
    lead = own / np.max(list(rates.values()), axis=0)
    (mean, error), *others = ((draws.mean(axis=(0, 1)), array_stats.mcse(draws, **AXES)) for draws in finished)
    row |= {
        "Lead": ratios(lead),
        "Worst R-hat": f"{max(array_stats.rhat(draws, **AXES).max() for draws in finished):.2f}",
        "Worst z": f"{max((np.abs((m - mean) / np.hypot(e, error)).max() for m, e in others), default=np.nan):.1f}",
    }
    print(row, flush=True)
    return row, lead, own / rates["PyMC"], own


def measure(case, n_runs):
    """The run with the median lead without compilation, or the lower of the middle two."""
    fresh(pymc, case, 0, True)
    *own, depth = fresh(ours, case, 0)
    first = {"Ours": own} | {name: run_peer(name, case, 0) for name in PEERS}
    fastest = max(PEERS, key=lambda name: rates_or_bound(case, first[name])[1])
    later = (
        {"Ours": fresh(ours, case, seed)[:-1], fastest: run_peer(fastest, case, seed)} for seed in range(1, n_runs)
    )
    found = sorted((describe(case, first | runs) for runs in [{}, *later]), key=lambda run: run[1][1])
    row, lead, over_pymc, own = found[(n_runs - 1) // 2]
    if case.hidden and case.sd is not None:
        row["Lead, given our depth"] = ratios(own / rates_or_bound(case, run_peer("NumPyro 32", case, 0, depth)))
    return row, lead, over_pymc


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="*", default=range(len(CASES)))
    parser.add_argument("--applied", nargs="*", choices=APPLIED, help="run these cases instead, or all of them")
    parser.add_argument("--runs", type=int, default=3, help="of each case, with different seeds")
    arguments = parser.parse_args()
    cases = [CASES[index] for index in arguments.cases]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    fresh(ours, CASES[2])
    if arguments.applied is not None:
        applied = [APPLIED[name] for name in arguments.applied or APPLIED]
        fresh(ours, APPLIED["poisson"])  # its score is compiled on first use
        publish("groups.md", "applied sampling", [measure(case, arguments.runs)[0] for case in applied])
        return
    rows, leads, over_pymc = zip(*(measure(case, arguments.runs) for case in cases), strict=True)
    small = [0 < max(case.hidden, default=0) <= 50 and case.activation != "tanh" for case in cases]
    means = {
        "**Geometric mean**": leads,
        "**Against PyMC, networks up to 50 wide, without tanh**": np.array(over_pymc)[small],
    }
    totals = [{"Case": name, "Lead": ratios(stats.gmean(values))} for name, values in means.items() if len(values)]
    publish("performance.md", "sampling", [*rows, *totals])


if __name__ == "__main__":
    main()
