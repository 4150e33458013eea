"""The elastic-net prior, whose penalty is L1 plus L2."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.priors.shrinkage import Shrinkage, widths
from priorreg.values import assign


@dataclass(frozen=True, repr=False)
class ElasticNet(Shrinkage):
    """The product of the densities of Gaussian(sd) and Laplace(scale). It is narrower than either."""

    sd: Any
    scale: Any

    saved_as = "elastic_net: scale sd"

    def __post_init__(self) -> None:
        assign(self, sd=widths("ElasticNet sd", self.sd, learnable=False))
        assign(self, scale=widths("ElasticNet scale", self.scale, learnable=False))

    def coefficients(self) -> tuple[Any, Any]:
        return 0.5 / np.square(self.sd), 1 / np.asarray(self.scale)
