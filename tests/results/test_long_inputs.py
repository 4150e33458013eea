"""On long inputs a posterior predicts from representative draws."""

import numpy as np
import pytest

import priorreg as pr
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


def test_a_few_herded_draws_average_far_better_than_as_many_random_ones():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 5)) @ rng.normal(size=(5, 200))
    chosen = representative_draws(values)
    assert len(set(chosen)) == len(chosen) <= 512
    assert np.abs((values[chosen].mean(axis=0) - values.mean(axis=0)) / values.std(axis=0)).max() < 4000**-0.5


def test_every_draw_is_used_where_no_few_can_stand_for_them():
    assert representative_draws(np.random.default_rng(0).normal(size=(1000, 200))) == slice(None)
