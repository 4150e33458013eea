"""Whitened mini-batch descent, which takes a network on a long table much further than full batches can.

Adam climbs the joint density of the parameters and the learned values. The first layer moves as if its inputs were
uncorrelated, which changes neither the model nor its prior. A prior with learned scales is phased in, since they and
small weights would otherwise hold each other down.
"""

import math

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.kernel.cost import gradient_work
from priorreg.kernel.likelihood import Packed, statistics_of
from priorreg.kernel.target import Parametrisation, Target
from priorreg.model.problem import Problem
from priorreg.training.rules import Adam
from priorreg.training.starts import random_start

#: Smaller batches get no further for their rows, and leave the interpreter most of the work.
BATCH_ROWS, STEP_SIZE, MOST_EPOCHS, START_WIDTH = 2048, 0.05, 1000, 3.0
#: On shorter tables quasi-Newton descent under the evidence finds better starts. Wider ones are dear to whiten.
LEAST_ROWS, MOST_INPUTS = 4000, 512
#: The work of a step, beside its rows' own.
STEP_WORK = 1e-4


def batches_pay(problem: Problem) -> bool:
    """Whether `descend_in_batches` can take this problem, and is likely to do better than full batches."""
    is_long = problem.n_rows >= LEAST_ROWS and problem.X.shape[1] <= MOST_INPUTS
    is_bounded = np.isfinite([problem.unit_penalty.low, problem.unit_penalty.high]).any()
    return is_long and problem.closed_form and not (is_bounded or problem.design.is_linear)


def _input_maps(problem: Problem) -> tuple[Array, Array]:
    """Matrices that take a first layer for standardised inputs, and for whitened ones, to one for the real inputs.

    Biases are the layer's last row. Directions in which the inputs do not vary are left out of the second.
    """
    X, bias = np.asarray(problem.X), problem.design.function.bias
    centre = X.mean(axis=0) * bias
    moments = (X - centre).T @ (X - centre) / len(X)
    sds = np.sqrt(np.diag(moments))
    sds = np.where(sds > 1e-9 * np.abs(centre), sds, 1.0)
    values, vectors = np.linalg.eigh(moments / sds / sds[:, None])
    standard, decorrelate = np.eye(len(sds) + bias), np.eye(len(sds) + bias)
    standard[:, : len(sds)] = np.vstack([np.eye(len(sds)), -centre])[: len(standard)] / sds
    decorrelate[: len(sds), : len(sds)] = vectors * np.sqrt(np.abs(values)) / (values + 1 / len(X)) @ vectors.T
    return standard, standard @ decorrelate


def _batches(rows: Packed, size: int, statistics: Array, rng: np.random.Generator) -> list[Packed]:
    """Batches of shuffled rows, of a size that fills whole blocks. The last is filled up from the first."""
    _, n_lines, width = rows.blocks.shape
    order = np.resize(rng.permutation(rows.n_rows), (-(-rows.n_rows // size), size // width, 1, width))
    shuffled = rows.blocks[order // width, np.arange(n_lines)[:, None], order % width]
    return [rows._replace(blocks=blocks, n_rows=size, statistics=statistics) for blocks in shuffled]


def descend_in_batches(problem: Problem, rng: np.random.Generator, work: float) -> tuple[Array, Array, float]:
    """The parameters and log learned values reached from a random start for at most this work, and the work used."""
    target = Target(problem, Parametrisation(np.float32 if problem.is_well_scaled else np.float64))
    size = (
        math.ceil(problem.n_rows / math.ceil(problem.n_rows / BATCH_ROWS) / target.kernel.width) * target.kernel.width
    )
    share = size / problem.n_rows
    step_work = STEP_WORK + share * gradient_work(problem, single=True)
    n_steps = min(int(work / step_work) + 1, int(MOST_EPOCHS / share))
    standard, whitening = _input_maps(problem)

    def first_layer(vector: Array) -> Array:
        return vector[: problem.design.offsets[1]].reshape(len(whitening), -1)

    theta, log_scales = random_start(problem, rng, START_WIDTH), problem.typical_log_scales
    first_layer(theta)[:] = whitening @ np.linalg.solve(standard, first_layer(theta))
    position, adam = target.position(theta, log_scales), Adam(0.9)
    batches = _batches(target.kernel.rows, size, statistics_of(problem.rows, problem.likelihood, share), rng)
    prior = Target(problem, target.how)
    prior.kernel.use(Packed(batches[0].blocks[:0], 0, statistics_of(problem.rows, problem.likelihood, 0.0)))
    for step in range(n_steps):
        stop_if_abandoned()
        target.kernel.use(batches[step % len(batches)])
        weight = share * (step / n_steps) ** (3 * problem.learns_prior_scales)  # of the prior, against one batch
        gradient = target.log_density(position)[1] - (1 - weight) * prior.log_density(position)[1]
        first_layer(gradient)[:] = whitening.T @ first_layer(gradient)
        move = adam.move(np.zeros(1), -gradient, STEP_SIZE * (1 + math.cos(math.pi * step / n_steps)) / 2)[0]
        first_layer(move)[:] = whitening @ first_layer(move)
        position += move
    return position[: len(theta)], position[len(theta) :], n_steps * step_work
