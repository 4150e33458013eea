"""`PriorTable`: the held-out scores of several priors, each as a mode and as a posterior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from priorreg.arrays import Array
from priorreg.comparison.estimates import Averaging, Estimate
from priorreg.comparison.judged import Predictions
from priorreg.comparison.record import jsonable
from priorreg.model.model import Model
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.studies.study import Study


@dataclass(frozen=True, eq=False)
class Entry:
    """One prior: its fits to all rows, and the gap between its two fits on the held-out rows.

    `predictions` and `statuses` are by fit, "map" and "posterior"; a status is the worst over the folds.
    """

    name: str
    model: Model
    map_fit: MapFit
    posterior: Posterior | None
    gap: Estimate | None
    verdict: str | None
    predictions: dict[str, Predictions]
    statuses: dict[str, str]


@dataclass(frozen=True)
class Line:
    """One fit's held-out scores. Differences are from the best line, paired by row.

    `tied` says that the rows cannot tell its log score from the best one's.
    """

    name: str
    fit: str
    error: Estimate
    log_score: Estimate
    error_difference: Estimate
    log_score_difference: Estimate
    coverage: float | None
    status: str
    tied: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PriorTable(Study):
    """`y` holds the judged rows' targets. `n_folds` is 0 when test rows were given.

    `weights` and `units` are as for `HeldOut`, and `held_out` as for a `Comparison`.
    """

    entries: tuple[Entry, ...]
    y: Array
    n_folds: int
    tolerance: float
    notes: tuple[str, ...]
    weights: Array | None = None
    units: Array | None = None
    exposure: Array | None = None
    held_out: str = "rows"

    @property
    def n_judged(self) -> int:
        return len(self.y)

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """Best log score first. A failed posterior has no line."""
        fits: list[tuple[Entry, str, Any]] = [
            (entry, fit, predicted) for entry in self.entries for fit, predicted in entry.predictions.items()
        ]
        over_rows = Averaging(self.n_judged, self.weights, self.units)
        fits.sort(key=lambda each: -over_rows.mean(each[2].log_score))
        errors = [self.model.likelihood.errors(predicted.mean, self.y, self.exposure) for *_, predicted in fits]
        lines = []
        for (entry, fit, predicted), error in zip(fits, errors, strict=True):
            behind = over_rows.estimate(predicted.log_score - fits[0][2].log_score)
            inside = None if predicted.low is None else (predicted.low <= self.y) & (self.y <= predicted.high)
            ahead = over_rows.estimate(error - errors[0])
            scores = over_rows.estimate(error), over_rows.estimate(predicted.log_score), ahead, behind
            coverage = None if inside is None else float(over_rows.mean(inside))
            lines.append(Line(entry.name, fit, *scores, coverage, entry.statuses[fit], not behind.side_of(0.0)))
        return tuple(lines)

    @property
    def best(self) -> Line:
        return self.lines[0]

    def to_frame(self) -> Any:
        """The lines as a DataFrame, with a column ending in "_se" beside each estimate."""
        import pandas as pd

        def cells(name: str, value: Any) -> dict[str, Any]:
            return {name: value.value, f"{name}_se": value.error} if isinstance(value, Estimate) else {name: value}

        rows = [{k: v for item in vars(line).items() for k, v in cells(*item).items()} for line in self.lines]
        return pd.DataFrame(rows).set_index(["name", "fit"])

    def to_dict(self) -> dict[str, Any]:
        """The table, ready for `json.dumps`."""
        priors = [
            {"name": entry.name, "model": repr(entry.model), "gap": entry.gap, "verdict": entry.verdict}
            | {"n_effective": entry.map_fit.n_effective, "live_nodes": entry.map_fit.live_nodes}
            for entry in self.entries
        ]
        rest = {name: getattr(self, name) for name in ("n_folds", "n_judged", "held_out", "tolerance", "notes")}
        return jsonable(self._header() | {"lines": [vars(line) for line in self.lines], "priors": priors} | rest)

    def __repr__(self) -> str:
        n_tied = sum(line.tied for line in self.lines) - 1
        return f"<PriorTable: best {self.best.name} ({self.best.fit}), {n_tied} of {len(self.lines) - 1} others tied>"
