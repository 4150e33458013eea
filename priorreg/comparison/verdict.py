"""From the gaps of the trials to bounds on the mean gap, and from those to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import positive
from priorreg.comparison.estimates import Averaging, Estimate
from priorreg.comparison.gap import Gaps
from priorreg.model.problem import Problem
from priorreg.results.diagnostics import Diagnostics
from priorreg.results.map_fit import MapFit, is_long_network

#: The default tolerance for an outcome that is at least as uncertain as a fair coin.
TOLERANCE = 0.02
#: An unfinished fit may have this share of the tolerance left to gain on each row.
UNFELT_SHARE = 0.05
#: The lower bound is the best of those with the rows' gaps capped at each of these quantiles.
CAPS = (0.5, 0.75, 0.9, 0.97, 0.99, 1.0)
#: A gap on new rows is taken to be at most this many times that on training rows.
MOST_GROWTH = 4.0


def outcome_entropy(problem: Problem) -> float:
    """In nats. A measurement's is infinite, as it can always be predicted more finely."""
    if not (problem.likelihood.has_classes or problem.likelihood.is_discrete):
        return math.inf
    counts = np.bincount(np.unique(problem.y, return_inverse=True)[1], problem.rows.weights)
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))


def choose_tolerance(given: float | None, problem: Problem) -> float:
    """A rare event leaves little log score to gain or lose, so the default shrinks with the outcome's entropy."""
    if given is not None:
        return positive("tolerance", given)
    return float(f"{TOLERANCE * min(1.0, outcome_entropy(problem) / math.log(2)):.2g}")


@dataclass(frozen=True, eq=False, kw_only=True)
class Measured:
    """The gaps of one pair of fits. `weights` and `units` are as for `HeldOut`.

    Attributes:
        rival_gaps: The mean gap of each point fit that is nearly tied with this one.
        unseen: For each column that was constant in training and moves here, on how many rows it does.
        has_arrived: Whether every chain reached the posterior.
        local_gap: For a network, the mean gap that is left once each chain is centred on the point fit.
    """

    gaps: Gaps
    weights: Array | None = None
    units: Array | None = None
    rival_gaps: tuple[float, ...] = ()
    unseen: dict[str, int] = field(default_factory=dict)
    has_arrived: bool = True
    local_gap: float | None = None

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.gaps.rows)) if self.weights is None else self.weights


class Pool:
    """The gaps of several pairs of fits, each on rows of its own."""

    def __init__(self, parts: Sequence[Measured]) -> None:
        self.parts, self.rows = parts, np.concatenate([part.gaps.rows for part in parts])
        weights = np.concatenate([part.row_weights for part in parts])
        units = None if parts[0].units is None else np.concatenate([part.units for part in parts])
        fits = np.repeat(np.arange(len(parts)), [len(part.gaps.rows) for part in parts])
        self.over_rows, self._fits = Averaging(len(weights), weights, units), fits
        #: Each part's share of the mean.
        self.shares = np.bincount(fits, self.over_rows.shares)

    def _error(self, rows: Array, draws: float) -> float:
        """Over rows and draws, or over folds, whose fits may have found other modes. A lone row is all that matters."""
        error = math.hypot(self.over_rows.error(rows) if len(rows) > 1 else 0.0, draws)
        if len(self.parts) == 1:
            return error
        means = np.bincount(self._fits, self.over_rows.shares * rows) / self.shares
        return max(error, float(Averaging(len(means)).error(means)))

    @property
    def error_from_draws(self) -> float:
        """The part of the mean gap's error that more draws would remove."""
        return math.hypot(*(self.shares * [part.gaps.error for part in self.parts]))

    @cached_property
    def _choices(self) -> list[Array]:
        """For each part, the mean gap of its point fit and of each rival."""
        return [np.append(np.average(p.gaps.rows, weights=p.row_weights), p.rival_gaps) for p in self.parts]

    @cached_property
    def gap(self) -> Estimate:
        """The mean, with its error over rows, draws and the choice among rival fits."""
        rivals = self.shares * [gaps.std(ddof=1) if len(gaps) > 1 else 0.0 for gaps in self._choices]
        error = math.hypot(self._error(self.rows, self.error_from_draws), *rivals)
        return Estimate(max(float(self.over_rows.mean(self.rows)), 0.0), error)

    @property
    def local_gap(self) -> float | None:
        """The part of `gap` that is uncertainty around the point fit, or None where there is only one fit."""
        local = [part.local_gap for part in self.parts]
        return None if None in local else float(np.clip(self.shares @ np.array(local), 0, self.gap.value))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """On the mean of a skewed quantity that is never negative.

        Capping the rows can only lower their mean, so a few large ones cannot drag the lower bound down. Rows that
        were not seen can only raise it much, so the upper bound stretches as it would on a log scale.
        """
        value, draws, margin = self.gap.value, self.error_from_draws, self.over_rows.margin
        error = self._error(self.rows, draws)
        if not math.isfinite(value + error):
            return 0.0, math.inf
        # The draws' error is taken on a log scale too, so that it never reaches zero.
        low, relative = 0.0, -math.expm1(-margin * draws / value) / margin if value else 0.0
        for cap in np.quantile(self.rows, CAPS):
            capped = np.minimum(self.rows, cap)
            mean = float(self.over_rows.mean(capped))
            low = max(low, mean - margin * self._error(capped, relative * mean))
        scale = max(value, error)
        return low, value + (scale * math.expm1(margin * error / scale) if scale else 0.0)

    def rivals_cross(self, side: int, tolerance: float) -> bool:
        """Whether other choices among nearly tied fits would put the gap on the other side of the tolerance."""
        return any(part.rival_gaps for part in self.parts) and (
            self.shares @ [(side * gaps).min() for gaps in self._choices] <= side * tolerance
        )

    def chains_cross(self, side: int, tolerance: float) -> bool:
        """Whether one chain from each part would. A part with fewer chains than another repeats its own."""
        n_chains = max(len(part.gaps.chains) for part in self.parts)
        chains = np.array([np.resize(part.gaps.chains, n_chains) for part in self.parts])
        # Chains' gaps are plain means over rows, so they are moved as weighting moves the pooled gap.
        moves = [gaps[0] - part.gaps.rows.mean() for gaps, part in zip(self._choices, self.parts, strict=True)]
        return bool((np.sign(self.shares @ (chains + np.c_[moves]) - tolerance) != side).any())

    @property
    def share_unseen(self) -> float:
        """Roughly, of the rows."""
        return sum(sum(part.unseen.values()) for part in self.parts) / len(self.rows)


