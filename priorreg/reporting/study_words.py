"""Sweeps, tables of priors and overfitting diagrams, in words and tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.reporting.formats import MISSING, aligned, counted, number, span, with_error
from priorreg.reporting.library_words import library_lines
from priorreg.reporting.model_words import dropped_rows, model_sentence, prior_parts
from priorreg.reporting.parts import MODE, POSTERIOR, Labelled, Part, Section, Table
from priorreg.reporting.verdict_words import folds_of
from priorreg.results.map_fit import MapFit
from priorreg.studies.overfitting_result import Overfitting
from priorreg.studies.prior_table import Line, PriorTable
from priorreg.studies.sweep_result import Choice, Sweep

CRITERIA = {
    "cv": "Cross-validation of the penalised fit",
    "loo": "Leave-one-out score of the posterior",
    "evidence": "Evidence",
}
FITS = {"map": MODE, "posterior": POSTERIOR}


def _tied_values(choice: Choice) -> str:
    return span([choice.low, choice.high]) + " (reaches an end)" * choice.at_edge


def sweep_headline(sweep: Sweep) -> Section:
    """The best value, with the range that the data cannot tell from it."""
    quantity, choice = sweep.quantity, sweep.choice
    tried = (
        f"{counted(len(sweep.values), 'value')} of the {quantity}, {span(sweep.values)}. "
        f"A larger one is a {'stronger' if sweep.larger_is_stronger else 'weaker'} penalty."
    )
    if choice is None:
        advice = Labelled("Next", advise("Give {}, or sample the posterior, to judge them.", Argument("folds")))
        return Section(f"No {quantity} was chosen", [Labelled("Tried", tried), advice, *sweep.notes])
    if choice.low == choice.high:
        title, step = f"The best {quantity} tried is {number(choice.best)}", "Use it, or try values close to it."
    else:
        title = f"Any {quantity} from {span([choice.low, choice.high])} does about as well"
        step = (
            f"Use {number(choice.best)}, which scored best, though the data cannot tell it from the rest of that range."
        )
    if not choice.reliable:
        step += " Take this as a rough guide, since the criterion did not pass its checks."
    rows = [
        [CRITERIA[name], number(each.best), _tied_values(each), "yes" if each.reliable else "no"]
        for name, each in sweep.choices.items()
    ]
    table = Table(["Criterion", "Best", "As good", "Reliable"], rows)
    return Section(title, [Labelled("Tried", tried), Labelled("Next", step), table, *sweep.notes])


def sweep_table(sweep: Sweep) -> list[Part]:
    """A row for each value. Columns with nothing to show are left out."""
    size = sweep.live_nodes.sum(axis=1) if sweep.model.function.hidden else sweep.n_nonzero
    numbers: dict[str, Any] = {
        "Training": sweep.training_error,
        "CV": sweep.cv_error,
        "LOO": sweep.loo and sweep.loo.error,
        "LOO log score": sweep.loo and sweep.loo.log_score,
        "Log evidence": sweep.log_evidence,
    }
    columns = {
        name: [aligned(value) for value in values]
        for name, values in numbers.items()
        if values is not None and np.isfinite(values).any()
    }
    columns["Live nodes" if sweep.model.function.hidden else "Non-zero"] = [f"{n:,}" for n in size]
    labels, choice = [number(value) for value in sweep.values], sweep.choice
    text = f"Errors are the {sweep.error_name}"
    text += f"; CV is the penalised fit's over {folds_of(sweep.n_folds, sweep.held_out)}" * ("CV" in columns)
    text += "; LOO is the posterior's, leaving out one row at a time" * ("LOO" in columns) + "."
    if choice:
        labels = [label + "*" * int(tied) for label, tied in zip(labels, choice.plausible, strict=True)]
        text += " A star marks values that are as good as the best."
    rows = list(zip(labels, *columns.values(), strict=True))
    return [text, Table([sweep.quantity.capitalize(), *columns], rows)]


def sweep_priors(sweep: Sweep) -> Section:
    index = sweep.choice.index if sweep.choice else 0
    title = f"The priors at {sweep.quantity} {number(sweep.values[index])}"
    return Section(title, prior_parts(sweep.fits[index], sweep.posteriors[index]))


def sweep_libraries(sweep: Sweep, form: Callable[[MapFit], list[Part]]) -> Section:
    """The best value in other libraries' terms."""
    return Section(f"The best {sweep.quantity} in other libraries", form(sweep.best_fit) if sweep.best_fit else [])


def line_name(line: Line) -> str:
    return f"{line.name}, {FITS[line.fit].lower()}"


