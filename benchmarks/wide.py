"""Wide tables: the Bayesian lasso and the horseshoe beside PyMC and NumPyro, `compare`, and the group lasso's path.

Each side runs in a fresh process. A sampler's score is the worst bulk effective sample size over ten fixed rows,
over its seconds. Ours include warm-up. A peer runs two chains for a fixed time, and is charged its mean time an
iteration for its draws alone. If it draws too little to judge, it is credited with an effective draw for every
iteration.
"""

import os
import time

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

import priorreg as pr
from benchmarks.common import best_time, fresh, publish, timed
from priorreg.model.problem import bind

N_ROWS, N_COLUMNS, EFFECTS = 200, 2000, (2, -1.5, 1.5, -1, 1)
LINEAR, AXES = pr.Network(()), {"chain_axis": 0, "draw_axis": 1}
PRIORS = {"lasso": pr.Laplace(scale=0.015), "horseshoe": pr.Horseshoe()}
#: Each peer's seconds, and its warm-up iterations.
PEER_SECONDS, TUNE = 40, 100


def table():
    rng = np.random.default_rng(0)
    X = stats.zscore(rng.normal(size=(N_ROWS, N_COLUMNS)))
    return X, stats.zscore(X[:, : len(EFFECTS)] @ EFFECTS + rng.normal(size=N_ROWS))


def overall_scale():
    return bind(pr.Model(LINEAR, PRIORS["horseshoe"]), *table()).scale_priors["weights_0_scale"].scale


def horseshoe_weights(standard, local, overall):
    width = local * overall
    return standard * width / (1 + (width / PRIORS["horseshoe"].slab) ** 2) ** 0.5


def predictions(draws):
    """At ten rows, shape (chain, draw, row), from a peer's draws by name."""
    weights = draws["w"]
    if "local" in draws:
        weights = horseshoe_weights(weights, draws["local"], draws["overall"][..., None])
    return weights @ table()[0][::20].T + draws["b"][..., None]


def ours(name):
    """Each side returns its predictions, and its seconds for one draw of every chain."""
    X, y = table()
    model = pr.Model(LINEAR, PRIORS[name])
    pr.sample_posterior(model, X[:20], y[:20], draws=8, tune=1, chains=1, seed=0)
    found, seconds = timed(pr.sample_posterior, model, X, y, seed=0, progress=False)
    return found.draws(X[::20]), seconds / found.n_draws


def pymc(name):
    import nutpie
    import pymc as pm

    X, y = table()
    with pm.Model() as model:
        if name == "lasso":
            weights = pm.Laplace("w", 0, PRIORS[name].scale, shape=N_COLUMNS)
        else:
            scales = pm.HalfCauchy("local", 1, shape=N_COLUMNS), pm.HalfCauchy("overall", overall_scale())
            weights = horseshoe_weights(pm.Normal("w", shape=N_COLUMNS), *scales)
        pm.Normal("y", pm.math.dot(X, weights) + pm.Flat("b"), pm.HalfCauchy("noise", 1), observed=y)
    compiled = nutpie.compile_pymc_model(model, freeze_model=True)
    start = time.perf_counter()
    run = nutpie.sample(compiled, draws=2000, tune=TUNE, chains=2, seed=0, progress_bar=False, blocking=False)
    try:
        trace = run.wait(timeout=PEER_SECONDS)
    except TimeoutError:
        trace = run.abort()
    seconds, draws = time.perf_counter() - start, {key: values.values for key, values in trace.posterior.items()}
    n_done = int(np.isfinite(draws["b"]).all(axis=0).sum())
    n_iterations = sum(np.isfinite(part["b"].values).sum() for part in (trace.warmup_posterior, trace.posterior)) / 2
    return predictions({key: values[:, :n_done] for key, values in draws.items()}), seconds / n_iterations


