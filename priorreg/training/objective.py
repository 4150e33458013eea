"""The negative log posterior of a problem, in nats, with its slope and curvature."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from priorreg.arrays import Array
from priorreg.functions import dense_part
from priorreg.jobs import UNBROKEN_WORK, stop_if_abandoned
from priorreg.likelihoods import Given
from priorreg.model.problem import Problem
from priorreg.model.propriety import prior_precision
from priorreg.priors.groups import GroupPenalty
from priorreg.training.block_priors import (
    coupled_precision,
    coupled_terms,
    has_coupled_kinks,
    proximal_descent,
    proximal_step,
)
from priorreg.training.curvature import Curvature, LocalGaussian

if TYPE_CHECKING:
    from priorreg.kernel.likelihood import Kernel

#: With more parameters than this, a network has its curvature held as a factor of at most `SKETCH_RANK` columns.
DENSE_PARAMETERS = 1500
SKETCH_RANK = 1000
#: Where the rows outweigh the prior by this factor, rounding their curvature's sums to float32 would swamp it.
MOST_SINGLE_WEIGHT = 2e5
#: How far a Newton step is trusted to move a hidden bias.
BIAS_REACH = 10.0


class Objective:
    """Holds buffers, so use one for each thread. `log_scales` may be reassigned as the evidence moves."""

    def __init__(self, problem: Problem, log_scales: Array, dtype: Any = np.float64) -> None:
        self.problem, self.log_scales, self.dtype = problem, log_scales, dtype
        self.rounding = 0.0
        self._precisions: dict[str, Any] = {}
        self._last: tuple[Any, Any] = None, None  # the last point given to `log_likelihood`, and its result

    @cached_property
    def kernel(self) -> "Kernel":
        from priorreg.kernel.likelihood import Kernel

        return Kernel.of(self.problem, self.dtype)

    @property
    def scale(self) -> float:
        """The likelihood's own, such as the noise sd."""
        return self.problem.likelihood_scale(self.log_scales)

    @property
    def has_kinks(self) -> bool:
        """Whether any lie outside the `Penalty`, so that the subgradient need not vanish at a mode."""
        problem = self.problem
        has_relu = problem.design.function.activation == "relu" and not problem.design.is_linear
        return problem.likelihood.has_kink or has_relu or has_coupled_kinks(problem)

    def round_corners(self, rounding: float) -> None:
        """Replace any absolute error |z| by √(z² + rounding²), where z is in noise sds."""
        if self.problem.likelihood.has_kink:
            self.rounding = rounding
            self.kernel.plan.set(rounding=rounding)

    def log_likelihood(self, theta: Array) -> tuple[float, Array, float]:
        """Without constants; with its gradient, and its derivative in the log of the likelihood's scale."""
        problem, sd = self.problem, self.scale
        if (point := (theta.tobytes(), sd, self.rounding)) == self._last[0]:
            return self._last[1]
        if problem.is_least_squares:
            residuals = (problem.r_factor[:, -1] - problem.r_factor[:, :-1] @ theta) / sd
            chi_square = float(residuals @ residuals)
            found = (
                -chi_square / 2 - problem.n_observed * math.log(sd),
                residuals @ problem.r_factor[:, :-1] / sd,
                chi_square - problem.n_observed,
            )
        else:
            value, gradient = self.kernel.evaluate(theta, math.log(sd))
            found = value, gradient.copy(), self.kernel.gradient[-1]
        self._last = point, found
        return found

    def value(self, theta: Array) -> float:
        value = self.problem.energy(theta, self.log_scales) - self.log_likelihood(theta)[0]
        return value if math.isfinite(value) else math.inf

    def subgradient(self, theta: Array) -> Array:
        """The smallest one."""
        if has_coupled_kinks(self.problem):  # a short proximal step moves along it
            point = theta + 1e-7 * self.log_likelihood(theta)[1]
            return (theta - proximal_step(self.problem, self.log_scales, theta, point, 1e-7)) / 1e-7
        return self.problem.penalty(self.log_scales, theta).least_subgradient(theta, -self.log_likelihood(theta)[1])

    def given(self, theta: Array) -> Given:
        return self.problem.given(self.kernel.outputs(theta[None])[0], self.log_scales)

    def spike(self, theta: Array) -> str:
        """Why these parameters are a spike in the density and no fit, if they are."""
        likelihood = self.problem.likelihood
        return likelihood.why_degenerate(self.given(theta)) if likelihood.has_spikes else ""

    def curvature(self, theta: Array, *, local: bool = False) -> Curvature:
        """The likelihood's Fisher information or, if `local`, a bound that follows rounded corners."""
        problem, size = self.problem, len(theta)
        if problem.is_least_squares:
            return Curvature.of_factor(problem.r_factor[:, :-1].T / self.scale)
        given, likelihood = self.given(theta), problem.likelihood
        if local and self.rounding:
            factors = likelihood.rounded_factors(given, problem.y, self.rounding)
        else:
            factors = likelihood.information_factors(given)
        if problem.rows.counts is not None:
            factors = factors * np.sqrt(problem.rows.counts)[:, None]
        pieces = (piece for factor in factors for piece in self.kernel.jacobians(theta, factor))
        if self.dtype == np.float32 and self._outweighs_prior():
            pieces = (piece.astype(float) for piece in pieces)
        plain = partial(self._summed, rank=factors.shape[0] * factors.shape[1])
        if problem.design.has_codes:
            from priorreg.training.bordered import bordered

            return bordered(problem, pieces, plain)
        return plain(pieces, size)

    def _outweighs_prior(self) -> bool:
        precision = np.median(prior_precision(self.problem, self.log_scales))
        return bool(self.problem.n_rows > MOST_SINGLE_WEIGHT * precision * self.scale**2)

    def _summed(self, pieces: Iterator[Array], size: int, rank: int) -> Curvature:
        """The sum of the outer products of `rank` columns, which come in pieces."""
        if 2 * rank < size or (rank <= SKETCH_RANK and size > DENSE_PARAMETERS):
            return Curvature(np.hstack(list(pieces)).astype(float), True)
        is_affordable = size <= 4 * DENSE_PARAMETERS or size**2 <= 2 * self.problem.n_rows * self.problem.X.shape[1]
        if size <= DENSE_PARAMETERS or (self.problem.design.is_linear and is_affordable):
            return Curvature(sum((piece @ piece.T for piece in pieces), np.zeros((size, size))))
        # Columns with random signs are added into a few, which keeps H's expectation and its leading part.
        rng, width = np.random.default_rng(0), min(SKETCH_RANK, 50_000_000 // size)
        sketch, place = np.zeros((size, width)), 0
        for piece in pieces:
            stop_if_abandoned()
            for start in range(0, piece.shape[1], width):
                part = piece[:, start : start + width]
                sketch[:, (place + np.arange(part.shape[1])) % width] += part * rng.choice([-1.0, 1.0], part.shape[1])
                place += part.shape[1]
        return Curvature(sketch, True)

    def coupling(self, theta: Array) -> Array | None:
        """The curvature of any priors that couple terms, which the `Penalty` leaves out."""
        return coupled_precision(self.problem, self.log_scales, theta, self._precisions)

    def newton(self, theta: Array, curvature: Curvature, damping: float = 0.0) -> tuple[LocalGaussian, float]:
        """The local Gaussian over the parameters that can move, and the gain that its Newton step promises."""
        penalty, least = self.problem.penalty(self.log_scales, theta), self.subgradient(theta)
        # An L1 term has no curvature, but no step under it can gain more than it takes to reach zero.
        reach = np.abs(theta) + 1 / np.where(penalty.b > 0, penalty.b, 1.0)
        precision = 2 * penalty.a + damping * curvature.diagonal
        if not self.problem.design.is_linear:
            precision = precision + 0.1 * penalty.b / reach
            # A dead node's bias has no curvature, but an activation stops changing a few units from its centre.
            for biases in self.problem.design.unpack(precision)[1][:-1]:
                np.maximum(biases, BIAS_REACH**-2, out=biases)
        if isinstance(penalty, GroupPenalty) and len(theta) <= DENSE_PARAMETERS:
            curvature = curvature.plus(penalty.hessian(theta))
        elif isinstance(penalty, GroupPenalty):
            precision = precision + penalty.bends(theta)
        local = curvature.plus(self.coupling(theta)).local(precision, penalty.free(theta) | (least != 0))
        return local, float(least @ local.solve(least)) / 2

    @cached_property
    def plain_metric(self) -> Array:
        """Step sizes that undo the units of unscaled inputs."""
        metric = np.ones(self.problem.n_parameters)
        if self.problem.model.scaling == "none":
            X = dense_part(self.problem.X)
            squares = np.einsum("ri,ri->i", X, X) / len(X)
            self.problem.design.unpack(metric)[0][0][: len(squares)] = 1 / np.where(squares > 0, squares, 1)[:, None]
        return metric

    def descend(self, theta: Array, steps: int, tolerance: float, metric: Any = None) -> tuple[Array, float]:
        """Quasi-Newton descent for about `steps` gradients. Returns the new parameters and their value."""
        from priorreg.kernel.cost import gradient_work
        from priorreg.kernel.descent import quasi_newton

        problem, log_scale = self.problem, math.log(self.scale)
        metric = metric or (self.plain_metric, None)
        chunk = max(20, int(UNBROKEN_WORK / gradient_work(problem, single=self.dtype == np.float32)))
        if not problem.closed_form:  # a user's own prior is matched afresh as the parameters move
            chunk = min(chunk, 100)
        value = self.value(theta) if steps > chunk or not problem.closed_form else math.inf
        extra = coupled_terms(problem, self.log_scales) if problem.coupled else None
        for done in range(0, steps, chunk):
            stop_if_abandoned()
            penalty = problem.penalty(self.log_scales, theta)
            for name in problem.coupled:  # those are not matched but called
                penalty.c[problem.blocks[name].index] = 0
            n_steps = min(chunk, steps - done)
            moved, new_value = quasi_newton(self.kernel, log_scale, penalty, theta, n_steps, tolerance, metric, extra)
            if not problem.closed_form:
                moved, new_value = self.backtrack(theta, value, moved)
            theta, value, gain = moved, new_value, value - new_value
            if not gain > tolerance:
                break
        if has_coupled_kinks(problem) and math.isfinite(value):
            moved = proximal_descent(problem, self.log_scales, self.log_likelihood, theta, steps, tolerance)
            theta, value = self.backtrack(theta, value, moved)
        return theta, value if math.isfinite(value) else math.inf

    def backtrack(self, theta: Array, value: float, target: Array) -> tuple[Array, float]:
        """The first point that is no higher than `theta`, going from `target` back towards it."""
        for _ in range(30):
            if (new_value := self.value(target)) <= value + 1e-14 * abs(value):
                return target, new_value
            target = (theta + target) / 2
        return theta, value
