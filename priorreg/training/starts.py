"""Starting parameters. Small weights leave every node near-linear, so starts are wide and varied."""

import math

import numpy as np

from priorreg.arrays import Array
from priorreg.functions import dense_part
from priorreg.functions.activations import ACTIVATIONS, Shape
from priorreg.model.problem import Problem

#: The range of the sd of a hidden node's input at a start, for an activation as wide as the sigmoid.
NARROWEST, WIDEST = 0.5, 8.0


def start_width(index: int) -> float:
    """The width of the index-th start. Any run of consecutive starts covers the range evenly."""
    return NARROWEST * (WIDEST / NARROWEST) ** ((0.4 + index * (math.sqrt(5) - 1) / 2) % 1)


def plain_start(problem: Problem) -> Array:
    """Zero weights, and an intercept that fits the targets."""
    theta = np.zeros(problem.n_parameters)
    problem.design.unpack(theta)[1][-1][:] = problem.level
    return np.clip(theta, problem.unit_penalty.low, problem.unit_penalty.high)


def random_start(problem: Problem, rng: np.random.Generator, width: float) -> Array:
    """A start in which each hidden node bends at a random training row."""
    theta, function = plain_start(problem), problem.design.function
    weights, biases = problem.design.unpack(theta)
    activation = ACTIVATIONS[function.activation]
    spread = width / activation.gain if activation.shape is Shape.LOGISTIC else math.sqrt(width)
    values = dense_part(problem.X)[rng.integers(problem.n_rows, size=64)]
    weights[0] = weights[0][: values.shape[1]]  # levels that are held as codes start at zero

    def sizes(values: Array) -> Array:
        size = values.std(axis=0) if function.bias else np.sqrt(np.square(values).mean(axis=0))
        return np.where(size > 1e-9 * np.abs(values).max(axis=0), size, np.inf)[:, None] * math.sqrt(len(size))

    for layer, (weight, bias) in enumerate(zip(weights[:-1], biases, strict=False)):
        size = sizes(values) if layer == 0 else np.linalg.norm(values.std(axis=0)) + 0.1
        weight[:] = rng.normal(size=weight.shape) * (spread if layer == 0 else math.sqrt(spread)) / size
        inputs = values @ weight
        if function.bias:
            bias[:] = -inputs[rng.integers(len(inputs), size=len(bias)), np.arange(len(bias))]
        values = activation.apply(inputs + bias, np)
    if not problem.design.is_linear:
        reach = problem.spread * min(width, 1.0) / 2
        weights[-1][:] = rng.normal(size=weights[-1].shape) * reach / (np.linalg.norm(values.std(axis=0)) + 0.1)
        if problem.likelihood.scales_target:
            weights[-1][:, 1:] = 0.01 * rng.normal(size=weights[-1][:, 1:].shape)
        biases[-1] -= (values @ weights[-1]).mean(axis=0)
    return np.clip(theta, problem.unit_penalty.low, problem.unit_penalty.high)
