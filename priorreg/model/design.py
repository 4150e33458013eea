"""What it takes to turn a table and a parameter vector into outputs. It holds no training rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Columns, Dataset, encode_target
from priorreg.data.dataset import check_alignment
from priorreg.errors import InputError
from priorreg.limits import check_limit
from priorreg.model.functions import Network, Polynomial, forward
from priorreg.model.model import Model
from priorreg.model.scaling import Scaler


@dataclass(frozen=True, eq=False)
class Design:
    """A function, sized and scaled for one table.

    The parameter vector holds each layer's weights, row by row, and then that layer's biases.
    """

    function: Network | Polynomial
    sizes: tuple[int, ...]
    scaler: Scaler
    columns: Columns
    target: str
    classes: Array | None

    @classmethod
    def learn(cls, model: Model, data: Dataset) -> "Design":
        function = model.function
        n_inputs = function.terms.size(data.X.shape[1]) if function.terms else data.X.shape[1] * function.degree
        n_outputs = model.likelihood.n_outputs(0 if data.classes is None else len(data.classes))
        sizes = (n_inputs, *function.hidden, n_outputs)
        check_limit("columns", n_inputs, "drop features or lower the degree")
        check_limit("cells", n_inputs * data.n_rows, "use fewer rows or a lower degree")
        check_limit("parameters", sum((i + 1) * o for i, o in pairwise(sizes)), "use a smaller network")
        degree = function.degree if isinstance(function, Polynomial) else None
        scaler = Scaler.learn(model.scaling, data.X, data.y if data.classes is None else None, degree, function.terms)
        return cls(function, sizes, scaler, data.columns, data.target, data.classes)

    @property
    def is_linear(self) -> bool:
        return len(self.sizes) == 2

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where each layer starts in the parameter vector, and where the last one ends."""
        lengths = [(n_in + self.function.bias) * n_out for n_in, n_out in pairwise(self.sizes)]
        return (0, *np.cumsum(lengths).tolist())

    @property
    def n_parameters(self) -> int:
        return self.offsets[-1]

    @property
    def input_names(self) -> tuple[str, ...]:
        """A name for each row of the first layer's weights."""
        if self.function.terms:
            return self.function.terms.names(self.columns.feature_names)
        powers = ["", *(f"^{power}" for power in range(2, self.function.degree + 1))]
        return tuple(name + power for name in self.columns.feature_names for power in powers)

    def encoded(self, features: Array, y: Array | None = None) -> Dataset:
        """Rows that are already checked numbers, in a form that a fit's methods take in place of X and y."""
        targets = np.zeros(len(features)) if y is None else y
        return Dataset(features, targets, self.columns, self.target, self.classes, np.arange(len(features)))

    def features(self, X: Any) -> Array:
        """A user's table as checked numbers in their own units, shape (row, feature)."""
        if not isinstance(X, Dataset):
            return self.columns.encode(X)
        if X.columns != self.columns:
            raise InputError("This Dataset has other columns or levels than the fit; give the table itself.")
        return X.X

    def targets(self, X: Any, y: Any, n_rows: int) -> Array:
        """Held-out targets as checked numbers: class codes, or values in their own units."""
        if isinstance(X, Dataset) and y is None:
            return X.y
        if hasattr(X, "iloc") and hasattr(y, "iloc"):
            check_alignment(X.index, y.index)
        return encode_target(y, self.classes, n_rows)

    def scale_target(self, y: Array) -> Array:
        return (y - self.scaler.y_centre) / self.scaler.y_scale

    def unscale_target(self, y: Array) -> Array:
        return y * self.scaler.y_scale + self.scaler.y_centre

    def unpack(self, parameters: Array) -> tuple[list[Array], list[Array]]:
        """Views of the weights (..., in, out) and biases (..., out). Absent biases are zeros."""
        weights, biases, lead = [], [], parameters.shape[:-1]
        for (start, end), (n_in, n_out) in zip(pairwise(self.offsets), pairwise(self.sizes), strict=True):
            split = start + n_in * n_out
            weights.append(parameters[..., start:split].reshape(*lead, n_in, n_out))
            biases.append(parameters[..., split:end] if self.function.bias else np.zeros((*lead, n_out)))
        return weights, biases

    def pack(self, weights: Any, biases: Any = None) -> Array:
        """The parameter vector for lists of weights and biases by layer, with their shapes checked."""
        parameters = np.zeros(self.n_parameters)
        for kind, given, views in zip(("weights", "biases"), (weights, biases), self.unpack(parameters), strict=True):
            if kind == "biases" and not self.function.bias:
                continue
            if given is None or len(given) != len(views):
                raise InputError(f"{kind} must be a list with an array for each of {len(views)} layers.")
            for layer, (values, view) in enumerate(zip(given, views, strict=True)):
                values = np.asarray(values, float)
                if values.shape != view.shape and not (view.shape[-1] == 1 and values.shape == view.shape[:-1]):
                    raise InputError(f"{kind}[{layer}] has shape {values.shape}; give shape {view.shape}.")
                if not np.isfinite(values).all():
                    raise InputError(f"{kind}[{layer}] has a missing or infinite value.")
                view[...] = values.reshape(view.shape)
        return parameters

    def outputs(self, parameters: Array, inputs: Array) -> Array:
        """The scaled outputs, shape (row, output), for one parameter vector and scaled inputs."""
        layers = self.unpack(parameters)
        step = max(1, 2**19 // max(self.sizes[1:]))
        parts = [forward(self.function.activation, *layers, inputs[i : i + step]) for i in range(0, len(inputs), step)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def with_centred_intercepts(self, parameters: Array) -> Array:
        """The same function, with the intercepts of three or more classes summing to zero."""
        if self.classes is None or len(self.classes) == 2 or not self.function.bias:
            return parameters
        centred = parameters.copy()
        intercepts = centred[..., -self.sizes[-1] :]
        intercepts -= intercepts.mean(axis=-1, keepdims=True)
        return centred
