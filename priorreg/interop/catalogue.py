"""The priors, likelihoods and functions that priorreg itself defines, by the names that files and flags know them by.

Each class declares `saved_as = "name: field field"`. Only the package's exports are read, so a user's never joins.
"""

from types import ModuleType
from typing import Any

from priorreg import functions, likelihoods, priors


def _defined(module: ModuleType, base: type) -> dict[str, Any]:
    kinds = (kind for kind in vars(module).values() if isinstance(kind, type) and issubclass(kind, base))
    return {vars(kind)["saved_as"].partition(":")[0]: kind for kind in kinds if "saved_as" in vars(kind)}


PRIORS = _defined(priors, priors.Prior)
SCALE_PRIORS = _defined(priors, priors.ScalePrior)
LIKELIHOODS = _defined(likelihoods, likelihoods.Likelihood)
FUNCTIONS = _defined(functions, object)
