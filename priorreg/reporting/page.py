"""The sections of a comparison's report, in order."""

from dataclasses import replace
from functools import partial

import numpy as np

from priorreg.comparison.result import Comparison
from priorreg.errors import ImproperPosteriorError
from priorreg.model.smoothing import bends_of
from priorreg.priors import Flat
from priorreg.priors.signed import unsigned
from priorreg.reporting.adequacy_words import model_findings
from priorreg.reporting.check_words import tally
from priorreg.reporting.effect_words import Effects, compared_effects, effect_table, width_findings
from priorreg.reporting.figures import assumptions, curves, effects, fits, held_out, simulated
from priorreg.reporting.figures.canvas import MOST_POINTS
from priorreg.reporting.figures.slices import leading_columns
from priorreg.reporting.findings import comparison_findings
from priorreg.reporting.formats import brief, counted, number
from priorreg.reporting.library_words import library_table
from priorreg.reporting.model_words import block_label, model_sentence, prior_parts, usable
from priorreg.reporting.parts import Panel, Part, Section
from priorreg.reporting.repeat import closing_section, comparison_code
from priorreg.reporting.summary import size_sentence
from priorreg.reporting.verdict_words import judged_on, score_table, verdict_section, widest_rows

MOST_EFFECTS, MOST_CLASSES, MOST_PRIORS, MOST_CURVES = 3, 4, 4, 24
#: How many effects are drawn and shown, and how many the folded table lists.
SHOWN_TERMS, LISTED_TERMS = 15, 2000
INTRODUCTION = (
    "A penalty is a prior. The penalised fit is the single most probable set of weights under that prior, the mode; "
    "the posterior averages over every plausible set. This report asks whether that changes the predictions."
)
NO_POSTERIOR = "Sampling failed, so the posterior is left out."


def _curves(result: Comparison, name: str) -> list[Panel]:
    """For a table with one column."""
    classes, draw = result.data.classes, partial(fits.plot_fits, result, name)
    if classes is None:
        caption = f"{result.data.target} along {name}: each fit's mean, and its 90% interval for a new row."
        return [Panel(draw, caption, 3.6, wide=True)]
    common = np.sort(np.argsort(-np.bincount(result.data.y.astype(int)), kind="stable")[:MOST_CLASSES])
    return [
        Panel(partial(draw, label=label), f"The probability of class {label} along {name}.{_band(result)}")
        for label in classes[[1] if len(classes) == 2 else common].tolist()
    ]


def _band(result: Comparison) -> str:
    return " Blue shows the posterior's 90% interval for it." if usable(result.posterior) else ""


def _fits(result: Comparison, leading: list[str]) -> Section:
    data, parts = result.data, list[Part]([] if usable(result.posterior) else [NO_POSTERIOR])
    n_columns, panels = len(data.columns.names), []
    if data.classes is not None and data.columns.levels == (None, None):
        caption = "The training rows by class, and the boundaries at which each fit changes its favoured class."
        panels.append(Panel(partial(fits.plot_boundary, result), caption, 3.4))
    if n_columns == 1:
        panels += _curves(result, leading[0])
    observed = data.classes is None and result.rows.y is not None
    if (n_columns > 1 or data.classes is not None) and (observed or not result.has_failed):
        caption = f"Observed against predicted {data.target} on held-out rows. A perfect fit lies on the line."
        if not observed:
            what = "prediction"
            if data.classes is not None:
                which = "the favoured class" if result.rows.y is None else "the observed class"
                what = f"probability for {f'class {data.classes[1]}' if len(data.classes) == 2 else which}"
            caption = f"The two fits' {what} on held-out rows. Where they agree, a row lies on the line."
        panels.append(Panel(partial(fits.plot_predictions, result), caption, panels[0].height if panels else 3.1))
    if n_columns > 1:
        n_columns -= result.map_fit.design.exposure_feature is not None
        which = "each column" if n_columns == len(leading) else f"the {len(leading)} leading columns of {n_columns:,}"
        parts.append(f"Predictions follow {which}, with the others held at their medians or commonest levels.")
        what = "The mean prediction" if data.classes is None else "A class's probability"
        panels += [
            Panel(partial(fits.plot_fits, result, name), f"{what} as {name} varies.{_band(result)}") for name in leading
        ]
    if max(data.n_rows, len(result.rows.gaps)) > MOST_POINTS:
        parts.append("Figures draw a sample of the rows; the numbers use every judged row.")
    return Section("Both fits", [*parts, panels])


