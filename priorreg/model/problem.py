"""A model bound to a table: the one object that training, sampling and PyMC all read."""

import dataclasses
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.jobs import one_blas_thread
from priorreg.model.blocks import find_blocks
from priorreg.model.design import Design
from priorreg.model.likelihoods import Loss
from priorreg.model.model import Model, dataset_for
from priorreg.model.r_factor import r_factor
from priorreg.priors import HalfCauchy, Penalty, Prior, ScalePrior

#: The prior on a learned noise sd, on the scaled problem.
NOISE_PRIOR = HalfCauchy(1.0)


class Scale(NamedTuple):
    """A learned value. Its logarithm t multiplies the energy of its parameters by exp(power·t)."""

    name: str
    prior: ScalePrior
    power: float


class Problem:
    """Scaled arrays, the parameter layout and the priors in force.

    Learned values travel as `log_scales`, a vector in the order of `scales`; a learned noise sd is first.
    `owner` gives, for each parameter, the index of the learned value that its prior depends on, or -1.
    """

    def __init__(self, model: Model, data: Dataset) -> None:
        self.data = data
        self.design = design = Design.learn(model, data)
        self.X, self.y = design.scaler.inputs(data.X), design.scale_target(data.y)
        self.n_rows, self.n_parameters = data.n_rows, design.n_parameters
        self._set_priors(model)

    def with_priors(self, model: Model) -> "Problem":
        """The same scaled rows under a model that differs only in its priors or its noise sd."""
        other = object.__new__(Problem)
        shared = ["data", "design", "X", "y", "n_rows", "n_parameters", *["r_factor"] * self.is_least_squares]
        vars(other).update({name: getattr(self, name) for name in shared})
        other._set_priors(model)
        return other

    def _set_priors(self, model: Model) -> None:
        self.model, self.likelihood, design = model, model.likelihood, self.design
        self.blocks = find_blocks(model, design)
        self.closed_form = all(block.prior.closed_form for block in self.blocks)

        sd, y_scale = self.likelihood.sd, design.scaler.y_scale
        self.learns_noise = self.likelihood.has_sd and not isinstance(sd, float)
        self._given_sd = sd / y_scale if isinstance(sd, float) else 1.0
        self.scales: list[Scale] = []
        if self.learns_noise:
            prior = NOISE_PRIOR if sd is None else sd.times(1 / y_scale)
            self.scales.append(Scale("noise_sd", prior, -self.likelihood.sd_power))
        self.owner = np.full(self.n_parameters, -1)
        self._scale_index: dict[str, Array] = {}
        for block in self.blocks:
            if block.scale_prior is not None:
                index = len(self.scales) + np.arange(math.prod(block.scale_shape)).reshape(block.scale_shape)
                self._scale_index[block.name] = index
                self.owner[block.span] = block.spread(index)
                self.scales += [Scale(block.scale_name, block.scale_prior, block.prior.scale_power)] * index.size
            elif block.prior.is_strength and self.learns_noise and self.likelihood.sd_power:
                self.owner[block.span] = 0
        self._check_priors()

    def _check_priors(self) -> None:
        for block in self.blocks:
            moving = self.owner[block.start] >= 0
            if moving and any((np.isfinite(bound) & (bound != 0)).any() for bound in block.prior.support):
                raise InputError(
                    f"{block.name} has bounds other than zero and a scale that depends on a learned value; "
                    "give the prior a fixed scale, or the likelihood a noise sd."
                )
        if self.shares_intercepts:
            last = self.blocks[-1]
            a, b, _, low, high = (part[last.span] for part in self.penalty(self.typical_log_scales))
            if not last.prior.closed_form or b.any() or np.ptp(a) or np.isfinite([low, high]).any():
                raise InputError(
                    f"intercept_prior is {last.prior!r}, but the intercepts of three or more classes "
                    "sum to zero; give Flat(), or one Gaussian or L2 for them all."
                )

    @property
    def shares_intercepts(self) -> bool:
        """Whether only differences between intercepts matter, as with three or more classes."""
        return self.likelihood.loss is Loss.CLASSES and self.design.sizes[-1] > 1 and self.model.function.bias

    @property
    def is_least_squares(self) -> bool:
        return self.design.is_linear and self.likelihood.loss is Loss.SQUARED

    @cached_property
    def is_well_scaled(self) -> bool:
        """Whether the rows are scaled, or came with much the same centre and spread as if they were."""
        if self.model.scaling != "none":
            return True
        columns = (self.X, self.y) if self.data.classes is None else (self.X,)
        return all(np.abs(part).max() < 30 and part.std(axis=0).min() > 0.03 for part in columns)

    @cached_property
    def r_factor(self) -> Array:
        """A triangular R with RᵀR = AᵀA, where A is the inputs, a column of ones if any, and the target."""
        with one_blas_thread():
            return r_factor(self.X, self.y, self.model.function.bias)

    @cached_property
    def typical_log_scales(self) -> Array:
        """Where the search for learned values starts: each prior's centre, in the units of the scaled data."""
        values = np.array([scale.prior.log_scale_density().centre for scale in self.scales])
        spread = math.log(self.y.std() or 1.0) if self.data.classes is None and len(values) else 0.0
        if (index := self._scale_index.get("weights_0")) is not None:
            values[index] -= math.log(np.median(self.X.std(axis=0)) or 1.0)
        if (index := self._scale_index.get(f"weights_{len(self.design.sizes) - 2}")) is not None:
            values[index] += spread
        if self.learns_noise:
            values[0] = spread - math.log(2)
        return values

    def noise_sd(self, log_scales: Array) -> float:
        """The scaled noise sd, which is 1 for a likelihood that has none."""
        return math.exp(log_scales[0]) if self.learns_noise else self._given_sd

    def loss_per_nat(self, log_scales: Array) -> float:
        return self.likelihood.loss_per_nat(self.noise_sd(log_scales))

    def priors(self, log_scales: Array) -> list[Prior]:
        """Each block's prior, with every strength and learned scale written out."""
        unit = self.loss_per_nat(log_scales)
        return [
            block.prior.at(unit if block.scale_prior is None else np.exp(log_scales[self._scale_index[block.name]]))
            for block in self.blocks
        ]

    def _stack(self, priors: list[Prior], parameters: Array) -> Penalty:
        stacked = np.empty((len(Penalty._fields), self.n_parameters))
        for block, prior in zip(self.blocks, priors, strict=True):
            theta = np.clip(parameters[block.span].reshape(block.shape), *prior.support)
            for row, part in zip(stacked, prior.as_penalty(theta), strict=True):
                row[block.span].reshape(block.shape)[...] = part
        return Penalty(*stacked)

    @cached_property
    def unit_penalty(self) -> Penalty:
        """The priors as arrays when every learned value is 1."""
        return self._stack(self.priors(np.zeros(len(self.scales))), np.zeros(self.n_parameters))

    @cached_property
    def powers(self) -> Array:
        return np.array([scale.power for scale in self.scales], float)

    def penalty(self, log_scales: Array, parameters: Array | None = None) -> Penalty:
        """The priors as arrays over all parameters. A user's own prior is matched at `parameters`."""
        if not self.closed_form and parameters is not None:
            return self._stack(self.priors(log_scales), parameters)
        unit = self.unit_penalty
        if not self.scales:
            return unit
        factor = np.exp(np.append(self.powers * log_scales, 0.0))[self.owner]
        return unit._replace(a=unit.a * factor, b=unit.b * factor)

    def energy(self, parameters: Array, log_scales: Array) -> float:
        """The penalty in nats."""
        if self.closed_form:
            return float(self.penalty(log_scales).energy(parameters).sum())
        pairs = zip(self.blocks, self.priors(log_scales), strict=True)
        return float(sum(prior.penalty(parameters[block.span].reshape(block.shape)).sum() for block, prior in pairs))

    def losses(self, parameters: Array, log_scales: Array, outputs: Array | None = None) -> tuple[float, float]:
        """The summed loss and the penalty that is added to it. `outputs` are the parameters' own, if known."""
        outputs = self.design.outputs(parameters, self.X) if outputs is None else outputs
        loss = self.likelihood.summed_loss(outputs, self.y, self.noise_sd(log_scales))
        return loss, self.energy(parameters, log_scales) * self.loss_per_nat(log_scales)

    def learned(self, log_scales: Array) -> dict[str, Array]:
        """The learned values by name, behind any leading axes. The noise sd is in the target's units."""
        values = {"noise_sd": np.exp(log_scales[..., 0]) * self.design.scaler.y_scale} if self.learns_noise else {}
        for block in self.blocks:
            if block.scale_prior is not None:
                index = self._scale_index[block.name].reshape(block.scale_shape[:1])
                values[block.scale_name] = np.exp(log_scales[..., index])
        return values

    @property
    def scale_priors(self) -> dict[str, ScalePrior]:
        """The prior on each learned value by name, with the noise sd's in the target's units."""
        y_scale = self.design.scaler.y_scale
        return {name: prior.times(y_scale) if name == "noise_sd" else prior for name, prior, _ in self.scales}

    def fixed_model(self, log_scales: Array) -> Model:
        """The model with every strength and learned value written out."""
        fixed = {block.name: prior for block, prior in zip(self.blocks, self.priors(log_scales), strict=True)}
        last = len(self.model.function.hidden)

        def by_layer(kind: str, n_layers: int) -> Any:
            priors = [fixed[f"{kind}_{layer}"] for layer in range(n_layers)]
            return priors[0] if all(prior == priors[0] for prior in priors) else priors

        changes = {"prior": by_layer("weights", last + 1)}
        if self.model.function.bias:
            changes["intercept_prior"] = fixed.get("mean_intercept") or fixed[f"biases_{last}"]
            biases = by_layer("biases", last) if last else None
            follows = self.model.bias_prior is None and biases == changes["prior"]
            changes["bias_prior"] = None if follows else biases
        if self.learns_noise:
            sd = self.noise_sd(log_scales) * self.design.scaler.y_scale
            changes["likelihood"] = dataclasses.replace(self.likelihood, sd=sd)  # type: ignore[type-var]
        return dataclasses.replace(self.model, **changes)


def bind(model: Model, X: Any, y: Any, drop_missing: bool = False) -> Problem:
    """Check a model and a table, and bind them."""
    return Problem(model, dataset_for(model, X, y, drop_missing))
