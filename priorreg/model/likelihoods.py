"""Likelihoods. Each gives a loss, a predictive distribution, a curvature and a PyMC variable."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import positive
from priorreg.errors import InputError
from priorreg.priors import ScalePrior
from priorreg.values import assign, short_repr


class Loss(IntEnum):
    """The row losses that the kernel can compute."""

    SQUARED = 0
    ABSOLUTE = 1
    STUDENT = 2
    VARYING = 3
    CLASSES = 4


class Likelihood(ABC):
    """How targets scatter around a model's outputs. All methods work on the scaled problem."""

    loss: Loss
    #: Whether there is one noise sd, given or learned.
    has_sd = False
    #: `loss_per_nat` grows as the noise sd to this power.
    sd_power = 0
    df = math.inf
    sd: Any = None

    def __repr__(self) -> str:
        return short_repr(self)

    def n_outputs(self, n_classes: int) -> int:
        """How many outputs the function needs."""
        return 1

    def loss_per_nat(self, sd: Any) -> Any:
        """The summed loss that one nat of log-likelihood is worth. It turns strengths into priors."""
        return 2.0

    def summed_loss(self, outputs: Array, y: Array, sd: Any) -> float:
        """The loss that a penalty is added to."""
        return float(-2 * self.log_density(outputs, y, sd).sum())

    @abstractmethod
    def log_density(self, outputs: Array, y: Array, sd: Any) -> Array:
        """The log density of each target, given outputs of shape (..., row, output)."""

    @abstractmethod
    def information_factors(self, outputs: Array, sd: Any) -> Array:
        """Roots r, shape (root, row, output), whose Σ r·rᵀ is each row's Fisher information."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, outputs: Array, sd: Any) -> Array:
        """A random target for each row of outputs."""

    @abstractmethod
    def to_pymc(self, name: str, outputs: Any, y: Array, sd: Any) -> Any:
        """The observed variable in the open PyMC model."""


class Noise(Likelihood):
    """A likelihood for numbers: target = mean + sd·z, where z has variance 1. Here z is normal."""

    has_sd = True
    #: The Fisher information of the mean when the sd is 1.
    information = 1.0

    def __post_init__(self) -> None:
        if self.sd is not None and not isinstance(self.sd, ScalePrior):
            assign(self, sd=positive(f"{type(self).__name__} sd", self.sd))

    def row_sd(self, outputs: Any, sd: Any) -> Any:
        """The noise sd, in a shape that broadcasts to (..., row)."""
        return sd

    def log_pdf(self, z: Array) -> Array:
        return -0.5 * z * z - 0.5 * math.log(2 * math.pi)

    def cdf(self, z: Array) -> Array:
        from scipy.special import ndtr

        return ndtr(z)

    def quantile(self, level: Any) -> Any:
        from scipy.special import ndtri

        return ndtri(level)

    def log_density(self, outputs: Array, y: Array, sd: Any) -> Array:
        sd = self.row_sd(outputs, sd)
        return self.log_pdf((y - outputs[..., 0]) / sd) - np.log(sd)

    def information_factors(self, outputs: Array, sd: Any) -> Array:
        return np.full((1, len(outputs), 1), math.sqrt(self.information) / sd)

    def draw(self, rng: np.random.Generator, outputs: Array, sd: Any) -> Array:
        return outputs[..., 0] + self.row_sd(outputs, sd) * self.quantile(rng.uniform(size=outputs.shape[:-1]))

    def to_pymc(self, name: str, outputs: Any, y: Array, sd: Any) -> Any:
        import pymc as pm

        return pm.Normal(name, outputs[:, 0], self.row_sd(outputs, sd), observed=y)


@dataclass(frozen=True, repr=False)
class GaussianNoise(Noise):
    """Squared error. `sd` is in the target's units; left out, or given as a scale prior, it is learned."""

    sd: Any = None

    saved_as = "gaussian_noise: sd"
    loss = Loss.SQUARED
    sd_power = 2

    def loss_per_nat(self, sd: Any) -> Any:
        return 2 * sd**2

    def summed_loss(self, outputs: Array, y: Array, sd: Any) -> float:
        return float(np.square(y - outputs[:, 0]).sum())


