"""Both fits on rows that neither has seen."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.gap import Gaps
from priorreg.results.diagnostics import Diagnostics
from priorreg.results.fitted import Fitted

#: The level of the intervals whose coverage is reported.
LEVEL = 0.9
#: The most held-out rows that are judged; more would change no conclusion.
MOST_JUDGED = 20_000


@dataclass(frozen=True, eq=False)
class Predictions:
    """One fit's predictions by row, in the target's units. Fields that need targets, or numbers, may be None.

    `mean` holds probabilities (row, class) for classes. `low` and `high` bound the 90% interval, and `rank` is
    the predictive probability of a target below the one observed.
    """

    mean: Array
    low: Array | None
    high: Array | None
    log_score: Array | None
    rank: Array | None

    @classmethod
    def of(cls, fit: Fitted, features: Array, y: Array | None) -> "Predictions":
        rows = fit.design.encoded(features, y)
        numeric, scored = fit.classes is None, y is not None
        low, high = fit.interval(rows, LEVEL) if numeric else (None, None)
        rank = fit.cdf(rows) if numeric and scored else None
        return cls(fit.predict(rows), low, high, fit.log_score(rows) if scored else None, rank)

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        return cls(**{field.name: join([getattr(part, field.name) for part in parts]) for field in fields(cls)})


def join(arrays: list[Any]) -> Any:
    """Arrays end to end, or None if they are absent."""
    return None if arrays[0] is None else np.concatenate(arrays)


@dataclass(frozen=True, eq=False)
class Trial:
    """One pair of fits on its held-out rows: a fold, or the test rows."""

    labels: Array
    features: Array
    y: Array | None
    gaps: Gaps
    map_predictions: Predictions
    posterior_predictions: Predictions
    map_converged: bool
    diagnostics: Diagnostics
    work: float


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """Every judged row, over all trials. `y` has class codes for classes, and `trial` says which fold."""

    labels: Array
    features: Array
    y: Array | None
    trial: Array
    gaps: Array
    map: Predictions
    posterior: Predictions

    @classmethod
    def of(cls, trials: tuple[Trial, ...]) -> "JudgedRows":
        return cls(
            *(join([getattr(trial, name) for trial in trials]) for name in ("labels", "features", "y")),
            trial=np.repeat(np.arange(len(trials)), [len(trial.labels) for trial in trials]),  # type: ignore[misc]
            gaps=join([trial.gaps.rows for trial in trials]),
            map=Predictions.joined([trial.map_predictions for trial in trials]),
            posterior=Predictions.joined([trial.posterior_predictions for trial in trials]),
        )
