"""A prior with some of its terms held to one side of zero, which is how a model is made monotone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.priors.base import Prior
from priorreg.priors.shrinkage import Shrinkage
from priorreg.priors.truncated import Truncated
from priorreg.values import assign, freeze


def _transform(low: Array, high: Array) -> Any:
    """As PyMC's interval transform, whose gradient is undefined where finite and infinite bounds mix."""
    import pytensor.tensor as pt
    from pymc.logprob.transforms import Transform

    boxed, sided = np.isfinite(low) & np.isfinite(high), np.isfinite(low) ^ np.isfinite(high)
    edge = np.select([np.isfinite(low), np.isfinite(high)], [low, high], 0.0)
    reach = np.select([boxed, np.isfinite(high)], [high - low, -1.0], 1.0)

    class Bounds(Transform):
        name = "interval"

        def forward(self, value: Any, *_: Any) -> Any:
            share = (value - edge) / reach
            return pt.where(boxed, pt.log(share / (1 - share)), pt.where(sided, pt.log(share), share))

        def backward(self, value: Any, *_: Any) -> Any:
            return edge + reach * pt.where(boxed, pt.sigmoid(value), pt.where(sided, pt.exp(value * sided), value))

        def log_jac_det(self, value: Any, *_: Any) -> Any:
            return np.log(np.abs(reach)) + sided * value - boxed * (pt.softplus(value) + pt.softplus(-value))

    return Bounds()


@dataclass(frozen=True, repr=False)
class Signed(Truncated):
    """Unlike `Truncated`, it takes a prior that has bounds already, and any mixture of finite and infinite ones."""

    def __post_init__(self) -> None:
        inner = self.prior
        assign(self, is_strength=inner.is_strength, scale_power=inner.scale_power, slab_precision=inner.slab_precision)

    def at(self, value: Any) -> Prior:
        return Signed(self.prior.at(value), self.low, self.high)  # type: ignore[arg-type]

    def _variable(self, name: str, shape: tuple[int, ...], log_density: Any) -> Any:
        import pymc as pm

        low, high = self.support
        margin = np.minimum(1, (high - low) / 2)
        start = np.clip(0, low + margin, high - margin)
        variable = pm.Flat(name, shape=shape, default_transform=_transform(low, high), initval=start)
        pm.Potential(f"{name}_prior", log_density(variable).sum())
        return variable


def signed(prior: Prior, signs: Array) -> Prior:
    """The prior with each term on the side of zero that `signs` gives. Where that is 0, the term is left alone."""
    if not signs.any():
        return prior
    if not isinstance(prior, Shrinkage) or prior.groups_inputs:
        raise InputError(f"monotone cannot bound weights under {prior!r}; give them a prior such as Gaussian().")
    low = np.maximum(prior.support[0], np.where(signs > 0, 0.0, -np.inf))
    high = np.minimum(prior.support[1], np.where(signs < 0, 0.0, np.inf))
    if (low >= high).any():
        raise InputError(f"monotone needs weights of a sign that {prior!r} rules out; take away the prior's bound.")
    return Signed(prior, freeze(low), freeze(high))


def unsigned(prior: Prior) -> Prior:
    """The prior as the model gives it."""
    return prior.prior if isinstance(prior, Signed) else prior
