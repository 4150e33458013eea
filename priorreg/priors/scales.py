"""Priors for a learned scale: a prior's width, or the noise sd."""

import dataclasses
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from priorreg.checks import positive
from priorreg.values import assign


class LogScaleDensity(NamedTuple):
    """With d = log(scale) - centre, the log density of d is

    linear·d - normal·exp(2d) - cauchy·log(1 + exp(2d)) - square·d².
    """

    centre: float
    linear: float = 0.0
    normal: float = 0.0
    cauchy: float = 0.0
    square: float = 0.0

    def log_density(self, log_scale: Any) -> Any:
        """The log density of the logarithm of the scale, up to a constant."""
        d = log_scale - self.centre
        tails = self.normal * np.exp(np.minimum(2 * d, 600)) + self.cauchy * np.logaddexp(0, 2 * d)
        return self.linear * d - tails - self.square * d * d

    def derivatives(self, log_scale: Any) -> tuple[Any, Any]:
        """The first and second, of `log_density`."""
        d = log_scale - self.centre
        normal, turn = 2 * self.normal * np.exp(np.minimum(2 * d, 600)), np.tanh(d)
        first = self.linear - normal - self.cauchy * (1 + turn) - 2 * self.square * d
        return first, -2 * normal - self.cauchy * (1 - turn * turn) - 2 * self.square


class ScalePrior(ABC):
    """A proper prior on a positive number."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = positive(f"{type(self).__name__} {field.name}", getattr(self, field.name))
            assign(self, **{field.name: value})

    @abstractmethod
    def log_scale_density(self) -> LogScaleDensity:
        """The density as numbers, for the kernel and the evidence."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        """Random scales."""

    @abstractmethod
    def to_pymc(self, name: str, shape: tuple[int, ...]) -> Any:
        """A variable with this prior in the open PyMC model."""

    def times(self, factor: float) -> "ScalePrior":
        """The prior of the scale multiplied by a factor."""
        name = dataclasses.fields(self)[0].name  # type: ignore[arg-type]
        return dataclasses.replace(self, **{name: getattr(self, name) * factor})  # type: ignore[type-var]


@dataclass(frozen=True)
class LogNormal(ScalePrior):
    """The logarithm of the scale is Normal(log(median), spread²)."""

    median: float
    spread: float = 1.0

    saved_as = "log_normal: median spread"

    def log_scale_density(self) -> LogScaleDensity:
        return LogScaleDensity(math.log(self.median), square=0.5 / self.spread**2)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        return rng.lognormal(math.log(self.median), self.spread, shape)

    def to_pymc(self, name: str, shape: tuple[int, ...]) -> Any:
        import pymc as pm

        return pm.LogNormal(name, math.log(self.median), self.spread, shape=shape)


@dataclass(frozen=True)
class HalfNormal(ScalePrior):
    """The size of a Normal(0, sd²) value."""

    sd: float

    saved_as = "half_normal: sd"

    def log_scale_density(self) -> LogScaleDensity:
        return LogScaleDensity(math.log(self.sd), linear=1.0, normal=0.5)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        return np.abs(rng.normal(0, self.sd, shape))

    def to_pymc(self, name: str, shape: tuple[int, ...]) -> Any:
        import pymc as pm

        return pm.HalfNormal(name, self.sd, shape=shape)


@dataclass(frozen=True)
class HalfCauchy(ScalePrior):
    """The size of a Cauchy(0, scale) value."""

    scale: float

    saved_as = "half_cauchy: scale"

    def log_scale_density(self) -> LogScaleDensity:
        return LogScaleDensity(math.log(self.scale), linear=1.0, cauchy=1.0)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
        return np.abs(self.scale * rng.standard_cauchy(shape))

    def to_pymc(self, name: str, shape: tuple[int, ...]) -> Any:
        import pymc as pm

        return pm.HalfCauchy(name, self.scale, shape=shape)
