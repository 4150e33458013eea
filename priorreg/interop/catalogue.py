"""The priors and likelihoods that priorreg itself defines, by the names that files and flags know them by.

They are read from the package's own modules, so a new class needs no line here, and a user's class never joins.
"""

import dataclasses
import re
from types import ModuleType
from typing import Any

from priorreg import priors
from priorreg.model import likelihoods


def _defined(module: ModuleType, base: type) -> dict[str, Any]:
    """`ElasticNet` goes by "elastic_net". Only the dataclasses can be created; the rest are bases."""
    return {
        re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(): kind
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, base) and dataclasses.is_dataclass(kind)
    }


PRIORS = _defined(priors, priors.Prior)
SCALE_PRIORS = _defined(priors, priors.ScalePrior)
LIKELIHOODS = _defined(likelihoods, likelihoods.Likelihood)
