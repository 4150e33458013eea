"""The distribution function of many mixtures, from a table of that of their standardised components."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numba import types

from priorreg.arrays import Array
from priorreg.kernel.compiling import compiled
from priorreg.kernel.records import Record, record_type
from priorreg.kernel.simd import at, doubles, record

JOB = record_type("table n_draws n_rows points centres inverses row_step draw_step masses densities")
#: The table is even in z / (1 + |z|), with this many steps to each side. Lines between them miss by about 1e-7.
N_STEPS = 2048


def _add_components(address: int) -> float:
    job = record(address, JOB)
    table, points, masses, densities = (
        doubles(job.table),
        doubles(job.points),
        doubles(job.masses),
        doubles(job.densities),
    )
    for draw in range(job.n_draws):
        centres, inverses = at(doubles(job.centres), draw * job.n_rows), at(doubles(job.inverses), draw * job.draw_step)
        for row in range(job.n_rows):
            inverse = inverses[row * job.row_step]
            z = (points[row] - centres[row]) * inverse
            squeeze = 1 / (1 + abs(z))
            place = N_STEPS * (1 + z * squeeze)
            step = int(place) if place > 0 else 0  # which a NaN is not
            rise = table[step + 1] - table[step]
            masses[row] += table[step] + (place - step) * rise
            densities[row] += rise * squeeze * squeeze * inverse
    return 0.0


class _Tabulated:
    def __init__(self, standard_cdf: Callable[[Array], Array]) -> None:
        inner = np.linspace(-1, 1, 2 * N_STEPS + 1)[1:-1]
        self.table = np.r_[0, standard_cdf(inner / (1 - np.abs(inner))), 1, 1]

    def __call__(self, points: Array, centres: Array, inverse_sds: Array) -> tuple[Array, Array]:
        (n_draws, n_rows), (masses, densities) = centres.shape, np.zeros((2, len(points)))
        inverses = np.broadcast_to(inverse_sds, (n_draws, inverse_sds.shape[1]))
        job = Record(JOB, table=self.table, n_draws=n_draws, n_rows=n_rows, points=points, centres=centres)
        job.set(inverses=inverses, row_step=inverses.shape[1] > 1, draw_step=inverses.shape[1])
        job.set(masses=masses, densities=densities)
        compiled(_add_components, types.float64(types.intp)).ctypes(job.address)
        return masses / n_draws, densities * N_STEPS / n_draws


#: Given a noise's `standard_cdf`, a stand-in for its `mixture_cdf`.
tabulated = lru_cache(1)(_Tabulated)
