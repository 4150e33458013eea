"""Predictions, shared by both kinds of fit. A point fit is a mixture with one draw."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, fraction
from priorreg.errors import InputError
from priorreg.jobs import run_jobs
from priorreg.model.design import Design
from priorreg.model.likelihoods import Categorical, Noise
from priorreg.model.model import Model
from priorreg.priors import ScalePrior
from priorreg.results.mixture import log_mean_exp, mixture_quantiles
from priorreg.results.shown import Shown

#: Rows are predicted in pieces that hold about this many numbers.
PIECE_CELLS = 2**18


def outputs_of(design: Design, draws: Array, inputs: Array) -> Array:
    """The scaled outputs, shape (draw, row, output), for parameters (draw, parameter) and scaled inputs."""
    if len(draws) == 1:
        return design.outputs(draws[0], inputs)[None]
    if design.is_linear:
        (weights,), (biases,) = design.unpack(draws)
        return np.tensordot(weights, inputs, (1, 1)).swapaxes(1, 2) + biases[:, None]
    from priorreg.kernel.likelihood import Kernel, pack

    return Kernel(design, pack(inputs)).outputs(draws)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Shown, ABC):
    """`parameters` ends in the parameter axis. `scale_priors` has the prior on each learned value."""

    model: Model
    design: Design
    parameters: Array
    scale_priors: dict[str, ScalePrior]
    n_rows: int
    seed: int | None

    @property
    @abstractmethod
    def noise_sd(self) -> Any:
        """In the target's units. None for classes and varying noise."""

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

    def _original_units(self) -> tuple[Array, Array]:
        if not self.design.is_linear:
            raise AttributeError("Only linear and polynomial models have coefficients; see `.weights`.")
        scaler = self.design.scaler
        weights, intercept = scaler.unscale(self.weights[0], self.biases[0])
        weights[..., 0] *= scaler.y_scale
        intercept[..., 0] = self.design.unscale_target(intercept[..., 0])
        intercept[..., 1:] += np.log(scaler.y_scale)  # a log sd; for classes the scale is 1
        return (weights[..., 0], intercept[..., 0]) if weights.shape[-1] == 1 else (weights, intercept)

    @property
    def coefficients(self) -> dict[str, Any]:
        """A linear or polynomial model's coefficients by term, in the original units."""
        by_term = np.moveaxis(self._original_units()[0], self.parameters.ndim - 1, 0)
        return dict(zip(self.design.input_names, by_term.tolist() if by_term.ndim == 1 else by_term, strict=True))

    @property
    def intercept(self) -> Any:
        """A linear or polynomial model's intercept, in the original units."""
        return self._original_units()[1][()]

    @property
    def flat_draws(self) -> Array:
        """The parameters as shape (draw, parameter)."""
        return self.parameters.reshape(-1, self.design.n_parameters)

    @property
    def scaled_sds(self) -> Array:
        """The noise sd of each of `flat_draws` on the scaled problem, shape (draw, 1)."""
        sd = np.ones(len(self.flat_draws)) if self.noise_sd is None else self.noise_sd / self.design.scaler.y_scale
        return np.reshape(sd, (-1, 1))

    def over_rows(self, features: Array, reduce: Callable[[Array, slice], Array], axis: int = 0) -> Array:
        """Join `reduce(outputs, rows)` over pieces of the rows, so that memory stays bounded."""
        design, draws = self.design, self.flat_draws
        step = max(64, PIECE_CELLS // max(len(draws) * design.sizes[-1], design.sizes[0]) // 64 * 64)

        def piece(rows: slice) -> Array:
            return reduce(outputs_of(design, draws, design.scaler.inputs(features[rows])), rows)

        if len(features) <= step:
            return piece(slice(None))
        # Once glibc has freed one large block it keeps smaller ones for reuse, which saves a quarter of the time.
        np.empty(8 * PIECE_CELLS)
        pieces = ((slice(start, start + step),) for start in range(0, len(features), step))
        return np.concatenate(run_jobs(piece, pieces, local=True), axis=axis)

    def _means(self, outputs: Array) -> Array:
        likelihood = self.model.likelihood
        if isinstance(likelihood, Categorical):
            return np.exp(likelihood.log_probabilities(outputs))
        return self.design.unscale_target(outputs[..., 0])

    def predict(self, X: Any) -> Array:
        """The mean, shape (row,), or class probabilities, shape (row, class), in the order of `.classes`."""
        features = self.design.features(X)
        if self.classes is not None:
            return self.over_rows(features, lambda outputs, _: self._means(outputs).mean(axis=0))
        if self.design.is_linear:
            outputs = self.design.outputs(self.flat_draws.mean(axis=0), self.design.scaler.inputs(features))
            return self._means(outputs)
        return self.design.unscale_target(self.over_rows(features, lambda outputs, _: outputs[..., 0].mean(axis=0)))

    def interval(self, X: Any, level: float = 0.9, kind: str = "observation") -> tuple[Array, Array]:
        """The central interval (low, high) for a new target or, with kind="mean", for the function."""
        tail = (1 - fraction("level", level)) / 2
        likelihood, sds = self.model.likelihood, self.scaled_sds
        if choice("kind", kind, ("observation", "mean")) == "observation" and not isinstance(likelihood, Noise):
            raise InputError('A class has no interval; use kind="mean" for intervals of the probabilities.')

        def ends(outputs: Array, _: slice) -> Array:
            if kind == "mean" or not isinstance(likelihood, Noise):
                return np.quantile(self._means(outputs), [tail, 1 - tail], axis=0)
            scaled = mixture_quantiles(likelihood, outputs[..., 0], likelihood.row_sd(outputs, sds), tail)
            return self.design.unscale_target(scaled)

        low, high = self.over_rows(self.design.features(X), ends, axis=1)
        return low, high

    def _labelled(self, X: Any, y: Any) -> tuple[Array, Array]:
        features = self.design.features(X)
        return features, self.design.scale_target(self.design.targets(X, y, len(features)))

    def cdf(self, X: Any, y: Any = None) -> Array:
        """The predictive probability of a target below each row's own. It is uniform if the fit is calibrated."""
        noise, sds, (features, targets) = self.model.likelihood, self.scaled_sds, self._labelled(X, y)
        if not isinstance(noise, Noise):
            raise InputError("Classes have no order, so no distribution function; use `predict`.")
        return self.over_rows(
            features,
            lambda out, rows: noise.cdf((targets[rows] - out[..., 0]) / noise.row_sd(out, sds)).mean(axis=0),
        )

    def _log_densities(self, X: Any, y: Any, reduce: Callable[[Array], Array]) -> Array:
        (features, targets), sds = self._labelled(X, y), self.scaled_sds
        density = self.model.likelihood.log_density
        scaled = self.over_rows(features, lambda outputs, rows: reduce(density(outputs, targets[rows], sds)), -1)
        return scaled - np.log(self.design.scaler.y_scale)

    def log_score(self, X: Any, y: Any = None) -> Array:
        """The log predictive density of each row, in the target's units."""
        return self._log_densities(X, y, log_mean_exp)
