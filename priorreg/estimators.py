"""scikit-learn estimators around `sample_posterior` and `fit_map`."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from priorreg.arrays import Array
from priorreg.checks import choice
from priorreg.data import encode_target
from priorreg.errors import InputError
from priorreg.likelihoods import Categorical, GaussianNoise
from priorreg.model.model import Model, dataset_for
from priorreg.results.fitted import Fitted
from priorreg.sampling.sample import sample_posterior
from priorreg.training.search import fit_map


def _fields_of(value: Any) -> dict[str, Any]:
    is_part = is_dataclass(value) and not isinstance(value, type)
    return {field.name: getattr(value, field.name) for field in fields(value) if field.init} if is_part else {}


def _with_fields(settings: dict[str, Any]) -> dict[str, Any]:
    inner = {name: _with_fields(_fields_of(value)) for name, value in settings.items()}
    return settings | {f"{name}__{key}": value for name, found in inner.items() for key, value in found.items()}


def _by_part(params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The nested settings, by what stands before their first "__". The model comes first, as parts default to its."""
    parts: dict[str, dict[str, Any]] = {}
    for name in sorted(params, key=lambda name: not name.startswith("model__")):
        part, _, rest = name.partition("__")
        if rest:
            parts.setdefault(part, {})[rest] = params[name]
    return parts


def _changed(value: Any, params: dict[str, Any]) -> Any:
    """A copy with these fields, and fields of fields, replaced."""
    known = _fields_of(value)
    for name in params:
        if (field := name.partition("__")[0]) not in known:
            raise InputError(f"{value!r} has no field {field!r} to set; it has {', '.join(known) or 'none'}.")
    changes = {name: given for name, given in params.items() if name in known}
    inner = {part: _changed((known | changes)[part], nested) for part, nested in _by_part(params).items()}
    return replace(value, **changes | inner)


