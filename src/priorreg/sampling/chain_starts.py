"""Where chains begin: each in a good basin that it found for itself."""

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import child_seed
from priorreg.kernel.cost import gradient_work
from priorreg.model.problem import Problem
from priorreg.training.basins import explore
from priorreg.training.evidence import Evidence
from priorreg.training.landscape import Landscape
from priorreg.training.polish import learn_scales
from priorreg.training.starts import plain_start, random_start, start_width

#: A network's chain begins at the best of up to this many short descents, if this much work allows.
MOST_DESCENTS, DESCENT_WORK = 8, 0.03


def inside(problem: Problem, theta: Array, margin: Array) -> Array:
    """Parameters moved at least a margin, or a tenth of the interval, from their bounds."""
    low, high = problem.unit_form.low, problem.unit_form.high
    margin = np.minimum(margin, (high - low) / 10)
    return np.clip(theta, low + margin, high - margin)


def linear_centre(problem: Problem) -> tuple[Landscape, Array]:
    """A rough mode of a linear model, and its landscape at the learned values found."""
    landscape = Landscape(problem, problem.typical_log_scales)
    if landscape.has_kinks:
        landscape.round_corners(0.1)
    return landscape, learn_scales(Evidence(landscape), plain_start(problem), 12 if problem.scales else 1, [])


def network_start(problem: Problem, seed: int, chain: int) -> tuple[Array, Array]:
    """Parameters and log scales. Chains share nothing, so that their agreement is evidence."""
    n_descents = int(np.clip(DESCENT_WORK / (600 * gradient_work(problem, single=True)), 1, MOST_DESCENTS))
    rng = np.random.default_rng(child_seed(seed, chain))
    starts = [random_start(problem, rng, start_width(chain * n_descents + k)) for k in range(n_descents)]
    theta, log_scales, _ = max((explore(problem, theta, 3, 200) for theta in starts), key=lambda found: found[2])
    # A mode has dead nodes, whose weights would drag a learned scale towards zero.
    form = problem.form(log_scales, theta)
    width = 1 / np.sqrt(2 * form.a + form.b**2 + 1e-2)
    theta = np.where(np.abs(theta) < 0.01 * width, 0.1 * width * rng.standard_normal(len(theta)), theta)
    return inside(problem, theta, 0.01 * width), log_scales
