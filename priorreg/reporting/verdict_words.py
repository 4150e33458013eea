"""The verdict in plain words, and the held-out evidence behind it."""

import math
from dataclasses import replace

import numpy as np

from priorreg.advice import Argument, Either, advise, sentences
from priorreg.comparison.estimates import Estimate
from priorreg.comparison.record import ROW_UNIT
from priorreg.comparison.result import Comparison
from priorreg.comparison.screening import MOST_JUDGED
from priorreg.comparison.verdict import side_of
from priorreg.data.names import listing
from priorreg.reporting.adequacy_words import failed_checks, mend_first, model_findings
from priorreg.reporting.check_words import NARROW, has_no_mode
from priorreg.reporting.effect_words import conclusion_parts, width_findings
from priorreg.reporting.findings import row_findings
from priorreg.reporting.formats import beside, counted, number, percent, row_label, with_error
from priorreg.reporting.parts import MODE, POSTERIOR, Labelled, Part, Section, Table
from priorreg.results.diagnostics import Finding

HEADLINES = {
    "agree": "The penalised fit and the posterior agree",
    "differ": "The penalised fit and the posterior differ",
    "undecided": "It is undecided whether the posterior changes the predictions",
}
BUDGET, TEST = Argument("budget"), Argument("test")
#: Why a verdict is undecided, and what would decide it.
REASONS = {
    "near_tolerance": (
        "The tolerance lies within the range that the gap could have.",
        "If a gap of this size would not matter to you, keep the penalised fit.",
    ),
    "wide_error": (
        "The gap's error is larger than the tolerance, as a few rows, folds or chains carry most of it.",
        "Look at the rows with the largest gaps: the fits may differ greatly there and agree elsewhere.",
    ),
    "rival_fits": (
        "Several penalised fits are nearly tied, and their gaps fall on both sides of the tolerance.",
        "Fix the learned values, by giving the prior an sd or a strength, or predict with the posterior.",
    ),
    "wild_rows": (
        "A few rows have wild values. The folds show little gap there only because each was fitted to the others.",
        advise("Correct those rows or transform the column; or give {} rows like those you will predict.", TEST),
    ),
    "unseen_values": (
        "A column that was constant in training moves in the judged rows, and the data say nothing of its effect.",
        "Train on rows where that column varies, or judge rows where it does not.",
    ),
    "chains_disagree": (
        "The chains have not converged, and their own gaps fall on both sides of the tolerance.",
        advise("Raise {}, or try a smaller network or a narrower prior.", BUDGET),
    ),
    "not_arrived": (
        "Some chains had not reached the posterior, so their draws are no evidence about the gap.",
        advise("Raise {}, or try a smaller network.", BUDGET),
    ),
    "map_unconverged": (
        "A penalised fit stopped short of a mode, so the gap may only reflect unfinished training.",
        advise(
            "{} {} with a higher {} or a narrower prior.",
            Either("Train for longer, or use", "Use"),
            Argument("fitter", '"search"', "search"),
            BUDGET,
        ),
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
#: Below this average probability, a move is told beside it.
RARE = 0.1
GIVEN = "Your weights"
SCORE_NAMES = {
    "rmse": "Error (rms)",
    "error_rate": "Error rate",
    "brier": "Brier score",
    "auc": "AUC",
    "log_score": "Log score",
    "coverage": "90% coverage",
}


def folds_of(n_folds: int, held_out: str) -> str:
    """So many folds, and what each keeps together."""
    kinds = {"groups": " of whole groups", "copies": " that keep copies of a row together", "splits": " of your own"}
    return counted(n_folds, "fold") + kinds.get(held_out, "")


def judged_on(result: Comparison) -> str:
    n_rows, n_run = len(result.rows.gaps), len(result.trials)
    groups = f" from {counted(result.pool.over_rows.n_units, 'group')}" * (result.held_out == "groups")
    if not result.n_folds:
        return counted(n_rows, "test row") + groups
    some = f"{n_run} of " * (n_run < result.n_folds)
    return f"{counted(n_rows, 'held-out row')}{groups} in {some}{folds_of(result.n_folds, result.held_out)}"


def _gap(result: Comparison) -> str:
    side, (low, high) = side_of(result.bounds, result.tolerance), result.bounds
    against = f"{('not clearly above or below', 'above', 'below')[side]} the tolerance of {number(result.tolerance)}"
    gap, reach = result.pool.gap, f"{number(max(low, 0), 2)} to {number(high, 2)}"
    meaning = "If the model is right, that is the log score you lose by using"
    if result.given_matters:
        return f"{reach} nats a row, {against}. {meaning} your weights. For the mode it is {with_error(gap)}."
    could = f" It could be from {reach}." * (not side or side != gap.side_of(result.tolerance))
    split = (
        f" Of the gap, {number(result.gap_around_fit, 2)} is uncertainty around that fit, and "
        f"{number(result.gap_from_other_fits, 2)} comes from other fits that explain the data about as well."
    ) * (result.pool.local_gap is not None and result.verdict == "differ")
    return f"{with_error(gap)} nats a row, {against}. {meaning} the penalised fit.{could}{split}"


def _change(result: Comparison) -> str:
    """In the target's own units."""
    rows, over_rows = result.rows, result.pool.over_rows
    if result.width_ratio is None:
        shares = over_rows.mean(rows.posterior.mean.T)
        moves = f"class probabilities move by about {number(100 * result.shift, 2)} percentage points"
        is_rare = len(shares) == 2 and shares.min() < RARE
        return f"With the posterior, {moves}{f', on an average risk of {percent(shares.min())}' * bool(is_rare)}."
    move = math.sqrt(over_rows.mean(np.square(rows.posterior.mean - rows.map.mean)))
    ours, theirs = (over_rows.mean(side.high - side.low) for side in (rows.posterior, rows.map))  # type: ignore[operator]
    ratio = float(ours / theirs) if theirs else result.width_ratio
    width = (
        f"{abs(ratio - 1):.0%} {'wider' if ratio > 1 else 'narrower'}"
        if ratio < 2
        else f"{number(ratio, 2)} times as wide"
    )
    moves = f"move by about {number(move, 2)}" if result.shift > 1e-3 else "hardly move"
    return (
        f"With the posterior, predictions of {result.data.target} {moves}, and 90% intervals are "
        f"{'as wide' if abs(ratio - 1) < 0.005 else width} (about {number(ours)} across)."
    )


def _log_score_lead(result: Comparison, gain: Estimate) -> str:
    lead = with_error(Estimate(abs(gain.value), gain.error))
    if result.reason == "not_arrived":
        return "Not known until the chains have reached the posterior."
    if result.better != "undecided":
        winner = POSTERIOR if result.better == "posterior" else MODE
        return f"The {winner.lower()}. Its held-out log score is higher by {lead} nats a row."
    if gain.side_of(0.0) and abs(gain.value) <= result.least_gain:
        return f"Neither. Their held-out log scores differ by a trivial {lead} nats a row."
    if gain.side_of(0.0) and result.recalibrated:
        sd, fair = result.recalibrated
        return (
            f"Neither clearly. The posterior's held-out log score is higher by {lead} nats a row, but by "
            f"{with_error(fair)} once the penalised fit takes its noise sd, {number(sd)}, from its held-out errors."
        )
    return f"Neither clearly. The posterior's held-out log score minus the penalised fit's is {with_error(gain)}."


def _better(result: Comparison) -> str:
    gain, scores = result.log_score_gain, result.scores
    if gain is None or scores is None:
        return "Not known, since the test rows came without targets."
    text = _log_score_lead(result, gain)
    if result.scores_conflict:
        errors = [
            number(error) for error in sorted(next(iter(scores[side].values())).value for side in ("map", "posterior"))
        ]
        lower = MODE if gain.value > 0 else POSTERIOR
        text += f" The {lower.lower()} has the lower error, though: {errors[0]} against {errors[1]}."
    if result.lead_over_baseline and any(
        f.code == "baseline" and f.outcome == "not checked" for f in model_findings(result)
    ):
        text += " It is not clear that either beats a model with no features."
    return text


def _trust(result: Comparison) -> str:
    judged = f"Judged on {judged_on(result)}{', with row weights' * (result.data.weights is not None)}."
    if result.reason:
        return f"{REASONS[result.reason][0]} {judged}"
    if "approximate" in result.statuses:
        return f"{judged} Sampling is approximate, so the gap is rough, but every chain gives the same verdict."
    if not result.map_fit.converged:
        return f"{judged} The sampler converged, and the mode search came too near for the rest to matter."
    return f"{judged} The mode search and the sampler both converged."


def _more_rows(result: Comparison) -> str:
    if len(result.rows.gaps) >= MOST_JUDGED:
        return ""
    if len(result.trials) < result.n_folds:
        return advise("judge more rows with {}", Argument("folds", str(result.n_folds)))
    return advise("give {} {} rows, which need no targets", "plenty of" if result.n_folds else "more", TEST)


def _more_evidence(result: Comparison) -> str:
    """What would narrow the gap's error, which depends on where it comes from."""
    of_draws, whole = result.pool.error_from_draws**2, result.gap_error**2
    fixed_draws = result.posterior.route == "exact" or "draws" in result.options
    draws, rows = advise("raise {}", Argument("draws") if fixed_draws else BUDGET), _more_rows(result)
    if of_draws < NOTABLE_SHARE * whole:
        spread = "rows and folds" if len(result.trials) > 1 else "rows"
        cause = f"The error comes from the spread over {spread}, so more draws would not help"
        return advise("{}; to settle it, {}.", cause, rows) if rows else f"{cause}, and no more rows can be judged."
    if rows and of_draws < (1 - NOTABLE_SHARE) * whole:
        return advise("The error comes from both the rows and the draws; to settle it, {}, and {}.", rows, draws)
    return advise("The error comes largely from the draws; to settle it, {}.", draws)


def _after_differing(result: Comparison) -> str:
    gain = result.log_score_gain
    if result.given_matters and result.gap < result.tolerance:
        return "Refit: the mode of this model is close to its posterior, and your weights are not."
    if result.better == "map":
        return "Keep the penalised fit for now, and revisit the prior: a posterior that loses suggests a poor one."
    if result.better == "posterior":
        return "Predict with the posterior" + (
            " if you need probabilities, and with the penalised fit for the least error."
            if result.scores_conflict
            else "."
        )
    if gain is None:
        return "Prefer the posterior if you believe the prior. Give held-out targets to see which predicts better."
    if result.recalibrated and gain.side_of(0.0) > 0 and gain.value > result.least_gain:
        keep = f"the penalised fit with a noise sd of {number(result.recalibrated[0])}"
        if result.scores_conflict or result.recalibrated[1].side_of(0.0) < 0:
            return f"Use {keep}, and revisit the prior: a posterior that loses suggests a poor one."
        return f"Predict with the posterior, or use {keep}: its own intervals are the wrong width."
    return "Prefer the posterior if you believe the prior. More held-out rows would show which predicts better."


def _next_step(result: Comparison, failed: list[Finding]) -> str:
    if failed and result.reason != "map_unconverged":
        step = mend_first(failed)
    elif result.reason in ("near_tolerance", "wide_error"):
        step = sentences(_more_evidence(result), REASONS[result.reason][1])
    elif result.reason == "map_unconverged" and has_no_mode(result.map_fit):
        step = NARROW
    elif result.reason:
        step = REASONS[result.reason][1]
    elif result.verdict == "agree":
        step = "Keep the penalised fit: it is cheaper, and predicts much the same on rows like these."
    else:
        step = _after_differing(result)
    if shrunk := [finding for finding in result.prior_findings if finding.code == "over_shrinks"]:
        return sentences(step, "The posterior over-shrinks the largest weights.", shrunk[0].advice)
    doubted = any(finding.outcome == "problem" for finding in (*result.prior_findings, *width_findings(result)))
    return step + " Checks has a finding on the prior, too." * doubted


def _fit_in_their_place(result: Comparison, excess: float) -> str:
    """Which fit stands beside the given weights, how it was found, and how much better it is than the given weights."""
    fit, gain = result.map_fit, result.gain_over_given
    known = gain is not None and math.isfinite(gain)
    lead = f", whose log posterior is {number(abs(gain))} nats {'lower' if gain < 0 else 'higher'}" if known else ""  # type: ignore[arg-type, operator]
    if result.options.get("fitter", "search") != "search":
        return advise("The penalised fit here was made afresh by your {}{}.", Argument("fitter"), lead)
    if fit.n_starts == 1:
        return f"The penalised fit here is the mode found from them{lead}."
    search = f"the best fit from them and {counted(fit.n_starts - 1, 'other start')}{lead}"
    if not known or not math.isfinite(excess):
        return f"The penalised fit here is {search}."
    nearby = f"Descending from them gains about {number(excess, 2)} nats of log posterior."
    if gain <= excess + SAME_BASIN:  # type: ignore[operator]
        return f"{nearby} The penalised fit here is {search}; the other starts added little."
    return f"{nearby} The penalised fit here is a different network: {search}."


def _given_weights(result: Comparison) -> list[Part]:
    if result.given_fit is None or not result.given_matters:
        return []
    text = "They are not a mode, and the verdict is about them. " + _fit_in_their_place(result, result.given_fit.excess)
    if result.given_gap is not None and not result.has_failed:
        rows = "training" if result.n_folds else "test"
        text += f" Your weights' own gap is {with_error(result.given_gap)} nats a row, on the {rows} rows."
    if result.given_scores is None:
        text += advise(" To score them too, give {} rows with targets.", TEST)
    else:
        text += " Their held-out scores have a column of their own."
    return [Labelled(GIVEN, text)]


def verdict_section(result: Comparison) -> Section:
    """Any check that the model fails; whether the fits differ, which is better and how surely; and what to do next."""
    failed = failed_checks(result)
    parts: list[Part] = [replace(found, advice="") for found in failed]
    if not result.has_failed:
        parts += [Labelled("Change", _change(result), quotes_user=True), Labelled("Gap", _gap(result))]
        parts += [Labelled("Better", _better(result)), *conclusion_parts(result)]
    parts += [
        Labelled("Why" if result.reason else "Trust", _trust(result)),
        Labelled("Next", _next_step(result, failed)),
    ]
    title = HEADLINES[result.verdict]
    if result.given_matters:
        title = title.replace(f"The {MODE.lower()}", GIVEN)
    if failed:
        checks = "a check" if len(failed) == 1 else f"{len(failed)} checks"
        title += f", {'but' if result.verdict == 'agree' else 'and'} the model fails {checks}"
    elif result.scores_conflict:
        title += "; the scores point opposite ways"
    parts += [*_given_weights(result), *row_findings(result)]
    return Section(title, parts, result.verdict + " doubted" * bool(failed))


def score_table(result: Comparison) -> list[Part]:
    """Held-out scores with their standard errors. A failed posterior has none worth showing."""
    if result.scores is None:
        return []
    sides = {"map": MODE} | ({} if result.has_failed else {"posterior": POSTERIOR, "difference": "Difference"})
    scores = result.scores
    sides |= {"baseline": "No features"} if "baseline" in scores else {}
    if result.given_scores is not None and result.given_matters:
        sides, scores = {"given": GIVEN} | sides, scores | {"given": result.given_scores}
    deviance = result.model.likelihood.error_name.removeprefix("mean ")
    names = SCORE_NAMES | {"deviance": deviance[0].upper() + deviance[1:]}
    rows = [[names[name], *(with_error(scores[side][name]) for side in sides)] for name in scores["map"]]
    parts: list[Part] = [Table(["Mean ± error", *sides.values()], rows)]
    if result.model.likelihood.is_discrete:
        parts.append("Coverage splits ties at random, since an interval between whole numbers holds more than 90%.")
    if new := result.new_levels:
        counts = ", ".join(f"{counted(n, 'row')} in {name}" for name, n in new.items())
        parts.append(f"Held-out rows with a new level, whose effect comes from the prior: {counts}.")
    if absent := result.unjudged_classes:
        why = "could be held out" if len(result.trials) == result.n_folds else "is among the judged rows"
        parts.append(f"No member of the class {listing(absent)} {why}, so these scores say nothing of it.")
    return parts


def widest_rows(result: Comparison, most: int = 8) -> list[Part]:
    """The rows that carry most of the gap."""
    rows, classes, target = result.rows, result.data.classes, result.data.target
    gaps = result.gap_shares
    order, total = np.argsort(-gaps, kind="stable"), gaps.sum()
    if not total > 0:
        return ["No judged row shows a gap."]
    n_half = int(np.searchsorted(np.cumsum(gaps[order]), total / 2)) + 1
    only = result.map_fit.feature_names if result.data.columns.levels == (None,) else ()
    labels = [(result.options.get(ROW_UNIT) or "row").capitalize()]
    if classes is not None:
        labels += ["Observed class"] * (rows.y is not None) + ["Probability of class"] * (len(classes) > 2)
    header = [*labels, *only, *[target] * (classes is None and rows.y is not None)]
    table, are_whole = [], rows.y is not None and not (rows.y % 1).any()
    for row in order[:most]:
        means = np.array([rows.map.mean[row], rows.posterior.mean[row]])
        features = [number(rows.features[row, 0], 4) for _ in only]
        if classes is None:
            observed = [] if rows.y is None else [rows.y[row]]
            spread = float(np.median(rows.map.high - rows.map.low))  # type: ignore[operator]
            cells = features + [f"{y:,.0f}" if are_whole else beside(y, spread / 10) for y in observed]
            cells += [beside(mean, spread / 10) for mean in means]
        else:
            moved = 1 if len(classes) == 2 else int(np.abs(means[1] - means[0]).argmax())
            seen = [] if rows.y is None else [str(classes[int(rows.y[row])])]
            cells = [
                *seen,
                *[str(classes[moved])] * (len(classes) > 2),
                *features,
                *(f"{p:.3f}" if p >= 0.01 else number(p, 2) for p in means[:, moved]),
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
