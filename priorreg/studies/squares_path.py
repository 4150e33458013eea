"""Least-squares modes along a row of penalty strengths or bounds, from one Gram matrix or its factor."""

from collections.abc import Sequence

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.model.problem import Problem
from priorreg.priors import Penalty
from priorreg.priors.groups import GroupPenalty
from priorreg.training.curvature import Curvature

#: Beyond this condition number the normal equations lose digits that the general solver keeps.
CONDITION = 1e7
#: Descent counts in this share of a nat. A point is a mode when no coordinate could gain `NEGLIGIBLE` such units.
UNIT, NEGLIGIBLE = 1e-4, 1e-12


def penalties_in_loss_units(problems: Sequence[Problem]) -> Penalty | None:
    """What is added to the summed squared error, shape (value, parameter), if that is the same on any rows."""
    if not problems[0].is_least_squares:
        return None
    scaled = []
    for problem in problems:
        if not problem.closed_form or problem.learns_prior_scales:
            return None
        penalty, unit = problem.unit_penalty, problem.loss_per_nat(np.zeros(1))
        if any(
            not block.prior.is_strength and (penalty.a + penalty.b)[block.index].any()
            for block in problem.blocks.values()
        ):
            return None
        scaled.append(penalty._replace(a=penalty.a * unit, b=penalty.b * unit))
    return GroupPenalty.of(Penalty(*np.swapaxes(scaled, 0, 1)), scaled[-1].groups or scaled[0].groups)


def _ridge(gram: Array, moments: Array, a: Array) -> tuple[Array, Array]:
    """Proportional penalties share one basis in which they and the Gram matrix are diagonal."""
    from scipy import linalg

    pattern = a[a.sum(axis=1).argmax()]
    pattern = pattern * np.trace(gram) / (pattern.sum() or 1.0)
    multiples = a.sum(axis=1) / (pattern.sum() or 1.0)
    try:
        spectrum, basis = linalg.eigh(gram, gram + np.diag(pattern), check_finite=False)
    except linalg.LinAlgError:
        return np.zeros(a.shape), np.zeros(len(a), bool)
    precision = np.maximum(spectrum + multiples[:, None] * (1 - spectrum), 1e-100)
    inflation = (np.square(basis).sum(axis=1) * np.diag(gram)).max() / precision.min(axis=1)
    proportional = np.isclose(a, multiples[:, None] * pattern, rtol=1e-12, atol=0).all(axis=1)
    trusted = proportional & (inflation < CONDITION) & (multiples < CONDITION)
    return np.where(trusted[:, None], moments @ basis / precision @ basis.T, 0.0), trusted


def _descend(curvature: Curvature, moments: Array, scaled: Penalty, order: Array) -> tuple[Array, Array]:
    from priorreg.kernel.descent import coordinate_descent

    matrix, is_low_rank, bounds = curvature.matrix, curvature.is_low_rank, curvature.bounds(scaled.groups)
    sweeps = int(np.clip(2e7 / matrix.size * (10 if is_low_rank else 1), 50, 2000))
    found, theta = np.empty(scaled.a.shape), np.zeros(len(moments))
    for index in order.tolist():
        stop_if_abandoned()
        penalty = GroupPenalty.of(Penalty(*(part[index] for part in scaled)), scaled.groups)
        theta = np.minimum(np.maximum(theta, penalty.low), penalty.high)
        slope = curvature.times(theta) - moments
        theta = found[index] = coordinate_descent(matrix, slope, penalty, theta, sweeps, bounds, is_low_rank)
    least = scaled.least_subgradient(found, (found @ matrix @ matrix.T if is_low_rank else found @ matrix) - moments)
    return found, (least**2 <= NEGLIGIBLE * (curvature.diagonal + 2 * scaled.a)).all(axis=1)


def squares_path(problem: Problem, penalties: Penalty, order: Array) -> tuple[Array, Array]:
    """Parameters (value, parameter), and which of them are modes to full precision; the rest are starts."""
    inputs, target = problem.r_factor[:, :-1], problem.r_factor[:, -1]
    variance = UNIT * max(target[-1] ** 2, 1e-4 * (target @ target)) / problem.n_rows
    curvature, moments = Curvature.of_factor(inputs.T / np.sqrt(variance)), target @ inputs / variance
    scaled = penalties._replace(a=penalties.a / (2 * variance), b=penalties.b / (2 * variance))
    if not scaled.is_gaussian:
        found, trusted = _descend(curvature, moments, scaled, order)
        return found, trusted & (scaled.a + scaled.b + np.isfinite(scaled.high - scaled.low)).any(axis=1)
    if curvature.is_low_rank:  # each value is then solved for through the rows
        return np.zeros(scaled.a.shape), np.zeros(len(scaled.a), bool)
    return _ridge(curvature.matrix, moments, 2 * scaled.a)
