"""A fit's penalty in other libraries' terms, as rows for a report."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.conventions.convert import as_strength, bounded, spell_penalty, to_penalty
from priorreg.conventions.libraries import Library, libraries_for
from priorreg.conventions.table import CONVENTIONS
from priorreg.errors import InputError
from priorreg.priors import Flat, Prior
from priorreg.priors.shrinkage import Shrinkage
from priorreg.results.map_fit import MapFit

#: A list of strengths longer than this is not written out.
LONGEST_LIST = 12


class Equivalent(NamedTuple):
    """`setting` is what to type, or None where the library cannot express the prior; `note` then says why.

    `exact` says whether that setting, with its note followed, has the same mode as the fit.
    """

    library: str
    terms: str
    setting: str | None
    exact: bool
    note: str


def _keeps_target_units(fit: MapFit) -> bool:
    """Whether the scaling of the target can be undone, by a free intercept and a change of strength."""
    return fit.design.is_linear and fit.model.function.bias and fit.model.intercept_prior == Flat()


def equivalents_basis(fit: MapFit) -> str:
    """A sentence on the data that `equivalents` hold for."""
    scaling = fit.model.scaling
    inputs = fit.model.function.inputs_name
    rows = f"For these {fit.n_rows:,} rows{' and their weights' * bool(fit.design.total_weight)}"
    if fit.design.target_transform:
        return f"{rows}, with the {inputs} and the transformed target{' scaled as in this fit' * (scaling != 'none')}."
    if scaling == "none":
        return f"{rows}, with the {inputs} and the target as given."
    scaled = "standardised" if scaling == "standard" else "scaled as in this fit"
    if not fit.model.likelihood.scales_target or _keeps_target_units(fit):
        return f"{rows}, with the {inputs} {scaled} and the target as given."
    return f"{rows}, with both the {inputs} and the target {scaled}."


def _strength(fit: MapFit, prior: Prior) -> Prior:
    """The prior as a strength, for the data that `equivalents_basis` describes."""
    if not isinstance(prior, Shrinkage):
        return prior
    unit = fit.model.likelihood.loss_per_nat(float(fit.likelihood_scales[0, 0]))
    target_scale = fit.design.target_scale if _keeps_target_units(fit) else 1.0
    l2, l1 = prior.coefficients()
    return bounded(as_strength(l1 * unit * target_scale, l2 * unit), *(target_scale * bound for bound in prior.support))


def _groups(fit: MapFit) -> tuple[dict[str, Prior], dict[str, Prior]]:
    """The priors on the weights and on the biases, by a name for those terms."""
    model, last = fit.model, len(fit.model.function.hidden)
    weights = {f"layer {layer + 1} weights": model.weight_prior_of(layer) for layer in range(last + 1)}
    biases = {f"layer {layer + 1} biases": model.bias_prior_of(layer) for layer in range(last)}
    biases = biases | {"intercept": model.intercept_prior} if model.function.bias else {}
    return tuple({name: _strength(fit, prior) for name, prior in part.items()} for part in (weights, biases))  # type: ignore[return-value]


def _facts(fit: MapFit, library: Library, terms: str) -> dict[str, Any]:
    rule, n_rows = CONVENTIONS[library.convention], fit.n_rows
    is_last = terms in ("all weights", "intercept", f"layer {len(fit.design.sizes) - 1} weights")
    facts = {"batch_size": n_rows, "feature_sds": 1.0, "n_outputs": 2 if library.two_logits and is_last else None}
    facts = {key: value for key, value in facts.items() if key in rule.facts}
    own = {rule.scale_fact: fit.model.likelihood.scale} if rule.scale_fact and not rule.likelihood.loss_power else {}
    return facts | own | {"n_rows": n_rows, "total_weight": fit.design.total_weight or n_rows}


def _row(fit: MapFit, library: Library, terms: str, prior: Prior) -> Equivalent:
    if not isinstance(prior, Shrinkage):
        return Equivalent(library.name, terms, None, False, "It has no penalty of this prior's form.")
    try:
        conversion = to_penalty(library.convention, prior, **_facts(fit, library, terms))
    except InputError as error:
        return Equivalent(library.name, terms, None, False, str(error).replace(library.convention, "It", 1))
    penalty, notes = conversion.penalty, [library.note]
    if any(np.size(value) > LONGEST_LIST for value in penalty.values()):
        note = "It needs a strength for each term; `to_penalty` lists them."
        return Equivalent(library.name, terms, None, False, note)
    if "C" in penalty:
        notes.append(f"From scikit-learn 1.10, give alpha={1 / penalty['C']:.4g}, which is 1/C, in place of C.")
        notes.append("An L1 share needs solver='saga'." * bool(penalty["l1_ratio"]))
    if "sample_weight=exposure" in library.note:
        notes.append(f"The rows are then weighted, so divide {next(iter(penalty))} by their mean weight.")
    return Equivalent(library.name, terms, spell_penalty(conversion), True, " ".join(filter(None, notes)))


def _by_tensor(fit: MapFit, library: Library, groups: dict[str, Prior]) -> list[Equivalent]:
    """Rows for a library in which each tensor can have a penalty of its own."""
    rows = {terms: _row(fit, library, terms, prior) for terms, prior in groups.items()}
    first = next(iter(rows.values()))
    if all(row[2:] == first[2:] for row in rows.values()):
        return [first._replace(terms="all parameters")]
    free = [terms for terms, prior in groups.items() if prior == Flat()]
    note = f"Leave the {' and '.join(free)} unpenalised." if free else ""
    *most, last = (row for terms, row in rows.items() if terms not in free)
    if not any(row.exact for row in (*most, last)):
        return [(*most, last)[0]._replace(terms="all weights")]
    return [*most, last._replace(note=f"{last.note} {note}".strip())]


def _as_whole(fit: MapFit, library: Library, weights: dict[str, Prior], biases: list[Prior]) -> Equivalent:
    """The row for a library with one penalty for the whole model."""
    if len(weights) > 1:
        note = "It has one strength, and this fit's layers differ."
        return Equivalent(library.name, "all weights", None, False, note)
    ((terms, prior),) = weights.items()
    rule, row = CONVENTIONS[library.convention], _row(fit, library, terms, prior)
    listed = "[" in (row.setting or "")
    if not row.exact or all(bias == (prior if rule.biases and not listed else Flat()) for bias in biases):
        return row
    if rule.per_term and biases == [Flat()]:
        return row._replace(note=f"{row.note} Give alpha as a list, with 0 for the constant.".lstrip())
    theirs = "penalises biases like weights" if rule.biases and not listed else "leaves every bias and intercept free"
    return row._replace(exact=False, note=f"It {theirs}, and this fit does not. {row.note}".rstrip())


def equivalents(fit: MapFit) -> list[Equivalent]:
    """The same penalty in other libraries' terms, for the data that `equivalents_basis` describes."""
    if fit.model.column_priors or fit.model.monotone:
        beyond = "is monotone" if fit.model.monotone else "has priors by column"
        note = f"Conversions cover one penalty for each layer, and this fit {beyond}."
        return [Equivalent("Other libraries", "all parameters", None, False, note)]
    layers, biases = _groups(fit)
    first = next(iter(layers.values()))
    weights = {"all weights": first} if len(set(map(repr, layers.values()))) == 1 else layers
    l2, l1 = first.coefficients() if isinstance(first, Shrinkage) else (0.0, 0.0)
    rows = []
    for library in libraries_for(fit, "Ridge" if not np.any(l1) else "ElasticNet" if np.any(l2) else "Lasso"):
        if library.convention.startswith(("torch", "keras")):
            rows += _by_tensor(fit, library, (layers if library.two_logits and len(layers) > 1 else weights) | biases)
        else:
            rows.append(_as_whole(fit, library, weights, list(biases.values())))
    note = "None of the libraries that priorreg converts to has this loss for this kind of function."
    return rows or [Equivalent("Other libraries", "all parameters", None, False, note)]
