"""A model under another prior, and the range of prior sizes that is worth trying on a table."""

import dataclasses
import math
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np

from priorreg.advice import Either, advise
from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.functions import dense_part
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.model.smoothing import strength_range
from priorreg.priors import Horseshoe, Penalty, Prior, ScalePrior, Smooth
from priorreg.priors.by_column import ByColumn

#: An automatic range runs from a prior that leaves this share of a full-sized weight (linear, network)...
LEFT_AT_NARROWEST = 0.02, 0.2
#: ...to one whose sd is this many times the largest such weight, or the error of the least determined direction.
WIDEST = 10.0
#: Standardised columns that differ by less than this are twins, between which no prior is too strong.
TWINS = 1e-6
#: A horseshoe's guess runs from this many terms to half of them.
FEWEST_EXPECTED = 0.1
_QUANTITIES = {"sd": "sd", "scale": "scale", "low": "bound", "strength": "strength", "l1": "strength"}
_QUANTITIES["expected"] = "expected terms"


def with_prior(model: Model, prior: Any) -> Model:
    """The model with another prior on its weights, and on any biases or intercept that had the same one.

    Columns with priors of their own keep them, unless the new prior is by column too.
    """
    if isinstance(prior, Model):
        return prior
    if model.column_priors and isinstance(prior, Prior):
        return dataclasses.replace(model, prior={**model.column_priors, ...: prior})
    followers = [name for name in ("bias_prior", "intercept_prior") if getattr(model, name) == model.prior]
    unpenalised = isinstance(model.prior, Prior) and model.prior.closed_form and not _sizes(model.prior)
    if unpenalised or not isinstance(prior, Prior):
        followers = []
    return dataclasses.replace(model, prior=prior, **dict.fromkeys(followers, prior))


def _sizes(prior: Any) -> dict[Any, Any]:
    """The fields that set how wide a built-in prior is. A truncated prior has those of the prior inside it."""
    if isinstance(prior, ByColumn):  # the prior on the rest, unless only the named columns have a size
        parts = {...: prior.rest} if prior.rest and _sizes(prior.rest) else prior.entries
        return {key: part for key, part in parts.items() if _sizes(part)}
    if isinstance(prior, Smooth):
        return {"strength": prior.strength}
    if isinstance(prior, Horseshoe):
        return {"expected": prior.expected}
    if not prior.closed_form or not dataclasses.is_dataclass(prior):
        return {}
    fields = {field.name: getattr(prior, field.name) for field in dataclasses.fields(prior)}
    if inner := {name: value for name, value in fields.items() if isinstance(value, Prior)}:
        return inner if all(map(_sizes, inner.values())) else {}
    given = {name: value for name, value in fields.items() if isinstance(value, float | tuple | ScalePrior)}
    return given or dict.fromkeys(list(fields)[:1])


def _numbers(prior: Prior) -> list[tuple[str, Any]]:
    sizes = _sizes(prior).items()
    return [pair for name, size in sizes for pair in (_numbers(size) if isinstance(size, Prior) else [(name, size)])]


def _resized(prior: Any, value: float, largest: float) -> Any:
    changes: dict[Any, Any] = {}
    for name, size in _sizes(prior).items():
        if isinstance(size, Prior):
            changes[name] = _resized(size, value, largest)
        elif largest and isinstance(size, float | tuple):
            changes[name] = np.divide(size, largest) * value
        else:
            changes[name] = value
    if isinstance(prior, ByColumn):
        return {**prior, **changes}
    if any(field.name == "per_input" for field in dataclasses.fields(prior)):
        changes["per_input"] = False
    return dataclasses.replace(prior, **changes)


def resizer(model: Model) -> tuple[Callable[[float], Model], str]:
    """A function that sets the largest number in the model's prior, and what that number is called.

    Other numbers keep their proportion to it: the bounds of a box, per-term strengths, the priors of layers.
    """
    layers = model.prior if isinstance(model.prior, tuple) else (model.prior,)
    numbers = [_numbers(prior) for prior in layers]
    quantities = {_QUANTITIES.get(pairs[0][0], "value") for pairs in numbers if pairs}
    if len(quantities) != 1:
        example = Either("L2(1), or give vary, a function from a value to a prior", "--prior l2:1")
        template = (
            "The prior is {}, which has no one strength, sd or bound to sweep; give the model a prior such as {}."
        )
        raise InputError(advise(template, repr(model.prior), example))
    fixed = [np.abs(size) for pairs in numbers for _, size in pairs if isinstance(size, float | tuple)]
    largest = max((float(np.max(size, where=np.isfinite(size), initial=0)) for size in fixed), default=0.0)

    def resize(value: float) -> Model:
        priors = [_resized(prior, value, largest) if _sizes(prior) else prior for prior in layers]
        return with_prior(model, priors if isinstance(model.prior, tuple) else priors[0])

    return resize, quantities.pop()


