"""A fitted scikit-learn transformer, and its state as plain values, so that a saved file needs no pickle."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError

#: All that a saved state may name, besides NumPy's ufuncs. None of these classes keeps training rows.
STORABLE = {
    "sklearn.pipeline": "Pipeline FeatureUnion",
    "sklearn.compose": "ColumnTransformer make_column_selector",
    "sklearn.impute": "SimpleImputer MissingIndicator",
    "sklearn.preprocessing": "Binarizer FunctionTransformer KBinsDiscretizer MaxAbsScaler MinMaxScaler Normalizer "
    "OneHotEncoder OrdinalEncoder PolynomialFeatures PowerTransformer QuantileTransformer RobustScaler "
    "SplineTransformer StandardScaler TargetEncoder",
    "sklearn.decomposition": "PCA TruncatedSVD FactorAnalysis FastICA",
    "sklearn.cross_decomposition": "PLSRegression",
    "sklearn.kernel_approximation": "RBFSampler",
    "sklearn.model_selection": "KFold StratifiedKFold",
    "sklearn.feature_selection": "VarianceThreshold SelectKBest SelectPercentile SelectFdr SelectFpr SelectFwe chi2 "
    "f_classif f_regression r_regression mutual_info_classif mutual_info_regression",
    "numpy": "number floating integer float32 float64 int32 int64",
    "builtins": "object str int float bool",
}
#: The modules whose transformers learn from the features alone, unless their tags say otherwise.
BLIND = "preprocessing impute decomposition kernel_approximation random_projection cluster feature_extraction"
ATTACH = "give it back with `priorreg.attach(result, pipeline)`"


class Unstorable(Exception):
    """Names the part of a state that is neither a plain value nor among `STORABLE`."""


@cache
def _storable() -> dict[str, Any]:
    named = {name: getattr(import_module(home), name) for home, names in STORABLE.items() for name in names.split()}
    return named | {name: value for name, value in vars(np).items() if isinstance(value, np.ufunc)}


def _freeze(value: Any) -> Any:
    """Numbers, text, lists and arrays stand for themselves. Anything else is a tuple that begins with its kind."""
    from scipy.interpolate import BSpline

    kind, name = type(value), getattr(value, "__name__", type(value).__name__)
    if kind in (str, int, float, bool, type(None)) or isinstance(value, np.generic):
        return value
    if kind is list:
        return [*map(_freeze, value)]
    if kind is np.ndarray:
        return ("objects", value.shape, _freeze(list(value.flat))) if value.dtype.hasobject else value
    if kind in (tuple, set, dict):
        return name, _freeze(list(value.items() if kind is dict else value))
    if kind in (slice, range):
        return name, _freeze([value.start, value.stop, value.step])
    if name == "Index":
        return _freeze(value.tolist())
    if isinstance(value, np.dtype):
        return "dtype", value.str
    if kind is BSpline:
        return "spline", [np.asarray(value.t), np.asarray(value.c), int(value.k), value.extrapolate]
    if _storable().get(name) is value:
        return "named", name
    if _storable().get(name) is kind:
        return "instance", name, _freeze(vars(value))
    raise Unstorable(name)


def _thaw(node: Any) -> Any:
    from scipy.interpolate import BSpline

    if not isinstance(node, tuple):
        return [*map(_thaw, node)] if isinstance(node, list) else node
    match node:
        case "objects", shape, items:
            return np.fromiter(_thaw(items), object, len(items)).reshape(shape)
        case "named", name:
            return _storable()[name]
        case "instance", name, state:
            instance = object.__new__(_storable()[name])
            # A file must not choose a cache to read, or start processes.
            vars(instance).update({k: None if k in ("memory", "n_jobs") else v for k, v in _thaw(state).items()})
            return instance
        case "spline" | "slice" | "range" as name, arguments:
            return {"spline": BSpline, "slice": slice, "range": range}[name](*_thaw(arguments))
    name, items = node
    return {"tuple": tuple, "set": set, "dict": dict, "dtype": np.dtype}[name](_thaw(items))


def leaves(step: Any) -> list[Any]:
    """The fitted transformers within any pipelines, unions and column transformers."""
    for name in ("steps", "transformer_list", "transformers_"):
        if hasattr(step, name):
            return [leaf for part in getattr(step, name) for leaf in leaves(part[1])]
    passes = type(step).__name__ == "FunctionTransformer" and step.func is None
    return [] if step is None or isinstance(step, str) or passes else [step]


def _reads_target(step: Any) -> bool:
    package, _, module = type(step).__module__.partition(".")
    known = package == "sklearn" and module.partition(".")[0] in BLIND.split()
    return step.__sklearn_tags__().target_tags.required if known else type(step).__name__ != "VarianceThreshold"


def unfitted(estimator: Any) -> Any:
    """A clone to fit to some of the rows. Its encoders take the levels that only the other rows have."""
    from sklearn.base import clone

    fresh = clone(estimator)
    for part in fresh.get_params().values():
        if getattr(part, "handle_unknown", None) == "error":
            ordinal = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
            part.set_params(**ordinal if hasattr(part, "unknown_value") else {"handle_unknown": "ignore"})
    return fresh


@contextmanager
def repeatable() -> Iterator[None]:
    """Steps that were given no seed draw from NumPy's global state, which is fixed here and put back afterwards."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


