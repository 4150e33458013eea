"""The effects that can be reported, the conclusions that differ between the fits, and what another prior would do."""

from typing import NamedTuple

import numpy as np

from priorreg.advice import Argument, Either, advise
from priorreg.arrays import Array
from priorreg.comparison.result import Comparison
from priorreg.data import Dataset
from priorreg.model.smoothing import bends_of
from priorreg.reporting.adequacy_words import failed_checks
from priorreg.reporting.curve_words import curve_parts
from priorreg.reporting.formats import beside, counted, number, with_error
from priorreg.reporting.model_words import fit_names, interval_text, usable
from priorreg.reporting.parts import Labelled, Part, Table
from priorreg.results.diagnostics import Finding
from priorreg.results.fitted import Fitted
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.results.summary import INTERCEPT, effects, reference_levels, typical_steps

#: A prior matters once a third or three times its width moves a main effect by this many posterior sds.
NOTABLE_MOVE = 1.0
MOST_NAMED = 4
LEFT_OUT = {
    "flat": "it has no width",
    "own_prior": "it is your own",
    "unconverged": "sampling has not converged",
    "costly": "the draws cannot be reweighted so far, and refits would take too long",
}


class Effects(NamedTuple):
    """Draws by term for whichever fits there are, and the rows if they are at hand."""

    fit: MapFit | None
    posterior: Posterior | None
    modes: dict[str, Array]
    draws: dict[str, Array]
    data: Dataset | None = None

    @classmethod
    def of(cls, result: Comparison | MapFit | Posterior) -> "Effects":
        if isinstance(result, Comparison):
            return cls(result.map_fit, usable(result.posterior), *result.effect_draws, result.data)
        fit, posterior = (result, None) if isinstance(result, MapFit) else (None, usable(result))
        modes, draws = (
            effects(side, levels=False) if side and side.design.is_linear else {} for side in (fit, posterior)
        )
        return cls(fit, posterior, modes, draws)

    @property
    def either(self) -> Fitted:
        return self.fit or self.posterior  # type: ignore[return-value]

    @property
    def slopes(self) -> list[str]:
        """The terms besides intercepts."""
        return [term for term in self.modes or self.draws if not term.startswith(INTERCEPT)]

    def without_curves(self) -> "Effects":
        """A slope times a step says little of a curve, which has a figure of its own."""
        curves = [bends.name for bends in bends_of(self.either.design)]
        modes, draws = (
            {t: v for t, v in side.items() if t.split(" [")[0] not in curves} for side in (self.modes, self.draws)
        )
        return self._replace(modes=modes, draws=draws)

    def leading(self, most: int) -> dict[str, float]:
        """Those with the largest effects over a typical step, in the order of the columns, each with that step."""
        terms = self.slopes
        steps = typical_steps(self.posterior or self.either, terms, self.data)
        sizes = [sum(abs(side[term].mean()) for side in (self.modes, self.draws) if side) for term in terms]
        return {terms[k]: steps[k] for k in np.sort(np.argsort(-steps * sizes, kind="stable")[:most])}


def _chance(share: float) -> str:
    return "> 0.99" if share > 0.99 else "< 0.01" if share < 0.01 else f"{share:.2f}"


def _ratio_name(fit: Fitted) -> str:
    """What an effect's exponential is, if the link is a logarithm or a logit."""
    meaning = "log odds" if fit.classes is not None else fit.model.likelihood.coefficient_meaning(None)
    return "" if not meaning else "Odds ratio" if "odds" in meaning else "Rate ratio" if "rate" in meaning else "Ratio"


def _ratios(low: float, median: float, high: float) -> str:
    if high > 10 * low:  # the digits that suit one end would not suit the other
        return f"{number(median, 2)} ({number(low, 2)} to {number(high, 2)})"
    return interval_text(low, median, high, min(high - low, low))


def effect_table(found: Effects, most: int) -> Table:
    ratio, rows = _ratio_name(found.either), []
    for term in [*found.leading(most), *(term for term in found.modes or found.draws if term.startswith(INTERCEPT))]:
        row = [term]
        if found.modes:
            row.append("exactly 0" if found.modes[term][0] == 0 else number(found.modes[term][0], 4))
        low, median, high = np.quantile(draws := (found.draws or found.modes)[term], [0.05, 0.5, 0.95])
        if found.draws:
            row += [interval_text(low, draws.mean(), high, (high - low) / 3), _chance((draws > 0).mean())]
        if ratio:
            low, median, high = np.exp(np.clip([low, median, high], -700, 700))
            shown = _ratios(low, median, high) if found.draws else number(median, 4)
            row.append("" if term.startswith(INTERCEPT) else shown)
        rows.append(row)
    header = ["Term", *fit_names(found.fit, found.posterior), *["P(above 0)"] * bool(found.draws)]
    return Table(header + [ratio + " (90%)" * bool(found.draws)] * bool(ratio), rows)


