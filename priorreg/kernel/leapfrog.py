"""Transitions of Hamiltonian Monte Carlo with a given number of leapfrog steps, on the compiled log density."""

import math
from typing import Any

from numba import types

from priorreg.kernel.compiling import compiled, helper
from priorreg.kernel.records import record_type
from priorreg.kernel.simd import at, callback, doubles, record

#: `state` and `trial` each hold a position, the gradient there and the log density. `scales` are the roots of the
#: inverse mass. A transition mixes its row of `draws` into `momentum`, and leaves its position in that row.
TRANSITIONS = record_type(
    "function density n_dim state trial momentum scales draws stats n_draws stops_at_turn", "persistence"
)
#: The columns of `stats`. The first three are given: a move is taken if it gains less energy than `SLACK`.
STEP_SIZE, N_STEPS, SLACK, ERROR, ENERGY, LOG_DENSITY, TURNED = range(7)
N_COLUMNS = 7
#: An error in the energy beyond this many nats is a divergence, as in nutpie and Stan.
DIVERGENCE = 1000.0


@helper
def _leapfrog(job: Any, momentum: Any, step: float) -> float:
    """One step of `trial`. Returns its energy."""
    n, position, scales = job.n_dim, doubles(job.trial), doubles(job.scales)
    gradient = at(position, n)
    for i in range(n):
        momentum[i] += 0.5 * step * scales[i] * gradient[i]
        position[i] += step * scales[i] * momentum[i]
    if callback(job.function, (n, job.trial, job.trial + 8 * n, job.trial + 16 * n, job.density)):
        return math.inf
    energy = -position[2 * n]
    for i in range(n):
        momentum[i] += 0.5 * step * scales[i] * gradient[i]
        energy += 0.5 * momentum[i] * momentum[i]
    return energy


@helper
def _has_turned(job: Any, momentum: Any) -> bool:
    outward = 0.0
    for i in range(job.n_dim):
        outward += (doubles(job.trial)[i] - doubles(job.state)[i]) * momentum[i] / doubles(job.scales)[i]
    return outward < 0


@helper
def _transition(job: Any, row: Any, stats: Any) -> None:
    n, state, trial, momentum = job.n_dim, doubles(job.state), doubles(job.trial), doubles(job.momentum)
    energy, fresh = -state[2 * n], math.sqrt(1 - job.persistence**2)
    for i in range(2 * n):
        trial[i] = state[i]
    for i in range(n):
        momentum[i] = row[i] = job.persistence * momentum[i] + fresh * row[i]
        energy += 0.5 * momentum[i] * momentum[i]
    n_steps, error, has_turned = 0, 0.0, False
    while n_steps < stats[N_STEPS] and error < DIVERGENCE and not has_turned:
        error, n_steps = _leapfrog(job, momentum, stats[STEP_SIZE]) - energy, n_steps + 1
        if job.stops_at_turn:  # which is not reversible, and so only for the warm-up
            has_turned = error < DIVERGENCE and _has_turned(job, momentum)
    if error < stats[SLACK]:
        energy += error
        for i in range(2 * n + 1):
            state[i] = trial[i]
    else:
        for i in range(n):
            momentum[i] = -row[i]
    stats[N_STEPS], stats[ERROR], stats[TURNED] = n_steps, error, has_turned
    stats[ENERGY], stats[LOG_DENSITY] = energy, state[2 * n]
    for i in range(n):
        row[i] = state[i]


def _transitions(address: int) -> None:
    job = record(address, TRANSITIONS)
    for draw in range(job.n_draws):
        _transition(job, at(doubles(job.draws), draw * job.n_dim), at(doubles(job.stats), draw * N_COLUMNS))


def transitions() -> Any:
    return compiled(_transitions, types.void(types.intp)).ctypes
