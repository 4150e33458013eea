"""The gap: KL(posterior predictive ‖ MAP predictive) on each row, with its Monte Carlo error."""

from dataclasses import dataclass

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.jobs import run_jobs
from priorreg.likelihoods import Given
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

#: The most draws that the gap is computed from, and the fewest, which apply when there are very many rows.
MOST_DRAWS, LEAST_DRAWS, MOST_CELLS = 4000, 400, 4_000_000
#: A converged posterior's chains are cut into at least this many groups for the jackknife.
N_GROUPS = 16
PIECE_ROWS = 16


@dataclass(frozen=True, eq=False)
class Gaps:
    """For one pair of fits on some rows.

    Attributes:
        rows: Each row's gap, debiased, so a few may be slightly negative.
        error: The Monte Carlo error of their mean.
        chains: The mean gap of each chain on its own.
        shifts: Each row's move of the mean in the posterior's predictive sds, or rms change in probability.
        width_ratios: Each row's ratio of predictive sds, posterior over MAP; None for classes.
    """

    rows: Array
    error: float
    chains: Array
    shifts: Array
    width_ratios: Array | None


def _divergence(masses: Array, log_reference: Array) -> Array:
    """KL of the masses, normalised over the last axis, from a reference with these log masses."""
    p = masses / masses.sum(axis=-1, keepdims=True)
    return (p * (np.log(np.maximum(p, 1e-300)) - log_reference)).sum(axis=-1)


def _groups(posterior: Posterior, n_rows: int) -> Array:
    """Indices into the flat draws, shape (chain, group, draw). Chains that disagree are not cut up."""
    n_chains, n_draws = posterior.n_chains, posterior.n_draws
    whole = posterior.diagnostics.status != "converged" and n_chains > 1
    n_cuts = 1 if whole else min(-(-N_GROUPS // n_chains), n_draws)
    allowed = int(np.clip(MOST_CELLS // n_rows, LEAST_DRAWS, MOST_DRAWS))
    each = max(1, min(n_draws // n_cuts, allowed // (n_chains * n_cuts)))
    within = np.linspace(0, n_draws - 1, n_cuts * each).astype(int).reshape(n_cuts, each)
    return within + n_draws * np.arange(n_chains)[:, None, None]


def measure_gaps(
    fit: MapFit, posterior: Posterior, features: Array | Dataset, n_jobs: int | None = -1, recentred: bool = False
) -> Gaps:
    """The gaps between two fits that share a scaling, on rows or on features in their own units.

    If `recentred`, each chain's outputs are moved to the point fit's, which leaves only their spread.
    """
    likelihood, design = posterior.model.likelihood, posterior.design
    rows = features if isinstance(features, Dataset) else design.encoded(features)
    index = _groups(posterior, rows.n_rows)
    n_chains, n_groups = len(index), index.shape[0] * index.shape[1]

    def piece(some: Dataset) -> Array:
        """Lines by row: shift, width ratio, pooled gap, each chain's gap, the gap without each group."""
        (outputs, scales, exposure), (modes, scale, _) = posterior.given(some, index.ravel()), fit.given(some)
        if recentred:
            by_chain = outputs.reshape(n_chains, -1, *outputs.shape[1:])
            outputs = (by_chain - by_chain.mean(axis=1, keepdims=True) + modes).reshape(outputs.shape)
        results = []
        for start in range(0, some.n_rows, PIECE_ROWS):
            few = slice(start, start + PIECE_ROWS)
            mixture = Given(outputs[:, few], scales, None if exposure is None else exposure[few])
            point = Given(modes[0, few], scale[0], mixture.exposure)
            grouped = (values.reshape(n_groups, -1, *values.shape[1:]) for values in mixture[:2])
            masses, log_reference = likelihood.masses(Given(*grouped, mixture.exposure), point)  # type: ignore[call-arg]
            parts = likelihood.shift_and_widening(mixture, point)
            total = masses.sum(axis=0, keepdims=True)
            chains = masses.reshape(n_chains, -1, *masses.shape[1:]).sum(axis=1)
            without = np.maximum(total - masses, 0) if n_groups > 1 else total
            results.append(np.vstack([parts, _divergence(np.vstack([total, chains, without]), log_reference)]))
        return np.hstack(results)

    pieces = ((rows.take(slice(start, start + 128)),) for start in range(0, rows.n_rows, 128))
    lines = np.hstack(run_jobs(piece, pieces, n_jobs, local=True))
    (shifts, ratios, pooled), chains, without = lines[:3], lines[3 : 3 + n_chains], lines[3 + n_chains :]
    return Gaps(
        rows=n_groups * pooled - (n_groups - 1) * without.mean(axis=0),
        error=float(np.sqrt((n_groups - 1) * without.mean(axis=1).var())) if n_groups > 1 else np.inf,
        chains=chains.mean(axis=1),
        shifts=shifts,
        width_ratios=None if design.classes is not None else ratios,
    )
