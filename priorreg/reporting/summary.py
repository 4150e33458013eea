"""The short form of each result, which the terminal and notebooks both show."""

from functools import singledispatch
from typing import Any

from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.reporting.check_words import mode_findings, sampler_findings
from priorreg.reporting.effect_words import Effects, compared_effects, effect_parts
from priorreg.reporting.findings import comparison_findings
from priorreg.reporting.formats import number
from priorreg.reporting.model_words import model_sentence, prior_parts
from priorreg.reporting.parts import MODE, POSTERIOR, Section
from priorreg.reporting.verdict_words import score_table, verdict_section
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior
from priorreg.studies.study import Study

MOST_TERMS = 12


@singledispatch
def summarise(result: Any) -> list[Section]:
    """The sections of a result's short form. Those without parts are not shown."""
    raise InputError(f"result is a {type(result).__name__}; give a fit, a comparison or a sweep.")


def size_sentence(fit: MapFit) -> str:
    live = f"; live hidden nodes: {', '.join(map(str, fit.live_nodes))}" if fit.live_nodes else ""
    return f"Effective parameters of the penalised fit: {number(fit.n_effective)}{live}."


@summarise.register
def _(fit: MapFit) -> list[Section]:
    return [
        Section(MODE, [f"{model_sentence(fit)} {size_sentence(fit)}", *fit.notes, *mode_findings(fit)]),
        Section("Priors", prior_parts(fit, None)),
        Section("Effects", effect_parts(Effects.of(fit), MOST_TERMS)),
    ]


@summarise.register
def _(posterior: Posterior) -> list[Section]:
    title = "Draws from the prior" if posterior.route == "prior" else POSTERIOR
    return [
        Section(title, [model_sentence(posterior), *sampler_findings(posterior)]),
        Section("Priors", prior_parts(None, posterior)),
        Section("Effects", effect_parts(Effects.of(posterior), MOST_TERMS)),
    ]


@summarise.register
def _(result: Comparison) -> list[Section]:
    fit, posterior = result.map_fit, result.posterior
    model = f"{model_sentence(fit, result)} Seed {result.seed}."
    return [
        verdict_section(result),
        Section("Held-out scores", score_table(result)),
        Section("Model", [model, *fit.notes, *prior_parts(fit, posterior)]),
        Section("Effects", compared_effects(result, MOST_TERMS)),
        Section("Checks", comparison_findings(result)),
    ]


@summarise.register
def _(study: Study) -> list[Section]:
    from priorreg.reporting.study_words import summarise_study  # it loads the fitters, which a fit can do without

    return summarise_study(study)
