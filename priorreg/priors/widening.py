"""The same prior, so many times as wide."""

from dataclasses import replace
from typing import Any

import numpy as np

from priorreg.priors.by_column import ByColumn
from priorreg.priors.elastic_net import ElasticNet
from priorreg.priors.gaussian import Gaussian
from priorreg.priors.group_lasso import GroupL1, GroupLaplace
from priorreg.priors.laplace import Laplace
from priorreg.priors.smooth import Smooth
from priorreg.priors.strengths import L1, L1L2, L2
from priorreg.priors.truncated import Truncated
from priorreg.priors.uniform import Uniform

#: The fields that set each prior's width, and the power of the width that each grows as.
POWERS: dict[type, dict[str, int]] = {
    Gaussian: {"sd": 1},
    Laplace: {"sd": 1, "scale": 1},
    ElasticNet: {"sd": 1, "scale": 1},
    L2: {"strength": -2},
    L1: {"strength": -1},
    L1L2: {"l1": -1, "l2": -2},
    GroupLaplace: {"scale": 1},
    GroupL1: {"strength": -1},
    Smooth: {"strength": -2, "lines": 1},
    Truncated: {"prior": 1},
}


def widened(prior: Any, factor: float) -> Any:
    """Of a model's `prior`. Learned widths stay, as do a truncation's bounds. A box grows from its point nearest 0."""
    if isinstance(prior, tuple):
        return tuple(widened(each, factor) for each in prior)
    if isinstance(prior, ByColumn):
        return {key: widened(each, factor) for key, each in prior.items()}
    if isinstance(prior, Uniform):
        origin = np.clip(0, *prior.support)
        return Uniform(*(origin + factor * (bound - origin) for bound in prior.support))
    changes = {}
    for name, power in POWERS.get(type(prior), {}).items():
        value = getattr(prior, name)
        is_number = isinstance(value, float | tuple)
        changes[name] = np.multiply(value, factor**power) if is_number else widened(value, factor)
    return replace(prior, **changes) if changes else prior
