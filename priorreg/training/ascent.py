"""The outer loop over learned values, for linear models, networks and gradient descent alike.

MacKay's update proposes each step, and the step is kept only if the score rises. The update ignores that the
curvature moves with the mode, so unchecked it can narrow one layer and widen the next without end, into a fit that
is ever more overfitted and has ever less evidence. So after a step fails, the priors' scales try the other way.
Nor does it foresee that spare nodes die under a stronger penalty, so a network also tries narrowing every prior.
"""

import math
from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.training.evidence import Evidence

#: How far the logarithms of a network's prior scales first move when all are narrowed, and the least that is tried.
NARROWING, LEAST_NARROWING = 0.5, 0.1


class Point(NamedTuple):
    """Parameters at some learned values, and their score in nats."""

    theta: Array
    log_scales: Array
    score: float = -math.inf


class Ascent:
    """A trust-region ascent of the evidence times the priors of the learned values. It keeps the `best` point."""

    def __init__(self, evidence: Evidence, theta: Array, narrows: bool = False) -> None:
        self.evidence, self.objective = evidence, evidence.objective
        self.best = Point(theta, self.objective.log_scales)
        self._update = np.zeros(len(self.best.log_scales))
        # How far a logarithm may move: in the direction that is being tried, and in the other. Minus is backwards.
        self._reach, self._other_reach = 0.5, -0.5
        problem = self.objective.problem
        self._narrowing = NARROWING * (narrows and problem.learns_prior_scales and not problem.design.is_linear)
        self._is_narrowing = False

    def step(self, theta: Array) -> float:
        """Score the mode at the objective's learned values, and set the next to try. Returns their longest move."""
        objective, tried = self.objective, self.objective.log_scales
        self.evidence.update(theta, objective.curvature(theta))
        if self.evidence.score > self.best.score:
            self.best, self._update = Point(theta.copy(), tried, self.evidence.score), objective.log_scales - tried
            self._reach *= 2 if 0 < self._reach < 2 and not self._is_narrowing else 1
        elif self._is_narrowing:
            self._is_narrowing, self._narrowing = False, self._narrowing / 3
        else:
            self._is_narrowing = self._narrowing > LEAST_NARROWING
            failed = math.copysign(np.abs(tried - self.best.log_scales).max(initial=0.0), self._reach)
            self._reach, self._other_reach = self._other_reach, failed / 3
        ratio = self._reach / np.abs(self._update).max(initial=1e-300)
        move = self._update * np.where(objective.problem.of_priors, min(ratio, 1), min(abs(ratio), 1))
        self._is_narrowing |= bool(np.abs(move).max(initial=0.0) < LEAST_NARROWING < self._narrowing)
        if self._is_narrowing:
            # A fit with fewer nodes leaves more noise.
            noise = objective.problem.likelihood.scales_target / 2
            move = self._narrowing * np.where(objective.problem.of_priors, -1, noise)
        objective.log_scales = self.best.log_scales + move
        return float(np.abs(move).max(initial=0.0))

    def finish(self) -> Point:
        """Return the objective to the best point's learned values."""
        self.objective.log_scales = self.best.log_scales
        return self.best
