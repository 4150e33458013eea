"""Transitions of Hamiltonian Monte Carlo with a given number of leapfrog steps, on the compiled log density."""

import math
from typing import Any

from numba import types

from priorreg.kernel.compiling import compiled, helper
from priorreg.kernel.records import record_type
from priorreg.kernel.simd import at, callback, doubles, record

#: `state` and `trial` each hold a position, the gradient there and the log density. `scales` are the roots of the
#: inverse mass. A transition reads its momentum from its row of `draws`, and leaves its position there.
TRANSITIONS = record_type("function density n_dim state trial scales draws stats n_draws stops_at_turn", "")
#: The columns of `stats`. The first three are given, where a move is taken if it loses less than `SLACK` nats.
STEP_SIZE, N_STEPS, SLACK, ERROR, ENERGY, LOG_DENSITY, TURNED = range(7)
N_COLUMNS = 7
#: An error in the energy beyond this many nats is a divergence, as in nutpie and Stan.
DIVERGENCE = 1000.0


@helper
def _transition(job: Any, momentum: Any, stats: Any) -> None:
    n, state, trial, scales = job.n_dim, doubles(job.state), doubles(job.trial), doubles(job.scales)
    gradient, step, start = at(trial, n), stats[STEP_SIZE], -state[2 * n]
    for i in range(2 * n):
        trial[i] = state[i]
    for i in range(n):
        start += 0.5 * momentum[i] * momentum[i]
    error, outward, n_steps = 0.0, 0.0, 0
    while n_steps < stats[N_STEPS] and error < DIVERGENCE and outward >= 0:
        for i in range(n):
            momentum[i] += 0.5 * step * scales[i] * gradient[i]
            trial[i] += step * scales[i] * momentum[i]
        failed = callback(job.function, (n, job.trial, job.trial + 8 * n, job.trial + 16 * n, job.density))
        error, outward, n_steps = -trial[2 * n] - start, 0.0, n_steps + 1
        for i in range(n):
            momentum[i] += 0.5 * step * scales[i] * gradient[i]
            error += 0.5 * momentum[i] * momentum[i]
        error = math.inf if failed else error
        if job.stops_at_turn:  # which is not reversible, and so only for the warm-up
            for i in range(n):
                outward += (trial[i] - state[i]) * momentum[i] / scales[i]
    stats[TURNED] = outward < 0 and error < DIVERGENCE
    if error < stats[SLACK]:
        start += error
        for i in range(2 * n + 1):
            state[i] = trial[i]
    stats[N_STEPS], stats[ERROR], stats[ENERGY], stats[LOG_DENSITY] = n_steps, error, start, state[2 * n]
    for i in range(n):
        momentum[i] = state[i]


def _transitions(address: int) -> None:
    job = record(address, TRANSITIONS)
    for draw in range(job.n_draws):
        _transition(job, at(doubles(job.draws), draw * job.n_dim), at(doubles(job.stats), draw * N_COLUMNS))


def transitions() -> Any:
    return compiled(_transitions, types.void(types.intp)).ctypes
