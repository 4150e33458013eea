"""Making pairs of fits and judging them, on test rows or on as many folds as the verdict needs."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.comparison.folds import cut_folds, training_part
from priorreg.comparison.gap import Gaps, measure_gaps
from priorreg.comparison.judged import MOST_JUDGED, Predictions, Trial
from priorreg.comparison.verdict import MARGIN, decide, pool
from priorreg.data import Dataset
from priorreg.errors import ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.sampling.exact import is_exact
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior, has_enough
from priorreg.training.descent import train
from priorreg.training.search import find_mode

AUTO_FOLDS = 10
#: Up to this many rows, every automatic fold is run. Above, folds are run until this many rows are judged.
SMALL_TABLE, ENOUGH_ROWS = 300, 200
#: The share of one posterior's budget that the automatic folds have between them, and that one may have.
FOLDS_BUDGET, FOLD_BUDGET = 0.7, 0.5


@dataclass(frozen=True)
class Pairing:
    """How each pair of fits is made and judged."""

    settings: Settings
    fitter: Any
    tolerance: float

    def point_fit(self, problem: Problem, seed: int, progress: Progress | None, start: Array | None = None) -> MapFit:
        if self.fitter == "search":
            budget = max(self.settings.budget, 1.0)
            return find_mode(problem, seed, start=start, budget=budget, n_jobs=self.settings.n_jobs, progress=progress)
        if callable(self.fitter):
            if not isinstance(fit := self.fitter(problem.model, problem.data, seed=seed), MapFit):
                raise InputError(f"fitter returned {type(fit).__name__}; return a MapFit, as `from_weights` does.")
            return fit
        return train(problem.model, problem.data, method=self.fitter, seed=seed, progress=progress)

    def is_settled(self, gaps: Gaps) -> bool:
        """Whether more draws could not move the verdict, or would hardly narrow its error."""
        estimate = pool([gaps])
        clear = abs(estimate.value - self.tolerance) > 2 * MARGIN * estimate.error
        return clear or gaps.error < max(estimate.error / 3, self.tolerance / 100)

    def trial(
        self,
        problem: Problem,
        fit: MapFit,
        held_out: tuple[Array, Array, Array | None],
        seed: int,
        is_fold: bool,
        progress: Progress | None = None,
    ) -> tuple[Trial, Posterior]:
        """Sample the posterior until its gap from the point fit is settled on the held-out rows."""
        labels, features, y = held_out
        measured: dict[int, Gaps] = {}

        def gaps_of(posterior: Posterior) -> Gaps:
            if posterior.n_draws not in measured:
                measured[posterior.n_draws] = measure_gaps(fit, posterior, features, self.settings.n_jobs)
            return measured[posterior.n_draws]

        def enough(posterior: Posterior) -> bool:
            measured.clear()
            converged = posterior.diagnostics.status == "converged" if is_fold else has_enough(posterior)
            return converged and self.is_settled(gaps_of(posterior))

        posterior = draw_posterior(problem, self.settings, seed, progress, enough)
        with np.errstate(invalid="ignore" if posterior.diagnostics.status == "failed" else "warn"):
            predictions = (Predictions.of(side, features, y) for side in (fit, posterior))
            judged = (gaps_of(posterior), *predictions, fit.converged, posterior.diagnostics, posterior.work)
        return Trial(labels, features, y, *judged), posterior  # type: ignore[arg-type]

    def fold(self, model: Model, data: Dataset, rows: Array, seed: int) -> Trial:
        """Nothing of the held-out targets reaches these fits: even the scaling and the starts are their own."""
        problem = Problem(model, training_part(data, rows))
        fit = self.point_fit(problem, child_seed(seed, 0), None)
        rows = rows[:: -(-len(rows) // MOST_JUDGED)]
        held_out = data.row_labels[rows], data.X[rows], data.y[rows]
        return self.trial(problem, fit, held_out, child_seed(seed, 1), is_fold=True)[0]


def plan_folds(problem: Problem, folds: Any, settings: Settings, seed: int) -> tuple[list[Array], int]:
    """The folds, and how many of them must be run. Each is checked before any fitting starts."""
    data = problem.data
    if isinstance(folds, str) and folds == "auto":
        cut = cut_folds(data, min(AUTO_FOLDS, data.n_rows), seed)
        n_needed = len(cut) if data.n_rows <= SMALL_TABLE else math.ceil(ENOUGH_ROWS / len(cut[0]))
    else:
        cut = cut_folds(data, count("folds", folds, 2), seed)
        n_needed = len(cut)
    for rows in cut if data.n_rows <= 100 * SMALL_TABLE else ():  # a long table's folds are like itself
        try:
            settings.check(Problem(problem.model, training_part(data, rows)))
        except ImproperPosteriorError as error:
            raise ImproperPosteriorError(f"Once a fold is held out: {error} Or give test rows.") from None
    return cut, n_needed


def run_folds(
    pairing: Pairing,
    problem: Problem,
    cut: list[Array],
    n_needed: int,
    automatic: bool,
    seed: int,
    progress: Progress | None,
) -> list[Trial]:
    """The folds that must be run, and then more while the verdict is open and the budget allows."""
    whole = pairing.settings
    share = min(FOLDS_BUDGET / n_needed, FOLD_BUDGET if n_needed > 1 else 1.0) if automatic else FOLD_BUDGET
    pairing = dataclasses.replace(pairing, settings=dataclasses.replace(whole, budget=whole.budget * share))
    n_jobs = 1 if whole.backend == "pymc" or not problem.closed_form else whole.n_jobs
    trials: list[Trial] = []
    n_next = n_needed
    while n_next:
        indices = range(len(trials), len(trials) + n_next)
        tasks = [(problem.model, problem.data, cut[k], child_seed(seed, k)) for k in indices]
        trials += run_jobs(pairing.fold, tasks, n_jobs, progress, f"Refitting on {n_next} of {len(cut)} folds")
        statuses = [trial.diagnostics.status for trial in trials]
        _, reason = decide([trial.gaps for trial in trials], statuses, True, pairing.tolerance)
        spent = sum(trial.work for trial in trials) + 1e-9
        affordable = int((whole.budget * FOLDS_BUDGET - spent) / (spent / len(trials)))
        cheap = is_exact(problem) and problem.n_rows <= 10 * SMALL_TABLE
        wanted = len(cut) - len(trials) if cheap else 2 * (reason in ("near_tolerance", "wide_error"))
        n_next = max(0, min(wanted, affordable, len(cut) - len(trials)))
    return trials