class Transformer:
    """Holds a `fitted` transformer, or its saved `state`, or neither if that could not be saved.

    Attributes:
        description: The names of its steps.
        probe: Made-up rows and what it made of them, by which it is recognised after loading.
    """

    saved_as = "transformer: description probe state"

    def __init__(self, description: str, probe: Any = None, state: Any = None, fitted: Any = None) -> None:
        self.description, self.probe, self._state, self.fitted = description, probe, state, fitted

    @classmethod
    def of(cls, fitted: Any) -> "Transformer":
        """It keeps a copy, which a later `fit` of the original leaves alone."""
        names = dict.fromkeys(type(leaf).__name__ for leaf in leaves(fitted))
        return cls(", ".join(names), fitted=copy.deepcopy(fitted))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transformer) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[str, bytes]:
        return self.description, b"" if self.probe is None else self.probe[1].tobytes()

    @property
    def state(self) -> Any:
        """What `save` writes."""
        if self.fitted is None:
            return self._state
        try:
            return _freeze(self.fitted)
        except Unstorable as part:
            message = (
                f"The pipeline's {part} cannot be saved without pickle. The loaded result will need the pipeline to "
                f"predict or to make a report; {ATTACH}."
            )
            warnings.warn(message, stacklevel=1)
            return None

    def adopt(self, fitted: Any, run: Any) -> bool:
        """Take this transformer, if `run(fitted, rows)` gives the terms that the saved one did."""
        rows, terms = self.probe
        try:
            same = (found := run(fitted, rows)).shape == terms.shape and np.allclose(found, terms)
        except (InputError, AttributeError):
            return False
        self.fitted = fitted if same else self.fitted
        return bool(same)

    def get(self, run: Any) -> Any:
        """The transformer itself. `run` is as for `adopt`."""
        if self.fitted is None and not (self._state and self.adopt(_thaw(self._state), run)):
            why = "were saved by a version of scikit-learn that differs" if self._state else "could not be saved"
            raise InputError(f"This result's pipeline steps ({self.description}) {why}; {ATTACH}.")
        return self.fitted


def reads_target(fitted: Any) -> bool:
    """Whether any step may have learned from the target. One of the user's own is assumed to."""
    return any(map(_reads_target, leaves(fitted)))


def cross_fitting(fitted: Any, y: Array) -> Any:
    """A copy that encodes its training rows as it did for the final estimator: each by the other rows' targets."""
    from sklearn.base import clone
    from sklearn.preprocessing import TargetEncoder

    fitted = copy.deepcopy(fitted)
    for step in leaves(fitted):
        if isinstance(step, TargetEncoder):
            step.transform = lambda rows, fresh=clone(step): fresh.fit_transform(rows, y)  # noqa: B008
    return fitted
