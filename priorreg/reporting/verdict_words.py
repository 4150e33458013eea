"""The verdict in plain words, and the held-out evidence behind it."""

import math

import numpy as np

from priorreg.comparison.judged import MOST_JUDGED
from priorreg.comparison.record import ROW_UNIT
from priorreg.comparison.result import Comparison
from priorreg.comparison.verdict import Estimate, error_from_draws
from priorreg.reporting.formats import beside, counted, number, row_label, with_error
from priorreg.reporting.parts import MODE, POSTERIOR, Labelled, Part, Section, Table

HEADLINES = {
    "agree": "The penalised fit and the posterior agree",
    "differ": "The penalised fit and the posterior differ",
    "undecided": "It is undecided whether the posterior changes the predictions",
}
#: Why a verdict is undecided, and what would decide it.
REASONS = {
    "near_tolerance": (
        "The gap is within two standard errors of the tolerance.",
        "If a gap of this size would not matter to you, keep the penalised fit.",
    ),
    "wide_error": (
        "The gap's error is larger than the tolerance, as a few rows, folds or chains carry most of it.",
        "Look at the rows with the largest gaps: the fits may differ greatly there and agree elsewhere.",
    ),
    "chains_disagree": (
        "The chains have not converged, and their own gaps fall on both sides of the tolerance.",
        "Raise `budget`, or try a smaller network or a narrower prior.",
    ),
    "map_unconverged": (
        "A penalised fit stopped short of a mode, so the gap may only reflect unfinished training.",
        'Train for longer, or use `fitter="search"` with a higher `budget` or a narrower prior.',
    ),
    "posterior_failed": (
        "Sampling failed, so the fits cannot be compared.",
        "Follow the advice under Checks and run again. Do not use these draws.",
    ),
}
#: Draws are blamed for the gap's error above this share of its variance, and rows are cleared below it.
NOTABLE_SHARE = 0.25
#: A search has found no more than a descent from the given weights if it ends within this many nats of it.
SAME_BASIN = 0.1
GIVEN = "Your weights"
SCORE_NAMES = {
    "rmse": "Error (rms)",
    "error_rate": "Error rate",
    "log_score": "Log score",
    "coverage": "90% coverage",
}


def judged_on(result: Comparison) -> str:
    n_rows = len(result.rows.gaps)
    if not result.n_folds:
        return counted(n_rows, "test row")
    return f"{counted(n_rows, 'held-out row')} in {len(result.trials)} of {counted(result.n_folds, 'fold')}"


def _gap(result: Comparison) -> str:
    gap = Estimate(result.gap, result.gap_error)
    side = ("not clearly above or below", "above", "below")[gap.side_of(result.tolerance)]
    return (
        f"{with_error(gap)} nats a row, {side} the tolerance of {number(result.tolerance)}. "
        "If the model is right, that is the log score you lose by using the penalised fit."
    )


def _change(result: Comparison) -> str:
    if result.width_ratio is None:
        return f"Class probabilities shift by {number(result.shift, 2)} (rms)."
    return (
        f"The mean prediction shifts by {number(result.shift, 2)} predictive sds (rms), "
        f"and the posterior's predictive spread is {result.width_ratio:.2f} times as wide."
    )


def _better(result: Comparison) -> str:
    gain = result.log_score_gain
    if gain is None:
        return "Not known, since the test rows came without targets."
    if result.better == "undecided":
        return f"Neither clearly. The posterior's held-out log score minus the penalised fit's is {with_error(gain)}."
    winner = POSTERIOR if result.better == "posterior" else MODE
    lead = with_error(Estimate(abs(gain.value), gain.error))
    return f"The {winner.lower()}. Its held-out log score is higher by {lead} nats a row."


def _trust(result: Comparison) -> str:
    if result.reason:
        return f"{REASONS[result.reason][0]} Judged on {judged_on(result)}."
    if "approximate" in result.statuses:
        return (
            f"Judged on {judged_on(result)}. Sampling is approximate, so the gap is rough, "
            "but every chain gives the same verdict."
        )
    return f"Judged on {judged_on(result)}. The mode search and the sampler both converged."


def _more_rows(result: Comparison) -> str:
    if len(result.trials) < result.n_folds:
        return f"judge more rows with `folds={result.n_folds}`"
    if len(result.rows.gaps) >= MOST_JUDGED:
        return ""
    return f"give {'plenty of' if result.n_folds else 'more'} `test` rows, which need no targets"


def _more_evidence(result: Comparison) -> str:
    """What would narrow the gap's error, which depends on where it comes from."""
    of_draws, whole = error_from_draws([trial.gaps for trial in result.trials]) ** 2, result.gap_error**2
    fixed_draws = result.posterior.route == "exact" or "draws" in result.options
    draws, rows = f"raise `{'draws' if fixed_draws else 'budget'}`", _more_rows(result)
    if of_draws < NOTABLE_SHARE * whole:
        spread = "rows and folds" if len(result.trials) > 1 else "rows"
        cause = f"The error comes from the spread over {spread}, so more draws would not help"
        return f"{cause}; to settle it, {rows}." if rows else f"{cause}, and no more rows can be judged."
    if rows and of_draws < (1 - NOTABLE_SHARE) * whole:
        return f"The error comes from both the rows and the draws; to settle it, {rows}, and {draws}."
    return f"The error comes largely from the draws; to settle it, {draws}."


