"""A normal variable that PyMC samples in units of its sd. Importing this loads PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform


class _NonCentred(Transform):
    name = "noncentred"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1])


def _log_density(value: Any, sd: Any) -> Any:
    return -0.5 * (value / sd) ** 2 - pt.log(sd) - 0.5 * np.log(2 * np.pi)


def _draw(sd: Any, rng: Any, size: Any) -> Any:
    return rng.normal(0, sd, size)


def noncentred_normal(name: str, sd: Any, shape: tuple[int, ...]) -> Any:
    """It keeps its name and its density, while the sampler is spared the funnel of a learned sd.

    PyTensor's rewrites never finish on `pm.Normal` under this transform, as they cycle on its mean of zero.
    """
    sd = sd * np.ones(shape)
    return pm.CustomDist(name, sd, logp=_log_density, random=_draw, shape=shape, default_transform=_NonCentred())
