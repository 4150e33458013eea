"""Setting learned values by the evidence: MacKay's updates, times each value's own prior.

An L1 term b·|θ| is replaced by its Gaussian bound, of precision b/ξ with ξ² the posterior mean of θ², or of
its group's squared norm. That makes the update for a Laplace scale a variational EM step, with the same fixed-point
form as MacKay's.
"""

import math

import numpy as np

from priorreg.arrays import Array
from priorreg.model.propriety import anchors
from priorreg.priors.mixture import log_normaliser
from priorreg.training.curvature import Curvature
from priorreg.training.objective import Objective
from priorreg.training.symmetry import log_copies

#: A learned noise sd stays above this share of the target's size, where rounding takes over.
NOISE_FLOOR = 1e-11
#: One update moves the log of a learned value by at most this.
LONGEST_MOVE = 3.0


class Evidence:
    """The Gaussian approximation around a mode, carried from one update to the next."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.problem = objective, objective.problem
        self._scale_priors, own = self.problem.scale_densities, self.problem.likelihood.own_scale
        self._width_powers = np.where(self.problem.of_priors, 1.0, own.width_power if own else 1.0)
        self._anchors = anchors(self.problem)
        size = (
            np.linalg.norm(self.problem.y) / math.sqrt(self.problem.n_rows)
            if self.problem.likelihood.scales_target
            else 1.0
        )
        self.least_log_sd = math.log(NOISE_FLOOR * size)
        self._xi: Array | None = None
        self.n_effective = self.log_evidence = math.nan

    @property
    def score(self) -> float:
        """What the updates maximise, at the values before the last update."""
        return self.log_evidence + float(self._scale_priors.log_density(self._scored_at).sum())

    def measure(self, theta: Array, curvature: Curvature) -> tuple[Array, Array]:
        """Set `n_effective` and `log_evidence`. The evidence's slope in each log width is chi_square - count."""
        problem, self._scored_at = self.problem, self.objective.log_scales
        penalty = problem.penalty(self._scored_at, theta)
        value, gradient, scale_slope = self.objective.log_likelihood(theta)
        free = (theta > penalty.low) & (theta < penalty.high)
        kinked = penalty.b > 0
        if self._xi is None:
            variances = 1 / np.maximum(curvature.diagonal + 2 * penalty.a + penalty.b**2, 1e-100)
            self._xi = np.sqrt(penalty.totals(theta**2 + variances))
        from_l1 = penalty.b / self._xi
        # A box counts as a Gaussian of its own variance, which matters only where the data say little.
        precision = 2 * penalty.a + from_l1 + self._anchors + 12 / (penalty.high - penalty.low) ** 2
        coupling = self.objective.coupling(theta)
        local = curvature.plus(coupling).local(precision, free)
        mean, moved = theta, 0.0
        if kinked.any():
            stationary = gradient + penalty.least_subgradient(theta, -gradient)
            shift = local.solve(stationary - penalty.c - (2 * penalty.a + from_l1) * theta)
            mean, moved = theta + shift, float(stationary @ shift - shift @ curvature.times(shift) / 2)
        self._around = mean, local.variances, precision
        determined = np.clip(1 - precision * local.variances, 0, 1) * free
        self.determined = determined
        self.n_effective = float(determined.sum() - (0 if coupling is None else np.vdot(coupling, local.covariance())))
        if curvature.is_low_rank or not precision.all():  # flat directions that the data miss are not determined
            self.n_effective = min(self.n_effective, float(problem.n_rows * problem.design.sizes[-1]))

        bound = (penalty.a + from_l1 / 2) * mean**2 + penalty.c * mean + penalty.b * self._xi / 2 / penalty.sizes
        if not problem.closed_form:  # a matched penalty has the prior's gradient, but not its value
            bound += (problem.energy(theta, self._scored_at) - penalty.energy(theta).sum()) / len(bound)
        widths = penalty.high - penalty.low
        normalisers = np.where(np.isfinite(widths) & (penalty.a + penalty.b == 0), np.log(widths), 0.0)
        normalisers = normalisers + log_normaliser(penalty.a + self._anchors / 2, penalty.b, sizes=penalty.sizes)
        volume = (free.sum() * math.log(2 * math.pi) - local.log_determinant) / 2
        # From a bound, the density reaches as far as the least of the box, its slope and its curvature allow.
        slopes = gradient - 2 * penalty.a * theta - penalty.c - penalty.b * np.sign(theta)
        reach = widths**-2 + slopes**2 + 2 * (curvature.diagonal + 2 * penalty.a + from_l1) / math.pi
        volume -= float(np.log(reach[~free] + 1e-300).sum()) / 2
        if not problem.design.is_linear:
            volume += log_copies(problem, theta / np.sqrt(np.where(local.variances > 0, local.variances, np.inf)))
        self.log_evidence = value + moved - float((bound + normalisers).sum()) + volume + problem.log_constant
        self._xi = np.maximum(np.sqrt(penalty.totals(mean**2 + local.variances)), 1e-100)

        share = (penalty.a - problem.slab_precisions / 2 + from_l1) / np.where(precision > 0, precision, 1)
        chi_squares, counts = (
            -problem.powers / self._width_powers * problem.to_values(share * x)
            for x in (precision * mean**2, determined)
        )
        if own := problem.own_scale:
            shares = (
                1.0
                if problem.likelihood.scales_target
                else problem.likelihood.scale_shares(self.objective.given(theta))
            )
            slope = float(scale_slope / self._width_powers[own.index])
            count = max(problem.rows.total(shares**2), -slope)
            chi_squares[own.index] += slope + count - 2 * min(moved, (slope + count) / 4)
            counts[own.index] += count - self.n_effective * np.mean(shares)
        return chi_squares, counts

    def cavities(self) -> tuple[Array, Array]:
        """Each parameter's marginal precision without its own prior, as last measured, and that times a mean."""
        mean, variances, precision = self._around
        whole = 1 / np.where(variances > 0, variances, np.inf)
        return np.maximum(whole - precision, 0), mean * whole

    def update(self, theta: Array, curvature: Curvature) -> float:
        """Move the objective's learned values one step, and return the longest move of a logarithm."""
        chi_squares, counts = self.measure(theta, curvature)
        now = self.objective.log_scales
        if not len(now):
            return 0.0
        move, k = np.zeros(len(now)), self._width_powers
        for _ in range(40):  # Newton's method: each slope falls as its value rises
            chi_square, (own, bend) = chi_squares * np.exp(-2 * k * move), self._scale_priors.derivatives(now + move)
            step = (k * (chi_square - counts) + own) / np.maximum(2 * k * k * chi_square - bend, 1e-12)
            last, move = move, (move + step.clip(-0.5, 0.5)).clip(-LONGEST_MOVE, LONGEST_MOVE)
            if np.abs(move - last).max(initial=0.0) < 1e-5:
                break
        new = np.maximum(now + move, np.where(self.problem.of_priors, -np.inf, self.least_log_sd))
        self.objective.log_scales = new
        return float(np.abs(new - now).max(initial=0.0))

    def settle(self, theta: Array, tolerance: float = 1e-4) -> None:
        """Update until nothing moves, with the parameters held still."""
        objective = self.objective
        unit, unit_scale = objective.curvature(theta), objective.scale
        for _ in range(100):
            if self.problem.likelihood.scales_target:  # the curvature then goes as one over the noise variance
                curvature = unit.scaled((unit_scale / objective.scale) ** 2)
            else:
                curvature = unit if objective.scale == unit_scale else objective.curvature(theta)
            if self.update(theta, curvature) < tolerance:
                break
