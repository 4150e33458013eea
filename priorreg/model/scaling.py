"""Scaling of features and target, learned from the training rows alone."""

from dataclasses import dataclass, replace

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.model.terms import Terms

SCALINGS = ("standard", "robust", "none")
#: What the 5% to 95% range of the target becomes under robust scaling.
ROBUST_TARGET_RANGE = 10.0


def _centre_and_scale(values: Array, scaling: str, span: float = 1.0) -> tuple[Array, Array]:
    """For each column. A constant column gets an infinite scale, so it is always 0 once scaled."""
    n_rows, n_columns = values.shape
    if scaling == "none":
        return np.zeros(n_columns), np.ones(n_columns)
    shifted = values - values[0]  # exactly zero for a constant column, and precise near 1e12
    mean = np.einsum("ij->j", shifted) / n_rows
    shifted -= mean
    centre, scale = mean + values[0], np.sqrt(np.einsum("ij,ij->j", shifted, shifted) / n_rows)
    if not np.isfinite(scale).all():
        raise InputError("A column has values beyond 1e150, too large to scale; change its units.")
    if scaling == "robust":
        low, high = np.quantile(values, [0.05, 0.95], axis=0)
        centre, scale = (low + high) / 2, np.where(high > low, (high - low) / span, scale)
    return centre, np.where(scale > 1e-15 * np.abs(centre), scale, np.inf)


def _powers(values: Array, degree: int) -> Array:
    return (values[:, :, None] ** np.arange(1, degree + 1)).reshape(len(values), -1)


def _computable(values: Array, degree: int) -> Array:
    if not (np.abs(values) < 1e150).all():
        raise InputError(
            f"A feature to the power {degree} is too large to compute with; "
            "lower the degree, scale the features, or leave out rows far from the training data."
        )
    return values


@dataclass(frozen=True, eq=False)
class Scaler:
    """Maps features to a model's inputs. A polynomial's powers are centred and scaled in a second step.

    A network's `terms`, made from `n_features` features, come before everything else.
    """

    x_centre: Array
    x_scale: Array
    y_centre: float
    y_scale: float
    degree: int = 1
    power_centre: Array | None = None
    power_scale: Array | None = None
    terms: Terms | None = None
    n_features: int | None = None

    @classmethod
    def learn(cls, scaling: str, X: Array, y: Array | None, degree: int | None, terms: Terms | None = None) -> "Scaler":
        """`y` is None for classes, and `degree` is None unless the function is a polynomial."""
        if terms:
            scaler = cls.learn(scaling, _computable(terms.apply(X), terms.degree), y, None)
            return replace(scaler, terms=terms, n_features=X.shape[1])
        x_centre, x_scale = _centre_and_scale(X, scaling)
        y_centre, y_scale = 0.0, 1.0
        if y is not None:
            centre, scale = _centre_and_scale(y[:, None], scaling, ROBUST_TARGET_RANGE)
            y_centre, y_scale = float(centre[0]), float(scale[0])
            if np.isinf(y_scale):
                raise InputError("The target is constant on the training rows, so there is nothing to fit.")
        if degree is None or scaling == "none":
            return cls(x_centre, x_scale, y_centre, y_scale, degree or 1)
        # Dividing by the largest value keeps high powers finite, and standardising them undoes it.
        reach = np.abs((X - x_centre) / x_scale).max(axis=0)
        x_scale = x_scale * np.where(reach > 0, reach, 1)
        centre, scale = _centre_and_scale(_powers((X - x_centre) / x_scale, degree), "standard")
        return cls(x_centre, x_scale, y_centre, y_scale, degree, centre, np.where(scale > 1e-12, scale, np.inf))

    def inputs(self, X: Array) -> Array:
        """The scaled inputs, shape (row, input)."""
        values = _computable(self.terms.apply(X), self.terms.degree) if self.terms else X
        if self.x_centre.any() or (self.x_scale != 1).any():
            values = values - self.x_centre
            values /= self.x_scale
        if self.degree > 1:
            with np.errstate(over="ignore"):
                values = _computable(_powers(values, self.degree), self.degree)
        if self.power_centre is not None:
            values = (values - self.power_centre) / self.power_scale
        return values

    def unscale(self, weights: Array, intercept: Array) -> tuple[Array, Array]:
        """A linear model's weights (..., input, output) and intercept (..., output), for the raw features.

        A polynomial's weights become those of the raw powers. Outputs stay on the scaled problem.
        """
        if self.power_centre is not None and self.power_scale is not None:
            weights = weights / self.power_scale[:, None]
            intercept = intercept - self.power_centre @ weights
        # expansion[f, k, j] is the coefficient of x^j in feature f's scaled value to the power k.
        expansion = np.zeros((len(self.x_scale), self.degree + 1, self.degree + 1))
        expansion[:, 0, 0] = 1
        for power in range(self.degree):
            expansion[:, power + 1] = -self.x_centre[:, None] * expansion[:, power]
            expansion[:, power + 1, 1:] += expansion[:, power, :-1]
            expansion[:, power + 1] /= self.x_scale[:, None]
        by_feature = weights.reshape(*weights.shape[:-2], len(self.x_scale), self.degree, -1)
        raw = np.einsum("fkj,...fko->...fjo", expansion[:, 1:], by_feature)
        weights, intercept = raw[..., 1:, :].reshape(weights.shape), intercept + raw[..., 0, :].sum(axis=-2)
        if self.terms and self.n_features:
            return self.terms.unscale(weights, intercept, self.n_features)
        return weights, intercept
