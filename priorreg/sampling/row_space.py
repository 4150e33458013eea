"""Wide least squares under Gaussian priors, cut down to the directions that the rows can see."""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.model.propriety import anchors


class RowSpace:
    """`inputs`, `precision` and `tied` describe a problem with the same posterior for what the rows determine.

    Where the terms with tied priors, or those with fixed ones, outnumber the rows, they are rotated into as many as
    there are rows. Their other directions keep their prior.
    """

    def __init__(self, problem: Problem) -> None:
        inputs, precision = problem.r_factor[:, :-1], 2 * problem.unit_penalty.a + anchors(problem)
        self._kept, self._rotations, reduced = np.ones(len(precision), bool), [], []
        for is_tied in (False, True):
            terms = (problem.tied == is_tied) & (precision > 0)
            if terms.sum() > 2 * len(inputs):
                sds = precision[terms] ** -0.5
                basis, root = np.linalg.qr((inputs[:, terms] * sds).T)
                self._rotations.append((terms, sds, basis, is_tied))
                self._kept &= ~terms
                reduced.append(root.T)
        self.inputs = np.hstack([inputs[:, self._kept], *reduced])
        self.precision = np.append(precision[self._kept], np.ones(len(inputs) * len(reduced)))
        self.tied = np.append(problem.tied[self._kept], np.repeat([each[-1] for each in self._rotations], len(inputs)))
        self.tied = self.tied.astype(bool)

    def expand(self, draws: Array, sd: Array, rngs: list[np.random.Generator]) -> Array:
        """All parameters from draws of these, shape (chain, draw, term), at noise sds that broadcast to them."""
        if not self._rotations:
            return draws
        whole, start = np.empty((*draws.shape[:2], len(self._kept))), int(self._kept.sum())
        whole[..., self._kept] = draws[..., :start]
        for terms, sds, basis, is_tied in self._rotations:
            seen, start = draws[..., start : start + basis.shape[1]], start + basis.shape[1]
            for chain, rng in enumerate(rngs):
                free = rng.standard_normal((draws.shape[1], len(sds))) * (sd[chain % len(sd)] if is_tied else 1.0)
                whole[chain][:, terms] = (free + (seen[chain] - free @ basis) @ basis.T) * sds
        return whole
