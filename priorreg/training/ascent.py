"""The outer loop over learned values, for linear models, networks and gradient descent alike.

MacKay's update proposes each step, and the step is kept only if the score rises. The update ignores that the
curvature moves with the mode, so unchecked it can narrow one layer and widen the next without end, into a fit that
is ever more overfitted and has ever less evidence. So after a step fails, the priors' scales try the other way.
"""

import math
from typing import NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.training.evidence import Evidence


class Point(NamedTuple):
    """Parameters at some learned values, and their score in nats."""

    theta: Array
    log_scales: Array
    score: float = -math.inf


class Ascent:
    """A trust-region ascent of the evidence times the priors of the learned values. It keeps the `best` point."""

    def __init__(self, evidence: Evidence, theta: Array) -> None:
        self.evidence, self.objective = evidence, evidence.objective
        self.best = Point(theta, self.objective.log_scales)
        self._update = np.zeros(len(self.best.log_scales))
        # How far a logarithm may move: in the direction that is being tried, and in the other. Minus is backwards.
        self._reach, self._other_reach = 0.5, -0.5

    def step(self, theta: Array) -> float:
        """Score the mode at the objective's learned values, and set the next to try. Returns their longest move."""
        objective, tried = self.objective, self.objective.log_scales
        self.evidence.update(theta, objective.curvature(theta))
        if self.evidence.score > self.best.score:
            self.best, self._update = Point(theta.copy(), tried, self.evidence.score), objective.log_scales - tried
            self._reach *= 2 if 0 < self._reach < 2 else 1
        else:
            failed = math.copysign(np.abs(tried - self.best.log_scales).max(initial=0.0), self._reach)
            self._reach, self._other_reach = self._other_reach, failed / 3
        ratio = self._reach / np.abs(self._update).max(initial=1e-300)
        move = self._update * np.where(objective.problem.of_priors, min(ratio, 1), min(abs(ratio), 1))
        objective.log_scales = self.best.log_scales + move
        return float(np.abs(move).max(initial=0.0))

    def finish(self) -> Point:
        """Return the objective to the best point's learned values."""
        self.objective.log_scales = self.best.log_scales
        return self.best
