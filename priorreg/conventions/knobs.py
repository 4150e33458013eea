"""How libraries spell a penalty. Each way maps to and from the l1 and l2 of l1·Σ|w| + l2·Σw²."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.checks import choice, positive
from priorreg.conventions.setting import strength
from priorreg.errors import InputError


def shared(values: Any) -> Any:
    """The one number that all terms have, or else the array."""
    values = np.asarray(values, float)
    return float(values.flat[0]) if np.allclose(values, values.flat[0], rtol=1e-10, atol=0) else values


def _required(given: dict[str, Any], name: str, owner: str) -> Any:
    if name not in given:
        raise InputError(f"{owner} needs its strength, {name}.")
    return strength(name, given[name])


class Knobs(ABC):
    """The arguments that set a library's penalty."""

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The arguments that `read` understands."""

    @abstractmethod
    def read(self, given: dict[str, Any], owner: str) -> tuple[Any, Any]:
        """The l1 and l2 that these arguments mean."""

    @abstractmethod
    def write(self, l1: Any, l2: Any, owner: str) -> dict[str, Any]:
        """The arguments that mean this l1 and l2."""


@dataclass(frozen=True)
class Single(Knobs):
    """One strength, of which `l1` or `l2` is a fixed multiple."""

    name: str
    l1: float = 0.0
    l2: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def read(self, given: dict[str, Any], owner: str) -> tuple[Any, Any]:
        value = _required(given, self.name, owner)
        return self.l1 * value, self.l2 * value

    def write(self, l1: Any, l2: Any, owner: str) -> dict[str, Any]:
        if np.any(l2 if self.l1 else l1):
            kind = "an L1 penalty, which is a Laplace" if self.l1 else "an L2 penalty, which is a Gaussian"
            raise InputError(f"{owner} has only {kind} prior.")
        return {self.name: shared(l1 / self.l1 if self.l1 else l2 / self.l2)}


@dataclass(frozen=True)
class Pair(Knobs):
    """l1 and l2 themselves."""

    names = ("l1", "l2")

    def read(self, given: dict[str, Any], owner: str) -> tuple[Any, Any]:
        if not given:
            raise InputError(f"{owner} needs its strength, l1 or l2.")
        return strength("l1", given.get("l1", 0.0)), strength("l2", given.get("l2", 0.0))

    def write(self, l1: Any, l2: Any, owner: str) -> dict[str, Any]:
        return {name: shared(value) for name, value in (("l1", l1), ("l2", l2)) if np.any(value)} or {"l2": 0.0}


@dataclass(frozen=True)
class Mixed(Knobs):
    """strength·(share·Σ|w| + (1 - share)·Σw²/2). `default` is the library's own share."""

    name: str
    share: str
    default: float

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, self.share

    def read(self, given: dict[str, Any], owner: str) -> tuple[Any, Any]:
        value, share = _required(given, self.name, owner), strength(self.share, given.get(self.share, self.default), 1)
        if share.ndim:
            raise InputError(f"{self.share} is {given[self.share]!r}; give one number from 0 to 1.")
        return value * share, value * (1 - share) / 2

    def write(self, l1: Any, l2: Any, owner: str) -> dict[str, Any]:
        l1, total = np.broadcast_arrays(l1, l1 + 2 * l2)
        share = shared(l1[total > 0] / total[total > 0]) if total.any() else 0.0
        if np.ndim(share):
            raise InputError(f"{owner} has one L1 share for all terms, and this prior's share differs between terms.")
        return {self.name: shared(total), self.share: share}


@dataclass(frozen=True)
class Switched(Mixed):
    """As `Mixed`, where the share counts only under penalty="elasticnet". `loss` is the one that is a likelihood."""

    loss: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return *super().names, "penalty", *["loss"] * bool(self.loss)

    def read(self, given: dict[str, Any], owner: str) -> tuple[Any, Any]:
        if given.get("loss", self.loss) != self.loss:
            raise InputError(f"{owner} with loss={given['loss']!r} has no exact prior; use loss={self.loss!r}.")
        kind = given.get("penalty", "elasticnet" if self.share in given else "l2")
        if kind is None:
            return 0.0, 0.0
        if choice("penalty", kind, ("l2", "l1", "elasticnet")) != "elasticnet":
            given = given | {self.share: float(kind == "l1")}
        return super().read(given, owner)

    def write(self, l1: Any, l2: Any, owner: str) -> dict[str, Any]:
        knobs = super().write(l1, l2, owner)
        kind = {0.0: "l2", 1.0: "l1"}.get(knobs[self.share], "elasticnet")
        return knobs | {"penalty": kind} | ({"loss": self.loss} if self.loss else {})


@dataclass(frozen=True)
class Inverted(Mixed):
    """As `Mixed`, with the strength also known by its inverse, C."""

    @property
    def names(self) -> tuple[str, ...]:
        return "C", *super().names

    def read(self, given: dict[str, Any], owner: str) -> tuple[Any, Any]:
        if ("C" in given) == (self.name in given):
            raise InputError(f"{owner} needs its strength as either C or {self.name}, which is 1/C.")
        if "C" in given:
            unpenalised = isinstance(given["C"], float) and given["C"] == math.inf
            given = given | {self.name: 0.0 if unpenalised else 1 / positive("C", given["C"])}
        return super().read(given, owner)

    def write(self, l1: Any, l2: Any, owner: str) -> dict[str, Any]:
        knobs = super().write(l1, l2, owner)
        with np.errstate(divide="ignore"):
            return {"C": shared(1 / np.asarray(knobs.pop(self.name)))} | knobs


@dataclass(frozen=True)
class Factored(Mixed):
    """As `Mixed`, times a factor for each term. The factors are rescaled to average 1."""

    @property
    def names(self) -> tuple[str, ...]:
        return *super().names, "penalty.factor"

    def read(self, given: dict[str, Any], owner: str) -> tuple[Any, Any]:
        factors = strength("penalty.factor", given.get("penalty.factor", 1.0))
        l1, l2 = super().read(given, owner)
        if np.ndim(l1) or not factors.any():
            raise InputError(f"{owner} needs one {self.name}, and a penalty.factor above zero for some term.")
        return l1 * factors / factors.mean(), l2 * factors / factors.mean()

    def write(self, l1: Any, l2: Any, owner: str) -> dict[str, Any]:
        knobs = super().write(l1, l2, owner)
        if np.ndim(total := knobs[self.name]):
            knobs |= {self.name: float(total.mean()), "penalty.factor": total / total.mean()}
        return knobs
