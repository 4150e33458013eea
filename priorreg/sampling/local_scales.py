"""Compiled sweeps over terms that each have a learned scale of their own.

Each scale takes Metropolis steps with its term integrated out, and the term is then drawn afresh. Drawing the scale
given its term would move it by a small factor at a time, when a term that enters the fit needs a thousandfold.
How many terms have entered, their block's global scale and the noise sd hold one another back, so the last two move
after every sweep.
"""

import ctypes
import math
from typing import Any

import numpy as np
from numba import types

from priorreg.arrays import Array
from priorreg.kernel.compiling import compiled, helper
from priorreg.kernel.records import Record, record_type
from priorreg.kernel.simd import at, call, doubles, integers, record
from priorreg.model.layout import Block
from priorreg.model.problem import Problem

SWEEP = record_type(
    "n_terms n_rows n_blocks ends global_places noise_place terms places columns squares slab densities "
    "residuals theta log_scales units roots proposals normals uniform stream moved_roots moves moved_residuals",
    "noise_precision n_free",
)
#: A term whose squared z-score is above this also tries so many scales, between its prior's and the data's.
NOTABLE, N_JUMPS = 4.0, 4
#: Those tries reach this much further at each end, in the logarithm. One more is a step of up to this size.
MARGIN = 2.5
#: The sweeps in an iteration, whose other steps cost several times as much as one.
N_SWEEPS = 4
#: After each, a global scale and the noise sd take these numbers of Metropolis steps.
N_GLOBAL_STEPS, N_NOISE_STEPS = 2, 6


@helper
def _uniform(job: Any) -> float:
    return call(job.uniform, (job.stream,))


@helper
def _step(job: Any, information: float) -> float:
    """A symmetric proposal for a value with about this posterior precision."""
    return (2 * _uniform(job) - 1) * 3 / math.sqrt(information)


@helper
def _likelihood_ratio(old: float, new: float, information: float, potential: float) -> float:
    """Of a term under two prior precisions, with the term integrated out."""
    before, after = old + information, new + information
    fit = math.exp(0.5 * potential * potential * (old - new) / (before * after))
    return fit * math.sqrt(new * before / (old * after))


@helper
def _log_prior(job: Any, place: int, log_scale: float) -> float:
    """As `LogScaleDensity.log_density`."""
    density = at(doubles(job.densities), 5 * place)
    d = log_scale - density[0]
    square = math.exp(2 * d)
    return density[1] * d - density[2] * square - density[3] * math.log(1 + square) - density[4] * d * d


@helper
def _misfit(job: Any, residuals: Any) -> float:
    total = 0.0
    for row in range(job.n_rows):
        total += residuals[row] * residuals[row]
    return total


@helper
def _subtract(job: Any, residuals: Any, term: int, move: float) -> None:
    column = at(doubles(job.columns), term * job.n_rows)
    for row in range(job.n_rows):
        residuals[row] -= move * column[row]


@helper
def _move_term(job: Any, k: int, visit: int) -> None:
    """Its prior precision is its root squared plus the slab's, where the root is its unit over its local scale."""
    term, place, residuals, theta = (
        integers(job.terms)[k],
        integers(job.places)[k],
        doubles(job.residuals),
        doubles(job.theta),
    )
    column, slab, unit = at(doubles(job.columns), term * job.n_rows), doubles(job.slab)[term], doubles(job.units)[k]
    information, potential = doubles(job.squares)[term] * job.noise_precision, 0.0
    for row in range(job.n_rows):
        potential += column[row] * residuals[row]
    potential = potential * job.noise_precision + information * theta[term]
    root, tried = doubles(job.roots)[k], unit / doubles(job.proposals)[visit]
    if _uniform(job) < _likelihood_ratio(root * root + slab, tried * tried + slab, information, potential):
        root = tried
    if potential * potential > NOTABLE * information > 0:
        t, centre = math.log(unit / root), doubles(job.densities)[5 * place]
        wanted = math.log(unit * abs(potential) / information)
        low, high = min(centre, wanted) - MARGIN, max(centre, wanted) + MARGIN
        for jump in range(1 + N_JUMPS):
            if jump and not low < t < high:
                break
            new_t = low + (high - low) * _uniform(job) if jump else t + MARGIN * (2 * _uniform(job) - 1)
            tried, odds = unit * math.exp(-new_t), math.exp(_log_prior(job, place, new_t) - _log_prior(job, place, t))
            if _uniform(job) < odds * _likelihood_ratio(
                root * root + slab, tried * tried + slab, information, potential
            ):
                t, root = new_t, tried
    precision = root * root + slab + information
    move = (potential + doubles(job.normals)[visit] * math.sqrt(precision)) / precision - theta[term]
    _subtract(job, residuals, term, move)
    theta[term] += move
    doubles(job.roots)[k] = root


