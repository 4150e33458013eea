"""The modes of one table along a row of priors, each search starting from the mode before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.row_errors import error_pieces
from priorreg.data.splits import Split
from priorreg.jobs import child_seed
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.model.propriety import separating_terms
from priorreg.priors import Penalty
from priorreg.results.map_fit import MapFit
from priorreg.studies.squares_path import squares_path
from priorreg.training.assess import TOLERANCE
from priorreg.training.linear import linear_mode, newton_descent, refine
from priorreg.training.objective import Objective
from priorreg.training.search import find_mode
from priorreg.training.starts import plain_start

#: The standard errors of a long table are estimated from about this many of its rows.
KEPT_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Path:
    """Parameters (value, parameter), and whether each is a mode. A search also gives `fits`. On a fold it has
    the summed held-out error at each value, and the errors (value, row) of some or all of those rows.
    """

    parameters: Array
    converged: Array
    fits: tuple[MapFit, ...] | None = None
    total: Array | None = None
    errors: Array | None = None


@dataclass(frozen=True, eq=False)
class Walk:
    """The models to fit, the order to fit them in, and how hard to search. `penalties` allow `squares_path`."""

    models: Sequence[Model]
    order: Array
    starts: int | None
    budget: float
    penalties: Penalty | None

    def _least_squares(self, rows: Problem, penalties: Penalty) -> Path:
        parameters, trusted = squares_path(rows, penalties, self.order)
        for index in np.flatnonzero(~trusted).tolist():
            problem = rows.with_priors(self.models[index])
            objective = Objective(problem, problem.typical_log_scales)
            parameters[index] = refine(objective, linear_mode(objective, parameters[index]))
            trusted[index] = objective.newton(parameters[index], objective.curvature(parameters[index]))[1] <= TOLERANCE
        return Path(parameters + 0.0, trusted)

    def _modes(self, rows: Problem, seed: int) -> Path:
        found: dict[int, MapFit] = {}
        last = None
        for index in self.order.tolist():
            problem = rows.with_priors(self.models[index])
            start = None if last is None else np.clip(last, problem.unit_penalty.low, problem.unit_penalty.high)
            found[index] = find_mode(
                problem, child_seed(seed, index), starts=self.starts, start=start, budget=self.budget, n_jobs=1
            )
            last = found[index].parameters
        fits = tuple(found[index] for index in range(len(found)))
        return Path(np.array([fit.parameters for fit in fits]), np.array([fit.converged for fit in fits]), fits)

    def _bare_modes(self, rows: Problem) -> Path | None:
        """Of a linear model, without the evidence and all else that a fold has no use for.

        It is None if they depend on learned values, or if Newton's method alone cannot vouch for them.
        """
        parameters, converged = np.empty((len(self.models), rows.n_parameters)), np.empty(len(self.models), bool)
        theta = plain_start(rows)
        for index in self.order.tolist():
            problem = rows.with_priors(self.models[index])
            objective = Objective(problem, problem.typical_log_scales)
            if problem.n_scales or objective.has_kinks or problem.likelihood.has_spikes or separating_terms(problem):
                return None
            start = np.clip(theta, problem.unit_penalty.low, problem.unit_penalty.high)
            theta, curvature = newton_descent(objective, start)
            parameters[index], converged[index] = theta, objective.newton(theta, curvature)[1] <= TOLERANCE
        return Path(parameters + 0.0, converged)

    def __call__(self, problem: Problem, split: Split, seed: int) -> Path:
        """A fold has its own warm starts, so nothing of its held-out targets reaches it."""
        path, test = None, split.test
        if self.penalties is not None:
            path = self._least_squares(problem, self.penalties)
        elif test is not None and problem.design.is_linear and problem.closed_form:
            path = self._bare_modes(problem)
        path = path or self._modes(problem, seed)
        if test is None:
            return path
        total, kept, stride = np.zeros(len(self.models)), [], -(-split.table.n_rows // KEPT_ROWS)
        if test.units is not None:  # a sample of rows would say too little of the errors between groups
            stride = 1
        for piece in error_pieces(problem.design, problem.likelihood, path.parameters, test.rows, split.table):
            total += piece.sum(axis=1)
            kept.append(piece[:, ::stride].copy())
        return Path(path.parameters, path.converged, None, total, np.hstack(kept))
