"""Every finding of a comparison, and those that concern its rows."""

import re
from collections import Counter
from dataclasses import replace

from priorreg.advice import Argument, Either, advise
from priorreg.arrays import Array
from priorreg.comparison.record import ROW_UNIT
from priorreg.comparison.result import FEW_ROWS, Comparison
from priorreg.data.names import listing
from priorreg.reporting.adequacy_words import model_findings
from priorreg.reporting.check_words import fit_findings
from priorreg.reporting.effect_words import width_findings
from priorreg.reporting.formats import counted, row_label
from priorreg.reporting.model_words import block_label, learned_labels
from priorreg.results.diagnostics import Finding

OUTCOMES = ("problem", "not checked", "pass")
GROUPS = Argument("groups")


def row_findings(result: Comparison) -> list[Finding]:
    """What the verdict depends on in the rows themselves. These stand beside it."""
    found, unit, check = [], result.options.get(ROW_UNIT) or "row", "Check for a mistyped or extreme value."

    def named(labels: Array) -> str:
        rest = f" and {len(labels) - FEW_ROWS:,} more" * (len(labels) > FEW_ROWS)
        return f"{unit}{'s' * (len(labels) > 1)} {', '.join(map(row_label, labels[:FEW_ROWS]))}{rest}"

    if result.wild_rows is not None:
        found.append(
            Finding("wild_rows", "problem", f"Cells lie far from the rest in {named(result.wild_rows)}.", check)
        )
    elif len(few := result.dominant_rows) and result.verdict != "agree" and not result.has_failed:
        share = min(result.gap_shares[few].sum(), 0.999)
        message = f"{share:.1%} of the gap comes from {named(result.rows.labels[few])}."
        found.append(Finding("dominant_rows", "problem", message, check))
    if result.reason == "unseen_values" or not result.n_folds:
        for name, n_rows in sum((Counter(trial.unseen) for trial in result.trials), Counter()).most_common(3):
            message = f"{name!r} is constant in training but not in {counted(n_rows, 'judged row')}."
            found.append(Finding("unseen_values", "problem", message, "Its effect there is the prior's alone."))
    asked = "Rows were held out at random, so this verdict and its scores are for new rows"
    if ids := result.id_columns:
        subject = f"{listing(ids, 3)} {'repeats' if len(ids) == 1 else 'repeat'} like an identifier"
        message = f"{subject}. {asked} with values of {'it' if len(ids) == 1 else 'them'} that were seen in training."
        found.append(
            Finding("repeated_ids", "problem", message, advise("For new ones, name the column as {}.", GROUPS))
        )
    if result.serial_correlation is not None:
        message = f"Neighbouring rows have like errors (correlation {result.serial_correlation:.2f}). "
        message += f"{asked} that lie among the known ones."
        in_time = Either("`folds=TimeSeriesSplit()`", "`--time`")
        advice = advise("For new subjects or sites give {}, and for later rows {}.", GROUPS, in_time)
        found.append(Finding("ordered_rows", "problem", message, advice))
    return found


def _of_prior(result: Comparison) -> list[Finding]:
    """With the names of blocks and learned values put into words."""
    fit = result.map_fit
    words = {name: f"the {label}" for name, label in learned_labels(fit).items()} | {"noise_sd": "the noise sd"}
    words |= {name: block_label(block, fit) for name, block in fit.layout.blocks.items()}
    words["The evidence"] = "By making the data most probable, the penalised fit"
    names = re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))))
    worded = [
        replace(each, message=names.sub(lambda name: words[name[0]], each.message)) for each in result.prior_findings
    ]
    return [*worded, *width_findings(result)]


def _problems_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda found: OUTCOMES.index(found.outcome))


def comparison_findings(result: Comparison, passes: bool = False) -> list[Finding]:
    """The checks on the model, the fits and the prior. With `passes`, also each of the sampler's that passed."""
    return _problems_first([*model_findings(result), *fit_findings(result, passes), *_of_prior(result)])


def all_findings(result: Comparison) -> list[Finding]:
    return _problems_first([*comparison_findings(result, passes=True), *row_findings(result)])
