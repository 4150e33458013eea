"""Predictions, shared by both kinds of fit. A point fit is a mixture with one draw."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, fraction
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.functions import dense_part
from priorreg.jobs import run_jobs
from priorreg.likelihoods import Given
from priorreg.likelihoods.ordered import Ordered
from priorreg.model.design import Design
from priorreg.model.layout import Layout
from priorreg.model.model import Model
from priorreg.model.new_levels import add_new_effects, new_levels
from priorreg.priors import ScalePrior
from priorreg.results.herding import LEAST_DRAWS, representative_draws
from priorreg.results.shown import Shown
from priorreg.results.summary import summarise

#: Rows are predicted in pieces that hold about this many numbers.
PIECE_CELLS = 2**18
#: From this many rows, means and intervals come from representative draws, which are found on this many outputs.
LONG_INPUT, PROBE_OUTPUTS = 10_000, 1024
#: A network then runs in float32 if that moves no probed output by this share of its sd, on inputs up to this size.
SINGLE_ERROR, MOST_SINGLE = 1e-3, 1e6


class Shortcut(NamedTuple):
    """Which of the draws to use, and whether to run a network in float32."""

    draws: Any = slice(None)
    is_single: bool = False


NO_SHORTCUT = Shortcut()


def log_mean_exp(values: Array) -> Array:
    """Over the first axis. SciPy's `logsumexp` takes several times as long."""
    top = np.maximum(values.max(axis=0), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(values - top).mean(axis=0))


