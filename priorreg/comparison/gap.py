"""The gap: KL(posterior predictive ‖ MAP predictive) on each row, with its Monte Carlo error."""

from dataclasses import dataclass

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import run_jobs
from priorreg.model.likelihoods import Categorical, Loss, Noise
from priorreg.results.fitted import outputs_of
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

#: The most draws that the gap is computed from, and the fewest, which apply when there are very many rows.
MOST_DRAWS, LEAST_DRAWS, MOST_CELLS = 4000, 400, 4_000_000
#: A converged posterior's chains are cut into at least this many groups for the jackknife.
N_GROUPS = 16
#: Each row's densities are integrated over this many points, which thin out into the tails.
N_NODES = 64
#: This many do as well where Gaussian draws overlap so much that their mixture is nearly one Gaussian.
FEW_NODES = 20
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


def _discretise(noise: Noise, means: Array, sds: Array, mean: Array, sd: Array) -> tuple[Array, Array]:
    """Masses (group, row, node) of mixtures given as (group, draw, row), and the point fit's log masses."""
    low, centre, high = np.quantile(means, [0.16, 0.5, 0.84], axis=(0, 1))
    spread = (high - low) / 2
    # Draws far sharper than their spread would fall between nodes; this adds at most 1% to the variance.
    sds = np.maximum(sds, 0.1 * spread)
    core = np.hypot(spread, np.quantile(sds, 0.25, axis=(0, 1)))
    reach = (np.abs(means - centre) - noise.quantile(1e-7) * sds).max(axis=(0, 1))
    is_plain = noise.loss in (Loss.SQUARED, Loss.VARYING) and (reach < 9 * np.minimum(sds.min(axis=(0, 1)), sd)).all()
    steps = np.arcsinh(reach / core)[:, None] * np.linspace(-1, 1, FEW_NODES if is_plain else N_NODES)
    nodes = core[:, None] * np.sinh(steps)
    widths = core[:, None] * np.cosh(steps) * (steps[:, 1:2] - steps[:, :1])

    inverse = (1 / sds).astype(np.float32)[..., None]
    z = (nodes / core[:, None]).astype(np.float32) - ((means - centre) / core).astype(np.float32)[..., None]
    z *= inverse * core[:, None].astype(np.float32)
    masses = (np.exp(np.maximum(noise.log_pdf(z), -60)) * inverse).mean(axis=1, dtype=float) * widths

    log_reference = noise.log_pdf((nodes + (centre - mean)[:, None]) / sd[:, None]) + np.log(widths / sd[:, None])
    total = np.exp(log_reference).sum(axis=1, keepdims=True)
    # Where the nodes resolve the point fit too, normalising it cancels the error of the quadrature.
    return masses, log_reference - np.log(np.where(np.abs(total - 1) < 0.02, total, 1))


def _groups(posterior: Posterior, n_rows: int) -> Array:
    """Indices into the flat draws, shape (chain, group, draw). Chains that disagree are not cut up."""
    n_chains, n_draws = posterior.n_chains, posterior.n_draws
    whole = posterior.diagnostics.status != "converged" and n_chains > 1
    n_cuts = 1 if whole else min(-(-N_GROUPS // n_chains), n_draws)
    allowed = int(np.clip(MOST_CELLS // n_rows, LEAST_DRAWS, MOST_DRAWS))
    each = max(1, min(n_draws // n_cuts, allowed // (n_chains * n_cuts)))
    within = np.linspace(0, n_draws - 1, n_cuts * each).astype(int).reshape(n_cuts, each)
    return within + n_draws * np.arange(n_chains)[:, None, None]


def measure_gaps(fit: MapFit, posterior: Posterior, features: Array, n_jobs: int | None = -1) -> Gaps:
    """The gaps between two fits that share a scaling, on features in their own units."""
    likelihood, design = posterior.model.likelihood, posterior.design
    index = _groups(posterior, len(features))
    n_chains, n_groups = len(index), index.shape[0] * index.shape[1]
    draws, noise_sds = posterior.flat_draws[index.ravel()], posterior.scaled_sds[index.ravel()]

    def masses_of(outputs: Array, point: Array) -> tuple[Array, Array, Array]:
        """The masses of each group, the point fit's log masses, and the two readable parts of the gap."""
        if isinstance(likelihood, Categorical):
            masses = np.exp(likelihood.log_probabilities(outputs))
            masses = masses.reshape(n_groups, -1, *masses.shape[1:]).mean(axis=1)
            log_reference = likelihood.log_probabilities(point)
            shifts = np.sqrt(np.square(masses.mean(axis=0) - np.exp(log_reference)).mean(axis=1))
            return masses, log_reference, np.stack([shifts, np.ones(len(shifts))])
        assert isinstance(likelihood, Noise)
        means = outputs[..., 0]
        sds = np.broadcast_to(likelihood.row_sd(outputs, noise_sds), means.shape)
        sd = np.broadcast_to(likelihood.row_sd(point, fit.scaled_sds[0]), len(point))
        width = np.sqrt(means.var(axis=0) + np.square(sds).mean(axis=0))
        grouped = (values.reshape(n_groups, -1, len(point)) for values in (means, sds))
        masses, log_reference = _discretise(likelihood, *grouped, point[:, 0], sd)  # type: ignore[call-arg]
        return masses, log_reference, np.stack([np.abs(means.mean(axis=0) - point[:, 0]) / width, width / sd])

    def piece(some: Array) -> Array:
        """Lines by row: shift, width ratio, pooled gap, each chain's gap, the gap without each group."""
        outputs = outputs_of(design, draws, design.scaler.inputs(some))
        point = fit.design.outputs(fit.parameters, fit.design.scaler.inputs(some))
        results = []
        for start in range(0, len(some), PIECE_ROWS):
            rows = slice(start, start + PIECE_ROWS)
            masses, log_reference, parts = masses_of(outputs[:, rows], point[rows])
            total = masses.sum(axis=0, keepdims=True)
            chains = masses.reshape(n_chains, -1, *masses.shape[1:]).sum(axis=1)
            without = np.maximum(total - masses, 0) if n_groups > 1 else total
            results.append(np.vstack([parts, _divergence(np.vstack([total, chains, without]), log_reference)]))
        return np.hstack(results)

    pieces = ((features[start : start + 128],) for start in range(0, len(features), 128))
    lines = np.hstack(run_jobs(piece, pieces, n_jobs, local=True))
    (shifts, ratios, pooled), chains, without = lines[:3], lines[3 : 3 + n_chains], lines[3 + n_chains :]
    return Gaps(
        rows=n_groups * pooled - (n_groups - 1) * without.mean(axis=0),
        error=float(np.sqrt((n_groups - 1) * without.mean(axis=1).var())) if n_groups > 1 else np.inf,
        chains=chains.mean(axis=1),
        shifts=shifts,
        width_ratios=None if design.classes is not None else ratios,
    )