def _penalty(problem: Problem) -> Penalty:
    return problem.penalty(problem.typical_log_scales, np.zeros(problem.n_parameters))


def _of_weights(problem: Problem, values: Array) -> Array:
    return np.concatenate([layer.ravel() for layer in problem.design.unpack(values)[0]])


def _precisions(problem: Problem) -> Array:
    return _of_weights(problem, _penalty(problem).precision)


def is_stronger(problem: Problem, other: Problem) -> bool:
    """Whether one's prior holds the weights more tightly, where the two differ."""
    ours, theirs = _precisions(problem), _precisions(other)
    return bool(ours[ours != theirs].max(initial=0) > theirs[ours != theirs].max(initial=0))


def _least_spread(sample: Array, linear: bool) -> tuple[float, float]:
    """The sd of the narrowest column, and a bound on that of any direction in which a linear model's rows vary."""
    sds = sample.std(axis=0)
    varies = sds > 1e-12 * np.abs(sample[0])
    if not varies.any():
        return 1.0, 1.0
    narrowest = float(sds[varies].min())
    if not linear:
        return narrowest, narrowest
    standard = (sample - sample.mean(axis=0))[:, varies] / sds[varies]
    spectrum = np.linalg.svd(standard, compute_uv=False) / math.sqrt(len(sample))
    return narrowest, narrowest * float(spectrum[spectrum > TWINS].min())


def automatic_range(problem: Problem, model_at: Callable[[float], Model]) -> tuple[float, float]:
    """In ascending order, the values at which a prior hardly acts on any weight, and leaves next to nothing."""
    one, two = (problem.with_priors(model_at(value)) for value in (1.0, 2.0))
    if one.slab_precisions.any() and one.scale_priors != two.scale_priors:  # the value is a guess at a count of terms
        return FEWEST_EXPECTED, max(problem.design.sizes[0] / 2, 1.0)
    sample = problem.X[:: max(1, problem.n_rows // 1000)]
    sample = dense_part(sample) if problem.design.n_dense else np.asarray(sample)
    reach = float(np.sqrt(sample.var(axis=0).mean())) or 1.0
    spread = problem.spread if problem.likelihood.scales_target else 4.0
    size = spread / reach  # a weight with which one input would explain the whole target
    noise = (
        problem.likelihood_scale(problem.typical_log_scales)
        if problem.likelihood.scales_target and problem.likelihood.own_scale
        else spread / 2
    )
    if ends := strength_range(one, two, noise):
        return ends
    step = (noise / reach) ** 2 / problem.n_rows
    column, direction = _least_spread(sample, problem.design.is_linear)
    widest = WIDEST * max(spread / column, noise / direction / math.sqrt(problem.n_rows))

    def at(value: float) -> Problem:
        return problem.with_priors(model_at(value))

    swept = _precisions(one) != _precisions(two)  # other columns may keep priors of their own

    def is_within_widest(value: float) -> bool:
        return bool(_precisions(at(value))[swept].max(initial=0) > widest**-2)

    def is_narrow(value: float) -> bool:
        penalty = _penalty(at(value))
        left = np.maximum(*(np.abs(penalty.proximal(np.full(problem.n_parameters, s), step)) for s in (size, -size)))
        least = _of_weights(problem, left)[swept].min(initial=np.inf)
        return least <= LEFT_AT_NARROWEST[not problem.design.is_linear] * size

    candidates = 10 ** np.arange(-24, 26.1, 0.25)
    if is_stronger(one, two):
        candidates = candidates[::-1]
    wide = bisect_left(candidates, True, key=is_within_widest)
    narrow = bisect_left(candidates, True, key=is_narrow)
    if not 0 < wide < narrow < len(candidates):
        raise InputError("No range of values suggests itself for this prior; give values, as a list of numbers.")
    low, high = sorted(candidates[[wide - 1, narrow]].tolist())
    return low, high
