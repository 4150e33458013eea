"""`to_prior` and `to_penalty`. Both pass through the strengths that priorreg adds to a summed loss."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorreg.conventions.knobs import shared
from priorreg.conventions.setting import Setting
from priorreg.conventions.table import Convention, look_up
from priorreg.errors import InputError
from priorreg.functions import Function, Network
from priorreg.likelihoods import Categorical, GaussianNoise, Likelihood
from priorreg.model.model import Model
from priorreg.priors import L1, L1L2, L2, Flat, Prior, Truncated, Uniform
from priorreg.priors.shrinkage import Shrinkage

TIED_TO_NOISE = (
    "A strength fixes the prior only relative to the noise. No noise sd was given, so the prior stays a strength: "
    "a fit learns the noise sd, and the penalised fit is the mode at every value of it."
)
SHORT_BATCH = "The last batch is short, so this prior is a close approximation; it is exact when batches are equal."
LINEAR = Network(hidden=())


@dataclass(frozen=True)
class Conversion:
    """A library's penalty and the priors that have the same mode, in the units of the data that it saw.

    Attributes:
        penalty: The library's arguments by name.
        prior, bias_prior, intercept_prior: On the weights, the hidden biases and the output bias.
    """

    convention: str
    penalty: dict[str, Any]
    prior: Prior
    bias_prior: Prior
    intercept_prior: Prior
    likelihood: Likelihood
    notes: tuple[str, ...]

    def model(self, function: Function = LINEAR) -> Model:
        """The model whose mode is the library's fit of that function. It does no scaling of its own."""
        bias_prior = self.bias_prior if function.hidden else None
        return Model(function, self.prior, bias_prior, self.intercept_prior, self.likelihood, "none")


def spell_penalty(penalty: dict[str, Any], digits: int = 4) -> str:
    """Arguments as they would be typed."""

    def spell(value: Any) -> str:
        if isinstance(value, bool):
            return str(value)
        return f"[{', '.join(map(spell, value))}]" if np.ndim(value) else f"{value:.{digits}g}"

    return ", ".join(f"{name}={spell(value)}" for name, value in penalty.items())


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
    given = {key.removesuffix("_"): value for key, value in given.items() if value is not None}
    known = (*knobs, "n_rows", *["noise_sd"] * (not convention.classes), *convention.facts)
    for key in given:
        if key not in known:
            raise InputError(f"{name} takes no {key} here; it takes {', '.join(known)}.")
    setting = Setting.of(name, {key: value for key, value in given.items() if key not in knobs})
    try:
        np.broadcast_shapes(*map(np.shape, given.values()))
    except ValueError:
        lists = ", ".join(key for key, value in given.items() if not np.isscalar(value))
        raise InputError(f"The lists in {lists} differ in length; give one value for each term.") from None
    return {key: value for key, value in given.items() if key in knobs}, setting


def _factors(convention: Convention, setting: Setting) -> list[Any]:
    """What the library's l1 and l2 are multiplied by to be added to the summed loss, which for classes is 2·NLL."""
    divisor = convention.divisor(setting) * (2 if convention.classes else 1)
    return [divisor * factor for factor in convention.term_factors(setting)]


def _likelihood(convention: Convention, setting: Setting) -> Likelihood:
    return Categorical() if convention.classes else GaussianNoise(setting.get("noise_sd"))


def _notes(convention: Convention, setting: Setting, prior: Prior) -> tuple[str, ...]:
    notes = [convention.note, TIED_TO_NOISE * prior.is_strength]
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
        if np.ndim(value) > (1 if rule.per_term or key == "penalty_factor" else 0):
            raise InputError(f"{key} is {value!r}; {convention} takes one number there.")
    likelihood = _likelihood(rule, setting)
    l1, l2 = (a * b for a, b in zip(rule.knobs.read(penalty, convention), _factors(rule, setting), strict=True))

    def prior_of(l1: Any, l2: Any) -> Prior:
        prior = as_strength(l1, l2)
        return (
            prior
            if likelihood.own_scale and likelihood.scale is None
            else prior.at(likelihood.loss_per_nat(likelihood.scale))
        )

    if rule.per_term and np.size(l1) > 1:
        prior, bias_prior = prior_of(l1[1:], l2[1:]), prior_of(l1[0], l2[0])
    else:
        unit = setting.get("intercept_scaling", 1.0)
        prior, bias_prior = prior_of(l1, l2), prior_of(l1 / unit, l2 / unit**2) if rule.biases else Flat()
    prior = bounded(prior, setting.get("lower", -np.inf), setting.get("upper", np.inf))
    return Conversion(convention, penalty, prior, bias_prior, bias_prior, likelihood, _notes(rule, setting, prior))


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
    unit = _likelihood(convention, setting).loss_per_nat(None if convention.classes else setting["noise_sd"])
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
        if np.ndim(value) > (1 if rule.per_term or key == "penalty_factor" else 0):
            raise InputError(f"{convention} has one strength for all terms, and this prior's differs between terms.")
        if np.ndim(value):
            penalty[key] = [0.0] * rule.per_term + value.tolist()
    back = to_prior(convention, **penalty, **limits, **given)
    return replace(back, penalty=penalty | spelled_limits)
