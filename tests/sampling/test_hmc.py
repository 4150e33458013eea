"""Trajectories of a set length, against closed forms and NUTS."""

import numpy as np
import pytest

import priorreg as pr
from priorreg.kernel.target import Target
from priorreg.model.problem import bind
from priorreg.sampling import hmc, nuts
from priorreg.sampling.sampler import Run
from samples import assert_moments, linear, table

pytestmark = pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")


@pytest.fixture(scope="module")
def conjugate():
    """A target whose coordinates differ a hundredfold in scale, with its mean and covariance."""
    X, y = table(25)
    X = X * [10, 1, 0.1]
    A = np.c_[X, np.ones(25)]
    covariance = np.linalg.inv(A.T @ A / 0.7**2 + np.diag([0.25, 0.25, 0.25, 0]))
    return bind(linear(pr.Gaussian(sd=2), sd=0.7), X, y), covariance @ A.T @ y / 0.7**2, covariance


@pytest.mark.parametrize(("depth", "accept"), [(1, 0.85), (2, 0.5), (8, 0.5), (8, 0.85)])
def test_it_draws_a_gaussian_however_short_or_often_rejected_its_trajectories(conjugate, depth, accept):
    problem, mean, covariance = conjugate
    run = Run(300, 8000, depth, accept, is_rationed=True)
    traces = [hmc.run_chain(Target(problem), mean, run, np.random.default_rng(seed)) for seed in range(4)]
    assert_moments(np.array([trace.positions for trace in traces]), mean, np.sqrt(np.diag(covariance)))
    for trace in traces:
        assert (np.diff(trace.stats["logp"]) != 0).mean() == pytest.approx(accept, abs=0.2)
        assert trace.stats["n_steps"].mean() < min(2**depth + 0.1, 10)
        kinetic = trace.stats["energy"] + trace.stats["logp"]
        assert kinetic.mean() == pytest.approx(len(mean) / 2, rel=0.1)


def test_a_step_that_has_become_too_long_shrinks(conjugate, monkeypatch):
    def warm_up(chain, tuned=hmc._Chain.warm_up):
        tuned(chain)
        chain.step_size *= 10

    monkeypatch.setattr(hmc._Chain, "warm_up", warm_up)
    problem, mean, _ = conjugate
    trace = hmc.run_chain(Target(problem), mean, Run(200, 3000, 5, is_rationed=True), np.random.default_rng(0))
    assert trace.stats["diverging"][:25].any()
    assert (np.diff(trace.stats["logp"][-1000:]) != 0).mean() > 0.65


def test_the_mass_pools_chance_differences_within_a_block_and_keeps_real_ones():
    rng = np.random.default_rng(0)
    sds = np.r_[np.full(200, 3.0), np.geomspace(0.01, 100, 200)]
    draws, gradients = rng.normal(size=(20, 400)) * sds, rng.normal(size=(20, 400)) / sds
    errors = np.log(hmc.estimate_scales(draws, gradients, [np.arange(200), np.arange(200, 400)]) / sds)
    assert np.abs(errors[:200]).max() < 0.08
    assert 0.08 < errors[200:].std() < 0.15  # the sampling error of 20 draws is 1/√76


@pytest.mark.parametrize("likelihood", [pr.GaussianNoise(), pr.Categorical()], ids=["collapsed", "classes"])
def test_a_tight_budget_samples_learned_scales_as_nuts_does(likelihood, monkeypatch):
    X, y = table(40, 2)
    y = y > np.median(y) if likelihood.has_classes else np.sin(y)
    model = pr.Model(pr.Network((4,)), pr.Gaussian(pr.LogNormal(1, 0.4)), likelihood=likelihood)

    def quantities(**settings):
        found = pr.sample_posterior(model, X, y, seed=0, draws=3000, **settings)
        predictions = found.draws(X[:3]).reshape(4, 3000, -1)
        return np.dstack([predictions, *(np.log(values) for values in found.learned.values())])

    whole = quantities(max_depth=10, target_accept=0.95)
    monkeypatch.setattr(nuts, "run_chain", None)
    spread = whole.std(axis=(0, 1))
    assert_moments(quantities(budget=0.005), whole.mean(axis=(0, 1)), spread, slack=spread / np.sqrt(3000))
