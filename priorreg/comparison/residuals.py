"""Whether the training targets scatter as the likelihood says.

Under any one posterior draw of a right model, the rows' quantile residuals are independent standard normals, so the
usual tests of their moments apply. Each is made on several draws, and the median is kept.
"""

from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.data.splits import at_most
from priorreg.likelihoods.ordered import Ordered
from priorreg.results.posterior import Posterior

N_DRAWS, MOST_ROWS, LEAST_ROWS = 21, 5000, 20
#: A departure must be this many standard errors: about one chance in 370 for each.
SIGNIFICANT = 3.0
#: And it must matter: a ratio of variances, a skewness, an excess kurtosis, and a share of the rows.
VARIANCE_RATIO, SKEW, KURTOSIS, SHARE = 1.25, 0.5, 1.0, 0.02
#: A bound is no accident once the model expects so many targets beyond it, and there are none.
BEYOND_ROWS = 7
#: Whole numbers that never come below this, such as prices, are amounts and not counts.
SMALL_COUNT = 10
#: The ranges of proportions and of percentages.
CEILINGS = (1.0, 100.0)


class Misfit(NamedTuple):
    """One way in which the targets depart from the likelihood.

    For the kinds "counts", "floor" and "ceiling", `observed` is the bound that every target keeps, and `expected` the
    model's share beyond it. For "zeros" both are shares. Otherwise `observed` is the ratio of variances ("spread"),
    the skewness ("skew") or the excess kurtosis ("tails").
    """

    kind: str
    observed: float
    expected: float = 0.0


def _of_support(rows: Dataset, shares: Array, below: Any, is_skewed: bool) -> list[Misfit]:
    """Where a likelihood for measurements meets counts, a pile of zeros or a bound. `below` is its mean cdf."""
    y, n = rows.y, 1 / (shares @ shares)
    if y.min() < 0:
        return []
    found, negative, zeros = [], below(0.0), float(shares @ (y == 0))
    are_counts = y.min() < SMALL_COUNT and not (y % 1).any()
    if are_counts and negative > (1 / n if is_skewed else SHARE / 2):
        found.append(Misfit("counts", 0.0, negative))
    elif negative > max(SHARE, BEYOND_ROWS / n):
        found.append(Misfit("floor", 0.0, negative))
    top = next((top for top in CEILINGS if y.max() <= top), None)
    if top and (above := 1 - below(top)) > max(SHARE, BEYOND_ROWS / n):
        found.append(Misfit("ceiling", top, above))
    return found + [Misfit("zeros", zeros)] * bool(zeros > max(5 * SHARE, BEYOND_ROWS / n))


def find_misfits(posterior: Posterior, data: Dataset) -> list[Misfit] | None:
    """The plainest come first. None if the targets are classes or too few, or sampling failed."""
    design, likelihood, rng = posterior.design, posterior.model.likelihood, np.random.default_rng(0)
    rows = data.take(at_most(MOST_ROWS, data.n_rows, rng))
    is_repeated = rows.weights is not None and design.mean_weight is None
    shares = rows.weights / rows.weights.sum() if is_repeated else np.full(rows.n_rows, 1 / rows.n_rows)  # type: ignore[union-attr]
    n = round(1 / (shares @ shares))
    if not isinstance(likelihood, Ordered) or n < LEAST_ROWS or posterior.diagnostics.status == "failed":
        return None
    from scipy import special, stats

    given = posterior.given(rows, np.linspace(0, len(posterior.flat_draws) - 1, N_DRAWS).astype(int))
    y = design.scale_target(rows.y)
    ranks = likelihood.cdf(given, y)
    if likelihood.is_discrete:
        ranks = ranks - rng.uniform(size=ranks.shape) * np.exp(likelihood.log_density(given, y))
    z = special.ndtri(ranks.clip(1e-12, 1 - 1e-12))
    if is_repeated:
        z = np.take_along_axis(z, rng.choice(rows.n_rows, (N_DRAWS, n), p=shares), axis=1)
    if not np.ptp(z, axis=1).all():  # every target lies far out on one side, which the coverage shows
        return None

    def chance_below(bound: float) -> Array:
        return likelihood.cdf(given, design.scale_target(np.full(rows.n_rows, bound)))

    def is_clear(scores: Array, side: float = 1.0) -> bool:
        return bool(np.sign(side) * np.median(scores) > SIGNIFICANT)

    found = []
    ratio = float(np.median(np.square(y - likelihood.mean(given)) / likelihood.variance(given) @ shares))
    cube_root = (np.cbrt(np.square(z).mean(axis=1)) - 1 + 2 / (9 * n)) / np.sqrt(2 / (9 * n))  # Wilson and Hilferty
    if max(ratio, 1 / ratio) > VARIANCE_RATIO and is_clear(cube_root, ratio - 1):
        found.append(Misfit("spread", ratio, 1.0))
    if likelihood.is_discrete:
        chances, zeros = chance_below(0.0), float(shares @ (rows.y == 0))
        errors, expected = np.sqrt((chances * (1 - chances)) @ shares**2), chances @ shares
        if zeros - expected.mean() > SHARE and is_clear((zeros - expected) / np.maximum(errors, 1 / n)):
            found.append(Misfit("zeros", zeros, float(expected.mean())))
    skew, kurtosis = (float(np.median(moment(z, axis=1))) for moment in (stats.skew, stats.kurtosis))
    has_tails = kurtosis > KURTOSIS and is_clear(stats.kurtosistest(z, axis=1).statistic)
    is_skewed = abs(skew) > SKEW and is_clear(stats.skewtest(z, axis=1).statistic, skew)
    # A few outliers skew the moments too, but not the body.
    low, median, high = np.quantile(z, [0.05, 0.5, 0.95])
    is_skewed &= not has_tails or np.sign(skew) * (high + low - 2 * median) > 0.15 * (high - low)
    found += [Misfit("skew", skew)] * bool(is_skewed) + [Misfit("tails", kurtosis)] * has_tails
    if likelihood.scales_target and not design.target_transform:
        found[:0] = _of_support(rows, shares, lambda bound: float(chance_below(bound).mean(axis=0) @ shares), is_skewed)
    return found
