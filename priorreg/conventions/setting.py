"""The facts about a fit, besides its strength, that decide which prior the strength means."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.advice import Either, advise
from priorreg.checks import count, positive
from priorreg.errors import InputError
from priorreg.priors.shrinkage import terms

#: What each fact means, for messages and for the command line.
FACTS = {
    "n_rows": "the number of training rows",
    "total_weight": "the sum of the row weights, if the rows were weighted",
    "noise_sd": "the noise sd, in the units of the target that the library saw",
    "shape": "the gamma distribution's shape",
    "dispersion": "the negative binomial's dispersion, which R calls theta",
    "n_outputs": "the number of outputs: targets, or the logits of a classifier",
    "batch_size": "the rows in each batch",
    "momentum": "the optimiser's momentum",
    "feature_sds": "each column's sd, with divisor n, or 1 if the fit did not standardise",
    "target_sd": "the target's sd, with divisor n, or its root mean square if there is no intercept",
    "intercept_scaling": "the value of the constant column",
    "lower": "the lowest allowed weight",
    "upper": "the highest allowed weight",
}
#: The facts that are whole numbers.
COUNTS = ("n_rows", "n_outputs", "batch_size")


def strength(name: str, value: Any, most: float = math.inf) -> Any:
    """A number or one for each term, from zero up."""
    advice = "a finite number, zero or above" if math.isinf(most) else f"a number from 0 to {most:g}"
    return np.asarray(terms(name, value, advice, lambda x: (x >= 0) & (x <= most) & np.isfinite(x)))


def _checked(name: str, value: Any) -> Any:
    if name in COUNTS:
        return count(name, value)
    if name == "momentum":
        return np.asarray(terms(name, value, "a number from 0 up to 1", lambda x: (x.ndim == 0) & (x >= 0) & (x < 1)))
    if name == "feature_sds":
        return np.asarray(terms(name, value, "finite numbers above zero", lambda x: (x > 0) & np.isfinite(x)))
    if name in ("lower", "upper"):
        return terms(name, value, "a number", lambda x: ~np.isnan(x))
    return positive(name, value)


@dataclass(frozen=True)
class Setting:
    """Checked facts by name. Asking for one that is absent tells the user to give it."""

    owner: str
    facts: dict[str, Any]

    @classmethod
    def of(cls, owner: str, facts: dict[str, Any]) -> "Setting":
        return cls(owner, {name: _checked(name, value) for name, value in facts.items()})

    def __getitem__(self, name: str) -> Any:
        if name not in self.facts:
            spelled = Either(name, f"--{name.replace('_', '-')}")
            raise InputError(advise("{} needs {}: {}.", self.owner, spelled, FACTS[name]))
        return self.facts[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.facts.get(name, default)

    def batches(self, default: int | None = None) -> tuple[int, int, int]:
        """The number of batches in an epoch, the size of a full one and the size of the last."""
        n_rows = self["n_rows"]
        size = min(self["batch_size"] if default is None else self.get("batch_size", default), n_rows)
        return -(-n_rows // size), size, n_rows % size or size
