"""Whether the prior fights the data, and whether the evidence and the posterior agree on learned values."""

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.model.layout import Block
from priorreg.priors.signed import unsigned
from priorreg.results.diagnostics import Finding
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

#: A weight is far out when the prior gives values beyond it less than this chance, shared over its block.
TAIL_CHANCE = 0.002
#: Draws pile against a bound when most lie within this share of the interval, or of their own range, from it.
EDGE = 0.05
#: A fit's leading weights are the fewest that hold this share of its sum of squares.
LEADING_SHARE = 0.9
#: Of many learned values, up to this share may fall outside their 95% intervals without remark.
STRAY_SHARE = 0.1


def _far_out(block: Block, draws: Array) -> Array:
    """The chance of a tail is near exp(-energy) or less, for any prior between a Gaussian and a Laplace."""
    energy = block.prior.penalty(np.median(np.abs(draws), axis=0) * np.sign(np.median(draws, axis=0)))
    return energy > np.log(energy.size / TAIL_CHANCE)


def _piled(block: Block, draws: Array, mode: Array, linear: bool) -> Array:
    low, high = unsigned(block.prior).support  # a monotone fit is meant to rest on its bounds
    if np.isinf(high - low).any():  # against a single bound, draws fall away like an exponential
        distance = np.minimum(draws - low, high - draws)
        if not np.isfinite(distance).all() or not linear:
            return np.zeros(block.index.shape, bool)
        return ((mode == low) | (mode == high)) & (distance.std(axis=0) > 0.9 * distance.mean(axis=0))
    return (np.minimum(draws - low, high - draws) < EDGE * (high - low)).mean(axis=0) > 0.5


def _over_shrinks(fit: MapFit, draws: Array) -> list[Finding]:
    """A prior that zeroes most of the mode must be narrow, so its posterior spreads real effects over idle terms.

    The mode is shrunk already, so the sign is that the posterior rules out even the mode's leading weights.
    """
    mode, weights = fit.weights[0].ravel(), fit.design.unpack(draws)[0][0].reshape(len(draws), -1)
    if not fit.design.is_linear or 2 * len(mode) < fit.n_rows or not 0 < 2 * np.count_nonzero(mode) < len(mode):
        return []
    order = np.argsort(-np.abs(mode))
    leading = order[: 1 + np.searchsorted(np.cumsum(mode[order] ** 2), LEADING_SHARE * (mode @ mode))]
    beyond = np.abs(mode[leading]) > np.quantile(weights[:, leading] * np.sign(mode[leading]), 0.95, axis=0)
    if 2 * (mode[leading][beyond] ** 2).sum() < (mode[leading] ** 2).sum():
        return []
    message = (
        f"The posterior over-shrinks: for {beyond.sum()} of the penalised fit's {len(leading)} leading weights, its "
        f"whole 90% interval is nearer to zero, as this prior spreads effects over all {len(mode):,} terms."
    )
    advice = advise("If few terms matter, use the horseshoe: {}.", Argument("prior", "Horseshoe()", "horseshoe"))
    return [Finding("over_shrinks", "problem", message, advice)]


def check_prior(fit: MapFit, posterior: Posterior) -> tuple[Finding, ...]:
    """Findings on tails, bounds and learned values. Each says what was seen, and what to try."""
    if posterior.diagnostics.status == "failed":
        return (Finding("prior_fit", "not checked", "The prior was not checked, since sampling failed."),)
    draws = posterior.flat_draws[:: max(1, len(posterior.flat_draws) // 500)]
    findings = _over_shrinks(fit, draws)
    for block in fit.layout.blocks.values():
        values, mode = draws[:, block.index], fit.parameters[block.index]
        is_fixed = not (posterior.layout.blocks[block.name].scales or block.name in fit.layout.coupled)
        if is_fixed and (far := _far_out(block, values)).any():
            message = (
                f"{far.sum()} of {far.size} values in {block.name} lie far out in the prior's tails, "
                "so the data want larger values than it expects."
            )
            findings.append(Finding("prior_tails", "problem", message, "Widen the prior, or let its scale be learned."))
        if (piled := _piled(block, values, mode, fit.design.is_linear)).any():
            message = f"{piled.sum()} of {piled.size} values in {block.name} pile up against a bound."
            findings.append(Finding("prior_bounds", "problem", message, "Move the bound, unless it is a known fact."))
    if not findings:
        findings.append(Finding("prior_fit", "pass", "No weight lies far out in its prior or piles against a bound."))
    for name, value in fit.learned.items():
        if name not in posterior.learned:
            continue
        low, high = np.quantile(posterior.learned[name], [0.025, 0.975], axis=(0, 1))
        if (outside := np.asarray((value < low) | (value > high))).mean() > STRAY_SHARE:
            where = f"for {outside.sum()} of {outside.size} inputs" if outside.ndim else f"to {value:.3g},"
            interval = "" if outside.ndim else f" of {low:.3g} to {high:.3g}"
            message = f"The evidence set {name} {where} outside the posterior's 95% interval{interval}."
            advice = "Part of the gap comes from that choice; fix the value to compare like with like."
            findings.append(Finding("learned_value", "problem", message, advice))
    return tuple(findings)
