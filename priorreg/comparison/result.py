"""`Comparison`: the one object that the text, the JSON and the report all render."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.by_row import column_ranges, predict_both
from priorreg.comparison.estimates import Estimate
from priorreg.comparison.judged import JudgedRows, Predictions, Trial, join
from priorreg.comparison.record import N_HELD_OUT_DROPPED, jsonable
from priorreg.comparison.residuals import Misfit
from priorreg.comparison.scores import row_scores, with_held_out_noise
from priorreg.comparison.sensitivity import FACTORS, Sensitivity
from priorreg.comparison.verdict import Pool, decide, has_arrived, is_finished
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.results.diagnostics import Finding
from priorreg.results.fitted import Fitted
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.results.shown import Reported, findings_of
from priorreg.results.summary import INTERCEPT, effects, summarise

#: Rows dominate when this many or fewer, and no more than this share of those judged, carry half of the gap.
FEW_ROWS, FEW_SHARE = 5, 0.05
#: Errors within this share of each other are not told apart.
TRIVIAL_ERROR = 0.005
#: The posterior is sure of a sign that has this probability, so that the 90% interval leaves out zero.
SURE = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """A point fit against the posterior of the same model.

    Attributes:
        map_fit, posterior: Both fitted to every row of `data`.
        trials: The pairs of fits that were judged: one for test rows, else one for each fold that was run.
        n_folds: How many folds were cut, or 0 when test rows were given.
        bounds: The range, at about 95%, for the gap of the fit that the verdict is about: `given_fit` if there is
            one, else `map_fit`. The verdict says whether the tolerance lies above or below it.
        least_gain: A difference in log score below this names no winner.
        held_out: What the splits hold out: "rows", rows with their "copies", "groups", or the user's own "splits".
        id_columns, serial_correlation: Signs that the rows are not independent, though the folds took them to be:
            columns that look like repeated identifiers, and a clear correlation of neighbouring residuals.
        wild_rows: The labels of rows with wild cells that hide each other on folds, if they prevent "agree".
        prior_findings: The checks on the prior.
        sensitivity: What a narrower and a wider prior would change. None in a file of format 1.
        misfits: How the training targets depart from the likelihood. None where that was not checked.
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
    bounds: tuple[float, float]
    tolerance: float
    seed: int
    prior_findings: tuple[Finding, ...]
    options: dict[str, Any]
    versions: dict[str, str]
    given_fit: MapFit | None = None
    given_gap: Estimate | None = None
    command: str | None = None
    least_gain: float = 0.0
    held_out: str = "rows"
    id_columns: tuple[str, ...] = ()
    serial_correlation: float | None = None
    wild_rows: Array | None = None
    sensitivity: Sensitivity | None = None
    misfits: list[Misfit] | None = None

    @cached_property
    def pool(self) -> Pool:
        return Pool(self.trials)

    @cached_property
    def rows(self) -> JudgedRows:
        return JudgedRows.of(self.trials)

    @property
    def gap(self) -> float:
        """The log score, in nats a row, that using the point fit is expected to cost."""
        return self.pool.gap.value

    @property
    def gap_error(self) -> float:
        return self.pool.gap.error

    @property
    def gap_around_fit(self) -> float:
        """The part of `gap` that is uncertainty around the point fit: what wider intervals would recover."""
        return self.gap if self.pool.local_gap is None else self.pool.local_gap

    @property
    def gap_from_other_fits(self) -> float:
        """The rest, from a network's other fits that explain the data about as well."""
        return self.gap - self.gap_around_fit

    @property
    def shift(self) -> float:
        """How far the mean moves (rms, in predictive sds), or the rms change in class probability."""
        return float(np.sqrt(self.pool.over_rows.mean(np.square(join([trial.gaps.shifts for trial in self.trials])))))

    @property
    def width_ratio(self) -> float | None:
        """The posterior's predictive sd over the point fit's, as a geometric mean over rows."""
        ratios = join([trial.gaps.width_ratios for trial in self.trials])
        return None if ratios is None else float(np.exp(self.pool.over_rows.mean(np.log(ratios))))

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
        converged = is_finished(self.map_fit, self.tolerance) and all(trial.map_converged for trial in self.trials)
        on_folds, arrived = self.n_folds > 0, has_arrived(self.posterior.diagnostics)
        verdict, reason = decide(self.pool, self.bounds, self.statuses, converged, self.tolerance, on_folds, arrived)
        return verdict, "wild_rows" if reason == "near_tolerance" and self.wild_rows is not None else reason

    @property
    def verdict(self) -> str:
        """ "agree", "differ" or "undecided"."""
        return self._decision[0]

    @property
    def reason(self) -> str:
        """Why it is undecided: "near_tolerance", "wide_error", "rival_fits", "unseen_values", "wild_rows",
        "chains_disagree", "not_arrived", "map_unconverged" or "posterior_failed". Otherwise it is empty.
        """
        return self._decision[1]

    @property
    def gap_shares(self) -> Array:
        """Each judged row's share of the gap."""
        parts = np.maximum(self.rows.gaps, 0) * self.rows.weights
        return parts / (parts.sum() or 1.0)

    @property
    def dominant_rows(self) -> Array:
        """The positions among `rows` of the few that carry half of the gap, largest first; empty if it takes more."""
        shares = self.gap_shares
        order = np.argsort(-shares, kind="stable")[: min(FEW_ROWS, int(FEW_SHARE * len(shares)))]
        reached = np.cumsum(shares[order]) > 0.5
        return order[: reached.argmax() + 1] if reached.any() else order[:0]

    @property
    def unjudged_classes(self) -> list[Any]:
        """Those with no member among the judged rows, on which the scores are silent."""
        if self.data.classes is None or self.rows.y is None:
            return []
        return np.delete(self.data.classes, self.rows.y.astype(int)).tolist()

    def _lead(self, ours: Array, theirs: Array) -> Estimate:
        """The posterior's mean log score less another's, with its error over rows and draws."""
        value, error = self.pool.over_rows.estimate(ours - theirs)
        return Estimate(value, math.hypot(error, *(self.pool.shares * [trial.score_error for trial in self.trials])))

    def _clear_side(self, gain: Estimate) -> int:
        return gain.side_of(0.0) * (abs(gain.value) > self.least_gain)

    @property
    def log_score_gain(self) -> Estimate | None:
        """The posterior's held-out log score minus the point fit's, paired by row."""
        ours, theirs = self.rows.posterior.log_score, self.rows.map.log_score
        return None if ours is None or theirs is None else self._lead(ours, theirs)

    @cached_property
    def recalibrated(self) -> tuple[float, Estimate] | None:
        """A noise sd set from the point fit's held-out errors, and `log_score_gain` if the point fit uses that.

        None without targets or a noise sd in their units, and in a file of format 1.
        """
        rows, likelihood = self.rows, self.model.likelihood
        if rows.y is None or rows.posterior.log_score is None or self.map_fit.noise_sd is None or not self.least_gain:
            return None
        if self.map_fit.design.target_transform:
            return None
        sd, scores = with_held_out_noise(likelihood, rows.map.mean, rows.y, rows.exposure, self.pool.over_rows)
        return sd, self._lead(rows.posterior.log_score, scores)

    @property
    def better(self) -> str | None:
        """ "posterior", "map" or "undecided"; None without held-out targets."""
        if (gain := self.log_score_gain) is None:
            return None
        side = 0 if self.has_failed or self.reason == "not_arrived" else self._clear_side(gain)
        if side > 0 and self.recalibrated and self._clear_side(self.recalibrated[1]) <= 0:
            side = 0
        return ("undecided", "posterior", "map")[side]

    @property
    def scores_conflict(self) -> bool:
        """Whether one fit clearly has the better log score, and the other clearly the lower error."""
        if self.scores is None or self.log_score_gain is None or self.has_failed:
            return False
        error, excess = (next(iter(self.scores[side].values())) for side in ("map", "difference"))
        notable = abs(excess.value) > TRIVIAL_ERROR * error.value
        return notable and excess.side_of(0.0) * self._clear_side(self.log_score_gain) > 0

    def _estimates(self, scores: dict[str, Array]) -> dict[str, Estimate]:
        return {name: self.pool.over_rows.estimate(rows) for name, rows in scores.items()}

    def _row_scores(self, predictions: Predictions) -> dict[str, Array]:
        assert self.rows.y is not None
        return row_scores(predictions, self.model.likelihood, self.rows.y, self.rows.exposure, self.pool.over_rows)

    @cached_property
    def _baseline(self) -> Predictions | None:
        parts = [trial.baseline for trial in self.trials if trial.baseline]
        return Predictions.joined(parts) if parts else None

    @property
    def lead_over_baseline(self) -> Estimate | None:
        """The better fit's held-out log score less that of a model with no features."""
        if self._baseline is None:
            return None
        sides: Any = (self.rows.map.log_score, self.rows.posterior.log_score)
        return max(self.pool.over_rows.estimate(side - self._baseline.log_score) for side in sides)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Every check on the model, the rows, the fits and the prior, problems first."""
        return findings_of(self)

    @property
    def new_levels(self) -> dict[str, int]:
        """By text column, how many judged rows have a level that their fits were not trained on."""
        return dict(sum((Counter(trial.new_levels) for trial in self.trials), Counter[str]()))

    @cached_property
    def scores(self) -> dict[str, dict[str, Estimate]] | None:
        """For "map", "posterior", their paired "difference", and the "baseline" of a model with no features.

        Each has "log_score". Classes add "error_rate", "brier" and "auc"; numbers add "rmse", the "coverage" of 90%
        intervals and, under a link, "deviance". None without held-out targets.
        """
        if (gain := self.log_score_gain) is None:
            return None
        sides = {name: self._row_scores(getattr(self.rows, name)) for name in ("map", "posterior")}
        sides["difference"] = {name: rows - sides["map"][name] for name, rows in sides["posterior"].items()}
        if self._baseline:
            sides["baseline"] = self._row_scores(self._baseline)
        found = {side: self._estimates(scores) for side, scores in sides.items()}
        found["difference"]["log_score"] = gain
        if "auc" in found.get("baseline", ()):  # it ranks no rows, though its constant moves from fold to fold
            found["baseline"]["auc"] = Estimate(0.5, 0.0)
        return found

    @cached_property
    def given_scores(self) -> dict[str, Estimate] | None:
        """As `scores`, for `given_fit`. They need test targets, since it has seen the rows of every fold."""
        if self.given_fit is None or self.n_folds or self.rows.y is None:
            return None
        predictions = Predictions.of(self.given_fit, self.given_fit.design.encoded(self.rows.features, self.rows.y))
        return self._estimates(self._row_scores(predictions))

    @cached_property
    def given_matters(self) -> bool:
        """Whether `given_fit` predicts otherwise than `map_fit`, by a divergence of a hundredth of the tolerance."""
        if self.given_fit is None:
            return False
        moves = self.given_fit.log_score(self.data) - self.map_fit.log_score(self.data)
        return not np.square(moves).mean() / 2 < self.tolerance / 100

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

    def summary(self, level: float = 0.9, reference: Any = None, exponentiate: bool = False) -> Any:
        """Both fits' effects, as in `Posterior.summary`. A network's or a curve's are averages over the rows."""
        fits: list[Fitted] = (
            [self.map_fit] if self.posterior.diagnostics.status == "failed" else [self.map_fit, self.posterior]
        )
        return summarise(fits, level, reference, exponentiate, self.data)

    @cached_property
    def effect_draws(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """The point fit's and the posterior's by term, without the levels of random intercepts."""
        try:
            modes = effects(self.map_fit, None, self.data, levels=False)
        except InputError:  # a network behind a pipeline, loaded without its steps
            return {}, {}
        return modes, {} if self.statuses[0] == "failed" else effects(self.posterior, None, self.data, levels=False)

    @property
    def conclusions(self) -> dict[str, list[str]] | None:
        """A linear model's terms that are "zeroed_but_sure" in the posterior, and those "kept_but_doubtful" in sign."""
        if not self.map_fit.design.is_linear or self.has_failed:
            return None
        modes, draws = self.effect_draws
        terms = [term for term in modes if not term.startswith(INTERCEPT)]
        is_sure = {term: max((draws[term] > 0).mean(), (draws[term] < 0).mean()) >= SURE for term in terms}
        return {
            "zeroed_but_sure": [term for term in terms if not modes[term][0] and is_sure[term]],
            "kept_but_doubtful": [term for term in terms if modes[term][0] and not is_sure[term]],
        }

    @property
    def ranges(self) -> Array:
        """Each column's lowest and highest value in training."""
        return column_ranges(self.data)

    def predict(self, X: Any, level: float = 0.9, kind: str | None = None) -> Any:
        """A DataFrame of both fits' predictions and intervals, each row's `gap`, and `outside_range`.

        `kind` is as for `Posterior.interval`. Left out, intervals are for a new target or, for classes, for each
        probability. A row is outside the range if any feature lies beyond those of training, or is a new level.
        """
        return predict_both(self.map_fit, self.posterior, self.ranges, X, level, kind)

    def to_dict(self) -> dict[str, Any]:
        """Everything that the verdict rests on, ready for `json.dumps`."""
        fit, posterior = self.map_fit, self.posterior
        headline = "verdict reason better gap gap_error tolerance shift width_ratio scores n_folds seed versions"
        headline += " gap_around_fit gap_from_other_fits"
        headline += (
            " bounds scores_conflict held_out id_columns serial_correlation unjudged_classes new_levels conclusions"
        )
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
            "weighted": self.data.weights is not None,
            "findings": [asdict(finding) for finding in self.findings],
            "n_judged": len(self.rows.gaps),
            "dominant_rows": [str(label) for label in self.rows.labels[self.dominant_rows]],
            "judged_on": "folds" if self.n_folds else "test",
            "trials": [
                {
                    "gap": np.average(trial.gaps.rows, weights=trial.weights),
                    "rival_gaps": trial.rival_gaps,
                    "unseen": trial.unseen,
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
        if self.sensitivity:
            result["sensitivity"] = {"factors": FACTORS} | vars(self.sensitivity)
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
