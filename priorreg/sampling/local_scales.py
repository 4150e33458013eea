"""A compiled sweep over terms that each have a learned scale of their own.

Each scale takes Metropolis steps with its term integrated out, and the term is then drawn afresh. Drawing the scale
given its term would move it by a small factor at a time, when a term that enters the fit needs a thousandfold.
"""

import math
from typing import Any

import numpy as np
from numba import types

from priorreg.arrays import Array
from priorreg.kernel.compiling import compiled, helper
from priorreg.kernel.records import Record, record_type
from priorreg.kernel.simd import at, doubles, integers, record

SWEEP = record_type(
    "n_terms n_rows terms columns squares residuals theta precisions slab log_scales densities proposals normals "
    "uniforms",
    "noise_precision",
)
#: A term whose squared z-score is above this also tries so many scales, between its prior's and the data's.
NOTABLE, N_JUMPS = 4.0, 4
#: Those tries reach this much further at each end, in the logarithm.
MARGIN = 2.5


@helper
def _log_marginal(precision: float, information: float, potential: float) -> float:
    return 0.5 * (potential * potential / (precision + information) - math.log1p(information / precision))


@helper
def _log_prior(density: Any, log_scale: float) -> float:
    """As `LogScaleDensity.log_density`."""
    d = log_scale - density[0]
    square = math.exp(2 * d)
    return density[1] * d - density[2] * square - density[3] * math.log1p(square) - density[4] * d * d


def _sweep(address: int) -> float:
    job = record(address, SWEEP)
    residuals, theta, log_scales = doubles(job.residuals), doubles(job.theta), doubles(job.log_scales)
    for k in range(job.n_terms):
        term = integers(job.terms)[k]
        column, uniforms = at(doubles(job.columns), term * job.n_rows), at(doubles(job.uniforms), k * (2 * N_JUMPS + 1))
        information, potential = doubles(job.squares)[term] * job.noise_precision, 0.0
        for row in range(job.n_rows):
            potential += column[row] * residuals[row]
        potential = potential * job.noise_precision + information * theta[term]
        slab, t, tried = doubles(job.slab)[term], log_scales[k], doubles(job.proposals)[k]
        unit = doubles(job.precisions)[term] * math.exp(2 * t)
        fit = _log_marginal(doubles(job.precisions)[term] + slab, information, potential)
        new_fit = _log_marginal(unit * math.exp(-2 * tried) + slab, information, potential)
        if new_fit >= fit or uniforms[0] < math.exp(new_fit - fit):
            t, fit = tried, new_fit
        if potential * potential > NOTABLE * information > 0:
            density = at(doubles(job.densities), 5 * k)
            wanted = 0.5 * math.log(unit * (potential / information) ** 2)
            low, high = min(density[0], wanted) - MARGIN, max(density[0], wanted) + MARGIN
            for jump in range(N_JUMPS if low < t < high else 0):
                tried = low + (high - low) * uniforms[2 * jump + 1]
                new_fit = _log_marginal(unit * math.exp(-2 * tried) + slab, information, potential)
                gain = new_fit - fit + _log_prior(density, tried) - _log_prior(density, t)
                if math.log(uniforms[2 * jump + 2]) < gain:
                    t, fit = tried, new_fit
        precision = unit * math.exp(-2 * t) + slab + information
        move = (potential + doubles(job.normals)[k] * math.sqrt(precision)) / precision - theta[term]
        for row in range(job.n_rows):
            residuals[row] -= move * column[row]
        theta[term] += move
        log_scales[k] = t
    return 0.0


class LocalScales:
    """The `terms` among `columns`, shape (term, row), whose sds go as `values`, which are learned arrays."""

    def __init__(self, columns: Array, slab: Array, terms: Array, values: list[Any], densities: Array) -> None:
        self.terms, self.values, self.squares = terms, values, np.einsum("tr,tr->t", columns, columns)
        self.places = np.concatenate([value.index.ravel() for value in values])
        self._fixed = {"n_terms": len(terms), "n_rows": columns.shape[1], "terms": terms, "columns": columns}
        self._fixed |= {"squares": self.squares, "slab": slab, "densities": densities[self.places]}

    def sweep(
        self, theta: Array, log_scales: Array, residuals: Array, precisions: Array, sd: float, rng: np.random.Generator
    ) -> None:
        """Move `theta`, `log_scales` and `residuals` in place. `precisions` leave out the slab's."""
        own, size = log_scales[self.places], len(self.terms)
        job = Record(
            SWEEP,
            **self._fixed,
            residuals=residuals,
            theta=theta,
            precisions=precisions,
            log_scales=own,
            proposals=np.log(np.concatenate([value.prior.draw(rng, (value.index.size,)) for value in self.values])),
            normals=rng.standard_normal(size),
            uniforms=rng.random(size * (2 * N_JUMPS + 1)),
            noise_precision=sd**-2,
        )
        compiled(_sweep, types.float64(types.intp)).ctypes(job.address)
        log_scales[self.places] = own