def outputs_of(design: Design, draws: Array, inputs: Any, is_single: bool = False) -> Array:
    """The scaled outputs, shape (draw, row, output), for parameters (draw, parameter) and scaled inputs."""
    if len(draws) == 1:
        return design.outputs(draws[0], inputs)[None]
    if design.is_linear:
        (weights,), (biases,) = design.unpack(draws)
        dense = dense_part(inputs)
        outputs = np.tensordot(weights[:, : dense.shape[1]], dense, (1, 1)).swapaxes(1, 2) + biases[:, None]
        return outputs if dense is inputs else outputs + inputs.effects(weights)
    from priorreg.kernel.likelihood import Kernel, pack_inputs

    dtype = np.float32 if is_single and np.abs(dense_part(inputs)).max(initial=0) < MOST_SINGLE else np.float64
    return Kernel(design, pack_inputs(inputs, dtype)).outputs(draws).astype(float, copy=False)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Shown):
    """`parameters` ends in the parameter axis.

    `learned` has the learned values by name, behind the same leading axes, and `scale_priors` the prior on each.
    A noise sd is in the target's units.
    """

    model: Model
    design: Design
    parameters: Array
    learned: dict[str, Array]
    scale_priors: dict[str, ScalePrior]
    n_rows: int
    seed: int | None

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.model, self.design)

    @property
    def _own_scale(self) -> Array:
        """The likelihood's own value, learned or given, in users' units and behind the leading axes."""
        own, given = self.model.likelihood.own_scale, self.model.likelihood.scale
        return np.full(self.parameters.shape[:-1], self.learned.get(own.name, given) if own else 1.0)

    @property
    def noise_sd(self) -> Any:
        """In the target's units. None unless the likelihood has one."""
        own, value = self.model.likelihood.own_scale, self._own_scale
        return None if own is None or own.name != "noise_sd" else value if value.ndim else float(value)

    @property
    def likelihood_scales(self) -> Array:
        """The likelihood's own value for each of `flat_draws` on the scaled problem, shape (draw, 1)."""
        return self._own_scale.reshape(-1, 1) / self.design.target_scale

    @property
    def weights(self) -> list[Array]:
        """By layer, each ending in shape (in, out), on the scaled problem."""
        return self.design.unpack(self.parameters)[0]

    @property
    def biases(self) -> list[Array]:
        """By layer, each ending in shape (out,), on the scaled problem. Zeros if the network has none."""
        return self.design.unpack(self.parameters)[1]

    @property
    def classes(self) -> Array | None:
        return self.design.classes

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.design.columns.feature_names

    @property
    def coefficients(self) -> dict[str, Any]:
        """A linear or polynomial model's coefficients by term, in the original units."""
        return self.design.original_units(self.parameters, self.model.likelihood)[0]

    @property
    def intercept(self) -> Any:
        """A linear or polynomial model's intercept, in the original units."""
        return self.design.original_units(self.parameters, self.model.likelihood)[1]

    def summary(self, level: float = 0.9, reference: Any = None, exponentiate: bool = False) -> Any:
        """A linear or additive model's effects, as a DataFrame by term, in the original units.

        Args:
            level: Of the interval from "low" to "high".
            reference: The level that each text column's others are compared with, by column. Left out, the first.
            exponentiate: Give odds or rate ratios in place of their logarithms.
        """
        return summarise([self], level, reference, exponentiate)

    @property
    def flat_draws(self) -> Array:
        """The parameters as shape (draw, parameter)."""
        return self.parameters.reshape(-1, self.design.n_parameters)

    def given(self, rows: Dataset, draws: Any = slice(None), is_single: bool = False) -> Given:
        """The distribution of these rows' targets under some or all of `flat_draws`."""
        design, places, inputs = self.design.restricted(self.design.basis.transform(rows.X))
        outputs = outputs_of(design, parameters := self.flat_draws[:, places][draws], inputs, is_single)
        if self.parameters.ndim > 1 and new_levels(self.design, rows.X):
            log_scales = self.layout.log_scales_of(self.learned, (len(self.flat_draws),))
            add_new_effects(self.layout, design.unpack(parameters), inputs, log_scales[draws], rows.X, outputs)
        return Given(outputs, self.likelihood_scales[draws], self.design.exposure(rows))

    def over_rows(
        self, rows: Dataset, reduce: Callable[[Given, Array], Array], axis: int = 0, shortcut: Shortcut = NO_SHORTCUT
    ) -> Array:
        """Join `reduce(given, scaled targets)` over pieces of the rows, so that memory stays bounded."""
        sizes = self.design.sizes
        step = max(
            64,
            PIECE_CELLS // max(len(self.likelihood_scales[shortcut.draws]) * sizes[-1], self.design.n_dense) // 64 * 64,
        )

        def piece(start: int) -> Array:
            some = rows.take(slice(start, start + step))
            return reduce(self.given(some, *shortcut), self.design.scale_target(some.y))

        if rows.n_rows <= step:
            return piece(0)
        return np.concatenate(run_jobs(piece, zip(range(0, rows.n_rows, step)), local=True), axis=axis)

    def _shortcut(self, rows: Dataset, terms: Callable[[Given], Array]) -> Shortcut:
        """For an answer on many rows that rests on the mean of `terms`, shape (draw, row, ...)."""
        if rows.n_rows < LONG_INPUT or len(self.flat_draws) < 2 * LEAST_DRAWS:
            return NO_SHORTCUT
        probes = np.random.default_rng(0).choice(rows.n_rows, max(PROBE_OUTPUTS // self.design.sizes[-1], 32), False)
        double, single = (self.given(rows.take(probes), is_single=each) for each in (False, True))
        is_close = np.abs(single.outputs - double.outputs) <= SINGLE_ERROR * double.outputs.std(axis=0)
        return Shortcut(representative_draws(terms(double)), bool(is_close.all()))

    def _read(self, X: Any, y: Any = None, sample_weight: Any = None, *, labelled: bool = False) -> Dataset:
        return self.design.read(self.model.likelihood, X, y, sample_weight, labelled=labelled)

    def _ordered(self, refusal: str) -> Ordered:
        if not isinstance(self.model.likelihood, Ordered):
            raise InputError(refusal)
        return self.model.likelihood

    def _means(self, given: Given, _: Any = None) -> Array:
        return self.design.unscale_target(self.model.likelihood.mean(given))

    def predict(self, X: Any) -> Array:
        """The mean, shape (row,), or class probabilities, shape (row, class), in the order of `.classes`."""
        rows, design, likelihood = self._read(X), self.design, self.model.likelihood
        if design.is_linear and likelihood.scales_target:  # the mean is then linear in the parameters
            return self._means(Given(design.outputs(self.flat_draws.mean(axis=0), design.basis.transform(rows.X))))
        shortcut = self._shortcut(rows, likelihood.mean)
        return design.unscale_target(self.over_rows(rows, lambda given, _: likelihood.mean(given).mean(0), 0, shortcut))

    def interval(
        self, X: Any, level: float = 0.9, kind: str = "observation", *, sample_weight: Any = None
    ) -> tuple[Array, Array]:
        """The central interval (low, high) for a new target or, with kind="mean", for the function."""
        tail, rows = (1 - fraction("level", level)) / 2, self._read(X, None, sample_weight)
        if choice("kind", kind, ("observation", "mean")) == "mean":
            low, high = self.over_rows(rows, lambda given, _: np.quantile(self._means(given), [tail, 1 - tail], 0), 1)
            return low, high
        likelihood = self._ordered('A class has no interval; use kind="mean" for intervals of the probabilities.')
        shortcut = self._shortcut(
            rows, lambda given: np.dstack([likelihood.cdf(given, end) for end in likelihood.quantiles(given, tail)])
        )
        quantiles = partial(likelihood.quantiles, tail=tail)
        if shortcut is not NO_SHORTCUT:
            from priorreg.kernel.mixtures import tabulated

            quantiles = partial(quantiles, tabulate=tabulated)
        low, high = self.design.unscale_target(self.over_rows(rows, lambda given, _: quantiles(given), 1, shortcut))
        return low, high

    def cdf(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Array:
        """The predictive probability of a target no higher than each row's own."""
        likelihood = self._ordered("Classes have no order, so no distribution function; use `predict`.")
        rows = self._read(X, y, sample_weight, labelled=True)
        return self.over_rows(rows, lambda given, targets: likelihood.cdf(given, targets).mean(axis=0))

    def _log_densities(self, rows: Dataset, reduce: Callable[[Array], Array]) -> Array:
        scaled = self.over_rows(rows, lambda given, y: reduce(self.model.likelihood.log_density(given, y)), -1)
        return scaled + self.design.log_target_slope(rows.y)

    def log_score(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Array:
        """The log predictive density of each row, in the target's units."""
        return self._log_densities(self._read(X, y, sample_weight, labelled=True), log_mean_exp)
