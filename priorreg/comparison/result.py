"""`Comparison`: the one object that the text, the JSON and the report all render."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.judged import JudgedRows, Predictions, Trial, join
from priorreg.comparison.record import N_HELD_OUT_DROPPED, jsonable
from priorreg.comparison.verdict import Estimate, decide, pool
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.results.diagnostics import Finding
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.results.shown import Reported


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """A point fit against the posterior of the same model.

    Attributes:
        map_fit, posterior: Both fitted to every row of `data`.
        trials: The pairs of fits that were judged: one for test rows, else one for each fold that was run.
        n_folds: How many folds were cut, or 0 when test rows were given.
        prior_findings: The checks on the prior.
        options: The arguments of `compare` that were not at their defaults, besides data and seed; and
            the `ROW_FACTS` that apply.
        versions: Of the libraries that the numbers depend on.
        given_fit: The user's own weights, if they were given and are not a mode.
        given_gap: The gap that using those weights would cost, on the test rows or else the training rows.
        command: The command line that made this result, if one did.
    """

    model: Model
    data: Dataset
    map_fit: MapFit
    posterior: Posterior
    trials: tuple[Trial, ...]
    n_folds: int
    tolerance: float
    seed: int
    prior_findings: tuple[Finding, ...]
    options: dict[str, Any]
    versions: dict[str, str]
    given_fit: MapFit | None = None
    given_gap: Estimate | None = None
    command: str | None = None

    @cached_property
    def rows(self) -> JudgedRows:
        return JudgedRows.of(self.trials)

    @property
    def gap(self) -> float:
        """The log score, in nats a row, that using the point fit is expected to cost."""
        return pool([trial.gaps for trial in self.trials]).value

    @property
    def gap_error(self) -> float:
        return pool([trial.gaps for trial in self.trials]).error

    @property
    def shift(self) -> float:
        """How far the mean moves (rms, in predictive sds), or the rms change in class probability."""
        return float(np.sqrt(np.square(join([trial.gaps.shifts for trial in self.trials])).mean()))

    @property
    def width_ratio(self) -> float | None:
        """The posterior's predictive sd over the point fit's, as a geometric mean over rows."""
        ratios = join([trial.gaps.width_ratios for trial in self.trials])
        return None if ratios is None else float(np.exp(np.log(ratios).mean()))

    @property
    def statuses(self) -> list[str]:
        """Of the posterior on all rows, and then of each judged one."""
        return [part.diagnostics.status for part in (self.posterior, *self.trials)]  # type: ignore[attr-defined]

    @property
    def has_failed(self) -> bool:
        """Whether sampling failed, on all rows or in any fold."""
        return "failed" in self.statuses

    @cached_property
    def _decision(self) -> tuple[str, str]:
        converged = self.map_fit.converged and all(trial.map_converged for trial in self.trials)
        return decide([trial.gaps for trial in self.trials], self.statuses, converged, self.tolerance)

    @property
    def verdict(self) -> str:
        """ "agree", "differ" or "undecided"."""
        return self._decision[0]

    @property
    def reason(self) -> str:
        """Why it is undecided: "near_tolerance", "wide_error", "chains_disagree", "map_unconverged" or
        "posterior_failed". Otherwise it is empty.
        """
        return self._decision[1]

    @property
    def log_score_gain(self) -> Estimate | None:
        """The posterior's held-out log score minus the point fit's, paired by row."""
        ours, theirs = self.rows.posterior.log_score, self.rows.map.log_score
        return None if ours is None or theirs is None else Estimate.of(ours - theirs)

    @property
    def better(self) -> str | None:
        """ "posterior", "map" or "undecided"; None without held-out targets."""
        if (gain := self.log_score_gain) is None:
            return None
        return "undecided" if self.has_failed else ("undecided", "posterior", "map")[gain.side_of(0.0)]

    def _row_scores(self, predictions: Predictions, y: Array) -> dict[str, Any]:
        if self.data.classes is not None:
            return {
                "error_rate": 1.0 * (predictions.mean.argmax(axis=1) != y),
                "log_score": predictions.log_score,
            }
        covered, squares = 1.0 * ((predictions.low <= y) & (y <= predictions.high)), (predictions.mean - y) ** 2
        root = math.sqrt(squares.mean()) or 1e-300
        linearised = root / 2 + squares / (2 * root)  # so that the mean over rows is the root and errors carry over
        return {"rmse": linearised, "log_score": predictions.log_score, "coverage": covered}

    @cached_property
    def scores(self) -> dict[str, dict[str, Estimate]] | None:
        """For "map", "posterior" and their paired "difference": "rmse" or "error_rate", "log_score" and the
        "coverage" of 90% intervals. None without held-out targets.
        """
        if self.rows.y is None:
            return None
        sides = {name: self._row_scores(getattr(self.rows, name), self.rows.y) for name in ("map", "posterior")}
        sides["difference"] = {name: rows - sides["map"][name] for name, rows in sides["posterior"].items()}
        return {side: {name: Estimate.of(rows) for name, rows in scores.items()} for side, scores in sides.items()}

    @cached_property
    def given_scores(self) -> dict[str, Estimate] | None:
        """As `scores`, for `given_fit`. They need test targets, since it has seen the rows of every fold."""
        if self.given_fit is None or self.n_folds or self.rows.y is None:
            return None
        scores = self._row_scores(Predictions.of(self.given_fit, self.rows.features, self.rows.y), self.rows.y)
        return {name: Estimate.of(rows) for name, rows in scores.items()}

    @cached_property
    def gain_over_given(self) -> float | None:
        """The nats of log posterior by which `map_fit` beats `given_fit`, both under the former's learned values."""
        if self.given_fit is None:
            return None
        try:
            problem = Problem(self.map_fit.model, self.data)
            scales = problem.typical_log_scales
            before, after = (sum(problem.losses(fit.parameters, scales)) for fit in (self.given_fit, self.map_fit))
        except InputError:  # a user's own prior, loaded without its class
            return None
        return float((before - after) / problem.loss_per_nat(scales))

    def to_dict(self) -> dict[str, Any]:
        """Everything that the verdict rests on, ready for `json.dumps`."""
        fit, posterior = self.map_fit, self.posterior
        headline = "verdict reason better gap gap_error tolerance shift width_ratio scores n_folds seed versions"
        of_fit = "objective converged excess noise_sd learned live_nodes n_effective n_starts n_best method notes"
        result: dict[str, Any] = {name: getattr(self, name) for name in headline.split()}
        result |= {
            "model": repr(self.model),
            "target": self.data.target,
            "features": fit.feature_names,
            "classes": self.data.classes,
            "n_rows": self.data.n_rows,
            "n_dropped": self.data.n_dropped,
            N_HELD_OUT_DROPPED: self.options.get(N_HELD_OUT_DROPPED, 0),
            "n_judged": len(self.rows.gaps),
            "judged_on": "folds" if self.n_folds else "test",
            "trials": [
                {
                    "gap": trial.gaps.rows.mean(),
                    "status": trial.diagnostics.status,
                    "converged": trial.map_converged,
                }
                for trial in self.trials
            ],
            "scale_priors": {name: repr(prior) for name, prior in posterior.scale_priors.items()},
            "prior_findings": [asdict(finding) for finding in self.prior_findings],
            "map_fit": {name: getattr(fit, name) for name in of_fit.split()} | {"model": repr(fit.model)},
            "posterior": asdict(posterior.diagnostics)
            | {
                "route": posterior.route,
                "learned": {name: np.median(draws, axis=(0, 1)) for name, draws in posterior.learned.items()},
            },
        }
        if fit.design.is_linear:
            result["map_fit"] |= {"coefficients": fit.coefficients, "intercept": fit.intercept}
            result["posterior"] |= {
                "coefficients": {name: draws.mean(axis=(0, 1)) for name, draws in posterior.coefficients.items()},
                "intercept": posterior.intercept.mean(axis=(0, 1)),
            }
        if self.given_fit is not None:
            result["given_fit"] = {
                "converged": False,
                "excess": self.given_fit.excess,
                "gain_found": self.gain_over_given,
                "gap": self.given_gap,
                "scores": self.given_scores,
            }
        return jsonable(result)

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}, gap {self.gap:.3g} ± {self.gap_error:.2g}, better={self.better}>"
