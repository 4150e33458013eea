"""The family that every built-in prior belongs to: exp(-a·θ² - b·|θ|) on an interval."""

import dataclasses
from abc import abstractmethod
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import bad_value
from priorreg.errors import InputError
from priorreg.priors.base import Prior
from priorreg.priors.mixture import ScaleMixture, log_normaliser
from priorreg.priors.penalty import Penalty
from priorreg.priors.scales import LogNormal, ScalePrior
from priorreg.values import freeze, short_repr

#: The sd of the logarithm of a learned scale, unless the user gives a prior for it.
SCALE_SPREAD = 1.5


def terms(name: str, value: Any, advice: str, allowed: Any) -> Any:
    """A number or per-term array, frozen, once `allowed` accepts all of it."""
    try:
        numbers = np.asarray(value)
        fine = numbers.dtype.kind in "iuf" and numbers.size and numbers.ndim <= 2 and np.all(allowed(numbers))
    except ValueError:
        fine = False
    if not fine:
        raise bad_value(name, value, advice)
    return freeze(numbers)


def widths(name: str, value: Any, *, learnable: bool = True) -> Any:
    """A checked sd or scale. Within an array, infinity leaves that term unpenalised."""
    if learnable and (value is None or isinstance(value, ScalePrior)):
        return value
    return terms(name, value, "a finite number above zero", lambda x: (x > 0) & (x.ndim > 0 or x < np.inf))


def prior_on(width: Any, typical: float) -> ScalePrior | None:
    """The prior on a width that was left out or given as a distribution."""
    if width is None:
        return LogNormal(typical, SCALE_SPREAD)
    return width if isinstance(width, ScalePrior) else None


class Shrinkage(Prior):
    """A prior given by its two coefficients, from which its density, steps and penalty follow."""

    closed_form = True

    @abstractmethod
    def coefficients(self) -> tuple[Any, Any]:
        """The a and b of exp(-a·θ² - b·|θ|)."""

    def __repr__(self) -> str:
        return short_repr(self)

    def as_penalty(self, theta: Any = None) -> Penalty:
        if self.is_strength or self.scale_prior(1.0) is not None:
            raise InputError(f"{self!r} has no fixed density yet; take the prior from a fit's `.model`.")
        return Penalty(*self.coefficients(), 0.0, *self.support)

    def log_density(self, theta: Any, xp: Any = np) -> Any:
        penalty = self.as_penalty()
        inside = -penalty.energy(theta) - self._log_mass()
        where = np.where if xp is np else xp.switch
        return where((theta >= penalty.low) & (theta <= penalty.high), inside, -np.inf)

    def _log_mass(self) -> Any:
        return log_normaliser(*self.coefficients())

    def gradient(self, theta: Array) -> Array:
        a, b = self.as_penalty()[:2]
        return -2 * a * theta - b * np.sign(theta)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        a, b, _, low, high = self.as_penalty()
        if np.any((a == 0) & (b == 0) & np.isinf(high - low)):
            raise InputError(f"{self!r} is flat, so nothing can be drawn from it; give a proper prior.")
        return self._draw(rng, shape)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return super().draw(rng, shape)

    def scale_mixture(self, shape: tuple[int, ...]) -> ScaleMixture | None:
        a, b = (np.broadcast_to(part, shape).ravel() for part in self.coefficients())
        return ScaleMixture(a, b) if all(np.isinf(bound).all() for bound in self.support) else None

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        import pytensor.tensor as pt

        a, b = (
            pt.as_tensor(np.asarray(x, float))
            for x in (self if value is None else self.at(1.0)).as_penalty(np.zeros(shape))[:2]
        )
        if value is not None:
            factor, slab = value**self.scale_power, self.slab_precision / 2
            a, b = (a - slab) * factor + slab, b * factor
        return self._variable(name, shape, lambda theta: -a * theta**2 - b * abs(theta) - log_normaliser(a, b, pt))

    def fitted_to(self, shape: tuple[int, ...]) -> Prior:
        changes: dict[str, Any] = {}
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if isinstance(value, Prior):
                changes[field.name] = value.fitted_to(shape)
            elif isinstance(value, tuple):
                numbers = np.asarray(value)
                if len(shape) == 2 and numbers.shape == shape[:1] and shape[0] != shape[1]:
                    numbers = numbers[:, None]
                if numbers.shape[:-1] == (1,) and len(shape) == 1:  # biases that follow one value for each node
                    numbers = numbers[0]
                sizes = zip(numbers.shape[::-1], shape[::-1], strict=False)
                if numbers.ndim > len(shape) or any(given not in (1, needed) for given, needed in sizes):
                    raise InputError(
                        f"{type(self).__name__} {field.name} has shape {numbers.shape}, "
                        f"which does not broadcast to {shape}"
                    )
                changes[field.name] = numbers
        return dataclasses.replace(self, **changes) if changes else self  # type: ignore[type-var]
