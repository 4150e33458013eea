"""One chain of Hamiltonian Monte Carlo whose trajectories have a length that is set in advance.

NUTS draws a point from anywhere on a trajectory, on average half its length from the start. Where trajectories are
cut before they turn, that wastes half the gradients, and nutpie offers no other way. Here a draw is the far end.
"""

import math
from collections.abc import Iterator

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import UNBROKEN_WORK, stop_if_abandoned
from priorreg.kernel import leapfrog
from priorreg.kernel.records import Record, aligned_zeros
from priorreg.kernel.target import Target
from priorreg.sampling.parametrise import prior_sds, step_work
from priorreg.sampling.sampler import Run, Trace

#: A network predicts the same when its weights change sign, so predictions have turned over long before the weights
#: turn back. A shortened trajectory ends once it has moved a typical weight by this many prior sds.
REACH = 1.0
#: Nor does any go on for more than this share of the time after which those of the warm-up turned back.
TURN_SHARE = 0.4
#: The correlation of the momentum across the end of a trajectory (Horowitz, 1991). One that the budget cuts short
#: keeps more, up to the second of these, so that several in a row go as far as a whole one.
PERSISTENCE, MOST_PERSISTENCE = 0.6, 0.87
#: The mass is estimated after these shares of the warm-up. Until the first, trajectories have at most so many steps.
WINDOW_ENDS, FIRST_STEPS = (0.15, 0.35, 0.65), 12
#: Draws come in pieces that double from this size. The step shrinks after one whose acceptance is short by this margin.
FIRST_PIECE, STALE_MARGIN = 25, 0.1


def _acceptance(stats: Array) -> Array:
    """It has the mean of the acceptance probability, and less variance."""
    return 1 - np.tanh(np.abs(stats[..., leapfrog.ERROR]) / 2)