def _additive_curves(result: Comparison) -> list[Part]:
    names = [bends.name for bends in bends_of(result.map_fit.design)]
    shown = names if len(names) <= MOST_CURVES else [n for n in leading_columns(result, MOST_CURVES) if n in names]
    text = f"What each column adds to the fit, measured from its average over the training rows.{_band(result)}"
    rest = [f"The {len(shown)} leading curves of {len(names):,} are drawn."] * (len(shown) < len(names))
    panels = [Panel(partial(curves.plot_curve, result, name), f"The curve of {name}.", 2.6) for name in shown]
    return [text, *rest, panels] if names else []


def _differences(result: Comparison) -> Section:
    if result.has_failed:
        return Section("Where they differ", [NO_POSTERIOR])
    caption = (
        f"Each judged row's gap: the log score that the penalised fit is expected to lose there. "
        f"The mean is {number(result.gap)}, against a tolerance of {number(result.tolerance)}."
    )
    figure = Panel(partial(held_out.plot_gaps, result), caption, 2.7, wide=True)
    return Section("Where they differ", [*widest_rows(result), [figure]])


def _scores(result: Comparison) -> Section:
    if result.scores is None:
        return Section("Held-out scores", ["The test rows came without targets, so neither fit could be scored."])
    text = (
        f"Means over {judged_on(result)}, each ± one standard error. The difference is posterior minus penalised "
        "fit, paired by row. A higher log score or AUC is better, and a lower error, deviance or Brier score."
    )
    panels = []
    if not result.has_failed:
        wins = int((result.rows.posterior.log_score > result.rows.map.log_score).sum())  # type: ignore[operator]
        caption = f"The posterior has the higher log score on {wins:,} of {counted(len(result.rows.gaps), 'row')}."
        panels.append(Panel(partial(held_out.plot_score_gain, result), caption))
    return Section("Held-out scores", [text, *score_table(result), *[panels] * bool(panels)])


def _prior_panels(result: Comparison) -> list[Part]:
    groups = assumptions.prior_groups(result)
    groups = [group for group in groups if group[0].curve is None]  # the functions below say more of a curve's prior
    groups = [group for group in groups if unsigned(group[0].prior) != Flat()]
    groups = [group for group in groups if assumptions.penalties(group[0], np.array([-1e12, 1e12])).any()]
    panels = []
    for group in groups[:MOST_PRIORS]:
        names, name = ", ".join(block_label(block, result.map_fit) for block in group), group[0].name
        caption = f"The prior on {names}, {brief(unsigned(group[0].prior))}, with the fitted values against it."
        panels.append(Panel(partial(assumptions.plot_prior, result, name), caption, 2.4))
        caption = f"The penalty on {names}: the negative log of that prior."
        panels.append(Panel(partial(assumptions.plot_penalty, result, name), caption, 2.4))
    rest = [f"The first {MOST_PRIORS} of {len(groups)} priors are drawn."] if len(groups) > MOST_PRIORS else []
    learned = ["The figures take learned values from the penalised fit."] if result.map_fit.learned else []
    return [*learned, panels, *rest] if panels else []


