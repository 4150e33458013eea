"""`Sweep`: both fits along a range of priors, and the values that the data cannot tell apart."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.advice import Argument, Either, advise
from priorreg.arrays import Array
from priorreg.comparison.estimates import MARGIN, Averaging
from priorreg.comparison.record import jsonable
from priorreg.comparison.row_errors import mean_errors, paired_se
from priorreg.model.design import Design
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.studies.loo import Loo
from priorreg.studies.study import Study
from priorreg.training.assess import record_given

#: Values whose log evidence is within this of the best are not told apart. For a Gaussian peak it is two sds.
EVIDENCE_MARGIN = MARGIN**2 / 2
#: The error has levelled off at an end of the range if the last step lowers it by less than this share.
LEVEL = 1e-3

_EVIDENCE_NOTES = {
    "approximate": "The evidence is a Gaussian approximation around each mode.",
    "one mode": "A network's evidence is that of the one mode found. It leaves out other modes and swapped "
    "nodes, so it is a rough guide.",
}


@dataclass(frozen=True, eq=False)
class Choice:
    """The best value by one criterion, and the range from `low` to `high` that it cannot tell from the best.

    Attributes:
        index: The position of `best` among the values.
        plausible: For each value, whether it cannot be told from the best.
        at_edge: Whether the range reaches the first or last value, and so may go on beyond it.
        reliable: Whether the criterion passed its checks at every plausible value. A high Pareto k counts only at
            the best: it flatters a value, so one that loses even so is rightly not chosen.
    """

    index: int
    best: float
    low: float
    high: float
    plausible: Array
    at_edge: bool
    reliable: bool

    @classmethod
    def of(cls, values: Array, costs: Array, margins: Any, trusted: Array) -> "Choice":
        index = int(np.nanargmin(costs))
        plausible = costs - costs[index] <= margins + 1e-10 * abs(costs[index])
        best, low, high = (float(value) for value in (values[index], *values[plausible][[0, -1]]))
        return cls(index, best, low, high, plausible, bool(plausible[[0, -1]].any()), bool(trusted[plausible].all()))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sweep(Study):
    """Arrays run over `values`, and hold NaN where a number is undefined.

    Attributes:
        values: In ascending order.
        quantity: What they are: "strength", "sd", "scale", "bound" or "value".
        parameters: The mode at each value, shape (value, parameter), on the scaled problem.
        converged: Whether a mode was reached on all rows and in every fold.
        proper: Whether the prior on the weights can be normalised, so that it has an evidence.
        searched: The `fits`, unless a least-squares path has left them to be assessed when first asked for.
        posteriors: One for each value; None where none was asked for or none exists.
        cv_error: The cross-validated error of the mode, or None without folds.
        cv_rows: That error by row, shape (value, row). A long table keeps a sample of its `n_judged` rows.
        cv_units, held_out: Which of those rows belong together, and why, as for `HeldOut` and a `Comparison`.
        evidence_kind: "exact", "approximate", or for a network "one mode".
    """

    design: Design
    values: Array
    quantity: str
    larger_is_stronger: bool
    models: tuple[Model, ...]
    parameters: Array
    converged: Array
    proper: Array
    searched: tuple[MapFit, ...] | None
    posteriors: tuple[Posterior | None, ...]
    n_folds: int
    n_judged: int
    cv_error: Array | None
    cv_rows: Array | None
    loo: Loo | None
    evidence_kind: str
    refusals: tuple[str, ...]
    cv_units: Array | None = None
    held_out: str = "rows"

    @cached_property
    def fits(self) -> tuple[MapFit, ...]:
        """The mode on all rows at each value."""
        if self.searched is not None:
            return self.searched
        whole = Problem(self.models[0], self.data)
        fits = (
            record_given(whole.with_priors(model), theta)
            for model, theta in zip(self.models, self.parameters, strict=True)
        )
        return tuple(replace(fit, method="search", seed=self.seed) for fit in fits)

    @cached_property
    def coefficients(self) -> dict[str, Array] | None:
        """Each term's path in the original units, or None for a network."""
        if not self.design.is_linear:
            return None
        return self.design.original_units(self.parameters, self.model.likelihood)[0]

    @cached_property
    def posterior_coefficients(self) -> dict[str, Array] | None:
        """The 5%, 50% and 95% points of each term's posterior, shape (3, value)."""
        if self.coefficients is None or not any(self.posteriors):
            return None
        paths = {name: np.full((3, *path.shape), np.nan) for name, path in self.coefficients.items()}
        for index, posterior in enumerate(self.posteriors):
            for name, draws in posterior.coefficients.items() if posterior else ():
                paths[name][:, index] = np.quantile(draws, [0.05, 0.5, 0.95], axis=(0, 1))
        return paths

    @property
    def live_nodes(self) -> Array:
        """Shape (value, hidden layer)."""
        return np.array([fit.live_nodes for fit in self.fits], int)

    @property
    def n_nonzero(self) -> Array:
        """How many weights are not exactly zero."""
        return np.sum([np.count_nonzero(layer, axis=(1, 2)) for layer in self.design.unpack(self.parameters)[0]], 0)

    @property
    def n_effective(self) -> Array:
        return np.array([fit.n_effective for fit in self.fits])

    @property
    def log_evidence(self) -> Array:
        """At the noise sd that each fit has."""
        return np.where(self.proper, [fit.log_evidence for fit in self.fits], np.nan)

    @cached_property
    def training_error(self) -> Array:
        return mean_errors(self.design, self.model.likelihood, self.parameters, self.data)

    def _cv_error_of(self, rows: Array) -> Array:
        return Averaging(rows.shape[1], units=self.cv_units).error(rows) * np.sqrt(rows.shape[1] / self.n_judged)

    @property
    def cv_se(self) -> Array | None:
        """The standard error of `cv_error`, between rows or groups."""
        return None if self.cv_rows is None else self._cv_error_of(self.cv_rows)

    @property
    def statuses(self) -> list[str | None]:
        """Of each posterior."""
        return [posterior.diagnostics.status if posterior else None for posterior in self.posteriors]

    @cached_property
    def _cv_choice(self) -> Choice | None:
        if self.cv_error is None or self.cv_rows is None:
            return None
        margins = MARGIN * self._cv_error_of(self.cv_rows - self.cv_rows[np.nanargmin(self.cv_error)])
        return Choice.of(self.values, self.cv_error, margins, self.converged)

    @cached_property
    def choices(self) -> dict[str, Choice]:
        """By "cv" (the mode's error), "loo" (the posterior's log score) and "evidence", where each exists."""
        choices = {"cv": self._cv_choice} if self._cv_choice else {}
        if (loo := self.loo) is not None:
            best = int(np.nanargmax(loo.log_score))
            margins = MARGIN * paired_se(loo.row_log_scores, best)
            choices["loo"] = Choice.of(self.values, -loo.log_score, margins, loo.chains_converged & loo.reliable[best])
        if np.isfinite(self.log_evidence).any():
            trusted = np.array([fit.converged and self.evidence_kind != "one mode" for fit in self.fits])
            choices["evidence"] = Choice.of(self.values, -self.log_evidence, EVIDENCE_MARGIN, trusted)
        return choices

    @property
    def choice(self) -> Choice | None:
        """The first of `choices`."""
        return self._cv_choice or next(iter(self.choices.values()), None)

    @property
    def best_fit(self) -> MapFit | None:
        """The mode at the best value of `choice`."""
        return self.fits[self.choice.index] if self.choice else None

    @property
    def _end(self) -> int:
        """-1 if the best value is the first of several, 1 if it is the last, else 0."""
        return (self.choice.index == len(self.values) - 1) - (self.choice.index == 0) if self.choice else 0

    @property
    def open_end(self) -> int:
        """-1 or 1 if the best value is the first or the last, and going on beyond it could still gain; else 0."""
        if not (choice := self.choice) or not self._end or choice.best == 0:
            return 0
        inner = choice.index - self._end
        if self.cv_error is None:
            return 0 if choice.plausible[inner] else self._end
        return self._end if self.cv_error[inner] > (1 + LEVEL) * self.cv_error[choice.index] else 0

    def _where(self, which: Any) -> str:
        listed = [f"{value:.3g}" for value in self.values[which]]
        return f"{self.quantity} {', '.join(listed)}" if len(listed) < 5 else f"{len(listed)} of the values"

    def _pareto_note(self, counts: Array) -> str:
        most, varies = counts.max(), np.ptp(counts[counts > 0]) > 0
        rows = "one row sways" if most == 1 else f"{'up to ' if varies else ''}{most:,} rows sway"
        note = f"At {self._where(counts > 0)}, leave-one-out is probably optimistic, as {rows} the posterior strongly"
        if counts[self.choices["loo"].index]:
            return advise(
                "{} (a high Pareto k); {} instead.",
                note,
                Either("compare_priors refits on folds", "go by cross-validation"),
            )
        return f"{note} (a high Pareto k). Its best {self.quantity} is not affected, but its range may be too wide."

    @property
    def notes(self) -> tuple[str, ...]:
        """What to bear in mind, and what to try."""
        notes, values = list(self.refusals), Argument("values")
        if self.open_end:
            notes.append(advise("The best {} is at an end of the range; give {} beyond it.", self.quantity, values))
        elif self._end:
            is_strongest = (self._end > 0) == self.larger_is_stronger
            why = "the features add next to nothing" if is_strongest else "the penalty no longer helps"
            notes.append(f"The best {self.quantity} is at an end of the range, where the score levels off: {why}.")
        more = advise("; raise {}.", Argument("budget"))
        if not self.converged.all():
            notes.append(f"At {self._where(~self.converged)}, a fit stopped short of a mode" + more)
        if any(unsettled := [status not in (None, "converged") for status in self.statuses]):
            notes.append(f"At {self._where(unsettled)}, the posterior did not converge" + more)
        if self.held_out != "rows":
            notes.append("Only cross-validation keeps rows together; the other criteria take each on its own.")
        if self.loo is not None and self.loo.n_unreliable.any():
            notes.append(self._pareto_note(self.loo.n_unreliable))
        if self.evidence_kind in _EVIDENCE_NOTES:
            notes.append(_EVIDENCE_NOTES[self.evidence_kind])
        return tuple(notes)

    def to_dict(self) -> dict[str, Any]:
        """Every path and choice, ready for `json.dumps`."""
        names = (
            "quantity values larger_is_stronger n_folds held_out converged coefficients posterior_coefficients "
            "live_nodes n_nonzero n_effective training_error cv_error cv_se log_evidence evidence_kind statuses notes"
        )
        of_loo = "log_score log_score_se error error_se worst_k k_limit n_unreliable reliable"
        return jsonable(
            self._header()
            | {"choices": {name: asdict(choice) for name, choice in self.choices.items()}}
            | {name: getattr(self, name) for name in names.split()}
            | {"loo": self.loo and {name: getattr(self.loo, name) for name in of_loo.split()}}
        )

    def __repr__(self) -> str:
        found = self.choice and f", best {self.choice.best:.3g} ({self.choice.low:.3g} to {self.choice.high:.3g})"
        return f"<Sweep: {self.quantity} at {len(self.values)} values{found or ''}>"
