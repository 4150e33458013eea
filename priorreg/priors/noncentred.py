"""A transform that has PyMC sample a normal variable in units of its sd. Importing it loads PyMC."""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform


class NonCentred(Transform):
    """The variable keeps its name and its density, while the sampler is spared the funnel of a learned sd."""

    name = "noncentred"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) + pt.zeros_like(value)
