"""The model and the priors in force, in words and tables."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.record import N_HELD_OUT_DROPPED
from priorreg.model.layout import Block, Layout
from priorreg.model.smoothing import strengths
from priorreg.priors import Smooth
from priorreg.priors.signed import unsigned
from priorreg.reporting.curve_words import curve_inputs
from priorreg.reporting.formats import beside, brief, counted, span
from priorreg.reporting.parts import MODE, POSTERIOR, Part, Table
from priorreg.results.fitted import Fitted
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior


def usable(posterior: Posterior | None) -> Posterior | None:
    """The posterior, unless its draws mean nothing."""
    return None if posterior is None or posterior.diagnostics.status == "failed" else posterior


def missing_rows(n_dropped: int, n_filled: int | None, n_held_out: int = 0) -> list[str]:
    """Sentences on the rows that were left out or filled in, if any were."""
    counts = {"training row": n_dropped, "held-out row": n_held_out} if n_held_out else {"row": n_dropped}
    listed = " and ".join(counted(n, noun) for noun, n in counts.items() if n)
    filled = [f"Missing values were filled in on {counted(n_filled, 'row')}."] if n_filled else []
    return [f"Dropped for missing values: {listed}."] * bool(listed) + filled


def dropped_rows(result: Any) -> list[str]:
    """The same for a comparison or a study."""
    return missing_rows(result.data.n_dropped, result.data.n_incomplete, result.options.get(N_HELD_OUT_DROPPED, 0))


def model_sentence(fit: Fitted, result: Any = None) -> str:
    """`result` is what the fit is part of, if anything."""
    function, design = fit.model.function, fit.design
    kind = function.describe(design.sizes)
    likelihood = brief(_as_given(fit).likelihood) if fit.classes is None else counted(len(fit.classes), "class")
    dropped = "".join(
        f" {sentence}"
        for sentence in (dropped_rows(result) if result else missing_rows(design.n_dropped, design.n_filled))
    )
    for column, sign in fit.model.monotone.by_position(design.columns).items() if fit.model.monotone else ():
        kind += f", {'rising' if sign > 0 else 'falling'} with {design.columns.names[column]}"
    return (
        f"{kind}{'' if function.bias else ', no biases'}; {counted(design.n_parameters, 'parameter')}; {likelihood}; "
        f"{counted(fit.n_rows, 'row')} and {counted(len(fit.feature_names), 'feature')}; "
        f"scaling: {fit.model.scaling}.{dropped}"
    )


def _as_given(fit: Fitted) -> Any:
    return fit.given_model if isinstance(fit, MapFit) else fit.model


def block_label(block: Block, fit: Fitted) -> str:
    if block.curve is not None:
        return f"bends of {fit.design.columns.names[block.curve]}"
    if block.column is not None:
        name = fit.design.columns.names[block.column]
        return f"{name} (a random intercept)" if block.column in fit.design.random_columns else name
    if block.name.startswith("weights"):
        if any(other.curve is not None and other.column is None for other in fit.layout.blocks.values()):
            return "straight lines"
        return "coefficients" if fit.design.is_linear else f"layer {block.layer + 1} weights"
    if block.name.startswith("biases"):
        return "intercept" if block.layer == len(fit.design.sizes) - 2 else f"layer {block.layer + 1} biases"
    return block.name.replace("_", " ")


def learned_labels(fit: Fitted) -> dict[str, str]:
    """In words, each learned width of a prior, by its name."""
    labels = {}
    for block in Layout(_as_given(fit), fit.design).blocks.values():
        for scale in block.scales:
            label = f"width of {block_label(block, fit)}{', by input' * bool(scale.shape)}"
            if block.column is not None and block.column in fit.design.random_columns:
                label = f"sd of {fit.design.columns.names[block.column]}"
            labels[scale.name] = label
    return labels


def _prior_rows(fit: Fitted) -> list[list[str]]:
    """Blocks that read the same share a row."""
    model, sd = _as_given(fit), float(np.median(fit.likelihood_scales))
    groups: dict[tuple[str, str], list[str]] = {}
    own: dict[Any, Any] = {
        fit.design.columns.position(key, "prior"): prior for key, prior in model.column_priors.items()
    }
    layout = Layout(model, fit.design)
    given = strengths(layout, np.zeros(layout.n_scales))
    for block in layout.blocks.values():
        prior, meaning = unsigned(block.prior), ""
        if block.curve is not None:
            prior, meaning = (Smooth(), "scale learned for each") if block.scales else (Smooth(given[block.curve]), "")
        elif block.scales:
            meaning = "scale learned"
        elif prior.is_strength and 0 < sd < np.inf:
            meaning = f"amounts to {brief(prior.at(model.likelihood.loss_per_nat(sd)))}"
        prior = prior if isinstance(own.get(block.column), Smooth | None) else own[block.column]
        groups.setdefault((brief(prior), meaning), []).append(block_label(block, fit))
    return [[", ".join(names), ", ".join(filter(None, words))] for words, names in groups.items()]


def _noise_sentence(fit: Fitted) -> list[Part]:
    model = _as_given(fit)
    if "noise_sd" not in fit.scale_priors:
        return []
    text = "No noise sd was given, so it was learned."
    if any(block.is_tied for block in Layout(model, fit.design).blocks.values()):
        at = "the penalised fit's" if isinstance(fit, MapFit) else "the median"
        text += f" A strength's prior is tied to it, and is shown at {at} noise sd."
    return [text]


def _summary(draws: Array) -> str:
    """The median and 90% interval, or the range of the medians of several values."""
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95], axis=(0, 1))
    if median.size > 1:
        return span(median)
    return interval_text(low.item(), median.item(), high.item(), min(low.item(), (high - low).item()))


def interval_text(low: float, centre: float, high: float, spread: float) -> str:
    return "{} ({} to {})".format(*(beside(value, spread) for value in (centre, low, high)))


def fit_names(fit: MapFit | None, posterior: Posterior | None) -> list[str]:
    name = "Prior" if posterior and posterior.route == "prior" else POSTERIOR
    return [MODE] * (fit is not None) + [f"{name} (90%)"] * (posterior is not None)


def prior_parts(fit: MapFit | None, posterior: Posterior | None) -> list[Part]:
    """Every prior in force, and every learned value with its own prior."""
    either, posterior = fit or posterior, usable(posterior)
    assert either is not None
    parts: list[Part] = [Table(["Parameters", "Prior, on scaled data"], _prior_rows(either), 2)]
    labels = learned_labels(either)
    rows = [
        [labels.get(name, name.replace("_", " ")), brief(prior)]
        + ([span(fit.learned[name])] if fit else [])
        + ([_summary(posterior.learned[name])] if posterior else [])
        for name, prior in either.scale_priors.items()
    ]
    learned = [Table(["Learned", "Its prior", *fit_names(fit, posterior)], rows, 2)] if rows else []
    return [*parts, *_noise_sentence(either), *learned]


class Coefficients(NamedTuple):
    """A linear model's coefficients, one for each input and output. `values` has shape (draw, term)."""

    names: list[str]
    values: Array


def scaled_terms(fit: Fitted) -> Coefficients:
    design = fit.design
    outputs = [f" [{name}]" * (design.sizes[-1] > 1) for name in fit.model.likelihood.output_names(fit.classes)]
    names = [name + output for name in design.input_names for output in outputs]
    return Coefficients(names, fit.weights[0].reshape(len(fit.flat_draws), -1))


def listed_weights(fit: Fitted) -> Array:
    """The positions of a linear model's weights, besides those of curves."""
    return np.flatnonzero(np.repeat(~curve_inputs(fit), fit.design.sizes[1]))
