"""What is kept of a comparison or a study that is saved without its table's rows."""

from dataclasses import dataclass
from typing import Any, NoReturn

from priorreg.arrays import Array
from priorreg.comparison.by_row import predict_both
from priorreg.errors import InputError
from priorreg.results.diagnostics import Finding
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.results.summary import summarise

_KEEP = "save it with --keep-rows, or from Python with rows=True"


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """Prints as the result did. Each entry of its `to_dict()` is an attribute too, such as `verdict` and `gap`.

    Attributes:
        kind: The class of the result, by name.
        map_fit, posterior: The fits that stand for the result, where it had them.
        ranges: As for a `Comparison`.
    """

    kind: str
    text: str
    entries: dict[str, Any]
    command: str | None
    map_fit: MapFit | None
    posterior: Posterior | None
    ranges: Array | None = None

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__

    def __getattr__(self, name: str) -> Any:
        if name not in (entries := vars(self).get("entries", {})):
            raise AttributeError(f"A result that was saved without its rows has no {name!r}; {_KEEP}.")
        return entries[name]

    def to_dict(self) -> dict[str, Any]:
        return dict(self.entries)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """As `Comparison.findings`."""
        return tuple(Finding(**entry) for entry in self.entries.get("findings", ()))

    def _fits(self) -> tuple[MapFit, Posterior]:
        if self.map_fit is None or self.posterior is None:
            raise InputError(f"This {self.kind} singles out no pair of fits.")
        return self.map_fit, self.posterior

    def predict(self, X: Any, level: float = 0.9, kind: str | None = None) -> Any:
        """As `Comparison.predict`."""
        return predict_both(*self._fits(), self.ranges, X, level, kind)

    def summary(self, level: float = 0.9, reference: Any = None, exponentiate: bool = False) -> Any:
        """As `Comparison.summary`, for a linear or additive model."""
        return summarise([*self._fits()], level, reference, exponentiate)

    def save_report(self, path: Any) -> NoReturn:
        raise InputError(f"This result was saved without its rows, which the report draws; {_KEEP}.")
