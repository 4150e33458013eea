"""Priors by the name of a column."""

from collections.abc import Iterator, Mapping
from typing import Any

from priorreg.priors.base import Prior
from priorreg.priors.gaussian import Gaussian


class ByColumn(Mapping[Any, Prior]):
    """An immutable dictionary from columns to the priors on their weights. The key `...` covers the `rest`."""

    def __init__(self, entries: dict[Any, Prior], rest: Prior | None) -> None:
        self.entries, self.rest = entries, rest
        self._all = entries if rest is None else {**entries, ...: rest}

    @classmethod
    def of(cls, given: Mapping[Any, Prior]) -> "ByColumn":
        return cls({key: prior for key, prior in given.items() if key is not ...}, given.get(...))

    @property
    def others(self) -> Prior:
        """Without the key `...`, the other columns have the default prior."""
        return Gaussian() if self.rest is None else self.rest

    def __getitem__(self, key: Any) -> Prior:
        return self._all[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{'...' if key is ... else repr(key)}: {prior!r}" for key, prior in self.items()) + "}"
