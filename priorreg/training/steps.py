"""One step of gradient descent: its batch, its callback, its gradient and its size."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.model.problem import Problem
from priorreg.model.rows import Rows
from priorreg.training.block_priors import has_coupled_kinks, proximal_step
from priorreg.training.objective import Objective
from priorreg.training.rules import Plain


class TrainingState:
    """What a callback sees before each step, on the scaled problem.

    It may change `weights` and `biases` in place. For the coming step alone, it may change `inputs`, the
    batch's inputs, and may set `weight_masks` to a list, by layer, of factors on the weights (dropout).
    """

    def __init__(self, problem: Problem, parameters: Array) -> None:
        self.step, self.parameters, self._design = 0, parameters, problem.design
        self.weights, self.biases = problem.design.unpack(parameters)
        self.batch: Array = problem.X
        self.own_inputs: Array | None = None
        self.weight_masks: list[Any] | None = None

    @property
    def inputs(self) -> Array:
        """A copy, so that changing it in place touches neither the table nor later steps."""
        if self.own_inputs is None:
            self.own_inputs = np.array(self.batch)
        return self.own_inputs

    @inputs.setter
    def inputs(self, values: Array) -> None:
        if np.shape(values) != self.batch.shape:
            raise InputError(f"The callback gave `inputs` the shape {np.shape(values)}; keep {self.batch.shape}.")
        self.own_inputs = np.asarray(values, float)

    def predict(self, X: Any) -> Array:
        """The function's first output now: the mean in the target's units, a logit, or a log rate."""
        design = self._design
        outputs = design.outputs(self.parameters, design.basis.transform(design.features(X)))
        return design.unscale_target(outputs[:, 0])


def _batches(problem: Problem, size: int | None, rng: np.random.Generator) -> Iterator[Rows]:
    """Batches of one size, so that every row carries the same weight, from one shuffle after another."""
    waiting = np.empty(0, int)
    while True:
        if size is None or size >= problem.n_rows:
            yield problem.rows
            continue
        if len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(problem.n_rows)])
        rows, waiting = waiting[:size], waiting[size:]
        yield problem.rows.take(rows)


class _Gradient:
    """The log-likelihood's gradient per row, on whatever the state says that the coming step should see."""

    def __init__(self, problem: Problem) -> None:
        from priorreg.kernel.likelihood import Kernel, pack

        self.problem, self.kernel, self.pack = problem, Kernel.of(problem), pack
        self.all_rows = self.kernel.rows

    def __call__(self, state: TrainingState, batch: Rows, log_scale: float) -> Array:
        inputs = state.batch if state.own_inputs is None else state.own_inputs
        if inputs is not self.problem.X:
            self.kernel.use(self.pack(batch._replace(inputs=inputs), self.problem.likelihood))
        elif self.kernel.rows is not self.all_rows:
            self.kernel.use(self.all_rows)
        if state.weight_masks is None:
            return self.kernel.evaluate(state.parameters, log_scale)[1] / len(inputs)
        mask = np.ones(len(state.parameters))
        for layer, factors in zip(self.problem.design.unpack(mask)[0], state.weight_masks, strict=True):
            layer *= factors
        return self.kernel.evaluate(state.parameters * mask, log_scale)[1] * mask / len(inputs)


def _stable_step(objective: Objective, theta: Array) -> float:
    """One over the largest curvature of the loss per row."""
    curvature = objective.curvature(theta).plus(
        None if has_coupled_kinks(objective.problem) else objective.coupling(theta)
    )
    direction = np.random.default_rng(0).standard_normal(len(theta))
    for _ in range(20):
        direction = curvature.times(direction / (np.linalg.norm(direction) + 1e-300))
    problem = objective.problem
    return problem.n_rows / (np.linalg.norm(direction) * problem.loss_per_nat(objective.log_scales) + 1e-300)


class Stepper:
    """Moves `theta` in place. With `size` None, the steps follow the curvature."""

    def __init__(
        self,
        objective: Objective,
        theta: Array,
        rule: Plain,
        size: float | None,
        schedule: Callable[[int], float] | None,
        batch_size: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.objective, self.problem, self.rule, self.schedule = objective, objective.problem, rule, schedule
        self.size, self.is_automatic = size or rule.default_size, size is None and rule.feels_curvature
        self.state, self.gradient = TrainingState(self.problem, theta), _Gradient(self.problem)
        self.batches = _batches(self.problem, batch_size, rng)

    def adapt(self) -> None:
        """Take up the objective's learned values and curvature. Call it before the first step, and when they move."""
        objective, theta = self.objective, self.state.parameters
        if self.is_automatic:
            self.size = min(self.rule.default_size, _stable_step(objective, theta))
        self.unit, self.log_scale = self.problem.loss_per_nat(objective.log_scales), math.log(objective.scale)
        self.penalty = self.problem.penalty(objective.log_scales, theta)

    def take(self, step: int, callback: Callable[[TrainingState], bool | None] | None) -> bool:
        """Take a step and return True, unless the callback ends training."""
        state, problem, theta = self.state, self.problem, self.state.parameters
        state.step, state.weight_masks, state.own_inputs = step, None, None
        state.batch = (batch := next(self.batches)).inputs
        if callback is not None and callback(state):
            return False
        size = self.size * self.schedule(step) if self.schedule else self.size
        point, length = self.rule.move(theta, self.gradient(state, batch, self.log_scale) * -self.unit, size)
        length = length * (self.unit / problem.n_rows)
        if problem.closed_form:
            theta[:] = self.penalty.proximal(point, length)
        else:
            theta[:] = proximal_step(problem, self.objective.log_scales, theta, point, length)
        return True