def _log_scales(draws: Array, gradients: Array) -> Array:
    """Of the diagonal mass that least separates the draws from a standard normal in Fisher divergence, as in nutpie."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(draws.std(axis=0) / gradients.std(axis=0)) / 2


def _blocks(target: Target) -> Iterator[Array]:
    """The places of coordinates that share a prior."""
    for block in target.problem.blocks.values():
        if len(index := block.index[block.index < target.n_sampled]) > 2:
            yield index


def estimate_scales(draws: Array, gradients: Array, blocks: list[Array]) -> Array:
    """The roots of the inverse mass, which are not finite if the chain has hardly moved.

    From a few draws most differences within a block are noise. They are kept as far as both halves agree on them.
    """
    whole = _log_scales(draws, gradients)
    halves = np.array([*map(_log_scales, np.array_split(draws, 2), np.array_split(gradients, 2))])
    for index in blocks if np.isfinite(halves).all() else []:
        first, second = halves[:, index] - halves[:, index].mean(axis=1, keepdims=True)
        reliability = max(first @ second, 0) / (np.square(first + second).sum() / 4 + 1e-300)
        whole[index] += (1 - reliability) * (whole[index].mean() - whole[index])
    return np.exp(whole)


class _Chain:
    def __init__(self, target: Target, position: Array, run: Run, rng: np.random.Generator) -> None:
        self.target, self.run, self.rng, n_dim = target, run, rng, target.n_dim
        value, gradient = target.log_density(position)
        self.state, self.scales = aligned_zeros(2 * n_dim + 1), np.ones(n_dim)
        self.state[:] = np.concatenate([position, gradient, [value]])
        self.position, self.gradient = self.state[:n_dim], self.state[n_dim:-1]
        self.step_size, self.reach, self.turn, self.n_gradients = 0.1, math.inf, math.inf, 0
        self.momentum = rng.standard_normal(n_dim)
        self.step_work = step_work(target.problem, target.how)
        self.job = Record(
            leapfrog.TRANSITIONS,
            function=target.callback.address,
            density=target.record.address,
            n_dim=n_dim,
            state=self.state,
            trial=aligned_zeros(len(self.state)),
            scales=self.scales,
            momentum=self.momentum,
        )

    @property
    def n_steps(self) -> float:
        return min(2.0**self.run.max_depth, min(self.reach, self.turn) / self.step_size)

    def move(self, n_draws: int, n_steps: float, stops_at_turn: bool = False) -> tuple[Array, Array]:
        """The positions after each of some transitions, and their statistics."""
        rng, stats = self.rng, np.empty((n_draws, leapfrog.N_COLUMNS))
        # A random length cannot keep returning to the start, and a small step now and then leaves any stiff place.
        stats[:, leapfrog.STEP_SIZE] = self.step_size * rng.beta(3, 1, n_draws) * 4 / 3
        stats[:, leapfrog.N_STEPS] = np.rint(max(n_steps, 2) * rng.uniform(0.5, 1.5, n_draws))
        stats[:, leapfrog.SLACK] = rng.standard_exponential(n_draws)
        draws = rng.standard_normal((n_draws, len(self.scales)))
        persistence = min(PERSISTENCE ** (n_steps * self.step_size / min(self.reach, self.turn)), MOST_PERSISTENCE)
        self.job.set(draws=draws, stats=stats, n_draws=n_draws, stops_at_turn=stops_at_turn, persistence=persistence)
        stop_if_abandoned()
        leapfrog.transitions()(self.job.address)
        self.n_gradients += int(stats[:, leapfrog.N_STEPS].sum())
        return draws, stats

    def _measure_reach(self) -> None:
        """The time in which a trajectory moves a typical weight by `REACH` prior sds."""
        target, nudge = self.target, 1e-4 * self.scales * self.rng.choice([-1, 1], len(self.scales))
        ends = target.sampled_parameters(np.array([self.position, self.position + nudge]))
        sds = prior_sds(target.problem, self.position[target.n_sampled :])[: target.n_sampled]
        self.reach = REACH * 1e-4 / max(float(np.median(np.abs(ends[1] - ends[0]) / sds)), 1e-300)

    def _rescale(self, draws: Array, gradients: Array) -> None:
        """Take a new mass, and the step size that kicks the momentum as hard as the old one did."""
        if len(draws) >= 4 and np.isfinite(scales := estimate_scales(draws, gradients, [*_blocks(self.target)])).all():
            self.step_size *= float(np.linalg.norm(gradients * self.scales) / np.linalg.norm(gradients * scales))
            self.scales[:] = scales
        if self.run.shortens:
            self._measure_reach()

    def warm_up(self) -> None:
        """Learn the mass, the step size by stochastic approximation, and when trajectories turn back."""
        n_tune, ends = self.run.tune, [int(share * self.run.tune) for share in WINDOW_ENDS]
        for _ in range(50):  # down to a step that is stable
            if abs(self.move(1, 2)[1][0, leapfrog.ERROR]) < 2:
                break
            self.step_size /= 3
        draws, gradients = np.empty((2, ends[-1], len(self.scales)))
        log_steps, times, turns = np.empty((3, n_tune))
        n_crossings, miss = 0.0, 0.0
        for index in range(n_tune):
            if index in ends:
                self._rescale(draws[index // 3 : index], gradients[index // 3 : index])
                n_crossings = min(n_crossings, 2)
            n_steps = self.n_steps if index >= ends[0] else min(self.n_steps, FIRST_STEPS)
            (stats,) = self.move(1, n_steps, stops_at_turn=True)[1]
            if stats[leapfrog.TURNED]:  # stopping there has chosen the momentum
                self.momentum[:] = self.rng.standard_normal(len(self.momentum))
            if index < len(draws):
                draws[index], gradients[index] = self.position, self.gradient
            times[index], turns[index] = stats[leapfrog.N_STEPS] * self.step_size, stats[leapfrog.TURNED]
            last, miss = miss, float(_acceptance(stats)) - self.run.target_accept
            n_crossings += last * miss < 0  # Kesten's rule: the gain falls only once the target has been passed
            self.step_size *= math.exp(miss / (1 + n_crossings) ** 0.6)
            log_steps[index] = math.log(self.step_size)
        self.step_size = math.exp(log_steps[ends[-1] :].mean())
        if n_turns := turns[ends[-1] :].sum():
            self.turn = TURN_SHARE * times[ends[-1] :].sum() / n_turns

    def sample(self, n_draws: int) -> tuple[Array, Array]:
        """As `move`. The mass goes stale as nodes change, so the step shrinks if these draws show it is too long."""
        size = int(UNBROKEN_WORK / (2 * self.n_steps * self.step_work)) + 1
        parts = [self.move(min(size, n_draws - done), self.n_steps) for done in range(0, n_draws, size)]
        draws, stats = map(np.concatenate, zip(*parts, strict=True))
        if (rejected := 1 - _acceptance(stats).mean()) > 1 - self.run.target_accept + STALE_MARGIN:
            self.step_size *= math.sqrt(max((1 - self.run.target_accept) / rejected, 0.25))
        return draws, stats


def run_chain(target: Target, start: Array, run: Run, rng: np.random.Generator) -> Trace:
    chain = _Chain(target, start, run, rng)
    chain.warm_up()
    pieces, n_done = [], 0
    while n_done < run.draws:
        pieces.append(chain.sample(min(max(FIRST_PIECE, n_done), run.draws - n_done)))
        n_done += len(pieces[-1][0])
    positions, stats = map(np.concatenate, zip(*pieces, strict=True))
    named = {
        "diverging": stats[:, leapfrog.ERROR] >= leapfrog.DIVERGENCE,
        "n_steps": stats[:, leapfrog.N_STEPS].astype(np.uint64),
        "step_size": stats[:, leapfrog.STEP_SIZE],
        "energy": stats[:, leapfrog.ENERGY],
        "logp": stats[:, leapfrog.LOG_DENSITY],
    }
    return Trace(positions, named, chain.n_gradients, chain.reach < min(chain.turn, chain.step_size * 2**run.max_depth))
