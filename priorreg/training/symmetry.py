"""How many copies of a mode a network has, since hidden nodes can swap places (MacKay, 1992).

The evidence counts them all. Counting one would favour fits that use few nodes, by several nats a node.
"""

import math

import numpy as np
from scipy import special

from priorreg.arrays import Array
from priorreg.functions.activations import ACTIVATIONS, Shape
from priorreg.model.problem import Problem


def log_copies(problem: Problem, standardised: Array) -> float:
    """For parameters in units of their marginal posterior sds.

    A hidden layer of H nodes has H! orders, and 2^H signs if its activation is S-shaped and no direction is imposed.
    Swapping twins, or changing a dead node's sign, gives no new mode. Nodes at a distance d count as twins by
    exp(-d²/4), which is the Bhattacharyya overlap of the mode's Gaussian with that of the swap.
    """
    design, total = problem.design, 0.0
    weights, biases = design.unpack(standardised)
    has_signs = ACTIVATIONS[design.function.activation].shape is Shape.LOGISTIC and not problem.model.monotone
    for into, bias, out in zip(weights[:-1], biases, weights[1:], strict=False):
        nodes = np.vstack([into, bias, out.T])
        products = nodes.T @ nodes / 2
        squares = (np.diag(products) + np.diag(products)[:, None]) / 2
        likeness = np.exp(np.minimum(products - squares, 0)) + has_signs * np.exp(np.minimum(-products - squares, 0))
        n_twins = likeness.sum(axis=1) / np.diag(likeness)
        total += math.lgamma(len(out) + 1) - (special.gammaln(n_twins + 1) / n_twins).sum()
        total += np.log((1 + has_signs) / np.diag(likeness)).sum()
    return float(total)
