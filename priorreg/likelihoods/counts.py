"""What likelihoods for counts share. Unless a subclass says otherwise, the link is the log of a rate."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.likelihoods.base import Given
from priorreg.likelihoods.ordered import N_NODES, Ordered, inverse_log_link


def log_factorial(n: Any) -> Any:
    from scipy.special import gammaln

    return gammaln(n + 1)


def half_deviance(y: Array, mean: Array) -> Array:
    """Of Poisson counts from their means."""
    from scipy.special import kl_div

    return kl_div(y, np.maximum(mean, 1e-300))


class Counts(Ordered):
    """`exposure_column` names the column of X, or gives its position, that a row's count is proportional to."""

    error_name = "mean Poisson deviance"
    is_discrete = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.exposure_column, bool) or not isinstance(self.exposure_column, str | Integral | None):
            given = f"{type(self).__name__} got {self.exposure_column!r:.60}"
            raise InputError(f"{given}; put those numbers in a column of X, and give its name or position.")

    def faults(self, y: Array, exposure: Array | None) -> dict[str, Array]:
        return {"counts, which are never negative": y < 0, "counts, which are whole numbers": y % 1 != 0}

    def coefficient_meaning(self, classes: Array | None) -> str:
        return "log rate ratios"

    def highest(self, exposure: Array | None) -> Any:
        """The largest count that a row can have."""
        return np.inf

    def level(self, y: Array, exposure: Array | None) -> Any:
        return math.log(max(y.sum(), 0.5) / (len(y) if exposure is None else exposure.sum()))

    def margins(self, y: Array, exposure: Array | None, n_outputs: int) -> list[Array]:
        """A count of zero lets its output fall without end, and the highest possible one lets it rise."""
        return [1.0 * (y > 0)[:, None], -1.0 * (y < self.highest(exposure))[:, None]]

    def mean(self, given: Given) -> Array:
        rates = inverse_log_link(given.outputs)
        return rates if given.exposure is None else rates * given.exposure

    def errors(self, predicted: Array, y: Array, exposure: Array | None) -> Array:
        return 2 * half_deviance(y, predicted)

    def grid(self, groups: Given) -> tuple[Array, Array]:
        """Small counts each get a node, and large ones share nodes."""
        means, sds = self.mean(groups), np.sqrt(self.variance(groups))
        low, centre, high = np.quantile(means, [0.16, 0.5, 0.84], axis=(0, 1))
        top = np.quantile(means + 7 * sds + 3 * sds**2 / (means + 1e-300), 0.995, axis=(0, 1))
        top = np.minimum(top, self.highest(groups.exposure))
        if top.max() < N_NODES:
            nodes = np.arange(top.max() + 1)[:, None]
            return nodes, np.ones_like(nodes)
        core = np.hypot((high - low) / 2, np.median(sds, axis=(0, 1)))
        centre = np.where(centre > 3 * core, centre, 0)  # a skewed count needs its finest nodes at zero
        core = np.where(centre > 0, core, np.minimum(core, 4))
        first, last = np.arcsinh(-np.minimum(centre, 30 * core) / core), np.arcsinh((top + 1 - centre) / core)
        edges = np.round(centre + core * np.sinh(np.linspace(first, last, N_NODES + 1)))
        return np.maximum((edges[1:] + edges[:-1] - 1) / 2, 0), np.diff(edges, axis=0)
