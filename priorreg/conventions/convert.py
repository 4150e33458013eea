"""`to_prior` and `to_penalty`. Both pass through the strengths that priorreg adds to a summed loss."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.conventions.knobs import shared
from priorreg.conventions.setting import Setting
from priorreg.conventions.table import Convention, look_up
from priorreg.errors import InputError
from priorreg.functions import Function, Network
from priorreg.likelihoods import Likelihood
from priorreg.model.model import Model
from priorreg.priors import L1, L1L2, L2, Flat, Prior, Truncated, Uniform
from priorreg.priors.shrinkage import Shrinkage

TIED_TO_NOISE = (
    "A strength fixes the prior only relative to the noise. No noise sd was given, so the prior stays a strength: "
    "a fit learns the noise sd, and the penalised fit is the mode at every value of it."
)
SHORT_BATCH = "The last batch is short, so this prior is a close approximation; it is exact when batches are equal."
TIED_TO_SHAPE = TIED_TO_NOISE.replace("noise sd", "shape")
TWO_LOGITS = (
    "Only the difference of two logits matters, so the last layer is held as that one logit. Its L2 strength is half "
    "the library's, since each logit carries half of it."
)
#: Other spellings of an argument: Python's for R's, and the libraries' own for bounds.
ALIASES = {"lambda_": "lambda", "penalty_factor": "penalty.factor", "lower.limits": "lower", "upper.limits": "upper"}
LINEAR = Network(hidden=())


@dataclass(frozen=True)
class Conversion:
    """A library's penalty and the priors that have the same mode, in the units of the data that it saw.

    Attributes:
        penalty: The library's arguments by name.
        prior, bias_prior, intercept_prior: On the weights, the hidden biases and the output bias.
        hidden_prior: On a network's weights before the last layer. It is `prior`, unless two logits act as one.
    """

    convention: str
    penalty: dict[str, Any]
    prior: Prior
    bias_prior: Prior
    intercept_prior: Prior
    likelihood: Likelihood
    notes: tuple[str, ...]
    hidden_prior: Prior

    def model(self, function: Function = LINEAR, likelihood: Likelihood | None = None) -> Model:
        """The model whose mode is the library's fit of that function. It does no scaling of its own.

        `likelihood` names a column that the library took apart from X, as in `Poisson(exposure="years")`.
        """
        priors = [*[self.hidden_prior] * len(function.hidden), self.prior]
        prior = self.prior if priors[0] == self.prior else priors
        bias_prior = self.bias_prior if function.hidden else None
        return Model(function, prior, bias_prior, self.intercept_prior, likelihood or self.likelihood, "none")


def spell_penalty(conversion: Conversion, digits: int = 4) -> str:
    """The arguments as they would be typed, in the library's own language."""
    in_r = conversion.convention.startswith(("glmnet", "nnet"))

    def spell(value: Any) -> str:
        if isinstance(value, bool | str | None):
            return repr(value)
        if np.ndim(value):
            return ("c({})" if in_r else "[{}]").format(", ".join(map(spell, value)))
        return f"{value:.{digits}g}".replace("inf", "Inf" if in_r else "float('inf')")

    return ", ".join(f"{name}={spell(value)}" for name, value in conversion.penalty.items())


def as_strength(l1: Any, l2: Any) -> Shrinkage:
    """The simplest prior that adds l1·Σ|θ| + l2·Σθ² to the summed loss."""
    if np.any(l1):
        return L1L2(shared(l1), shared(l2)) if np.any(l2) else L1(shared(l1))
    return L2(shared(l2)) if np.any(l2) else Flat()


def bounded(prior: Any, low: Any, high: Any) -> Prior:
    """The prior within bounds, either of which may be infinite."""
    if np.isinf(low).all() and np.isinf(high).all() and np.all(np.less(low, high)):
        return prior
    if prior == Flat() and np.isfinite(low).all() and np.isfinite(high).all():
        return Uniform(low, high)
    return Truncated(prior, low, high)