def numpyro(name):
    import numpyro

    numpyro.set_host_device_count(2)
    import jax
    from numpyro import distributions as dist
    from numpyro.infer import NUTS, init_to_median

    (X, y), overall = table(), overall_scale()

    def model():
        if name == "lasso":
            weights = numpyro.sample("w", dist.Laplace(0, PRIORS[name].scale).expand([N_COLUMNS]))
        else:
            weights = horseshoe_weights(
                numpyro.sample("w", dist.Normal().expand([N_COLUMNS])),
                numpyro.sample("local", dist.HalfCauchy(1).expand([N_COLUMNS])),
                numpyro.sample("overall", dist.HalfCauchy(overall)),
            )
        mean = X @ weights + numpyro.sample("b", dist.ImproperUniform(dist.constraints.real, (), ()))
        numpyro.sample("y", dist.Normal(mean, numpyro.sample("noise", dist.HalfCauchy(1))), obs=y)

    kernel = NUTS(model, init_strategy=init_to_median)
    states = [kernel.init(jax.random.PRNGKey(seed), TUNE, model_args=(), model_kwargs={}) for seed in (0, 1)]
    state = jax.tree.map(lambda *parts: np.stack(parts), *states)
    step = jax.pmap(lambda state: kernel.sample(state, (), {}))  # an iteration at a time, so that it can be stopped
    state, kept = jax.block_until_ready(step(jax.block_until_ready(step(state)))), []
    start = time.perf_counter()
    while time.perf_counter() < start + PEER_SECONDS and len(kept) < 2000:
        state = step(state)
        kept.append(jax.device_get(state.z))
    seconds = time.perf_counter() - start
    draws = {key: np.stack([each[key] for each in kept], axis=1)[:, TUNE - 2 :] for key in kept[0]}
    return predictions({key: v if key in ("w", "b") else np.exp(v) for key, v in draws.items()}), seconds / len(kept)


def rate(draws, seconds):
    """Effective draws a second, and in words with R-hat."""
    if draws.shape[1] < 20:
        return (most := len(draws) / seconds), f"at most {most:.1f} (out of time)"
    found = array_stats.ess(draws, **AXES).min() / (seconds * draws.shape[1])
    return found, f"{found:.1f} (R-hat {array_stats.rhat(draws, **AXES).max():.3f})"


def sampling_row(name):
    (own, words), *peers = (rate(*fresh(side, name)) for side in (ours, pymc, numpyro))
    return {
        "Job": f"Posterior under the {name}, effective draws a second",
        "Ours": words,
        "Peers": f"PyMC {peers[0][1]}; NumPyro {peers[1][1]}",
        "Lead": f"{own / max(found for found, _ in peers):.0f}×",
    }


def compare_row():
    from sklearn.linear_model import LassoCV

    X, y = table()
    result, seconds = timed(pr.compare, LassoCV(alphas=30, eps=0.01).fit(X, y), X, y, seed=0, progress=False)
    return {"Job": f"Default `compare` of `LassoCV`, {len(result.rows.gaps)} rows judged", "Ours": f"{seconds:.0f} s"}


def path_row():
    """200 columns with 10 terms each. Our time includes building those terms, and checking each mode."""
    from skglm import GroupLasso

    X, y = table()
    X, model = X[:, :200], pr.Model(pr.Splines(11), pr.GroupL1(1))
    problem = bind(model, X, y)
    inputs, columns = np.asfortranarray(problem.X), np.array([min(each) for each in problem.design.input_sources])
    groups, sizes = [np.flatnonzero(columns == column).tolist() for column in range(200)], np.bincount(columns)
    pulls = np.sqrt(np.bincount(columns, (problem.y @ inputs) ** 2) / sizes)
    strengths = 2 * pulls.max() * np.geomspace(0.05, 1, 50)

    def own():
        return pr.sweep(model, X, y, values=strengths, folds=0, posterior=False, progress=False).parameters[:, :-1]

    def peer():
        solver = GroupLasso(groups, weights=np.sqrt(sizes), tol=1e-8, warm_start=True)
        fits = (solver.set_params(alpha=each / (2 * N_ROWS)).fit(inputs, problem.y) for each in strengths[::-1])
        return np.array([fit.coef_.copy() for fit in fits])[::-1]

    miss, (mine, theirs) = np.abs(own() - peer()).max(), map(best_time, (own, peer))
    return {
        "Job": f"Group lasso at 50 strengths, {len(sizes)} groups of {sizes.max()}",
        "Ours": f"{mine:.2f} s",
        "Peers": f"skglm {theirs:.2f} s, the same to {miss:.0e}",
        "Lead": f"{theirs / mine:.1f}×",
    }


def main():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    publish("sparse.md", "wide", [*map(sampling_row, PRIORS), fresh(compare_row), fresh(path_row)])


if __name__ == "__main__":
    main()