def _prior_functions(result: Comparison, leading: list[str]) -> Part:
    try:
        assumptions.prior_of(result, 1)
    except ImproperPosteriorError:
        return (
            "No function can be drawn from this prior, since it is flat for some weights, or has no way to draw them."
        )
    levels = dict(zip(result.data.columns.names, result.data.columns.levels, strict=True))
    name = min(leading, key=lambda column: bool(levels[column]))
    pinned = result.model.function.bias and result.model.intercept_prior == Flat()
    without_lines = assumptions.with_level_lines(result.map_fit.model) != result.map_fit.model
    caption = (
        f"Functions drawn from the prior{', less its free straight lines' * without_lines}, along {name}"
        f"{', and pinned at the centre of the data' * pinned}. "
        "If none could have made data like yours, the penalty assumes something that you do not believe."
    )
    return [Panel(partial(assumptions.plot_prior_functions, result, name), caption, 2.9, wide=True)]


def _effects(result: Comparison) -> list[Part]:
    found = Effects.of(result)
    parts, n_terms = compared_effects(result, SHOWN_TERMS), len(found.slopes)
    if n_terms > SHOWN_TERMS:
        title = f"All {n_terms:,}" if n_terms <= LISTED_TERMS else f"The largest {LISTED_TERMS:,}"
        parts.append(replace(effect_table(found, LISTED_TERMS), folded_under=f"{title} effects"))
    if (n_terms := len(found.without_curves().slopes)) > 1:
        caption = "Effects of a change of level, or of one sd of a number, so that sizes can be compared."
        caption += " Bars are the posterior's 90% intervals." * bool(found.draws)
        draw = partial(effects.plot_coefficients, result, most=SHOWN_TERMS)
        parts.append([Panel(draw, caption, 1.3 + 0.24 * min(n_terms, SHOWN_TERMS), wide=True)])
    return parts


def _other_widths(result: Comparison) -> list[Part]:
    parts, found = list[Part](width_findings(result)), result.sensitivity
    if parts and found and found.terms:
        caption = "The surest effects, for a change of level or one sd of a number, under three widths of the prior."
        parts.append([Panel(partial(effects.plot_sensitivity, result), caption, 1.2 + 0.36 * len(found.terms), True)])
    return parts


def _adequacy(result: Comparison) -> list[Part]:
    """The checks on the model, and the pictures behind them."""
    panels = []
    if result.data.classes is None and not result.has_failed:
        caption = "Real targets, and the mean and 90% range of those that the posterior simulates for the same rows."
        panels.append(Panel(partial(simulated.plot_simulated, result), f"{caption} The end bars take in all beyond."))
    if result.rows.y is not None:
        caption = "Held-out calibration. Below the grey band, intervals are too narrow; above it, too wide."
        if result.data.classes is not None:
            caption = "Held-out calibration, with bars of two standard errors. True probabilities lie on the line."
        panels.append(Panel(partial(held_out.plot_calibration, result), caption))
    return [*model_findings(result), *[panels] * bool(panels)]


def comparison_page(result: Comparison) -> list[Section]:
    fit, leading = result.map_fit, leading_columns(result, MOST_EFFECTS)
    verdict, findings = verdict_section(result), comparison_findings(result, passes=True)
    assumed = [*prior_parts(fit, result.posterior), *_prior_panels(result), _prior_functions(result, leading)]
    model = f"{model_sentence(fit, result)} {size_sentence(fit)}"
    return [
        replace(verdict, parts=[*verdict.parts, INTRODUCTION]),
        Section("Is the model any good?", _adequacy(result)),
        Section("Effects", _effects(result)),
        _fits(result, leading),
        Section("Curves", _additive_curves(result)),
        _differences(result),
        _scores(result),
        Section("What the penalty assumes", assumed),
        Section("Would another prior change it?", _other_widths(result)),
        Section(
            "The same penalty in other libraries",
            [] if bends_of(fit.design) else library_table(fit),
        ),
        Section("Checks", [tally(findings), *findings]),
        closing_section(result, [model, *fit.notes], comparison_code(result)),
    ]