@helper
def _move_global_scale(job: Any, place: int, start: int, end: int) -> None:
    """A term that the data determine more than its prior does keeps its value and its prior sd.

    The other terms' roots shrink towards that boundary or stretch from it, so that none crosses, and those terms keep
    their size in prior sds. Holding all local scales, or all terms, would leave the global scale almost no room.
    """
    roots, units, theta, terms = doubles(job.roots), doubles(job.units), doubles(job.theta), integers(job.terms)
    new_roots, moves, residuals = doubles(job.moved_roots), doubles(job.moves), doubles(job.moved_residuals)
    n_held, log_scales = 0, doubles(job.log_scales)
    for k in range(start, end):
        n_held += roots[k] * roots[k] <= doubles(job.squares)[terms[k]] * job.noise_precision
    step = _step(job, 1 + 1.5 * n_held)
    shrink, gain = (
        math.exp(-step),
        _log_prior(job, place, log_scales[place] + step) - _log_prior(job, place, log_scales[place]),
    )
    for row in range(job.n_rows):
        residuals[row] = doubles(job.residuals)[row]
    for k in range(start, end):
        term, root, own = terms[k], roots[k], integers(job.places)[k]
        boundary, slab = math.sqrt(doubles(job.squares)[term] * job.noise_precision), doubles(job.slab)[term]
        new_roots[k] = new = boundary + (root - boundary) * shrink if root > boundary else root
        t, new_t = math.log(units[k] / root), math.log(units[k] * shrink / new)
        gain += _log_prior(job, own, new_t) - _log_prior(job, own, t) + (new_t - t) * (root > boundary)  # the Jacobian
        moves[k] = theta[term] * (math.sqrt((root * root + slab) / (new * new + slab)) - 1)
        _subtract(job, residuals, term, moves[k])
    gain += 0.5 * job.noise_precision * (_misfit(job, doubles(job.residuals)) - _misfit(job, residuals))
    if math.log(_uniform(job)) < gain:
        log_scales[place] += step
        for k in range(start, end):
            roots[k], units[k] = new_roots[k], units[k] * shrink
            theta[terms[k]] += moves[k]
        for row in range(job.n_rows):
            doubles(job.residuals)[row] = residuals[row]


@helper
def _move_noise(job: Any) -> None:
    place, misfit, log_scales = job.noise_place, _misfit(job, doubles(job.residuals)), doubles(job.log_scales)
    for _ in range(N_NOISE_STEPS):
        t, step = log_scales[place], _step(job, 2 * job.n_free + 1)
        precision = math.exp(-2 * (t + step))
        gain = 0.5 * misfit * (job.noise_precision - precision) - job.n_free * step
        if math.log(_uniform(job)) < gain + _log_prior(job, place, t + step) - _log_prior(job, place, t):
            log_scales[place], job.noise_precision = t + step, precision


def _sweep(address: int) -> float:
    job = record(address, SWEEP)
    for sweep in range(N_SWEEPS):
        start = 0
        for block in range(job.n_blocks):
            end, place = integers(job.ends)[block], integers(job.global_places)[block]
            for k in range(start, end):
                _move_term(job, k, sweep * job.n_terms + k)
            for _ in range(N_GLOBAL_STEPS if place >= 0 else 0):
                _move_global_scale(job, place, start, end)
            start = end
        if job.noise_place >= 0:
            _move_noise(job)
    return 0.0


def blocks_with_local_scales(problem: Problem) -> list[Block]:
    """Those whose last learned value is an array, with one for each term."""
    return [
        each for each in problem.blocks.values() if each.scales and each.scales[-1].index.size == each.index.size > 1
    ]


class LocalScales:
    """For terms that are the parameters at `places`, with these `slab` precisions."""

    def __init__(self, problem: Problem, places: Array, slab: Array, n_free: float) -> None:
        blocks, position = blocks_with_local_scales(problem), np.zeros(problem.n_parameters, np.int64)
        position[places] = np.arange(len(places))
        self.terms = position[np.concatenate([block.index.ravel() for block in blocks])]
        self.values = [block.scales[-1] for block in blocks]
        self.places = np.concatenate([value.index.ravel() for value in self.values])
        self._job = Record(
            SWEEP,
            n_terms=len(self.terms),
            n_free=n_free,
            n_blocks=len(blocks),
            ends=np.cumsum([block.index.size for block in blocks], dtype=np.int64),
            global_places=np.array([each.scales[0].index if each.scales[1:] else -1 for each in blocks], np.int64),
            noise_place=int(problem.own_scale.index) if problem.own_scale and not problem.tied.any() else -1,
            terms=self.terms,
            places=self.places,
            slab=slab,
            densities=np.transpose(problem.scale_densities),
            moved_roots=np.empty(len(self.terms)),
            moves=np.empty(len(self.terms)),
        )

    def set_columns(self, columns: Array) -> None:
        """Shape (term, row)."""
        self.squares, n_rows = np.einsum("tr,tr->t", columns, columns), columns.shape[1]
        self._job.set(columns=columns, squares=self.squares, n_rows=n_rows, moved_residuals=np.empty(n_rows))

    def sweep(
        self, theta: Array, log_scales: Array, residuals: Array, precisions: Array, sd: float, rng: np.random.Generator
    ) -> None:
        """Move `theta`, `log_scales` and `residuals` in place. `precisions` leave out the slab's."""
        roots, stream = np.sqrt(precisions[self.terms]), rng.bit_generator.ctypes
        units = roots * np.exp(log_scales[self.places])
        self._job.set(
            residuals=residuals,
            theta=theta,
            log_scales=log_scales,
            units=units,
            roots=roots,
            proposals=np.hstack([value.prior.draw(rng, (N_SWEEPS, value.index.size)) for value in self.values]),
            normals=rng.standard_normal((N_SWEEPS, len(roots))),
            uniform=ctypes.cast(stream.next_double, ctypes.c_void_p).value,
            stream=stream.state_address,
            noise_precision=sd**-2,
        )
        compiled(_sweep, types.float64(types.intp)).ctypes(self._job.address)
        log_scales[self.places] = np.log(units / roots)
