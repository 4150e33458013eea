"""What it takes to turn a table and a parameter vector into outputs. It holds no training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Columns, Dataset, encode_target
from priorreg.data.dataset import check_alignment
from priorreg.data.new_rows import NewRows, read_new_rows
from priorreg.data.weights import read_weights
from priorreg.errors import InputError
from priorreg.functions import Coded, Function, Indicators, Preprocessed, Preprocessing, TargetTransform, forward
from priorreg.functions.basis import Basis
from priorreg.functions.preprocessing import as_terms
from priorreg.functions.scaling import learn_scaling
from priorreg.likelihoods import Likelihood
from priorreg.limits import check_limit
from priorreg.model.exposure import check_rows, find_exposure
from priorreg.model.inputs import learn_basis
from priorreg.model.model import Model
from priorreg.model.rows import Rows

#: What the 5% to 95% range of the target becomes under robust scaling.
ROBUST_TARGET_RANGE = 10.0


@dataclass(frozen=True, eq=False)
class Design:
    """A function, sized and scaled for one table.

    The parameter vector holds each layer's weights, row by row, and then that layer's biases.

    Attributes:
        exposure_feature: The position of the column that is the rows' exposure, and no input.
        mean_weight: If the training rows' weights were precisions: their mean, which a new row has by default.
        total_weight: Of the training rows, if they were weighted.
        random_columns: The positions of the text columns that are random intercepts.
        n_dropped, n_filled: How many rows with missing cells were left out, and how many were filled in. The second
            is None unless the model imputes.
    """

    function: Function
    sizes: tuple[int, ...]
    basis: Basis
    columns: Columns
    target: str
    classes: Array | None
    target_centre: float = 0.0
    target_scale: float = 1.0
    exposure_feature: int | None = None
    mean_weight: float | None = None
    random_columns: tuple[int, ...] = ()
    n_dropped: int = 0
    n_filled: int | None = None
    total_weight: float | None = None

    @classmethod
    def learn(cls, model: Model, data: Dataset) -> "Design":
        function, likelihood, columns, weights = model.function, model.likelihood, data.columns, data.weights
        exposure = find_exposure(likelihood, columns)
        own = {columns.position(key, "prior"): prior for key, prior in model.column_priors.items()}
        random = tuple(column for column in sorted(own) if columns.levels[column] and own[column].is_random_effect)
        if isinstance(function, Preprocessed):  # its steps fill and encode the columns themselves
            steps, random = function.steps_for(data), ()
            basis = Basis((steps, *learn_basis(replace(model, impute=False), as_terms(steps, data), None, ()).steps))
        else:
            basis = learn_basis(model, data, exposure, random)
        sizes = (basis.transform(data.X[:1]).shape[1], *function.hidden, len(likelihood.output_names(data.classes)))
        check_limit("parameters", sum((i + 1) * o for i, o in pairwise(sizes)), "use a smaller network")
        scaling = model.scaling if likelihood.scales_target else "none"
        y = transform.forward(data.y) if (transform := getattr(function, "target", None)) else data.y
        target = learn_scaling(y[:, None], scaling, weights, ROBUST_TARGET_RANGE)
        if scaling != "none" and (np.isinf(target.scale) or not np.ptp(data.y)):
            raise InputError("The target is constant on the training rows, so there is nothing to fit.")
        return cls(
            function,
            sizes,
            basis,
            columns,
            data.target,
            data.classes,
            target_centre=target.centre.item(),
            target_scale=target.scale.item(),
            exposure_feature=exposure,
            mean_weight=float(weights.mean()) if weights is not None and likelihood.is_quadratic else None,
            random_columns=random,
            n_dropped=data.n_dropped,
            n_filled=data.n_incomplete if model.impute else None,
            total_weight=None if weights is None else float(weights.sum()),
        )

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
    def last_layer(self) -> slice:
        """Of the parameter vector."""
        return slice(*self.offsets[-2:])

    @cached_property
    def n_dense(self) -> int:
        """How many inputs come before any that are held as codes."""
        levels = tuple(self.columns.levels[column] for column in self.random_columns)
        return self.sizes[0] - Indicators(levels, whole=True).n_coded

    @property
    def has_codes(self) -> bool:
        return self.n_dense < self.sizes[0]

    @cached_property
    def is_dense(self) -> Array:
        """Which parameters are not the weights of levels that are held as codes."""
        mask = np.ones(self.n_parameters, bool)
        self.unpack(mask)[0][0][self.n_dense :] = False
        return mask

    def restricted(self, inputs: Any) -> tuple["Design", Any, Any]:
        """Layers without the levels that these rows lack, the places of their parameters, and their inputs."""
        if not isinstance(inputs, Coded):
            return self, slice(None), inputs
        (inputs, kept), n_nodes = inputs.compact(), self.sizes[1]
        first, rest = (
            kept[:, None] * n_nodes + np.arange(n_nodes),
            np.arange(self.sizes[0] * n_nodes, self.n_parameters),
        )
        return replace(self, sizes=(len(kept), *self.sizes[1:])), np.append(first, rest), inputs

    @property
    def input_names(self) -> tuple[str, ...]:
        """A name for each row of the first layer's weights."""
        return tuple(self.basis.names(self.columns.names))

    @cached_property
    def input_sources(self) -> Sequence[frozenset[int]]:
        """The positions of the columns that each input is made from."""
        return self.basis.sources([frozenset([i]) for i in range(len(self.columns.names))])

    def encoded(self, features: Array, y: Array | None = None) -> Dataset:
        """Rows that are already checked numbers, in a form that a fit's methods take in place of X and y."""
        targets = (
            np.full(len(features), self.target_transform.typical if self.target_transform else 0.0) if y is None else y
        )
        return Dataset(features, targets, self.columns, self.target, self.classes, np.arange(len(features)))

    def new_rows(
        self, X: Any, y: Any = None, drop_missing: bool = False, advice: str = "", any_level: bool = False
    ) -> NewRows:
        """A user's table, whose `y` may be None. With `any_level`, every text column may hold new levels."""
        names = self.columns.names
        open_columns = names if any_level else [names[column] for column in self.random_columns]
        return read_new_rows(
            self.columns, self.classes, X, y, drop_missing, advice, self.n_filled is not None, open_columns
        )

    def features(self, X: Any) -> Array:
        """A user's table as checked numbers in their own units, shape (row, column)."""
        if not isinstance(X, Dataset):
            return self.new_rows(X).features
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

    def read(
        self, likelihood: Likelihood, X: Any, y: Any = None, sample_weight: Any = None, *, labelled: bool = False
    ) -> Dataset:
        """A user's new rows, checked. Their targets are read only if `labelled`."""
        features = self.features(X)
        data = replace(X, X=features) if isinstance(X, Dataset) else self.encoded(features)
        if labelled:
            data = replace(data, y=self.targets(X, y, len(features)))
        if sample_weight is not None:
            data = replace(data, weights=read_weights(sample_weight, data.n_rows, least=1e-300))
        check_rows(likelihood, data, self.exposure_feature, labelled)
        return data

    def exposure(self, data: Dataset) -> Array | None:
        if self.exposure_feature is not None:
            return data.X[:, self.exposure_feature]
        if self.mean_weight is None:
            return None
        return np.full(data.n_rows, self.mean_weight) if data.weights is None else data.weights

    def rows(self, data: Dataset) -> Rows:
        counts = data.weights if self.mean_weight is None else None
        first, *rest = self.basis.steps
        terms = first.training_terms(data) if isinstance(first, Preprocessing) else first.transform(data.X)
        return Rows(
            Basis(tuple(rest)).transform(terms), self.scale_target(data.y), self.exposure(data), data.weights, counts
        )

    @property
    def target_transform(self) -> TargetTransform | None:
        return self.function.target if isinstance(self.function, Preprocessed) else None

    def scale_target(self, y: Array) -> Array:
        y = self.target_transform.forward(y) if self.target_transform else y
        return (y - self.target_centre) / self.target_scale

    def log_target_slope(self, y: Array) -> Any:
        """What turns a log density of the scaled target into one in the target's own units."""
        return (self.target_transform.log_slope(y) if self.target_transform else 0.0) - np.log(self.target_scale)

    def unscale_target(self, y: Array) -> Array:
        y = y * self.target_scale + self.target_centre
        return self.target_transform.backward(y) if self.target_transform else y

    def unpack(self, parameters: Array) -> tuple[list[Array], list[Array]]:
        """Views of the weights (..., in, out) and biases (..., out). Absent biases are zeros."""
        weights, biases, lead = [], [], parameters.shape[:-1]
        for (start, end), (n_in, n_out) in zip(pairwise(self.offsets), pairwise(self.sizes), strict=True):
            split = start + n_in * n_out
            weights.append(parameters[..., start:split].reshape(*lead, n_in, n_out))
            biases.append(parameters[..., split:end] if self.function.bias else np.zeros((*lead, n_out)))
        return weights, biases

    def pack(self, weights: Any, biases: Any = None) -> Array:
        """The parameter vector for lists of weights and biases by layer, with their shapes checked.

        For two classes, the last layer may have a logit for each; their difference is kept.
        """
        two_classes = self.classes is not None and len(self.classes) == 2
        parameters = np.zeros(self.n_parameters)
        for kind, given, views in zip(("weights", "biases"), (weights, biases), self.unpack(parameters), strict=True):
            if kind == "biases" and not self.function.bias:
                continue
            if given is None or len(given) != len(views):
                raise InputError(f"{kind} must be a list with an array for each of {len(views)} layers.")
            for layer, (values, view) in enumerate(zip(given, views, strict=True)):
                values = np.asarray(values, float)
                if two_classes and view is views[-1] and values.shape == (*view.shape[:-1], 2):
                    values = np.diff(values)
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

    def original_units(self, parameters: Array, likelihood: Likelihood) -> tuple[dict[str, Any], Any]:
        """A linear model's coefficients by term, and its intercept, for raw features and target."""
        if not self.is_linear:
            raise AttributeError("Only linear and polynomial models have coefficients; see `.weights`.")
        (weights,), (intercept,) = self.unpack(parameters)
        weights, intercept = self.basis.unscale(weights, intercept)
        factor, shift = likelihood.output_units(self.target_centre, self.target_scale)
        weights, intercept = np.moveaxis(weights * factor, -2, 0), intercept * factor + shift
        if self.sizes[-1] == 1:
            weights, intercept = weights[..., 0], intercept[..., 0]
        return dict(zip(self.input_names, weights.tolist() if weights.ndim == 1 else weights, strict=True)), intercept[
            ()
        ]