def _next_step(result: Comparison) -> str:
    if result.reason in ("near_tolerance", "wide_error"):
        step = f"{_more_evidence(result)} {REASONS[result.reason][1]}"
    elif result.reason:
        step = REASONS[result.reason][1]
    elif result.verdict == "agree":
        step = "Keep the penalised fit: it is cheaper, and predicts much the same on rows like these."
    elif result.better == "map":
        step = "Keep the penalised fit for now, and revisit the prior: a posterior that loses suggests a poor one."
    elif result.better == "posterior":
        step = "Predict with the posterior."
    elif result.better is None:
        step = "Prefer the posterior if you believe the prior. Give held-out targets to see which predicts better."
    else:
        step = "Prefer the posterior if you believe the prior. More held-out rows would show which predicts better."
    doubted = any(finding.outcome == "problem" for finding in result.prior_findings)
    return step + " Checks has a finding on the prior, too." * doubted


def _fit_in_their_place(result: Comparison, excess: float) -> str:
    """Which fit the verdict is about, how it was found, and how much better it is than the given weights."""
    fit, gain = result.map_fit, result.gain_over_given
    known = gain is not None and math.isfinite(gain)
    lead = f", whose log posterior is {number(abs(gain))} nats {'lower' if gain < 0 else 'higher'}" if known else ""  # type: ignore[arg-type, operator]
    if result.options.get("fitter", "search") != "search":
        return f"The verdict is about another fit, made afresh by your `fitter`{lead}."
    if fit.n_starts == 1:
        return f"The verdict is about the penalised fit found from them{lead}."
    search = f"the best fit from them and {counted(fit.n_starts - 1, 'other start')}{lead}"
    if not known or not math.isfinite(excess):
        return f"The verdict is about {search}."
    nearby = f"Descending from them gains about {number(excess, 2)} nats of log posterior."
    if gain <= excess + SAME_BASIN:  # type: ignore[operator]
        return f"{nearby} The verdict is about {search}; the other starts added little."
    return f"{nearby} The verdict is about a different network: {search}."


def _given_weights(result: Comparison) -> list[Part]:
    if result.given_fit is None:
        return []
    text = f"They are not a mode. {_fit_in_their_place(result, result.given_fit.excess)}"
    if result.given_gap is not None and not result.has_failed:
        rows = "training" if result.n_folds else "test"
        text += f" Your weights' own gap is {with_error(result.given_gap)} nats a row, on the {rows} rows."
    if result.given_scores is None:
        text += " To score them too, give `test` rows with targets."
    else:
        text += " Their held-out scores have a column of their own."
    return [Labelled(GIVEN, text)]


def verdict_section(result: Comparison) -> Section:
    """Whether the fits differ, which predicts better, how far to trust that, and what to do next."""
    measures = {} if result.has_failed else {"Gap": _gap, "Change": _change, "Better": _better}
    lines = measures | {"Why" if result.reason else "Trust": _trust, "Next": _next_step}
    parts = [Labelled(label, say(result)) for label, say in lines.items()]
    return Section(HEADLINES[result.verdict], [*parts, *_given_weights(result)], result.verdict)


def score_table(result: Comparison) -> list[Part]:
    """Held-out scores with their standard errors. A failed posterior has none worth showing."""
    if result.scores is None:
        return []
    sides = {"map": MODE} | ({} if result.has_failed else {"posterior": POSTERIOR, "difference": "Difference"})
    scores = result.scores
    if result.given_scores is not None:
        sides, scores = {"given": GIVEN} | sides, scores | {"given": result.given_scores}
    rows = [[SCORE_NAMES[name], *(with_error(scores[side][name]) for side in sides)] for name in scores["map"]]
    return [Table(["Mean ± error", *sides.values()], rows)]


def widest_rows(result: Comparison, most: int = 8) -> list[Part]:
    """The rows that carry most of the gap."""
    rows, classes, target = result.rows, result.data.classes, result.data.target
    gaps = np.maximum(rows.gaps, 0)
    order, total = np.argsort(-gaps, kind="stable"), gaps.sum()
    if not total > 0:
        return ["No judged row shows a gap."]
    n_half = int(np.searchsorted(np.cumsum(gaps[order]), total / 2)) + 1
    only = result.map_fit.feature_names if rows.features.shape[1] == 1 else ()
    labels = [(result.options.get(ROW_UNIT) or "row").capitalize()]
    if classes is not None:
        labels += ["Observed class"] * (rows.y is not None) + ["Probability of class"] * (len(classes) > 2)
    header = [*labels, *only, *[target] * (classes is None and rows.y is not None)]
    table = []
    for row in order[:most]:
        means = np.array([rows.map.mean[row], rows.posterior.mean[row]])
        features = [number(rows.features[row, 0], 4) for _ in only]
        if classes is None:
            observed = [] if rows.y is None else [rows.y[row]]
            spread = float(np.median(rows.map.high - rows.map.low))  # type: ignore[operator]
            cells = features + [beside(value, spread / 10) for value in (*observed, *means)]
        else:
            moved = 1 if len(classes) == 2 else int(np.abs(means[1] - means[0]).argmax())
            seen = [] if rows.y is None else [str(classes[int(rows.y[row])])]
            cells = [
                *seen,
                *[str(classes[moved])] * (len(classes) > 2),
                *features,
                *(f"{p:.3f}" for p in means[:, moved]),
            ]
        table.append([row_label(rows.labels[row]), *cells, f"{gaps[row] / total:.1%}"])
    shown = "mean prediction"
    if classes is not None:
        shown = (
            f"probability of class {classes[1]}" if len(classes) == 2 else "probability of the class that moves most"
        )
    return [
        f"Half of the gap comes from {n_half:,} of the {counted(len(gaps), 'judged row')}. "
        f"These rows carry the most, shown with each fit's held-out {shown}.",
        Table([*header, MODE, POSTERIOR, "Share of gap"], table, len(labels)),
    ]
