"""Making a pair of fits, and judging it on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.baseline import baseline_predictions
from priorreg.comparison.estimates import MARGIN
from priorreg.comparison.gap import measure_gaps
from priorreg.comparison.judged import Predictions, Trial, measure, thinned, with_doubts
from priorreg.comparison.scores import score_error
from priorreg.comparison.verdict import Measured, Pool, allowing_for_size, has_arrived, is_finished, side_of
from priorreg.data.splits import HeldOut, Split, at_most
from priorreg.errors import InputError
from priorreg.jobs import Progress, child_seed
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.sampling.diagnostics import APART_R_HAT
from priorreg.sampling.rounds import Settings
from priorreg.sampling.sample import draw_posterior, has_enough
from priorreg.training.descent import descend_problem
from priorreg.training.polish import round_work
from priorreg.training.search import find_mode

#: A linear model's fold is first judged with this many draws times rows, but with no fewer than `FEW_DRAWS`.
FOLD_CELLS, FEW_DRAWS = 80_000, 96
#: A gap on training rows is measured with about this many draws, and in a fold on at most this many rows.
SCREENING_DRAWS, SCREENING_ROWS = 400, 1000
#: On up to this many rows, a network is cheap to fit.
SMALL_TABLE = 300
#: A gap is settled once its Monte Carlo error is below this share of it.
SETTLED_SHARE = 0.25
#: A mode search gets at least the default budget if one of its rounds takes no more work than this.
CHEAP_ROUND = 0.1


@dataclass(frozen=True)
class Pairing:
    """How each pair of fits is made and judged.

    `differs` says that the fits to all rows clearly differ even on those rows, so that folds need only confirm it.
    """

    settings: Settings
    fitter: Any
    tolerance: float
    differs: bool = False

    def point_fit(self, problem: Problem, seed: int, progress: Progress | None, start: Array | None = None) -> MapFit:
        if self.fitter == "search":
            # A mode that is cheap is always worth finishing, since there is no verdict without one.
            least = 1.0 if problem.design.is_linear else min(CHEAP_ROUND / round_work(problem), 1.0)
            budget = max(self.settings.budget, least)
            return find_mode(problem, seed, start=start, budget=budget, n_jobs=self.settings.n_jobs, progress=progress)
        if callable(self.fitter):
            if not isinstance(fit := self.fitter(problem.model, problem.data, seed=seed), MapFit):
                raise InputError(f"fitter returned {type(fit).__name__}; return a MapFit, as `from_weights` does.")
            return fit
        return descend_problem(problem, seed, method=self.fitter, progress=progress)

    def _is_settled(self, measured: Measured) -> bool:
        """Whether more draws could not move the verdict, or would hardly narrow its error."""
        gap = Pool([measured]).gap
        clear = abs(gap.value - self.tolerance) > 2 * MARGIN * gap.error
        return clear or measured.gaps.error < max(gap.error / 3, self.tolerance / 100)

    def side(self, pool: Pool, share: float = 1.0) -> int:
        """As `side_of`, for fits to this share of the rows."""
        if self.differs and pool.gap.value > self.tolerance:
            return 1
        return side_of(allowing_for_size(pool.bounds, share), self.tolerance)

    def can_cut_short(self, posterior: Posterior, measure: Callable[[], Measured]) -> bool:
        """Whether chains that have not converged already give a verdict that more work would not change.

        They go on where that may soon make them converge: on a small table, unless they have settled apart.
        """
        found = posterior.diagnostics
        is_far = posterior.n_rows > SMALL_TABLE or (found.r_hat or 1) > APART_R_HAT
        if not (self.settings.opens_briefly and is_far and found.status == "approximate" and has_arrived(found)):
            return False
        pool = Pool([measure()])
        side = self.side(pool)
        is_precise = pool.error_from_draws < max(SETTLED_SHARE * pool.gap.value, self.tolerance / 10)
        return bool(side) and is_precise and not pool.chains_cross(side, self.tolerance)

    def trial(
        self, problem: Problem, fit: MapFit, test: HeldOut, seed: int, is_fold: bool, progress: Progress | None = None
    ) -> tuple[Trial, Posterior]:
        """Sample the posterior until its gap from the point fit is settled on the held-out rows."""
        rows, n_jobs = test.rows, self.settings.n_jobs
        last: list[tuple[Posterior, Posterior, Measured]] = []

        def judge(posterior: Posterior) -> tuple[Posterior, Measured]:
            """The draws that were used, and their gaps. Judging many rows would cost more than a linear fit does."""
            if not last or last[0][0] is not posterior:
                few = max(FOLD_CELLS // rows.n_rows, FEW_DRAWS)
                used = thinned(posterior, few) if is_fold and problem.design.is_linear else posterior
                measured = measure(fit, used, test, n_jobs)
                if used.n_draws < posterior.n_draws and measured.gaps.error > self.tolerance / 100:
                    used, measured = posterior, measure(fit, posterior, test, n_jobs)
                last[:] = [(posterior, used, measured)]
            return last[0][1:]

        def enough(posterior: Posterior) -> bool:
            converged = posterior.diagnostics.status == "converged" if is_fold else has_enough(posterior)
            if converged:
                return self._is_settled(judge(posterior)[1])
            return self.can_cut_short(posterior, lambda: judge(posterior)[1])

        posterior = draw_posterior(problem, self.settings, seed, progress, enough)
        with np.errstate(invalid="ignore" if posterior.diagnostics.status == "failed" else "warn"):
            used, measured = judge(posterior)
            ours = Predictions.of(used, rows, test.labelled)
            if not problem.design.is_linear and posterior.diagnostics.status != "failed":
                local = measure_gaps(fit, thinned(posterior, SCREENING_DRAWS), rows, n_jobs, recentred=True)
                measured = replace(measured, local_gap=float(np.average(local.rows, weights=measured.weights)))
            return Trial(
                **vars(with_doubts(measured, fit, used, problem.data, test, n_jobs)),
                labels=rows.row_labels,
                features=rows.X,
                y=rows.y if test.labelled else None,
                map_predictions=Predictions.of(fit, rows, test.labelled),
                posterior_predictions=ours,
                map_converged=is_finished(fit, self.tolerance),
                diagnostics=posterior.diagnostics,
                work=posterior.work,
                baseline=baseline_predictions(problem, rows) if test.labelled else None,
                score_error=0.0 if ours.log_score is None else score_error(used, test, ours.log_score),
            ), posterior

    def fold(self, problem: Problem, split: Split, seed: int) -> Trial:
        fit = self.point_fit(problem, child_seed(seed, 0), None)
        trial, posterior = self.trial(problem, fit, split.judged, child_seed(seed, 1), is_fold=True)
        if problem.design.is_linear or posterior.diagnostics.status == "failed":
            return trial
        rows = problem.data.take(at_most(SCREENING_ROWS, problem.n_rows, seed))
        gaps = measure_gaps(fit, thinned(posterior, SCREENING_DRAWS), rows, self.settings.n_jobs)
        return replace(trial, training_gap=max(float(gaps.rows.mean()), 0.0))
