"""The evidence for a linear model whose terms have local scales under one global scale.

The joint peak over thousands of local scales holds no mass: it has the global scale so wide that idle terms absorb
the noise. So each local scale is integrated out on a grid, given what the rows and the other terms say of its own
terms. The global scale maximises the result, and a local scale is set to give its terms their expected shrinkage.
"""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.layout import Block
from priorreg.model.problem import Problem
from priorreg.training.evidence import Evidence

#: The logarithms of the local scales that are summed over.
GRID = np.arange(-7, 18, 0.5)
#: The share of each proposed move that is taken, and the longest that is proposed, in the logarithm.
DAMPING, LONGEST_MOVE = 0.6, 1.0
#: The choice of local scales is taken to use at most this share of the residuals' degrees of freedom.
MOST_SPENT = 0.75


def pooled_blocks(problem: Problem) -> list[Block]:
    """Those of a linear model with a global scale and local ones."""
    return [block for block in problem.blocks.values() if problem.design.is_linear and len(block.scales) == 2]


def _targets(block: Block, log_scale: float, information: Array, potential: Array) -> tuple[float, Array, float]:
    """The logarithms of the global scale and of its product with each local one, and the degrees of freedom spent
    on choosing those.

    Without its own prior, a term's log density is potential·θ - information·θ²/2.
    """
    from scipy.optimize import minimize_scalar

    overall, local = (value.prior.log_scale_density() for value in block.scales)
    slab, log_widths = block.prior.slab_precision, log_scale + GRID
    precisions = np.exp(-2 * log_widths) + slab
    fits = sum(
        own_potential[:, None] ** 2 / (precisions + own[:, None]) - np.log1p(own[:, None] / precisions)
        for own, own_potential in zip(information.T, potential.T, strict=True)
    )
    likelihoods = np.exp((fits - np.max(fits, axis=1, keepdims=True)) / 2)

    def masses(log_scale: float) -> Array:
        weights = np.exp(local.log_density(log_widths - log_scale))
        return weights / weights.sum()

    log_scale = minimize_scalar(
        lambda t: -np.log(likelihoods @ masses(t)).sum() - overall.log_density(t),
        bounds=(log_scale - LONGEST_MOVE, log_scale + LONGEST_MOVE),
    ).x
    variances = 1 / (precisions + information.mean(axis=1, keepdims=True))
    weights = likelihoods * masses(log_scale)
    weights *= variances / weights.sum(axis=1, keepdims=True)
    expected = weights.sum(axis=1)
    freedom = (information * potential**2).sum(axis=1) @ ((weights * variances).sum(axis=1) - expected**2)
    return log_scale, -np.log(weights @ (precisions - slab) / expected) / 2, float(freedom)


def update_pooled(evidence: Evidence, theta: Array) -> float:
    """Move the objective's learned values one step, and return the longest move of a logarithm."""
    objective, before = evidence.objective, evidence.objective.log_scales
    evidence.update(theta, objective.curvature(theta))
    information, potential = evidence.cavities()
    moves = DAMPING * np.clip(objective.log_scales - before, -LONGEST_MOVE, LONGEST_MOVE)
    problem, spent = evidence.problem, 0.0
    for block in pooled_blocks(problem):
        overall, local = (value.index.ravel() for value in block.scales)
        said = information[block.index], potential[block.index]
        log_scale, log_widths, freedom = _targets(block, before[overall].item(), *said)
        spent += freedom / problem.n_observed
        moves[overall] = DAMPING * (log_scale - before[overall])
        of_widths = np.clip(log_widths - before[overall] - before[local], -LONGEST_MOVE, LONGEST_MOVE)
        moves[local] = DAMPING * of_widths - moves[overall]
    if problem.own_scale and problem.likelihood.scales_target:  # or else terms would be recruited to fit the noise
        moves[problem.own_scale.index] -= DAMPING * np.log1p(-min(spent, MOST_SPENT)) / 2
    objective.log_scales = before + moves
    return float(np.abs(moves).max())
