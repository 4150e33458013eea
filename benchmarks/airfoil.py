"""A deep network on the airfoil table, beside the `bde` package with the settings of its paper."""

import os

import numpy as np
from scipy import stats

import priorreg as pr
from benchmarks.common import fresh, publish, rmse, splits, timed

HIDDEN = (16, 16, 16, 16)


def table():
    """The published split, standardised by its training rows."""
    X, y, X_test, y_test = next(splits("mile/airfoil"))
    return stats.zscore(X), stats.zscore(y), stats.zmap(X_test, X), stats.zmap(y_test, y)


def ours(X, y, X_test):
    """Each side returns the predictive mean and sd."""
    model = pr.Model(pr.Network(HIDDEN), likelihood=pr.VaryingNoise())
    posterior = pr.sample_posterior(model, X, y, seed=0, chains=24, budget=2.5)
    outputs = posterior.over_rows(X_test, lambda outputs, _: outputs, axis=1)
    return outputs[..., 0].mean(axis=0), np.sqrt(outputs[..., 0].var(axis=0) + np.exp(2 * outputs[..., 1]).mean(axis=0))


def bde(X, y, X_test):
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={os.cpu_count()}"
    import jax
    from bde import BdeRegressor

    # Its progress bar calls back at every step, which would count against it.
    jax.debug.callback = lambda *arguments, **keywords: None
    steps = {"epochs": 1200, "patience": 20, "warmup_steps": 50_000, "n_samples": 1000, "n_thinning": 10}
    ensemble = BdeRegressor(n_members=10, hidden_layers=list(HIDDEN), seed=0, **steps).fit(X, y)
    return tuple(map(np.asarray, ensemble.predict(X_test, mean_and_std=True)))


def measure(side):
    X, y, X_test, y_test = table()
    (mean, sd), seconds = timed(side, X, y, X_test)
    nll = -stats.norm(mean, sd).logpdf(y_test).mean()
    print(side.__name__, rmse(mean, y_test), nll, seconds, flush=True)
    return {"RMSE": f"{rmse(mean, y_test):.4f}", "NLL": f"{nll:.3f}", "Seconds": f"{seconds:.0f}"}


if __name__ == "__main__":
    sides = {"Ours": ours, "`bde`": bde}
    publish("performance.md", "airfoil", [{"Side": name} | fresh(measure, side) for name, side in sides.items()])
