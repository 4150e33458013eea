"""Both fits on rows that neither has seen."""

import zlib
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.gap import measure_gaps
from priorreg.comparison.verdict import Measured, has_arrived
from priorreg.data import Dataset
from priorreg.data.splits import HeldOut
from priorreg.functions import dense_part
from priorreg.results.diagnostics import Diagnostics
from priorreg.results.fitted import Fitted
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

#: The level of the intervals whose coverage is reported.
LEVEL = 0.9


@dataclass(frozen=True, eq=False)
class Predictions:
    """One fit's predictions by row, in the target's units. Fields that need targets, or numbers, may be None.

    `mean` holds probabilities (row, class) for classes. `low` and `high` bound the 90% interval, and `rank` is
    the predictive probability of a target below the one observed. A count's rank lies at random within its own
    probability, so that a right model's ranks are uniform.
    """

    mean: Array
    low: Array | None
    high: Array | None
    log_score: Array | None
    rank: Array | None

    @classmethod
    def of(cls, fit: Fitted, rows: Dataset, scored: bool = True) -> "Predictions":
        numeric = fit.classes is None
        low, high = fit.interval(rows, LEVEL) if numeric else (None, None)
        rank = fit.cdf(rows) if numeric and scored else None
        log_score = fit.log_score(rows) if scored else None
        if rank is not None and log_score is not None and fit.model.likelihood.is_discrete:
            rng = np.random.default_rng(zlib.crc32(rows.y.tobytes()))  # every fit to these rows gets the same draws
            rank = (rank - rng.uniform(size=len(rank)) * np.exp(log_score)).clip(0, 1)
        return cls(fit.predict(rows), low, high, log_score, rank)

    @property
    def covered(self) -> Array:
        """1 where the rank lies in the central interval. Between whole numbers, `low` to `high` would hold more."""
        return 1.0 * (np.abs(2 * self.rank - 1) <= LEVEL)  # type: ignore[operator]

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        return cls(**{each.name: join([getattr(part, each.name) for part in parts]) for each in fields(cls)})


def join(arrays: list[Any]) -> Any:
    """Arrays end to end, or None if they are absent."""
    return None if arrays[0] is None else np.concatenate(arrays)


def thinned(posterior: Posterior, most: int) -> Posterior:
    """With about so many draws in all, evenly along each chain."""
    kept = np.s_[:, :: max(1, posterior.n_chains * posterior.n_draws // most)]
    learned = {name: draws[kept] for name, draws in posterior.learned.items()}
    return replace(posterior, parameters=np.ascontiguousarray(posterior.parameters[kept]), learned=learned)


def weights_of(fit: Fitted, test: HeldOut) -> Array | None:
    """How many rows each stands for, as one of a sample and by its own weight, unless that is a precision."""
    if test.rows.weights is None or fit.design.mean_weight is not None:
        return test.weights
    return np.maximum(test.rows.weights, 1e-100) * test.sampling_weights  # so that every fold has a mean


def measure(fit: MapFit, posterior: Posterior, test: HeldOut, n_jobs: int | None) -> Measured:
    return Measured(
        gaps=measure_gaps(fit, posterior, test.rows, n_jobs), weights=weights_of(fit, test), units=test.units
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Examined(Measured):
    """With what the held-out rows bring.

    Attributes:
        new_levels: For each text column that has any, how many rows have a level that no training row has.
        exposure: Each row's exposure, trials or precision, if the likelihood has one.
    """

    new_levels: dict[str, int] = field(default_factory=dict)
    exposure: Array | None = None


def _count_new_levels(training: Dataset, rows: Dataset) -> dict[str, int]:
    columns = zip(training.columns.names, training.columns.levels, training.X.T, rows.X.T, strict=True)
    counts = {name: int((~np.isin(new, old) & ~np.isnan(new)).sum()) for name, levels, old, new in columns if levels}
    return {name: n for name, n in counts.items() if n}


def with_doubts(
    measured: Measured, fit: MapFit, posterior: Posterior, training: Dataset, test: HeldOut, n_jobs: int | None
) -> Examined:
    """With the gaps of the fit's rivals, and the columns that move here though they never did in training."""
    rivals = (measure(rival, posterior, test, n_jobs).gaps.rows for rival in fit.rivals)
    design, moves = fit.design, (training.X[0] == training.X).all(axis=0) * (training.X[0] != test.rows.X).sum(axis=0)
    # The prior speaks for a level in the units of the other levels, but for a number only in the units it came in.
    is_number = [levels is None and c != design.exposure_feature for c, levels in enumerate(design.columns.levels)]
    n_moved = moves * is_number
    if (
        design.is_linear
        and any(design.columns.levels)
        and not fit.layout.unit_penalty.precision[: -design.sizes[-1]].all()
    ):
        inputs = dense_part(design.basis.transform(training.X))
        precision = design.unpack(fit.layout.unit_penalty.precision)[0][0][: design.n_dense]
        for unknown in np.flatnonzero((inputs[0] == inputs).all(axis=0) & ~precision.all(axis=1)):
            moved = dense_part(design.basis.transform(test.rows.X))[:, unknown] != inputs[0, unknown]
            n_moved[list(design.input_sources[int(unknown)])] = (
                moved.sum()
            )  # a flat prior says nothing of a level either
    return replace(
        Examined(**vars(measured)),
        new_levels=_count_new_levels(training, test.rows),
        exposure=design.exposure(test.rows),
        rival_gaps=tuple(float(np.average(rows, weights=measured.weights)) for rows in rivals),
        unseen={name: n for name, n in zip(training.columns.names, n_moved.tolist(), strict=True) if n},
        has_arrived=has_arrived(posterior.diagnostics),
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial(Examined):
    """One pair of fits on its held-out rows: a fold, or the test rows.

    Attributes:
        baseline: The predictions of a model with no features, where there are targets.
        score_error: The Monte Carlo error of the posterior's mean log score.
        training_gap: For a network's fold, the mean gap on its own training rows.
    """

    labels: Array
    features: Array
    y: Array | None
    map_predictions: Predictions
    posterior_predictions: Predictions
    map_converged: bool
    diagnostics: Diagnostics
    work: float
    baseline: Predictions | None = None
    score_error: float = 0.0
    training_gap: float | None = None


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """Every judged row, over all trials. `y` has class codes for classes, and `trial` says which fold.

    `weights` says how many rows each stands for in the means.
    """

    labels: Array
    features: Array
    y: Array | None
    exposure: Array | None
    trial: Array
    gaps: Array
    weights: Array
    map: Predictions
    posterior: Predictions

    @classmethod
    def of(cls, trials: tuple[Trial, ...]) -> "JudgedRows":
        return cls(
            *(join([getattr(trial, name) for trial in trials]) for name in ("labels", "features", "y", "exposure")),
            trial=np.repeat(np.arange(len(trials)), [len(trial.labels) for trial in trials]),  # type: ignore[misc]
            gaps=join([trial.gaps.rows for trial in trials]),
            weights=join([trial.row_weights for trial in trials]),
            map=Predictions.joined([trial.map_predictions for trial in trials]),
            posterior=Predictions.joined([trial.posterior_predictions for trial in trials]),
        )
