"""The sections of the reports on sweeps, tables of priors and overfitting."""

from functools import partial

from priorreg.reporting import repeat
from priorreg.reporting.figures import studies
from priorreg.reporting.library_words import library_table
from priorreg.reporting.model_words import model_sentence, prior_parts, usable
from priorreg.reporting.parts import Panel, Section
from priorreg.reporting.study_words import sweep_libraries
from priorreg.reporting.summary import summarise
from priorreg.studies.overfitting_result import Overfitting
from priorreg.studies.prior_table import PriorTable
from priorreg.studies.sweep_result import Sweep


def _sweep_panels(sweep: Sweep) -> list[Panel]:
    shading = " Shading marks the values that are as good as the best." * bool(sweep.choice)
    panels = [
        Panel(
            partial(studies.plot_sweep_errors, sweep),
            f"The {sweep.error_name} at each {sweep.quantity}; bands are one standard error.{shading}",
        ),
        Panel(partial(studies.plot_sweep_sizes, sweep), "How much of the model the penalised fit uses."),
    ]
    if sweep.loo is not None:
        caption = "The posterior's leave-one-out log score, ± one standard error. Higher is better."
        panels.append(Panel(partial(studies.plot_sweep_scores, sweep), caption))
    if "evidence" in sweep.choices:
        caption = f"How probable each prior makes the data ({sweep.evidence_kind}). Higher is better."
        panels.append(Panel(partial(studies.plot_sweep_evidence, sweep), caption))
    if not sweep.model.function.hidden:
        caption = "The path of each coefficient of the penalised fit. The largest are named."
        panels.append(Panel(partial(studies.plot_sweep_paths, sweep), caption, 3.4))
        if any(map(usable, sweep.posteriors)):
            caption = "The same coefficients in the posterior: means and 90% intervals."
            panels.append(Panel(partial(studies.plot_sweep_paths, sweep, posterior=True), caption, 3.4))
    return panels


def sweep_page(sweep: Sweep) -> list[Section]:
    headline, values, priors, *_ = summarise(sweep)
    return [
        headline,
        Section("Along the range", [_sweep_panels(sweep)]),
        values,
        priors,
        sweep_libraries(sweep, library_table),
        repeat.closing_section(sweep, [model_sentence(sweep.fits[0], sweep)], repeat.sweep_code(sweep)),
    ]


def priors_page(table: PriorTable) -> list[Section]:
    headline, scores, gaps = summarise(table)
    caption = "Held-out log score behind the best fit, with two standard errors. Bars that reach zero are ties."
    figure = Panel(partial(studies.plot_prior_table, table), caption, 1.3 + 0.35 * len(table.entries), wide=True)
    each = [
        Section(
            f"The model under {entry.name}",
            [model_sentence(entry.map_fit, table), *prior_parts(entry.map_fit, entry.posterior)],
        )
        for entry in table.entries
    ]
    closing = repeat.closing_section(table, [], repeat.priors_code(table))
    return [headline, Section(scores.title, [[figure], *scores.parts]), gaps, *each, closing]


def overfitting_page(result: Overfitting) -> list[Section]:
    headline, losses = summarise(result)
    caption = (
        f"{result.expected_name.capitalize()} loss against training loss. Search paths run from right to left. "
        "Models to the left of the threshold overfit, and those to its right underfit."
    )
    caption += " In the shaded range, it is undecided." * (result.threshold_range[0] < result.threshold_range[1])
    figure = Panel(partial(studies.plot_overfitting, result), caption, 4.0, wide=True)
    closing = repeat.closing_section(result, [], repeat.overfitting_code(result))
    return [headline, Section(losses.title, [[figure], *losses.parts]), closing]