def _meaning(found: Effects) -> str:
    fit, design = found.either, found.either.design
    references = reference_levels(fit)
    if fit.classes is None:
        meaning = fit.model.likelihood.coefficient_meaning(None)
        target = f"the transformed {design.target}" if design.target_transform else design.target
        text = f"Effects are {meaning or f'changes in {target}'}"
    else:
        which = fit.classes[1] if len(fit.classes) == 2 else "each class"
        base = references.pop(design.target)
        text = f"Effects are changes in the log odds of {design.target} being {which} and not {base}"
    text += ", for one unit of a number"
    if against := [f"{name}={level}" for name, level in references.items()]:
        text += f", or for a level against {', '.join(against[:12])}{' and other first levels' * (len(against) > 12)}"
    if not design.is_linear:
        return f"{text}. A network's differ from row to row, so these are averages over the training rows."
    return f"{text}." + " A curve's is its average slope over the rows." * bool(found.data and bends_of(design))


def effect_parts(found: Effects, most: int) -> list[Part]:
    """The table of `.summary()` with its meaning, and then any curves."""
    parts, terms = list[Part](), found.slopes
    if found.modes or found.draws:
        notes, design = [_meaning(found)], found.either.design
        if len(terms) > most:
            notes.append(f"These are the {most} largest of {len(terms):,}, over a typical change in each term.")
        if found.modes and (n_zero := sum(found.modes[term][0] == 0 for term in terms)):
            notes.append(f"The penalised fit sets {n_zero:,} of {counted(len(terms), 'effect')} to exactly zero.")
        if random := [design.columns.names[column] for column in design.random_columns]:
            notes.append(f"The levels of {', '.join(random)} are random intercepts, and are not listed.")
        parts += [effect_table(found, most), " ".join(notes)]
    return parts + (curve_parts(found.fit) if found.fit else [])


def _named(terms: list[str]) -> str:
    return ", ".join(terms[:MOST_NAMED]) + f" and {len(terms) - MOST_NAMED:,} more" * (len(terms) > MOST_NAMED)


def _conclusions(result: Comparison) -> str:
    if (changed := result.conclusions) is None:
        return ""
    said = []
    if zeroed := changed["zeroed_but_sure"]:
        said.append(f"The penalty drops {_named(zeroed)}, whose sign the posterior is at least 95% sure of.")
    if doubted := changed["kept_but_doubtful"]:
        said.append(f"The penalised fit keeps {_named(doubted)}, whose sign the posterior is less than 95% sure of.")
    return " ".join(said)


def _selects(result: Comparison) -> bool:
    return any(not value[0] for term, value in result.effect_draws[0].items() if not term.startswith(INTERCEPT))


def conclusion_parts(result: Comparison) -> list[Part]:
    """A penalty that sets terms to zero makes claims about them, so its line stands beside the verdict."""
    return [Labelled("Terms", text, quotes_user=True)] if (text := _conclusions(result)) and _selects(result) else []


def compared_effects(result: Comparison, most: int) -> list[Part]:
    """As `effect_parts`, with what bears on quoting them."""
    parts = effect_parts(Effects.of(result), most)
    if (text := _conclusions(result)) and not _selects(result):
        parts.insert(2, text)
    is_doubted = any(found.code != "baseline" for found in failed_checks(result))
    return ["The model fails a check, so do not quote these intervals yet."] * bool(parts and is_doubted) + parts


def width_findings(result: Comparison) -> list[Finding]:
    """One line on a third and three times the prior's width."""
    if (found := result.sensitivity) is None or result.has_failed:
        return []
    if found.effects is None:
        message = f"The prior was not tried at other widths, as {LEFT_OUT[found.method]}."
        advice = advise("{} tries many.", Either("`sweep`", "`priorreg sweep`")) if found.method == "costly" else ""
        return [Finding("prior_width", "not checked", message, advice)]
    means, sds = found.effects[:, 0], found.effects[1, 1]
    moves = (np.abs(means - means[1]) / np.where(sds > 0, sds, np.inf)).max(axis=0)
    said, is_learned = [], result.posterior.layout.learns_prior_scales
    if found.terms and moves.max() > NOTABLE_MOVE:
        k = int(moves.argmax())
        narrow, own, wide = (beside(mean, sds[k]) for mean in means[:, k])
        said.append(f"the effect of {found.terms[k]} goes from {own} to {narrow} and {wide}")
    elif found.terms:
        said.append(f"no main effect moves by more than {max(moves.max(), 0.1):.1f} posterior sds")
    if changes := found.score_changes:
        kind = "leave-one-out" if result.n_folds or result.rows.y is None else "held-out"
        said.append("the {} log score changes by {} and {} nats a row".format(kind, *map(with_error, changes)))
    else:
        said.append("a few rows weigh too much for the held-out score to be estimated")
    subject = "the prior's width" + " (where it is learned, its expected width)" * is_learned
    message = f"At a third and three times {subject}, {', and '.join(said)}."
    gains = any(change.side_of(0.0) > 0 and change.value > result.tolerance for change in changes)
    if not gains and moves.max(initial=0) <= NOTABLE_MOVE:
        return [Finding("prior_width", "pass", message)]
    learn = advise(", or let it be learned, as {} does", Argument("prior", "Gaussian()", "gaussian"))
    advice = advise("The answer depends on that width: be ready to defend it{}.", "" if is_learned else learn)
    return [Finding("prior_width", "problem", message, advice)]
