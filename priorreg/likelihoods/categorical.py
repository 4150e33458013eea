"""Classes, whose loss is twice the cross-entropy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.likelihoods.base import Given, Likelihood


def log_probabilities(outputs: Array) -> Array:
    """Shape (..., row, class)."""
    if outputs.shape[-1] == 1:
        shared = -np.log1p(np.exp(-np.abs(outputs)))
        return np.concatenate([shared - np.maximum(outputs, 0), shared + np.minimum(outputs, 0)], axis=-1)
    shifted = outputs - outputs.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(frozen=True, repr=False)
class Categorical(Likelihood):
    """Two classes, which share one logit, or more, with a logit each."""

    saved_as = "categorical"
    error_name = "log loss"
    has_classes = True

    def output_names(self, classes: Any) -> list[str]:
        return [str(label) for label in classes[int(len(classes) == 2) :]]

    def coefficient_meaning(self, classes: Any) -> str:
        return "log odds of {1} against {0}".format(*classes) if len(classes) == 2 else "logits by class"

    def is_shift_invariant(self, n_outputs: int) -> bool:
        return n_outputs > 1

    def logistic_trials(self, exposure: Array | None, n_outputs: int) -> Any:
        return 1.0 if n_outputs == 1 else None

    def level(self, y: Array, exposure: Array | None) -> Any:
        return 0.0

    def log_density(self, given: Given, y: Array) -> Array:
        return log_probabilities(given.outputs)[..., np.arange(len(y)), y.astype(int)]

    def information_factors(self, given: Given) -> Array:
        if given.outputs.shape[-1] == 1:
            half = np.exp(-0.5 * np.abs(given.outputs))
            return (half / (1 + half * half))[None]
        p = self.mean(given)
        return np.sqrt(p).T[:, :, None] * (np.eye(p.shape[1])[:, None, :] - p)

    def margins(self, y: Array, exposure: Array | None, n_outputs: int) -> list[Array]:
        logits = np.eye(n_outputs) if n_outputs > 1 else np.array([[0.0], [1.0]])
        return [logits[y.astype(int)] - other for other in logits]

    def mean(self, given: Given) -> Array:
        return np.exp(log_probabilities(given.outputs))

    def draw(self, given: Given, rng: np.random.Generator) -> Array:
        log_p = log_probabilities(given.outputs)
        return np.argmax(log_p + rng.gumbel(size=log_p.shape), axis=-1)

    def errors(self, predicted: Array, y: Array, exposure: Array | None) -> Array:
        return -np.log(np.maximum(predicted[..., np.arange(len(y)), y.astype(int)], 1e-300))

    def masses(self, groups: Given, point: Given) -> tuple[Array, Array]:
        return self.mean(groups).mean(axis=1), log_probabilities(point.outputs)

    def shift_and_widening(self, mixture: Given, point: Given) -> Array:
        """The shift is the rms change in probability, and classes have no spread."""
        shifts = np.sqrt(np.square(self.mean(mixture).mean(axis=0) - self.mean(point)).mean(axis=1))
        return np.stack([shifts, np.ones(len(shifts))])

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        if given.outputs.type.shape[1] == 1:
            return pm.Bernoulli, {"logit_p": given.outputs[:, 0]}
        return pm.Categorical, {"logit_p": given.outputs}

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        top, width, zero = xp.load(outputs, 0), xp.line(outputs), xp.splat(outputs, 0.0)
        if plan.n_outputs == 1:
            sign = y * 2.0 - 1.0
            loss, chance = xp.softplus(top * sign * -1.0)
            xp.store(outputs, 0, sign * chance)
            return zero - loss, zero
        for c in range(1, plan.n_outputs):
            top = xp.maximum(top, xp.load(outputs, c * width))
        mass = value = zero
        for c in range(plan.n_outputs):
            shifted = xp.load(outputs, c * width) - top
            value += shifted * (xp.above(y, c - 0.5) - xp.above(y, c + 0.5))
            odds = xp.exp(shifted)
            mass += odds
            xp.store(outputs, c * width, odds)
        for c in range(plan.n_outputs):
            observed = xp.above(y, c - 0.5) - xp.above(y, c + 0.5)
            xp.store(outputs, c * width, observed - xp.load(outputs, c * width) / mass)
        return value - xp.log(mass), zero
