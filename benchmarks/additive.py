"""An additive model of five smooths on 2,000 rows: priorreg beside PyMC with nutpie, and NumPyro.

The peers get priorreg's own orthogonal basis and priors, and each runs with centred and with non-centred bends.
Timing and the score are as in `benchmarks.sampling`.
"""

import os
import time

import numpy as np
from arviz_stats.base import array_stats

import priorreg as pr
from benchmarks.common import fresh, publish, timed
from benchmarks.sampling import AXES, N_ROWS, rates_of, ratios
from priorreg.model.problem import bind
from priorreg.priors.smooth import SCALE_SPREAD

MODEL, N_CURVES, CHAINS, DRAWS, TUNE = pr.Model(pr.Splines()), 5, 4, 1000, 400


def table():
    """Gu and Wahba's three test functions, a slower wave, and a straight line."""
    rng = np.random.default_rng(0)
    a, b, c, d, e = (X := rng.uniform(size=(2000, N_CURVES))).T
    bumps = 0.2 * c**11 * (10 * (1 - c)) ** 6 + 10 * (10 * c) ** 3 * (1 - c) ** 10
    return X, 2 * np.sin(np.pi * a) + np.exp(2 * b) + bumps + np.cos(2 * np.pi * d) + e + 2 * rng.normal(size=2000)


def scaled():
    """The intercept and straight lines, the bends, and the target."""
    problem = bind(MODEL, *table())
    return np.c_[np.ones(problem.n_rows), problem.X[:, :N_CURVES]], problem.X[:, N_CURVES:], problem.y


def outputs(lines, bends, draws, centred):
    weights = draws["bends"] if centred else draws["bends"] * draws["scales"]
    return draws["lines"] @ lines.T + weights.reshape((CHAINS, DRAWS, -1)[-(weights.ndim - 1) :]) @ bends.T


def predictions(draws, centred):
    (lines, bends, _), y = scaled(), table()[1]
    some = slice(None, None, len(y) // N_ROWS)
    return outputs(lines[some], bends[some], draws, centred) * y.std() + y.mean()


def ours():
    X, y = table()
    _, loading = timed(pr.sample_posterior, MODEL, X[:100], y[:100], seed=0, draws=8, chains=1)
    found, seconds = timed(pr.sample_posterior, MODEL, X, y, seed=0, chains=CHAINS, draws=DRAWS)
    return found.draws(X[:: len(X) // N_ROWS]), loading + seconds, loading


def pymc(centred):
    import nutpie
    import pymc as pm

    lines, bends, y = scaled()

    def compiled():
        with pm.Model() as model:
            scales = pm.LogNormal("scales", 0, SCALE_SPREAD, shape=(N_CURVES, 1))
            values = {"scales": scales, "lines": pm.Flat("lines", shape=N_CURVES + 1)}
            values["bends"] = pm.Normal(
                "bends", 0, scales if centred else 1, shape=(N_CURVES, bends.shape[1] // N_CURVES)
            )
            pm.Normal("y", outputs(lines, bends, values, centred), pm.HalfCauchy("noise", 1), observed=y)
        return nutpie.compile_pymc_model(model, freeze_model=True)

    model, compiling = timed(compiled)
    trace, seconds = timed(nutpie.sample, model, draws=DRAWS, tune=TUNE, chains=CHAINS, seed=0, progress_bar=False)
    draws = {name: values.values for name, values in trace.posterior.data_vars.items()}
    return predictions(draws, centred), compiling + seconds, compiling


def numpyro(centred):
    import numpyro
    from numpyro import distributions as dist

    numpyro.set_host_device_count(CHAINS)
    import jax

    compiling, (lines, bends, y) = [], scaled()
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: compiling.append(seconds * event.endswith(("compile_duration", "module_duration")))
    )

    def model():
        values = {"scales": numpyro.sample("scales", dist.LogNormal(0, SCALE_SPREAD).expand((N_CURVES, 1)))}
        values["lines"] = numpyro.sample("lines", dist.ImproperUniform(dist.constraints.real, (), (N_CURVES + 1,)))
        prior = dist.Normal(0, values["scales"] if centred else 1)
        values["bends"] = numpyro.sample("bends", prior.expand((N_CURVES, bends.shape[1] // N_CURVES)))
        noise = numpyro.sample("noise", dist.HalfCauchy(1))
        numpyro.sample("y", dist.Normal(outputs(lines, bends, values, centred), noise), obs=y)

    start = time.perf_counter()
    kernel = numpyro.infer.NUTS(model)
    run = numpyro.infer.MCMC(kernel, num_warmup=TUNE, num_samples=DRAWS, num_chains=CHAINS, progress_bar=False)
    run.run(jax.random.key(0))
    draws = {name: np.asarray(values, float) for name, values in run.get_samples(group_by_chain=True).items()}
    seconds = time.perf_counter() - start
    return predictions(draws, centred), seconds, sum(compiling)


def main():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    fresh(ours)
    runs = {"priorreg": fresh(ours)}
    for name, peer in (("PyMC", pymc), ("NumPyro", numpyro)):
        runs |= {f"{name}, {'non-' * (not centred)}centred": fresh(peer, centred) for centred in (True, False)}
    rates, own = {name: rates_of(*run) for name, run in runs.items()}, runs["priorreg"][0]

    def worst_z(draws):
        errors = np.hypot(*(array_stats.mcse(side, **AXES) for side in (own, draws)))
        return np.abs((draws.mean(axis=(0, 1)) - own.mean(axis=(0, 1))) / errors).max()

    rows = [
        {
            "Sampler": name,
            "Effective draws a second": "{:,.0f} ({:,.0f})".format(*rates[name]),
            "priorreg's lead": ratios(rates["priorreg"] / rates[name]),
            "Worst R-hat": f"{array_stats.rhat(draws, **AXES).max():.2f}",
            "Worst z": f"{worst_z(draws):.1f}",
        }
        for name, (draws, *_) in runs.items()
    ]
    publish("smooth.md", "additive", rows)


if __name__ == "__main__":
    main()
