"""Draws go out to ArviZ and back into `to_pymc`'s model."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import priorreg as pr

LINE, RNG = pr.Network(()), np.random.default_rng(0)
X = pd.DataFrame({"dose": RNG.uniform(1, 9, 60), "site": ["a", "b", "c"] * 20, "years": RNG.integers(1, 5, 60)})
Y = 100 + 20 * X.dose + 10 * RNG.normal(size=60)
CLASSES = RNG.choice(3, 60, p=[0.7, 0.2, 0.1])
CASES = {
    "polynomial": (pr.Model(pr.Polynomial(2), pr.L2(1)), Y),
    "three classes": (
        pr.Model(LINE, pr.Gaussian(1), intercept_prior=pr.Gaussian(3), likelihood=pr.Categorical()),
        CLASSES,
    ),
    "random intercept": (pr.Model(LINE, {"site": pr.Gaussian()}, likelihood=pr.Poisson("years")), RNG.poisson(X.years)),
    "varying noise": (pr.Model(pr.Network((2,)), pr.Gaussian(per_input=True), likelihood=pr.VaryingNoise()), Y),
}


def test_arviz_summarises_scores_and_compares_in_the_targets_units():
    fits = {
        name: pr.sample_posterior(pr.Model(LINE, pr.L2(k)), X, Y, seed=0) for name, k in (("mild", 0.1), ("harsh", 500))
    }
    trees = {name: fit.to_arviz(X, Y) for name, fit in fits.items()}
    assert float(
        az.summary(trees["mild"], var_names="coefficients").loc["coefficients[dose]", "mean"]
    ) == pytest.approx(20, abs=2)
    loo = az.loo(trees["mild"])
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(
        -60 * stats.norm(scale=10).entropy(), abs=12
    )
    assert az.compare(trees).index[0] == "mild"
    np.testing.assert_array_equal(trees["mild"].observed_data["y"], Y)
    assert float((trees["mild"].posterior_predictive["y"] - trees["mild"].observed_data["y"]).std()) == pytest.approx(
        14, rel=0.25
    )
    if hasattr(az, "plot_ppc"):
        assert len(az.plot_ppc(trees["mild"], num_pp_samples=5).lines) > 5
    else:
        assert az.plot_ppc_dist(trees["mild"], num_samples=5, backend="matplotlib").viz


@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
@pytest.mark.parametrize("name", CASES)
def test_pymc_scores_and_predicts_new_rows_from_our_draws(name):
    model, y = CASES[name]
    posterior = pr.sample_posterior(model, X, y, chains=1, draws=300, budget=0.05, seed=0)
    tree, new = posterior.to_arviz(), X[:7].assign(dose=5.0)
    quick = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with pr.to_pymc(model, X, y) as reference:
        assert {variable.name for variable in reference.free_RVs} <= set(tree.posterior.data_vars)
        theirs = pm.compute_log_likelihood(tree, **quick).log_likelihood["y"]
        np.testing.assert_allclose(theirs, posterior.log_likelihood(X, y), rtol=1e-7)
        pm.set_data({"X": pr.as_dataset(new, np.arange(7), classes=False).X})
        simulated = pm.sample_posterior_predictive(tree, random_seed=0, **quick).posterior_predictive["y"].values[0]
    wanted = posterior.predict(new) if posterior.classes is None else posterior.predict(new) @ np.arange(3)
    assert (np.abs(simulated.mean(axis=0) - wanted) < 4 * simulated.std(axis=0) / 300**0.5).all()