def _split(name: str, convention: Convention, given: dict[str, Any], knobs: tuple[str, ...]) -> tuple[dict, Setting]:
    given = {ALIASES.get(key, key): value for key, value in given.items() if value is not None or key == "penalty"}
    if "lower" in convention.facts and given.pop("positive", False):
        given["lower"] = 0.0
    known = (*knobs, "n_rows", "total_weight", *filter(None, [convention.scale_fact]), *convention.facts)
    for key in given:
        if key not in known:
            raise InputError(f"{name} takes no {key} here; it takes {', '.join(known)}.")
    setting = Setting.of(name, {key: value for key, value in given.items() if key not in knobs})
    if _has_two_logits(convention, setting) and {"lower", "upper"} & set(given):
        raise InputError(f"{name} bounds each of two logits, which is no simple bound on their difference.")
    try:
        np.broadcast_shapes(*map(np.shape, given.values()))
    except ValueError:
        lists = ", ".join(key for key, value in given.items() if not np.isscalar(value))
        raise InputError(f"The lists in {lists} differ in length; give one value for each term.") from None
    return {key: value for key, value in given.items() if key in knobs}, setting


def _has_two_logits(convention: Convention, setting: Setting) -> bool:
    return convention.likelihood.has_classes and setting.get("n_outputs") == 2


def _factors(convention: Convention, setting: Setting, last_layer: bool = True) -> tuple[Any, Any]:
    """What the library's l1 and l2 are multiplied by to be added to the summed loss.

    Two logits whose difference is d are ±d/2 at a mode, so they are charged l1·|d| + l2·d²/2.
    """
    divisor = convention.divisor(setting) * (1 if convention.likelihood.is_quadratic else 2)
    l1, l2 = convention.term_factors(setting)
    return divisor * l1, divisor * l2 / (2 if last_layer and _has_two_logits(convention, setting) else 1)


def _likelihood(convention: Convention, setting: Setting) -> Likelihood:
    likelihood, name = convention.likelihood, convention.scale_fact
    if not name:
        return likelihood
    # A value that only multiplies the loss leaves the mode where it is, and may be learned.
    return likelihood.with_scale(setting.get(name) if likelihood.loss_power else setting[name])


def _notes(convention: Convention, setting: Setting, prior: Prior) -> tuple[str, ...]:
    tied = TIED_TO_NOISE if convention.likelihood.scales_target else TIED_TO_SHAPE
    notes = [convention.note, tied * prior.is_strength, TWO_LOGITS * _has_two_logits(convention, setting)]
    if "batch_size" in convention.facts and not convention.biases:
        _, size, last = setting.batches(default=200)
        notes.append(SHORT_BATCH * (size != last))
    return tuple(note for note in notes if note)


def to_prior(convention: str, **given: Any) -> Conversion:
    """The priors that a library's penalty stands for, as in `to_prior("sklearn.Lasso", alpha=0.5, n_rows=4)`.

    Give the strength under the library's own names (`lambda_` for glmnet's lambda), and the facts that its
    convention needs, such as `n_rows`. Without `noise_sd`, a regression's prior stays a strength.
    """
    rule = look_up(convention)
    penalty, setting = _split(convention, rule, given, rule.knobs.names)
    for key, value in penalty.items():
        if np.ndim(value) > (1 if rule.per_term or key == "penalty.factor" else 0):
            raise InputError(f"{key} is {value!r}; {convention} takes one number there.")
    likelihood = _likelihood(rule, setting)
    theirs = rule.knobs.read(penalty, convention)

    def prior_of(l1: Any, l2: Any) -> Prior:
        prior = as_strength(l1, l2)
        return (
            prior
            if likelihood.own_scale and likelihood.scale is None
            else prior.at(likelihood.loss_per_nat(likelihood.scale))
        )

    def layer(is_last: bool) -> tuple[Prior, Prior]:
        l1, l2 = (a * b for a, b in zip(theirs, _factors(rule, setting, is_last), strict=True))
        if rule.per_term and np.size(l1) > 1:
            weights, biases = prior_of(l1[1:], l2[1:]), prior_of(l1[0], l2[0])
        else:
            unit = setting.get("intercept_scaling", 1.0)
            weights, biases = prior_of(l1, l2), prior_of(l1 / unit, l2 / unit**2) if rule.biases else Flat()
        return bounded(weights, setting.get("lower", -np.inf), setting.get("upper", np.inf)), biases

    (hidden_prior, bias_prior), (prior, intercept_prior) = layer(False), layer(True)
    notes = _notes(rule, setting, prior)
    return Conversion(convention, penalty, prior, bias_prior, intercept_prior, likelihood, notes, hidden_prior)


