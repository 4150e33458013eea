"""The copies of a network's mode, against counting and quadrature."""

import math

import numpy as np
import pytest
from scipy import special, stats

import priorreg as pr
from priorreg.model.problem import bind
from priorreg.training.symmetry import log_copies
from samples import table

A, B, C, DEAD = 3 * np.array([[3, 0, 1, 2], [0, 4, -2, 1], [-3, 3, 0, 5], [0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("activation", "nodes", "n_copies"),
    [
        ("tanh", [A, B, C], 6 * 8),
        ("relu", [A, B, C], 6),
        ("tanh", [A, -A, C], 3 * 8),
        ("relu", [A, -A, C], 6),
        ("tanh", [A, DEAD, DEAD], 3 * 2),
        ("tanh", [DEAD, DEAD, DEAD], 1),
    ],
)
def test_twins_and_dead_nodes_make_no_copies(activation, nodes, n_copies):
    problem, nodes = bind(pr.Model(pr.Network((3,), activation)), *table(20, 2)), np.transpose(nodes)
    parameters = problem.design.pack([nodes[:2], nodes[3, :, None]], [nodes[2], np.zeros(1)])
    assert log_copies(problem, parameters) == pytest.approx(math.log(n_copies), abs=1e-6)


def test_a_networks_evidence_is_the_integral_over_all_its_modes():
    x = np.linspace(-3, 3, 80)
    y = 2 * np.tanh(1.5 * x) + 0.2 * np.random.default_rng(0).normal(size=80)
    model = pr.Model(pr.Network((1,), bias=False), pr.Gaussian(1), likelihood=pr.GaussianNoise(0.2), scaling="none")
    grid = np.linspace(-4, 4, 501)
    features = np.tanh(grid[:, None] * x)
    squares = y @ y - 2 * np.outer(features @ y, grid) + np.outer(np.square(features).sum(axis=1), grid**2)
    joint = 80 * stats.norm(0, 0.2).logpdf(0) - squares / 0.08 + np.add.outer(*[stats.norm.logpdf(grid)] * 2)
    integral = special.logsumexp(joint) + 2 * math.log(grid[1] - grid[0])
    assert pr.fit_map(model, x[:, None], y, seed=0).log_evidence == pytest.approx(integral, abs=0.1)