def is_finished(fit: MapFit, tolerance: float) -> bool:
    """Whether a fit is at a mode or, for a network on a long table, too near to one for the gap to feel it."""
    is_long = is_long_network(fit.design, fit.n_rows)
    return fit.converged or (is_long and fit.excess < UNFELT_SHARE * tolerance * fit.n_rows)


def has_arrived(diagnostics: Diagnostics) -> bool:
    return not any(finding.code == "not_arrived" for finding in diagnostics.findings)


def side_of(bounds: tuple[float, float], tolerance: float) -> int:
    """1 if the gap is clearly above the tolerance, -1 if it is clearly below, else 0."""
    return (bounds[0] > tolerance) - (bounds[1] < tolerance)


def decide(
    pool: Pool,
    bounds: tuple[float, float],
    statuses: Sequence[str],
    converged: bool,
    tolerance: float,
    on_folds: bool,
    arrived: bool = True,
) -> tuple[str, str]:
    """The verdict and, if it is "undecided", a code for the reason.

    `bounds` are those of the fit that is judged, and `arrived` is said of its posterior.
    """
    if "failed" in statuses:
        return "undecided", "posterior_failed"
    if not (arrived and all(part.has_arrived for part in pool.parts)):
        return "undecided", "not_arrived"
    if not converged:
        return "undecided", "map_unconverged"
    side = side_of(bounds, tolerance)
    # The gap of such a row depends on the column's units alone. On folds the final fit has seen them, so a few pass.
    if side < 0 and pool.share_unseen > (tolerance if on_folds else 0):
        return "undecided", "unseen_values"
    if not side:
        return "undecided", "wide_error" if pool.gap.error > tolerance else "near_tolerance"
    if side * (pool.gap.value - tolerance) > 0:  # else it is the user's own weights that decide
        if pool.rivals_cross(side, tolerance):
            return "undecided", "rival_fits"
        if "approximate" in statuses and pool.chains_cross(side, tolerance):
            return "undecided", "chains_disagree"
    return "differ" if side > 0 else "agree", ""


def allowing_for_size(bounds: tuple[float, float], share: float) -> tuple[float, float]:
    """For a fit to all rows, from folds that were fitted to this share of them. A gap can fall as 1 / rows²."""
    return bounds[0] * share**2, bounds[1]


def for_final_fit(folds: Pool, share: float, usual: float, final: Pool) -> tuple[float, float]:
    """Bounds for the fit that the user is left with, which may be their own weights or another mode than the folds'.

    It has seen every row, so it is set against the folds' fits on training rows: its gaps are `final`, and their mean
    gap is `usual`. Any excess grows on new rows as the folds' own gaps did.
    """
    (low, high), own, usual = folds.bounds, final.gap.value, max(usual, 1e-300)
    growth = min(max(folds.gap.value / usual, 1.0), MOST_GROWTH)
    return max(low * min(share**2, own / usual), final.bounds[0]), max(high + growth * max(own - usual, 0.0), own)