def _strengths(prior: Any, convention: Convention, setting: Setting) -> tuple[Any, Any]:
    """A prior's l1 and l2 on the summed loss."""
    if not isinstance(prior, Shrinkage):
        raise InputError(f"prior is {prior!r}; give a built-in prior, such as Gaussian(sd=1) or L1(0.5).")
    if prior.scale_prior(1.0) is not None:
        raise InputError(
            f"{prior!r} learns its scale, so it has no one strength; take the prior from a fit's `.model`."
        )
    l2, l1 = (np.asarray(part, float) for part in prior.coefficients())
    if prior.is_strength or not (l1.any() or l2.any()):
        return l1, l2
    likelihood = convention.likelihood
    unit = likelihood.loss_per_nat(setting[convention.scale_fact] if likelihood.loss_power else None)
    return l1 * unit, l2 * unit


def _bounds(name: str, convention: Convention, prior: Prior) -> tuple[dict[str, Any], dict[str, Any]]:
    """A prior's bounds, as facts and as the library's arguments."""
    low, high = (shared(bound) for bound in prior.support)
    facts = {key: bound for key, bound in (("lower", low), ("upper", high)) if np.isfinite(bound).any()}
    if not facts:
        return {}, {}
    if name.startswith("glmnet") and np.all(low <= 0) and np.all(high >= 0):
        return facts, {f"{key}.limits": bound for key, bound in facts.items()}
    if "lower" in convention.facts and "upper" not in facts and not np.any(low):
        return facts, {"positive": True}
    raise InputError(f"{name} cannot bound its weights to these limits.")


def to_penalty(convention: str, prior: Prior, **given: Any) -> Conversion:
    """A library's arguments, in `.penalty`, for a prior on the weights. The facts are those of `to_prior`.

    The result's `bias_prior` and `intercept_prior` say what that penalty does to the biases.
    """
    rule = look_up(convention)
    _, setting = _split(convention, rule, given, ())
    if "lower" in setting.facts or "upper" in setting.facts:
        raise InputError("Bounds belong to the prior here; give Uniform(low, high) or Truncated(prior, low, high).")
    strengths, factors = _strengths(prior, rule, setting), _factors(rule, setting)
    try:
        l1, l2 = np.broadcast_arrays(*(np.squeeze(a) / b for a, b in zip(strengths, factors, strict=True)))
    except ValueError:
        raise InputError("The prior and feature_sds differ in length; give one value for each term.") from None
    limits, spelled_limits = _bounds(convention, rule, prior)
    penalty = rule.knobs.write(l1, l2, convention)
    for key, value in penalty.items():
        if np.ndim(value) > (1 if rule.per_term or key == "penalty.factor" else 0):
            raise InputError(f"{convention} has one strength for all terms, and this prior's differs between terms.")
        if np.ndim(value):
            penalty[key] = [0.0] * rule.per_term + value.tolist()
    back = to_prior(convention, **penalty, **limits, **given)
    return replace(back, penalty=penalty | spelled_limits)