class _PriorEstimator(BaseEstimator):
    result_: Fitted

    def __init__(
        self,
        model: Model | None = None,
        *,
        function: Any = None,
        prior: Any = None,
        method: str = "posterior",
        chains: int | None = None,
        draws: int | None = None,
        budget: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.function = function
        self.prior = prior
        self.method = method
        self.chains = chains
        self.draws = draws
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also the fields of the model and its parts, such as `prior__strength`."""
        settings = super().get_params(deep=False)
        return _with_fields(settings) if deep else settings

    def set_params(self, **params: Any) -> Self:
        """The parts of a model are immutable, so a field such as `prior__strength` is set on a copy."""
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        for part, nested in _by_part(params).items():
            if part not in ("model", "function", "prior"):
                raise InputError(f"{type(self).__name__} has no part {part!r}; it has model, function and prior.")
            model = self._given_model()
            current = (self.model or Model()) if part == "model" else getattr(model, part)
            setattr(self, part, _changed(current, nested))
        return self

    def _given_model(self) -> Model:
        model = Model() if self.model is None else self.model
        if not isinstance(model, Model):
            raise InputError(f"model is {model!r}; give a priorreg.Model, or use function= and prior=.")
        parts = {"function": self.function, "prior": self.prior}
        return replace(model, **{name: part for name, part in parts.items() if part is not None})

    def _seed(self) -> int | None:
        if self.random_state is None or isinstance(self.random_state, int | np.integer):
            return self.random_state  # type: ignore[return-value]
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """A DataFrame stays one, so that its text columns become indicators and its columns are matched by name."""
        if not reset:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, ensure_all_finite=False)
        return validate_data(self, X, skip_check_array=True) if reset else X

    def _target(self, y: Any) -> Any:
        """A Series stays one, so that its name and index are kept."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if hasattr(y, "iloc") and y.ndim == 1:
            return y
        return column_or_1d(check_array(y, ensure_2d=False, dtype=None, ensure_all_finite=False), warn=True)

    @staticmethod
    def _weights(sample_weight: Any) -> Any:
        """A Series stays one, so that its index is checked."""
        return sample_weight if sample_weight is None or hasattr(sample_weight, "iloc") else np.asarray(sample_weight)

    def _fit(self, model: Model, X: Any, y: Any, sample_weight: Any) -> None:
        data = dataset_for(model, X, y, sample_weight=sample_weight)
        options: dict[str, Any] = {"seed": self._seed(), "budget": self.budget, "n_jobs": self.n_jobs}
        if choice("method", self.method, ("posterior", "map")) == "map":
            self.result_ = fit_map(model, data, None, **options)
        else:
            self.result_ = sample_posterior(model, data, None, chains=self.chains, draws=self.draws, **options)
        self.model_ = model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def _linear_part(self, values: Any) -> Array:
        """Values in the original units, averaged over any draws."""
        return np.mean(values, axis=tuple(range(self.result_.parameters.ndim - 1)))

    def _coefficients(self) -> Array:
        """Shape (output, term)."""
        check_is_fitted(self)
        by_term = [self._linear_part(values) for values in self.result_.coefficients.values()]
        return np.reshape(by_term, (len(by_term), -1)).T

    def _intercepts(self) -> Array:
        check_is_fitted(self)
        return np.ravel(self._linear_part(self.result_.intercept))


class PriorRegressor(RegressorMixin, _PriorEstimator):
    """Regression by the posterior of a model, or by its mode.

    Args:
        model: A `Model`. Left out, it is `Model()`.
        function, prior: Replace those parts of the model, so that a search can vary them.
        method: "posterior" or "map".
        chains, draws, budget, n_jobs: As for `sample_posterior`.
        random_state: A seed, or a NumPy RandomState.

    Attributes:
        model_: The model that was fitted.
        result_: The `Posterior` or `MapFit`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows. `sample_weight` multiplies each row's loss."""
        model = self._given_model()
        if isinstance(model.likelihood, Categorical):
            raise InputError("The model's likelihood is Categorical(); use PriorClassifier for classes.")
        model = replace(model, likelihood=model.likelihood or GaussianNoise())
        self._fit(model, self._rows(X, reset=True), self._target(y), self._weights(sample_weight))
        return self

    def predict(self, X: Any) -> Array:
        """The predictive mean, shape (row,)."""
        rows = self._rows(X, reset=False)
        return self.result_.predict(rows)

    def predict_interval(self, X: Any, level: float = 0.9, kind: str = "observation") -> tuple[Array, Array]:
        """The central interval (low, high) for a new target or, with kind="mean", for the function."""
        rows = self._rows(X, reset=False)
        return self.result_.interval(rows, level, kind)

    @property
    def coef_(self) -> Array:
        """A linear or polynomial model's coefficients in the original units, shape (term,)."""
        return self._coefficients()[0]

    @property
    def intercept_(self) -> float:
        return float(self._intercepts()[0])


class PriorClassifier(ClassifierMixin, _PriorEstimator):
    """Classification by the posterior of a model, or by its mode. The likelihood is always `Categorical()`.

    The arguments and attributes are those of `PriorRegressor`, with `classes_` besides.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows. `sample_weight` multiplies each row's loss."""
        model = self._given_model()
        if model.likelihood not in (None, Categorical(), GaussianNoise()):
            raise InputError(f"The model's likelihood is {model.likelihood!r}; use PriorRegressor for numbers.")
        model, labels = replace(model, likelihood=Categorical()), self._target(y)
        sample_weight = self._weights(sample_weight)
        data = dataset_for(model, self._rows(X, reset=True), labels, sample_weight=sample_weight)
        check_classification_targets(np.asarray(labels))
        self._fit(model, data, None, None)
        # scikit-learn expects the caller's own labels, in NumPy's order; the result may spell or sort them otherwise.
        kept = slice(None) if sample_weight is None else np.broadcast_to(sample_weight, len(labels)) != 0
        self.classes_ = np.unique(np.asarray(labels)[kept])
        self._order = encode_target(self.classes_, data.classes, len(self.classes_)).astype(int)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Probabilities, shape (row, class), in the order of `classes_`."""
        rows = self._rows(X, reset=False)
        return self.result_.predict(rows)[:, self._order]

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _by_class(self, values: Array) -> Array:
        return values[self._order] if len(self._order) > 2 else values * (1 - 2 * self._order[0])

    @property
    def coef_(self) -> Array:
        """A linear or polynomial model's coefficients in the original units, shape (logit, term)."""
        return self._by_class(self._coefficients())

    @property
    def intercept_(self) -> Array:
        return self._by_class(self._intercepts())
