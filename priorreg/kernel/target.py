"""The Python side of the log density: how a problem is parametrised for a sampler."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.kernel import density
from priorreg.kernel.likelihood import Kernel
from priorreg.kernel.records import Record, aligned_zeros
from priorreg.model.problem import Problem
from priorreg.model.propriety import anchors
from priorreg.priors import Penalty


@dataclass(frozen=True, eq=False)
class Parametrisation:
    """Choices that change how fast a sampler moves, but not the posterior.

    `collapse` integrates out the last layer. `noncentring` gives, for each learned value, the power of it that
    its parameters are multiplied by: 0 is centred and 1 is non-centred. With `whitening`, a lower-triangular
    matrix, the leading coordinates are the matrix shift + whitening @ P, row by row, where the position holds P column
    by column. `shift` gives the shape: one column for all coordinates, or a column for each node of the first layer.
    """

    dtype: Any = np.float64
    collapse: bool = False
    noncentring: Array | None = None
    shift: Array | None = None
    whitening: Array | None = None


def can_collapse(problem: Problem) -> bool:
    """Whether the last layer is Gaussian once the others are given."""
    gaussian = Penalty(*(part[problem.design.last_layer] for part in problem.unit_penalty)).is_gaussian
    return gaussian and problem.likelihood.is_quadratic and not problem.design.is_linear


class Target:
    """A problem's log density in compiled form, with buffers of its own: use one for each chain."""

    def __init__(self, problem: Problem, how: Parametrisation | None = None) -> None:
        self.problem, self.how = problem, (how := how or Parametrisation())
        self.kernel = Kernel.of(problem, how.dtype, how.collapse)
        n_parameters, n_scales, owners = problem.n_parameters, problem.n_scales, problem.owners
        self.n_sampled = n_sampled = problem.design.last_layer.start if how.collapse else n_parameters
        self.n_dim = n_sampled + n_scales
        a, b, _, self.low, self.high = problem.unit_penalty
        a = a - problem.slab_precisions / 2
        self.slabs = problem.slab_precisions / np.where(a > 0, 2 * a, 1)  # as shares of the rest of the precision
        self.noncentring = np.zeros(n_scales) if how.noncentring is None else how.noncentring

        scales = aligned_zeros((n_scales + 1) * density.N_COLUMNS).reshape(n_scales + 1, -1)
        scales[-1, [density.FACTOR, density.GROWTH]] = 1.0
        # A normaliser goes as the root of a, or else as b; the rest of an elastic net's is in the kernel.
        degrees = np.where(a > 0, 0.5, b > 0)
        slopes = problem.powers * problem.to_values(degrees)
        slopes += self.noncentring * problem.to_values(np.arange(n_parameters) < n_sampled)
        scales[:-1, : density.FACTOR].T[:] = *problem.scale_densities, problem.powers, self.noncentring, slopes
        starts = np.flatnonzero(np.diff(owners, prepend=-1).any(axis=0))
        self.record = Record(
            density.DENSITY,
            plan=self.kernel.plan.address,
            n_parameters=n_parameters,
            n_sampled=n_sampled,
            n_scales=n_scales,
            own_scale=int(problem.own_scale.index) if problem.own_scale else -1,
            log_scale=math.log(problem.likelihood_scale(np.zeros(n_scales))),
            bounded=np.isfinite([self.low, self.high]).any(),
            elastic=((a > 0) & (b > 0)).any(),
            n_runs=len(starts),
            run_ends=np.append(starts, n_parameters).astype(np.int64),
            run_owners=owners.T[starts].astype(np.int64),
            run_slabs=self.slabs[starts],
            a=a + 0.5 * anchors(problem),
            b=b,
            low=self.low,
            high=self.high,
            scales=scales,
            **{name: aligned_zeros(n_sampled) for name in ("whitened", "slopes", "jacobian_slopes", "z_gradient")},
        )
        if how.shift is not None:
            n_mixed, n_columns = how.shift.shape
            self.record.set(shift=how.shift, whitening=how.whitening, n_mixed=n_mixed, n_columns=n_columns)
        if groups := problem.unit_penalty.groups:
            self.record.set(groups=groups.numbers.astype(np.int64), norms=aligned_zeros(n_parameters))
        self.callback = density.log_density()

    def log_density(self, position: Array) -> tuple[float, Array]:
        """The log density, up to a constant, and its gradient."""
        position, gradient, value = np.array(position, float), np.empty(self.n_dim), np.empty(1)
        addresses = (array.ctypes.data for array in (position, gradient, value))
        self.callback.ctypes(self.n_dim, *addresses, self.record.address)
        return float(value[0]), gradient

    def coordinates(self, parameters: Array, log_scales: Array) -> Array:
        """The coordinates of parameters that lie strictly inside their bounds, before any whitening."""
        problem = self.problem
        capped = np.log1p(self.slabs * np.exp(-problem.to_parameters(problem.powers * log_scales))) / 2
        local = np.append(self.noncentring, 0)[problem.owners[1]]
        growth = np.exp(problem.to_parameters(self.noncentring * log_scales) - local * capped)
        values = parameters / growth
        with np.errstate(divide="ignore", invalid="ignore"):
            below, above = np.log(values - self.low), np.log(self.high - values)
            both = below - above
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        return np.select([has_low & has_high, has_low, has_high], [both, below, above], values)[: self.n_sampled]

    def position(self, parameters: Array, log_scales: Array) -> Array:
        z = self.coordinates(parameters, log_scales)
        if (whitening := self.how.whitening) is not None and (shift := self.how.shift) is not None:
            z[: shift.size] = np.linalg.solve(whitening, z[: shift.size].reshape(shift.shape) - shift).T.ravel()
        return np.concatenate([z, log_scales])

    def _expanded(self, positions: Array, normals: Array | None) -> Array:
        positions, out = np.ascontiguousarray(positions), np.empty((len(positions), self.problem.n_parameters))
        addresses = (0 if array is None else array.ctypes.data for array in (positions, normals, out))
        density.expand().ctypes(self.record.address, len(positions), *addresses)
        return out

    def sampled_parameters(self, positions: Array) -> Array:
        """The parameters (draw, parameter) that positions hold, which takes no pass over the rows."""
        return self._expanded(positions, None)[:, : self.n_sampled]

    def expand(self, positions: Array, rng: np.random.Generator) -> Array:
        """All parameters (draw, parameter) at each position, with a collapsed layer drawn from its Gaussian."""
        n_collapsed = self.problem.n_parameters - self.n_sampled
        return self._expanded(positions, rng.standard_normal((len(positions), n_collapsed)))
