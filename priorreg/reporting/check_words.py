"""The checks on the mode search, the sampler and the prior, each as number, meaning and next step."""

import math
from collections import Counter
from dataclasses import replace

from priorreg.advice import Argument, Either, advise
from priorreg.comparison.result import Comparison
from priorreg.reporting.formats import counted, number
from priorreg.results.diagnostics import Finding
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

SEARCH_LONGER = advise("Raise {}, or narrow the prior.", Argument("budget"))
NARROW = "Give a proper prior, or a narrower one: more training would not help."
TRAIN_ON = advise("{}.", Either("Train on, or use `fit_map`", "Use `--fitter search`"))
STATUS_MEANINGS = {
    "converged": "",
    "approximate": " Read them as a pool of local posteriors.",
    "failed": " They say nothing about the posterior.",
}


def has_no_mode(fit: MapFit) -> bool:
    """Whether a search found that the model has no useful mode, which its notes explain. More work cannot help then."""
    return fit.method == "search" and math.isinf(fit.excess) and bool(fit.notes)


def mode_findings(fit: MapFit) -> list[Finding]:
    """Whether the fit is a mode, and how many starts found it."""
    starts = f"{fit.n_best:,} of {counted(fit.n_starts, 'start')} reached the best value"
    how = {"search": starts, "given": "the weights were given"}.get(fit.method, f"trained by {fit.method}")
    objective = f"objective {number(fit.objective, 6)}; {how}"
    if not fit.converged:
        left = f", with about {number(fit.excess, 2)} nats left to gain" if math.isfinite(fit.excess) else ""
        advice: str = SEARCH_LONGER if fit.method == "search" else TRAIN_ON
        advice = NARROW if has_no_mode(fit) else advice
        return [Finding("mode", "problem", f"The penalised fit has not converged{left}: {objective}.", advice)]
    lonely = fit.n_best == 1 < fit.n_starts
    advice = advise("A better mode may exist; a higher {} tries more starts.", Argument("budget")) if lonely else ""
    return [Finding("mode", "pass", f"The penalised fit converged: {objective}.", advice)]


def sampler_findings(posterior: Posterior, passes: bool = False) -> list[Finding]:
    """The status and every doubt; with `passes`, also the checks that passed."""
    diagnostics = posterior.diagnostics
    status = diagnostics.status
    draws = f"{counted(posterior.n_chains, 'chain')} of {counted(posterior.n_draws, 'draw')}"
    if status == "converged" and diagnostics.r_hat is None:
        draws += ", exact and independent"
    elif status == "converged" and not passes:
        draws += f", R-hat at most {diagnostics.r_hat:.3f}, at least {number(diagnostics.ess)} effective draws"
    opening = "Sampling is approximate" if status == "approximate" else f"Sampling {status}"
    outcome = "pass" if status == "converged" else "problem"
    shown = [found for found in diagnostics.findings if found.outcome != "pass" or (passes and found.code != "exact")]
    return [Finding("status", outcome, f"{opening}: {draws}.{STATUS_MEANINGS[status]}"), *shown]


def _fold_findings(result: Comparison) -> list[Finding]:
    """A tally of the folds, and the first example of each kind of problem in them."""
    trials, findings = result.trials, []
    if n_short := sum(not trial.map_converged for trial in trials):
        message = f"The penalised fit did not converge in {n_short} of {counted(len(trials), 'fold')}."
        findings.append(
            Finding("fold_modes", "problem", message, NARROW if has_no_mode(result.map_fit) else SEARCH_LONGER)
        )
    statuses = Counter(trial.diagnostics.status for trial in trials)
    tally = ", ".join(f"{statuses[status]} {status}" for status in STATUS_MEANINGS if statuses[status])
    outcome = "pass" if set(statuses) == {"converged"} else "problem"
    findings.append(Finding("folds", outcome, f"Sampling in {counted(len(trials), 'fold')}: {tally}."))
    kinds: dict[str, list[Finding]] = {}
    for trial in trials:
        for found in trial.diagnostics.findings:
            if found.outcome != "pass":
                kinds.setdefault(found.code, []).append(found)
    for first, *rest in kinds.values():
        where = f"In one fold, with {len(rest)} more like it" if rest else "In one fold"
        findings.append(replace(first, message=f"{where}: " + first.message))
    return findings


def fit_findings(result: Comparison, passes: bool) -> list[Finding]:
    """The checks on a comparison's mode searches and samplers."""
    folds = _fold_findings(result) if result.n_folds else []
    return [*mode_findings(result.map_fit), *sampler_findings(result.posterior, passes), *folds]


def tally(findings: list[Finding]) -> str:
    counts = Counter(found.outcome for found in findings)
    unchecked = f", {counts['not checked']} not checked" if counts["not checked"] else ""
    return f"{counted(counts['problem'], 'problem')}, {counts['pass']} passed{unchecked}."
