"""On long inputs a posterior predicts from representative draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import priorreg as pr
from priorreg.kernel.mixtures import tabulated
from priorreg.likelihoods import Given
from priorreg.results.fitted import LONG_INPUT
from priorreg.results.herding import representative_draws


@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
@pytest.mark.parametrize("likelihood", [pr.GaussianNoise(), pr.Categorical()])
def test_a_rows_prediction_hardly_depends_on_how_many_others_are_asked_for(likelihood):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(80, 3)), rng.normal(size=(LONG_INPUT, 3))
    y = np.sin(X[:, 0]) + 0.3 * rng.normal(size=80)
    model = pr.Model(pr.Network((4,)), pr.Gaussian(1.0), likelihood=likelihood)
    posterior = pr.sample_posterior(model, X, y > 0 if likelihood.has_classes else y, draws=400, seed=0)
    draws = posterior.draws(new[:200])
    monte_carlo = np.sqrt(draws.var(axis=(0, 1)).mean() / posterior.diagnostics.ess)
    misses = posterior.predict(new)[:200] - draws.mean(axis=(0, 1))
    assert 0 < np.sqrt(np.square(misses).mean()) < monte_carlo / 2
    if not likelihood.has_classes:
        misses = np.array(posterior.interval(new))[:, :200] - posterior.interval(new[:200])
        assert 0 < np.sqrt(np.square(misses).mean()) < monte_carlo / 2


@pytest.mark.parametrize("likelihood", [pr.GaussianNoise(), pr.LaplaceNoise(), pr.StudentNoise(), pr.VaryingNoise()])
@pytest.mark.parametrize("tail", [0.4, 0.05, 1e-5])
def test_quantiles_from_a_table_solve_the_exact_distribution_function(likelihood, tail):
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(50, 40, 2)) * np.c_[np.geomspace(0.01, 100, 40), np.ones(40)]
    given = Given(outputs, rng.lognormal(0, 0.3, (50, 1)))
    low, high = likelihood.quantiles(given, tail, tabulated)
    misses = np.abs(
        np.r_[likelihood.cdf(given, low).mean(axis=0), 1 - likelihood.cdf(given, high).mean(axis=0)] / tail - 1
    )
    assert misses.max() < 1e-2  # in mixtures whose components lie far apart
    assert np.median(misses) < 3e-4


@pytest.mark.parametrize("tabulate", [None, tabulated])
def test_one_draw_with_a_vast_noise_hardly_moves_an_interval(tabulate):
    outputs = np.zeros((100, 3, 2))
    outputs[0, :, 1] = [10, 60, 200]
    ends = pr.VaryingNoise().quantiles(Given(outputs, np.ones((100, 1))), 0.05, tabulate)
    np.testing.assert_allclose(np.abs(ends), stats.norm.isf(0.045 / 0.99), rtol=1e-3)


@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
def test_float32_gives_way_where_it_would_lose_digits():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(60, 1)), rng.normal(size=(LONG_INPUT, 1))
    model = pr.Model(pr.Network((2,), "relu"), pr.Gaussian(1.0), likelihood=pr.GaussianNoise(0.1))
    posterior = pr.sample_posterior(model, X, X[:, 0], draws=100, seed=0)
    far = replace(posterior, parameters=posterior.parameters + 1e7 * np.eye(7)[-1])
    np.testing.assert_allclose(far.predict(new)[:50], far.predict(new[:50]), atol=0.02, rtol=0)
    new[1] = 1e40
    assert posterior.predict(new)[1] == pytest.approx(
        posterior.predict(new[1:2])[0], abs=posterior.draws(new[1:2]).std() / 4
    )


def test_a_few_herded_draws_average_far_better_than_as_many_random_ones():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 5)) @ rng.normal(size=(5, 200))
    chosen = representative_draws(values)
    assert len(set(chosen)) == len(chosen) <= 512
    assert np.abs((values[chosen].mean(axis=0) - values.mean(axis=0)) / values.std(axis=0)).max() < 4000**-0.5


def test_every_draw_is_used_where_no_few_can_stand_for_them():
    assert representative_draws(np.random.default_rng(0).normal(size=(1000, 200))) == slice(None)