@dataclass(frozen=True, repr=False)
class LaplaceNoise(Noise):
    """Absolute error. `sd` is as for `GaussianNoise`."""

    sd: Any = None

    saved_as = "laplace_noise: sd"
    loss = Loss.ABSOLUTE
    sd_power = 1
    information = 2.0

    def loss_per_nat(self, sd: Any) -> Any:
        return sd / math.sqrt(2)

    def summed_loss(self, outputs: Array, y: Array, sd: Any) -> float:
        return float(np.abs(y - outputs[:, 0]).sum())

    def log_pdf(self, z: Array) -> Array:
        return -math.sqrt(2) * np.abs(z) - 0.5 * math.log(2)

    def cdf(self, z: Array) -> Array:
        return 0.5 - 0.5 * np.sign(z) * np.expm1(-math.sqrt(2) * np.abs(z))

    def quantile(self, level: Any) -> Any:
        return -np.sign(level - 0.5) * np.log1p(-np.abs(2 * level - 1)) / math.sqrt(2)

    def to_pymc(self, name: str, outputs: Any, y: Array, sd: Any) -> Any:
        import pymc as pm

        return pm.Laplace(name, outputs[:, 0], sd / math.sqrt(2), observed=y)


@dataclass(frozen=True, repr=False)
class StudentNoise(Noise):
    """Heavy-tailed noise with `df` degrees of freedom. `sd` is the true sd, not the t scale."""

    sd: Any = None
    df: float = 4.0

    saved_as = "student_noise: df sd"
    loss = Loss.STUDENT

    def __post_init__(self) -> None:
        super().__post_init__()
        df = positive("StudentNoise df", self.df)
        if df <= 2:
            raise InputError(f"StudentNoise df is {self.df!r}; give more than 2, so that the noise has an sd.")
        assign(self, df=df, information=(df + 1) / (df + 3) * df / (df - 2))

    @property
    def _scale(self) -> float:
        return math.sqrt((self.df - 2) / self.df)

    def log_pdf(self, z: Array) -> Array:
        df = self.df
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(math.pi * (df - 2))
        return constant - (df + 1) / 2 * np.log1p(z * z / (df - 2))

    def cdf(self, z: Array) -> Array:
        from scipy.special import stdtr

        return stdtr(self.df, z / self._scale)

    def quantile(self, level: Any) -> Any:
        from scipy.special import stdtrit

        return stdtrit(self.df, level) * self._scale

    def to_pymc(self, name: str, outputs: Any, y: Array, sd: Any) -> Any:
        import pymc as pm

        return pm.StudentT(name, nu=self.df, mu=outputs[:, 0], sigma=sd * self._scale, observed=y)


@dataclass(frozen=True, repr=False)
class VaryingNoise(Noise):
    """Gaussian noise whose log sd is a second output of the function."""

    saved_as = "varying_noise:"
    loss = Loss.VARYING
    has_sd = False

    def n_outputs(self, n_classes: int) -> int:
        return 2

    def row_sd(self, outputs: Any, sd: Any) -> Any:
        return np.exp(outputs[..., 1].clip(-300, 300))

    def information_factors(self, outputs: Array, sd: Any) -> Array:
        factors = np.zeros((2, len(outputs), 2))
        factors[0, :, 0] = 1 / self.row_sd(outputs, sd)
        factors[1, :, 1] = math.sqrt(2)
        return factors


@dataclass(frozen=True, repr=False)
class Categorical(Likelihood):
    """Two classes, which share one logit, or more, with a logit each."""

    saved_as = "categorical:"
    loss = Loss.CLASSES

    def n_outputs(self, n_classes: int) -> int:
        return 1 if n_classes == 2 else n_classes

    def log_probabilities(self, outputs: Array) -> Array:
        """Shape (..., row, class)."""
        if outputs.shape[-1] == 1:
            shared = -np.log1p(np.exp(-np.abs(outputs)))
            return np.concatenate([shared - np.maximum(outputs, 0), shared + np.minimum(outputs, 0)], axis=-1)
        shifted = outputs - outputs.max(axis=-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))

    def log_density(self, outputs: Array, y: Array, sd: Any) -> Array:
        return self.log_probabilities(outputs)[..., np.arange(len(y)), y.astype(int)]

    def information_factors(self, outputs: Array, sd: Any) -> Array:
        if outputs.shape[-1] == 1:
            half = np.exp(-0.5 * np.abs(outputs))
            return (half / (1 + half * half))[None]
        p = np.exp(self.log_probabilities(outputs))
        return np.sqrt(p).T[:, :, None] * (np.eye(p.shape[1])[:, None, :] - p)

    def draw(self, rng: np.random.Generator, outputs: Array, sd: Any) -> Array:
        log_p = self.log_probabilities(outputs)
        return np.argmax(log_p + rng.gumbel(size=log_p.shape), axis=-1)

    def to_pymc(self, name: str, outputs: Any, y: Array, sd: Any) -> Any:
        import pymc as pm

        if y.max() <= 1 and outputs.type.shape[1] == 1:
            return pm.Bernoulli(name, logit_p=outputs[:, 0], observed=y.astype(int))
        return pm.Categorical(name, logit_p=outputs, observed=y.astype(int))