def priors_headline(table: PriorTable) -> Section:
    """The best fit, and how many others the held-out rows cannot tell from it."""
    n_tied, n_others = sum(line.tied for line in table.lines) - 1, len(table.lines) - 1
    rows = f"held-out rows in {folds_of(table.n_folds, table.held_out)}" if table.n_folds else "test rows"
    text = f"The highest log score on {table.n_judged:,} {rows} is that of {line_name(table.best)}."
    if n_tied:
        title = "No one fit is clearly the best"
        text += f" Of the other {n_others}, the rows cannot tell {n_tied} from it."
        step = "Among the starred fits, take the prior that you believe, or the cheapest fit."
    else:
        title, step = f"The best is {line_name(table.best)}", "Use that prior and that fit."
        text += " It leads every other by more than two standard errors."
    if any(line.status != "converged" for line in table.lines):
        step += advise(" Scores marked approximate or unconverged are rough; raise {}.", Argument("budget"))
    return Section(title, [text, Labelled("Next", step), *table.notes, *dropped_rows(table)])


def priors_scores(table: PriorTable) -> list[Part]:
    covered = table.best.coverage is not None
    rows = [
        [
            line.name + "*" * line.tied,
            FITS[line.fit] + f" ({line.status})" * (line.status != "converged"),
            aligned(line.log_score.value),
            "best" if line is table.best else with_error(line.log_score_difference),
            with_error(line.error),
            *([f"{line.coverage:.3f}"] if covered else []),
        ]
        for line in table.lines
    ]
    text = (
        f"Error is the {table.error_name}, and ± is one standard error. Differences in log score are paired by row. "
        "A star marks fits that are as good as the best."
    )
    text += " Where no noise sd was given, it was learned." * any(
        "noise_sd" in e.map_fit.learned for e in table.entries
    )
    return [text, Table(["Prior", "Fit", "Log score", "From best", "Error", *["90% coverage"] * covered], rows, 2)]


def priors_gaps(table: PriorTable) -> list[Part]:
    """Under each prior, whether the posterior predicts differently from the penalised fit."""
    if not any(entry.verdict for entry in table.entries):
        return []
    rows = [
        [entry.name, entry.verdict or MISSING, with_error(entry.gap) if entry.gap else MISSING]
        for entry in table.entries
    ]
    text = (
        "The gap is the log score, in nats a row, that the penalised fit is expected to lose to its own posterior. "
        f"The tolerance is {number(table.tolerance)}."
    )
    return [text, Table(["Prior", "Verdict", "Gap"], rows, 2)]


def mark_name(name: str) -> str:
    return {"MAP fit": MODE, "posterior mean": "Posterior mean"}.get(name, name)


def overfitting_headline(result: Overfitting) -> Section:
    verdict, (low, high) = result.verdicts["MAP fit"], result.threshold_range
    undecided = verdict == "undecided"
    title = "It is undecided whether the penalised fit overfits" if undecided else f"The penalised fit {verdict}"
    rule = f"A model overfits when its training loss is below {number(result.threshold, 4)}, that of the best model."
    rule += f" The held-out rows leave that open from {span([low, high])}." * (low < high)
    step = {
        "overfits": "Try a stronger penalty, or stop training earlier.",
        "underfits": "Try a weaker penalty.",
        "undecided": "Keep the penalty. More validation rows would narrow the range.",
    }[verdict]
    parts: list[Part] = [Labelled("Rule", rule)]
    if result.share_overfitting is not None:
        parts.append(Labelled("Draws", f"{result.share_overfitting:.0%} of the posterior's draws are below it."))
    return Section(title, [*parts, Labelled("Next", step), *result.notes, *dropped_rows(result)])


def overfitting_table(result: Overfitting) -> list[Part]:
    points = [("Best model known", "", result.best)] * (result.expected_name == "expected")
    points.append((f"Best on a search path (step {result.best_step:,})", "", result.best_fitted))
    points += [(mark_name(name), result.verdicts[name], mark) for name, mark in result.marks.items()]
    rows = [[name, verdict, aligned(at.training), aligned(at.expected)] for name, verdict, at in points]
    text = f"Losses are the {result.error_name}, with {counted(result.data.n_rows, 'training row')}."
    return [text, Table(["Model", "Verdict", "Training", result.expected_name.capitalize()], rows, 2)]


def summarise_study(study: Any) -> list[Section]:
    if isinstance(study, Sweep):
        model = Section("Model", [f"{model_sentence(study.fits[0], study)} Seed {study.seed}."])
        values = Section("Each value", sweep_table(study))
        return [sweep_headline(study), values, sweep_priors(study), sweep_libraries(study, library_lines), model]
    if isinstance(study, PriorTable):
        scores = Section("Held-out scores", priors_scores(study))
        return [priors_headline(study), scores, Section("Does the posterior matter?", priors_gaps(study))]
    return [overfitting_headline(study), Section("Losses", overfitting_table(study))]
