"""A fit's penalty in other libraries' terms, as rows for a report."""

from typing import Any, NamedTuple

import numpy as np

from priorreg.conventions.convert import as_strength, bounded, spell_penalty, to_penalty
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
    if scaling == "none":
        return f"For these {fit.n_rows:,} rows, with the {inputs} and the target as given."
    scaled = "standardised" if scaling == "standard" else "scaled as in this fit"
    if not fit.model.likelihood.scales_target or _keeps_target_units(fit):
        return f"For these {fit.n_rows:,} rows, with the {inputs} {scaled} and the target as given."
    return f"For these {fit.n_rows:,} rows, with both the {inputs} and the target {scaled}."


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
    if len(set(map(repr, weights.values()))) == 1:
        weights = {"all weights": model.weight_prior_of(0)}
    return tuple({name: _strength(fit, prior) for name, prior in part.items()} for part in (weights, biases))  # type: ignore[return-value]


def _candidates(fit: MapFit, prior: Prior) -> dict[str, str]:
    """The conventions that can fit this kind of model, by the name to show."""
    function, classes = fit.model.function, fit.classes is not None
    loss = "cross_entropy" if classes else "mse"
    found = {}
    if function.hidden:
        if function.activation in ("identity", "sigmoid", "tanh", "relu") and function.bias:
            kind = "MLPClassifier" if classes else "MLPRegressor"
            found[f"scikit-learn {kind}, solver='lbfgs'"] = f"sklearn.{kind}"
        if function.activation == "sigmoid" and len(function.hidden) == 1 and function.bias:
            found["R nnet"] = "nnet.entropy" if classes else "nnet.linout"
    elif classes:
        found["scikit-learn LogisticRegression"] = "sklearn.LogisticRegression"
        if fit.design.sizes[-1] == 1:
            found["glmnet, family='binomial', standardize=FALSE"] = "glmnet.binomial"
            found["statsmodels GLM(Binomial).fit_regularized"] = "statsmodels.GLM"
    else:
        l2, l1 = prior.coefficients() if isinstance(prior, Shrinkage) else (0.0, 0.0)
        kind = "Ridge" if not np.any(l1) else "ElasticNet" if np.any(l2) else "Lasso"
        found[f"scikit-learn {kind}"] = f"sklearn.{kind}"
        found["glmnet, family=gaussian(), standardize=FALSE"] = "glmnet.gaussian_object"
        found["statsmodels OLS.fit_regularized"] = "statsmodels.OLS"
    return found | {"PyTorch SGD or Adam, mean loss": f"torch.{loss}", "Keras regulariser, mean loss": f"keras.{loss}"}


def _row(fit: MapFit, library: str, name: str, terms: str, prior: Prior, note: str = "") -> Equivalent:
    facts: dict[str, Any] = {"batch_size": fit.n_rows, "feature_sds": 1.0}
    facts = {key: value for key, value in facts.items() if key in CONVENTIONS[name].facts}
    if not isinstance(prior, Shrinkage):
        return Equivalent(library, terms, None, False, "It has no penalty of this prior's form.")
    try:
        penalty = to_penalty(name, prior, n_rows=fit.n_rows, **facts).penalty
    except InputError as error:
        return Equivalent(library, terms, None, False, str(error).replace(name, "It", 1))
    if any(np.size(value) > LONGEST_LIST for value in penalty.values()):
        return Equivalent(library, terms, None, False, "It needs a strength for each term; `to_penalty` lists them.")
    if "C" in penalty:
        note = (
            f"From scikit-learn 1.10, give {spell_penalty({'alpha': 1 / penalty['C']})}, which is 1/C, in place of C."
        )
    return Equivalent(library, terms, spell_penalty(penalty), True, note)


def _by_tensor(fit: MapFit, library: str, name: str, groups: dict[str, Prior]) -> list[Equivalent]:
    """Rows for a library in which each tensor can have a penalty of its own."""
    priors = list(groups.values())
    if all(prior == priors[0] for prior in priors):
        return [_row(fit, library, name, "all parameters", priors[0])]
    free = [terms for terms, prior in groups.items() if prior == Flat()]
    note = f"Leave the {' and '.join(free)} unpenalised." if free else ""
    rows = [_row(fit, library, name, terms, prior) for terms, prior in groups.items() if terms not in free]
    if not any(row.exact for row in rows):
        return [rows[0]._replace(terms="all weights")]
    return [*rows[:-1], rows[-1]._replace(note=rows[-1].note or note)]


def _as_whole(fit: MapFit, library: str, name: str, weights: dict[str, Prior], biases: list[Prior]) -> Equivalent:
    """The row for a library with one penalty for the whole model."""
    if len(weights) > 1:
        return Equivalent(library, "all weights", None, False, "It has one strength, and this fit's layers differ.")
    ((terms, prior),) = weights.items()
    rule, row = CONVENTIONS[name], _row(fit, library, name, terms, prior)
    listed = "[" in (row.setting or "")
    if not row.exact or all(bias == (prior if rule.biases and not listed else Flat()) for bias in biases):
        return row
    if rule.per_term and biases == [Flat()]:
        return row._replace(note="Give alpha as a list, with 0 for the constant.")
    theirs = "penalises biases like weights" if rule.biases and not listed else "leaves every bias and intercept free"
    return row._replace(exact=False, note=f"It {theirs}, and this fit does not. {row.note}".rstrip())


def equivalents(fit: MapFit) -> list[Equivalent]:
    """The same penalty in other libraries' terms, for the data that `equivalents_basis` describes."""
    if not (fit.model.likelihood.is_quadratic or fit.model.likelihood.has_classes):
        note = "Conversions cover squared error and cross-entropy, and this fit has another loss."
        return [Equivalent("Other libraries", "all parameters", None, False, note)]
    if fit.model.column_priors:
        note = "Conversions cover one penalty for each layer, and this fit has priors by column."
        return [Equivalent("Other libraries", "all parameters", None, False, note)]
    weights, biases = _groups(fit)
    rows = []
    for library, name in _candidates(fit, next(iter(weights.values()))).items():
        if name.startswith(("torch", "keras")):
            rows += _by_tensor(fit, library, name, weights | biases)
        else:
            rows.append(_as_whole(fit, library, name, weights, list(biases.values())))
    return rows
