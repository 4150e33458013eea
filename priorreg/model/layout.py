"""The layout of a model: named blocks of parameters, named learned values, and the priors that join them."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.functions import Splines
from priorreg.model.design import Design
from priorreg.model.model import Model
from priorreg.model.monotone import weight_signs
from priorreg.model.smoothing import split_smooth, written_out
from priorreg.priors import Penalty, Prior, ScalePrior, Truncated
from priorreg.priors.by_column import ByColumn
from priorreg.priors.groups import GroupPenalty, Groups
from priorreg.priors.scales import LogScaleDensity
from priorreg.priors.signed import signed

#: A block's prior depends on at most this many learned values.
MOST_OWNERS = 2


@dataclass(frozen=True, eq=False)
class Learned:
    """A learned value, or an array of them, on the scaled problem.

    Attributes:
        index: Where its logarithm t lies in `log_scales`, in a shape that broadcasts to its block.
        power: It multiplies the energy of the parameters that depend on it by exp(power·t).
        unit: The factor that takes it to the units in which users see it.
    """

    name: str
    prior: ScalePrior
    index: Array
    power: float
    unit: float = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        """As users see it, where a column is a vector."""
        return self.index.shape[:1] if self.index.shape[1:] == (1,) else self.index.shape


@dataclass(frozen=True, eq=False)
class Block:
    """Parameters that share one prior. `index` has their shape, and their places in the parameter vector.

    The product of `scales` is the prior's learned width. `is_tied` says that the prior is a strength, whose width
    follows the likelihood's learned scale. `column` is the position of the column whose own prior it is, if any.
    `curve` is that of the column whose bends it holds under `Smooth`.
    """

    name: str
    layer: int
    is_bias: bool
    index: Array
    prior: Prior
    scales: tuple[Learned, ...]
    is_tied: bool
    column: int | None = None
    curve: int | None = None


class Layout:
    """A model on a design, which holds no rows.

    Parameters travel as one vector and the logarithms of learned values as another, `log_scales`. Only a `Block` or
    a `Learned` knows its place in them. `own_scale` is the likelihood's, if that is learned.
    """

    def __init__(self, model: Model, design: Design) -> None:
        self.model, self.design, self.likelihood = model, design, model.likelihood
        self.n_parameters, self.n_scales = design.n_parameters, 0
        self.learned_values: dict[str, Learned] = {}
        self.own_scale: Learned | None = None
        own, given = self.likelihood.own_scale, self.likelihood.scale
        self.scale_unit = design.target_scale
        self._given_scale = given / self.scale_unit if isinstance(given, float) else 1.0
        if own and not isinstance(given, float):
            prior = own.prior if given is None else given.times(1 / self.scale_unit)
            self.own_scale = self._learn(own.name, prior, (), -self.likelihood.loss_power, self.scale_unit)
        self.blocks: dict[str, Block] = {}
        self._add_blocks()
        self.closed_form = all(block.prior.closed_form for block in self.blocks.values())
        self.learns_prior_scales = any(block.scales for block in self.blocks.values())

    def _learn(self, name: str, prior: ScalePrior, shape: tuple[int, ...], power: float, unit: float = 1.0) -> Learned:
        index = self.n_scales + np.arange(math.prod(shape)).reshape(shape)
        self.n_scales += index.size
        self.learned_values[name] = Learned(name, prior, index, power, unit)
        return self.learned_values[name]

    def _add_blocks(self) -> None:
        model, design = self.model, self.design
        weights, biases = design.unpack(np.arange(self.n_parameters))
        self._signs = design.pack(weight_signs(model.monotone, design, self.likelihood), [0 * b for b in biases])
        for layer in range(len(weights)):
            if layer == 0 and (model.column_priors or isinstance(model.function, Splines)):
                self._add_column_blocks(weights[0])
            else:
                self._add_block(f"weights_{layer}", layer, weights[layer], model.weight_prior_of(layer))
            if not model.function.bias:
                continue
            prior = model.bias_prior_of(layer)
            apart = self.likelihood.intercept_priors(prior) if layer == len(weights) - 1 else {}
            named = apart or {f"biases_{layer}": prior}
            for name, index in zip(named, np.split(biases[layer], len(named)), strict=True):
                self._add_block(name, layer, index, named[name])

    def _add_column_blocks(self, index: Array) -> None:
        """A column's own prior covers the inputs made from it alone. A random intercept counts as one input."""
        design, is_free = self.design, np.ones(len(index), bool)
        random = design.random_columns
        fan_in = len(index) - sum(len(design.columns.levels[column] or ()) - 1 for column in random)

        def add(name: str, own: Array, prior: Prior, stem: str, column: int | None = None) -> None:
            own, prior, curves = split_smooth(design, own, prior)
            self._add_block(name, 0, index[own], prior, stem + "_line" * bool(curves), fan_in, column)
            for bends, prior in curves:
                if prior.is_strength and not (self.own_scale and self.own_scale.power):  # as in any fit's `.model`
                    prior = prior.at(self.loss_per_nat(np.zeros(self.n_scales)))
                stem = bends.name.replace("/", "_")
                self._add_block(f"{stem}_bends", 0, index[bends.terms], prior, stem, 0, column, bends.column)

        for key, prior in self.model.column_priors.items():
            column = design.columns.position(key, "prior")
            own, name = (
                np.array([sources == {column} for sources in design.input_sources]),
                design.columns.names[column],
            )
            if not (own & is_free).any():
                raise InputError(
                    f"prior names column {name!r}, which is no input or is named twice; leave that entry out."
                )
            name, is_free = name.replace("/", "_"), is_free & ~own  # neither PyMC nor NetCDF allows a slash
            add(f"{name}_weights", own, prior, name, column)
        if is_free.any():
            add("weights_0_rest", is_free, self.model.weight_prior_of(0), "weights_0")

    def _input_labels(self, layer: int, index: Array) -> Array:
        """For each row of these weights, a number that it shares with the inputs made from the same columns."""
        if layer:
            return np.arange(len(index))
        seen: dict[Any, int] = {}
        labels = np.array([seen.setdefault(sources, len(seen)) for sources in self.design.input_sources])
        return labels[index[:, 0] // index.shape[1]]

    def _unit(self, column: int | None) -> float:
        """A linear model's random intercepts, and their priors, are in the units of the linear predictor."""
        return self.design.target_scale if column in self.design.random_columns and self.design.is_linear else 1.0

    def _add_block(
        self,
        name: str,
        layer: int,
        index: Array,
        prior: Any,
        stem: str = "",
        fan_in: int = 0,
        column: int | None = None,
        curve: int | None = None,
    ) -> None:
        is_bias, unit = index.ndim == 1, self._unit(column)
        prior = prior.times(1 / unit) if unit != 1 and prior.is_random_effect and not prior.is_strength else prior
        try:
            prior = prior.fitted_to(index.shape)
        except InputError as error:
            way_out = "give the biases their own prior" if is_bias else "give each layer its own prior"
            raise InputError(f"{error}, the shape of {name}; change it, or {way_out}.") from None
        if prior.groups_inputs:
            prior = prior.grouped(self._input_labels(layer, index), index.shape[1])
        typical = 1.0 if is_bias else float(f"{(fan_in or len(index)) ** -0.5:.3g}")
        wanted = prior.learned_scales(index.shape, typical, reads_inputs=layer == 0 and not is_bias)
        scales = tuple(
            self._learn(f"{stem or name}_{key}", own, shape, prior.scale_power, unit)
            for key, (own, shape) in wanted.items()
        )
        prior = signed(prior, self._signs[index])
        is_tied = bool(prior.is_strength and self.own_scale and self.own_scale.power)
        if (scales or is_tied) and any((np.isfinite(bound) & (bound != 0)).any() for bound in prior.support):
            raise InputError(
                f"{name} has bounds other than zero and a scale that depends on a learned value; "
                "give the prior a fixed scale, or the likelihood a noise sd."
            )
        self.blocks[name] = Block(name, layer, is_bias, index, prior, scales, is_tied, column, curve)

    # Between parameters and learned values

    @cached_property
    def owners(self) -> Array:
        """Shape (`MOST_OWNERS`, parameter): the places of the values that each prior depends on, else `n_scales`."""
        owners = np.full((MOST_OWNERS, self.n_parameters), self.n_scales)
        for block in self.blocks.values():
            for row, value in enumerate([*block.scales, *[self.own_scale] * block.is_tied]):
                owners[row, block.index] = value.index  # type: ignore[union-attr]
        return owners

    def to_parameters(self, by_value: Array, places: Any = slice(None)) -> Array:
        """For each parameter, the sum of these numbers, shape (..., value), over the values that it depends on."""
        padded = np.concatenate([by_value, np.zeros((*by_value.shape[:-1], 1))], axis=-1)
        return padded[..., self.owners[:, places]].sum(axis=-2)

    def to_values(self, by_parameter: Array) -> Array:
        """For each learned value, the sum of these numbers over the parameters that depend on it."""
        return np.bincount(self.owners.ravel(), np.tile(by_parameter, MOST_OWNERS), self.n_scales + 1)[:-1]

    def _by_value(self, number_of: Any) -> Array:
        values = self.learned_values.values()
        return np.repeat([number_of(value) for value in values], [value.index.size for value in values] or 0, axis=0)

    @cached_property
    def powers(self) -> Array:
        return self._by_value(lambda value: value.power).astype(float)

    @cached_property
    def of_priors(self) -> Array:
        """Which of `log_scales` are a prior's, and not the likelihood's."""
        return self._by_value(lambda value: value is not self.own_scale).astype(bool)

    @cached_property
    def tied(self) -> Array:
        """Which parameters have a prior that follows the likelihood's learned scale."""
        return self.to_parameters(~self.of_priors) > 0

    @cached_property
    def scale_densities(self) -> LogScaleDensity:
        """The priors of `log_scales`, as arrays."""
        numbers = self._by_value(lambda value: value.prior.log_scale_density())
        return LogScaleDensity(*numbers.reshape(-1, len(LogScaleDensity._fields)).T)

    # Learned values

    def likelihood_scale(self, log_scales: Array) -> float:
        """Such as the scaled noise sd. It is 1 for a likelihood that has none."""
        return math.exp(log_scales[self.own_scale.index]) if self.own_scale else self._given_scale

    def loss_per_nat(self, log_scales: Array) -> float:
        return self.likelihood.loss_per_nat(self.likelihood_scale(log_scales))

    def learned(self, log_scales: Array) -> dict[str, Array]:
        """By name, behind any leading axes, in users' units."""
        return {
            name: np.exp(log_scales[..., value.index.reshape(value.shape)]) * value.unit
            for name, value in self.learned_values.items()
        }

    def log_scales_of(self, learned: Any, lead: tuple[int, ...] = ()) -> Array:
        """The reverse of `learned`."""
        parts = [np.reshape(learned[name], (*lead, -1)) / value.unit for name, value in self.learned_values.items()]
        return np.log(np.concatenate([np.empty((*lead, 0)), *parts], axis=-1))

    @property
    def scale_priors(self) -> dict[str, ScalePrior]:
        """The prior on each learned value, in users' units."""
        return {name: value.prior.times(value.unit) for name, value in self.learned_values.items()}

    # Priors

    def priors(self, log_scales: Array) -> dict[str, Prior]:
        """Each block's prior, with every strength and learned scale written out."""
        unit = self.loss_per_nat(log_scales)
        return {
            name: block.prior.at(
                np.exp(sum(log_scales[scale.index] for scale in block.scales)) if block.scales else unit
            )
            for name, block in self.blocks.items()
        }

    @cached_property
    def coupled(self) -> tuple[str, ...]:
        """The names of the blocks whose prior couples terms."""
        return tuple(name for name, block in self.blocks.items() if block.prior.couples_terms(block.index.shape))

    def _stack(self, log_scales: Array, parameters: Array) -> Penalty:
        stacked, labels = np.empty((len(Penalty._fields), self.n_parameters)), np.arange(self.n_parameters)
        is_grouped = False
        for block, prior in zip(self.blocks.values(), self.priors(log_scales).values(), strict=True):
            penalty = prior.as_penalty(np.clip(parameters[block.index], *prior.support))
            for row, part in zip(stacked, penalty, strict=True):
                row[block.index] = part
            if penalty.groups is not None:
                labels[block.index], is_grouped = block.index.ravel()[penalty.groups.numbers], True
        return GroupPenalty.of(Penalty(*stacked), Groups.of(labels) if is_grouped else None)

    @cached_property
    def unit_penalty(self) -> Penalty:
        """The priors as arrays when every learned value is 1."""
        return self._stack(np.zeros(self.n_scales), np.zeros(self.n_parameters))

    @cached_property
    def slab_precisions(self) -> Array:
        """The part of each parameter's prior precision that no learned value scales."""
        precisions = np.zeros(self.n_parameters)
        for block in self.blocks.values():
            precisions[block.index] = block.prior.slab_precision
        return precisions

    def penalty(self, log_scales: Array, parameters: Array | None = None) -> Penalty:
        """The priors as arrays over all parameters. A user's own prior is matched at `parameters`."""
        if not self.closed_form and parameters is not None:
            return self._stack(log_scales, parameters)
        unit = self.unit_penalty
        if not self.n_scales:
            return unit
        factor = np.exp(self.to_parameters(self.powers * log_scales))
        slab = self.slab_precisions / 2
        return unit._replace(a=(unit.a - slab) * factor + slab, b=unit.b * factor)

    def energy(self, parameters: Array, log_scales: Array) -> float:
        """The penalty in nats."""
        if self.closed_form:
            return float(self.penalty(log_scales).energy(parameters).sum())
        priors = self.priors(log_scales).items()
        return float(sum(np.sum(prior.penalty(parameters[self.blocks[name].index])) for name, prior in priors))

    @property
    def shares_intercepts(self) -> bool:
        """Whether only differences between intercepts matter, as with three or more classes."""
        return self.likelihood.is_shift_invariant(self.design.sizes[-1]) and self.model.function.bias

    def with_centred_intercepts(self, parameters: Array) -> Array:
        """The same function, with any shared intercepts summing to zero."""
        if self.shares_intercepts:
            intercepts = self.design.unpack(parameters := parameters.copy())[1][-1]
            intercepts -= intercepts.mean(axis=-1, keepdims=True)
        return parameters

    def fixed_model(self, log_scales: Array) -> Model:
        """The model with every strength and learned value written out."""
        fixed: dict[tuple[bool, int], Any] = {}
        keys, entries = iter(self.model.column_priors), {}
        for block, prior in written_out(self, log_scales):
            if block.column is None:
                fixed.setdefault((block.is_bias, block.layer), prior)
            elif block.column in self.design.random_columns and prior.is_random_effect:
                entries[next(keys)] = prior.times(self._unit(block.column))  # type: ignore[attr-defined]
            else:  # a prior that only comes out as a Gaussian must not be read as a random intercept
                is_misread = prior.is_random_effect and self.design.columns.levels[block.column]
                entries[next(keys)] = Truncated(prior) if is_misread else prior  # type: ignore[arg-type]
        if entries:
            fixed[False, 0] = ByColumn(entries, fixed.get((False, 0)))
        last = len(self.model.function.hidden)

        def by_layer(is_bias: bool, n_layers: int) -> Any:
            priors = [fixed[is_bias, layer] for layer in range(n_layers)]
            return priors[0] if all(first == second for first, second in pairwise(priors)) else priors

        changes = {"prior": by_layer(False, last + 1)}
        if self.model.function.bias:
            biases = by_layer(True, last) if last else None
            follows = self.model.bias_prior is None and biases == changes["prior"]
            changes |= {"intercept_prior": fixed[True, last], "bias_prior": None if follows else biases}
        if self.own_scale:
            changes["likelihood"] = self.likelihood.with_scale(self.likelihood_scale(log_scales) * self.scale_unit)
        return dataclasses.replace(self.model, **changes)
