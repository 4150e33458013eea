"""What every likelihood provides. All of it is on the scaled problem, unless a method says otherwise."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import positive
from priorreg.priors import Prior, ScalePrior
from priorreg.values import assign, short_repr


class Given(NamedTuple):
    """What the targets' distribution depends on.

    Attributes:
        outputs: Of the function, shape (..., row, output).
        scale: The likelihood's own value, such as the noise sd, in a shape that broadcasts to (..., row).
        exposure: How much each row observed, shape (row,): a time at risk, a number of trials, or a precision.
    """

    outputs: Any
    scale: Any = 1.0
    exposure: Any = None


class OwnScale(NamedTuple):
    """A likelihood's own value, given in its `field` or else learned under `prior`.

    The spread of a target grows as this value to the power `width_power`.
    """

    name: str
    field: str
    prior: ScalePrior
    width_power: float = 1.0


class Likelihood(ABC):
    """How targets scatter around a function's outputs."""

    #: What `errors` measures.
    error_name: str
    own_scale: OwnScale | None = None
    #: `loss_per_nat` grows as the own scale to this power.
    loss_power = 0
    #: Whether the target holds labels, so that predictions are probabilities and have no order.
    has_classes = False
    #: Whether the target is a count, so that single values have a probability.
    is_discrete = False
    #: Whether the first output is in the target's units, so that the target and any own scale are scaled with it.
    scales_target = False
    #: Whether the log density is quadratic in the outputs. A row's weight is then its precision, not a repeat.
    is_quadratic = False
    #: Whether the log density has a kink, which `rounding` smooths during a search.
    has_kink = False
    #: Whether the density has spikes of no mass, so that its highest point is not the fit to seek.
    has_spikes = False
    #: Whether `losses` cannot fall below zero.
    is_loss_positive = True
    #: The field that has the name or position of the column that holds `Given.exposure`.
    exposure_field = ""
    #: One number for `score` to read.
    constant = 0.0

    def __post_init__(self) -> None:
        if self.own_scale and not isinstance(self.scale, ScalePrior | None):
            field = self.own_scale.field
            assign(self, **{field: positive(f"{type(self).__name__} {field}", self.scale)})

    def __repr__(self) -> str:
        return short_repr(self)

    @property
    def scale(self) -> Any:
        """The own scale as the user gave it: a number, a prior, or None."""
        return self.own_scale and getattr(self, self.own_scale.field)

    def with_scale(self, value: Any) -> "Likelihood":
        return dataclasses.replace(self, **{self.own_scale.field: value})  # type: ignore[type-var, union-attr]

    @property
    def exposure_column(self) -> Any:
        return getattr(self, self.exposure_field, None)

    def with_exposure(self, column: Any) -> "Likelihood":
        return dataclasses.replace(self, **{self.exposure_field: column})  # type: ignore[type-var]

    # The target and the link

    def faults(self, y: Array, exposure: Array | None) -> dict[str, Array]:
        """For each requirement on the targets, in words, the rows that break it."""
        return {}

    def exposure_faults(self, exposure: Array) -> dict[str, Array]:
        """The same for the exposures."""
        return {"an exposure above zero": exposure <= 0}

    def output_names(self, classes: Array | None) -> list[str]:
        """One for each output that the function needs."""
        return ["mean"]

    def coefficient_meaning(self, classes: Array | None) -> str:
        """What a linear model's coefficients are, in words, unless they are in the target's units."""
        return ""

    def output_units(self, centre: float, scale: float) -> tuple[Any, Any]:
        """The factors and shifts that take outputs to the units of a target with this centre and scale."""
        return scale, centre

    def intercept_priors(self, prior: Prior) -> dict[str, Prior]:
        """A name and a prior for each output's intercept, unless they are one block under the model's prior."""
        return {}

    def is_shift_invariant(self, n_outputs: int) -> bool:
        """Whether adding one number to all outputs changes nothing."""
        return False

    @abstractmethod
    def level(self, y: Array, exposure: Array | None) -> Any:
        """Constant outputs that roughly fit the targets."""

    def spread(self, y: Array) -> float:
        """How far an output typically has to move."""
        return 1.0

    # The density

    def loss_per_nat(self, scale: Any) -> Any:
        """The summed loss that one nat of log-likelihood is worth. It turns strengths into priors."""
        return 2.0

    def losses(self, given: Given, y: Array) -> Array:
        """Each row's term of the loss that a penalty is added to, before its weight."""
        return -2 * self.log_density(given, y)

    @abstractmethod
    def log_density(self, given: Given, y: Array) -> Array:
        """Of each target, shape (..., row)."""

    @abstractmethod
    def information_factors(self, given: Given) -> Array:
        """Vectors f, shape (factor, row, output), whose Σ f·fᵀ is each row's Fisher information."""

    def rounded_factors(self, given: Given, y: Array, rounding: float) -> Array:
        """The same for a bound on the curvature at these targets, with any kink |z| rounded to √(z² + rounding²)."""
        return self.information_factors(given)

    def scale_shares(self, given: Given) -> Any:
        """The share of each row's variance that the own scale governs."""
        return 1.0

    def margins(self, y: Array, exposure: Array | None, n_outputs: int) -> list[Array]:
        """Vectors m, each (row, output), such that no density falls for ever along a move d with every m·d ≥ 0.

        None are given if every move lowers it in the end.
        """
        return []

    def logistic_trials(self, exposure: Array | None, n_outputs: int) -> Any:
        """If the target counts successes and the one output is their log odds, out of how many trials. Else None."""
        return None

    def why_scale_collapses(self, y: Array) -> str:
        """Why a learned own scale would have no posterior on these targets, whatever the function."""
        return ""

    def why_degenerate(self, given: Given) -> str:
        """Why a fit with these outputs is of no use, though it may be a mode."""
        return ""

    @abstractmethod
    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        """A PyMC distribution and its arguments, for symbolic values."""

    # The compiled copy. `xp` is `kernel.ops`, and both functions are compiled by numba.

    @staticmethod
    @abstractmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        """For a vector of rows: replace each output by the log density's derivative in it.

        Returns the log density, less `normaliser` and `log_constant`, and its derivative in the log own scale.
        `plan` has `scale`, `inverse_scale`, `constant`, `rounding` and `n_outputs`.
        """

    @staticmethod
    def normaliser(xp: Any, log_scale: float, statistics: Any) -> tuple[float, float]:
        """The summed terms that depend on the own scale alone, and their derivative in its log: those of an sd."""
        return -statistics[0] * log_scale, -statistics[0]

    def statistics(self, y: Array, counts: Array) -> Array:
        """What `normaliser` reads of targets that each count so many times."""
        return np.array([counts.sum()])

    def log_constant(self, y: Array, exposure: Array | None) -> Any:
        """The terms of each row's log density that depend on no parameter."""
        return 0.0

    # The predictive distribution. A mixture has its draws on the first axis.

    @abstractmethod
    def mean(self, given: Given) -> Array:
        """The expected target (..., row), or the probabilities of classes (..., row, class)."""

    @abstractmethod
    def draw(self, given: Given, rng: np.random.Generator) -> Array:
        """A random target for each row."""

    @abstractmethod
    def errors(self, predicted: Array, y: Array, exposure: Array | None) -> Array:
        """How far a `mean` misses each target. Both are in the target's own units."""

    @abstractmethod
    def masses(self, groups: Given, point: Given) -> tuple[Array, Array]:
        """Both distributions on one grid: masses (group, row, node) and log masses (row, node).

        The first are of mixtures, with outputs (group, draw, row, output), and the second of a point fit.
        """

    @abstractmethod
    def shift_and_widening(self, mixture: Given, point: Given) -> Array:
        """Shape (2, row): how far the mixture's mean is from a point fit's, and the ratio of their spreads."""
