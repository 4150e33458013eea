"""Chains that have not arrived, and chains that settle apart."""

import re

import numpy as np
import pytest

import priorreg as pr
from priorreg.model.problem import bind
from priorreg.sampling import sample
from priorreg.sampling.arrival import Arrival
from priorreg.sampling.exact import ExactSampler
from priorreg.sampling.rounds import Schedule, Settings
from priorreg.sampling.sampler import Run
from samples import assert_moments, linear, table

pytestmark = pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
X, Y = table(500, 2, noise=1)
MODEL = linear(pr.Gaussian(10), 1)


def sampled(monkeypatch, offset, **settings):
    """Exact draws passed off as chains, whose intercept is moved by offset(chain, draws so far)."""

    class Displaced(ExactSampler):
        name, independent = "displaced", False

        def start(self, indices, budget):
            return [(self.rng(index), index, 0) for index in indices], 0.0

        def step_work(self, chain):
            return 1e-2

        def advance(self, chains, run, label):
            batch, _ = super().advance([rng for rng, _, _ in chains], run, label)
            for draws, (_, index, age) in zip(batch.parameters, chains, strict=True):
                draws[:, -1] += offset(index, age + np.arange(run.draws))
            work = len(chains) * (run.tune + run.draws) * 1e-2
            return batch._replace(work=work), [(rng, index, age + run.draws) for rng, index, age in chains]

    monkeypatch.setattr(sample, "_samplers", lambda backend: [Displaced])
    return sample.draw_posterior(bind(MODEL, X, Y), Settings(**settings), 0)


def assert_exact(found):
    exact = ExactSampler(bind(MODEL, X, Y), 1)
    draws = exact.advance(exact.start(range(2), 0)[0], Run(0, 20_000), "")[0].parameters
    assert found.diagnostics.status == "converged"
    assert_moments(found.parameters, draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)))


def climbing(chain, age):
    return 2 * np.maximum(1 - age / 400, 0)


def one_behind(chain, age):
    return 2.0 * (chain == 2)


@pytest.mark.parametrize(
    ("offset", "words"), [(climbing, "4 of 4.*still improving"), (one_behind, "chain 2 is behind")]
)
def test_chains_that_have_not_arrived_are_named(offset, words, monkeypatch):
    first = sampled(monkeypatch, offset, draws=300).diagnostics.problems[0]
    assert first.code == "not_arrived"
    assert re.search(words, first.message)


def test_the_draws_of_a_climb_are_replaced(monkeypatch):
    found = sampled(monkeypatch, climbing)
    assert found.n_chains == 4
    assert_exact(found)


def test_a_chain_that_stays_behind_is_replaced(monkeypatch):
    found = sampled(monkeypatch, one_behind)
    assert found.n_chains == 7
    assert_exact(found)


def test_a_stuck_chain_is_left_out_only_if_enough_others_move():
    sampler = ExactSampler(bind(MODEL, X, Y), 0)
    pool = sampler.advance(sampler.start(range(5), 0)[0], Run(0, 300), "")[0]
    for draws in (pool.parameters, pool.stats["lp"]):
        draws[2] = draws[2, 0]
    found = [sample._judged(Schedule(sampler, Settings(chains)), pool, pool, 0).posterior for chains in (4, 5)]
    assert [(each.n_chains, each.diagnostics.status) for each in found] == [(4, "converged"), (5, "failed")]


def test_the_lag_of_a_chain_is_its_loss_of_log_likelihood():
    exact = ExactSampler(problem := bind(MODEL, X, Y), 0)
    batch = exact.advance(exact.start(range(3), 0)[0], Run(0, 100), "")[0]
    batch.parameters[1, :, -1] += 2
    np.testing.assert_allclose(Arrival.of(problem, batch).lags, [0, 2**2 / 2, 0], rtol=0.05)


@pytest.mark.parametrize(("chains", "is_more"), [(None, True), (4, False)])
def test_chains_that_settle_apart_are_joined_by_more_unless_their_number_was_given(chains, is_more, monkeypatch):
    found = sampled(monkeypatch, lambda chain, age: 0.1 * (-1) ** chain, chains=chains)
    assert (found.n_chains > 8) == is_more
    assert 0.8 < found.work <= 1
    assert [finding.code for finding in found.diagnostics.problems] == ["predictions"]
    assert "unlikely to agree" in found.diagnostics.problems[0].advice
