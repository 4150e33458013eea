"""`train`: plain gradient descent on the penalised loss, one visible step at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, count, fraction, function_or_none, positive, seed_or_fresh
from priorreg.errors import FitError, InputError
from priorreg.jobs import Progress, one_blas_thread, stop_if_abandoned
from priorreg.model.held_out import labelled_rows
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.results.map_fit import MapFit
from priorreg.training.assess import TOLERANCE, record_fit, warn_if_unconverged
from priorreg.training.evidence import EVIDENCE_DRIFT, Evidence
from priorreg.training.landscape import Landscape
from priorreg.training.polish import mode_depends_on_scales
from priorreg.training.rules import RULES
from priorreg.training.search import start_from
from priorreg.training.starts import random_start

#: With `steps` left out, training ends at a mode, after this many steps, or after this much work.
MOST_STEPS, MOST_WORK = 500_000, 60.0
START_WIDTH = 4.0


@dataclass(frozen=True)
class StepDecay:
    """A schedule that multiplies the step size by `factor` after every `every` steps."""

    factor: float = 0.9
    every: int = 50_000

    def __post_init__(self) -> None:
        fraction("StepDecay factor", self.factor)
        count("StepDecay every", self.every)

    def __call__(self, step: int) -> float:
        return self.factor ** (step // self.every)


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
            self.own_inputs = self.batch.copy()
        return self.own_inputs

    @inputs.setter
    def inputs(self, values: Array) -> None:
        if np.shape(values) != self.batch.shape:
            raise InputError(f"The callback gave `inputs` the shape {np.shape(values)}; keep {self.batch.shape}.")
        self.own_inputs = np.asarray(values, float)

    def predict(self, X: Any) -> Array:
        """The function's first output now: the mean in the target's units, or a logit."""
        design = self._design
        outputs = design.outputs(self.parameters, design.scaler.inputs(design.features(X)))
        return design.unscale_target(outputs[:, 0])


def _batches(problem: Problem, size: int | None, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Batches of one size, so that every row carries the same weight, from one shuffle after another."""
    waiting = np.empty(0, int)
    while True:
        if size is None or size >= problem.n_rows:
            yield problem.X, problem.y
            continue
        if len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(problem.n_rows)])
        rows, waiting = waiting[:size], waiting[size:]
        yield problem.X[rows], problem.y[rows]


class _Gradient:
    """The log-likelihood's gradient per row, on whatever the state says that the coming step should see."""

    def __init__(self, problem: Problem) -> None:
        from priorreg.kernel.likelihood import Kernel, pack

        self.problem, self.kernel, self.pack = problem, Kernel.of(problem), pack
        self.all_rows = self.kernel.rows

    def __call__(self, state: TrainingState, y: Array, log_sd: float) -> Array:
        inputs = state.batch if state.own_inputs is None else state.own_inputs
        if inputs is not self.problem.X:
            self.kernel.use(self.pack(inputs, y))
        elif self.kernel.rows is not self.all_rows:
            self.kernel.use(self.all_rows)
        if state.weight_masks is None:
            return self.kernel.evaluate(state.parameters, log_sd)[1] / len(y)
        mask = np.ones(len(state.parameters))
        for layer, factors in zip(self.problem.design.unpack(mask)[0], state.weight_masks, strict=True):
            layer *= factors
        return self.kernel.evaluate(state.parameters * mask, log_sd)[1] * mask / len(y)


class _Recorder:
    """Keeps the history, and the parameters with the lowest validation loss."""

    def __init__(self, landscape: Landscape, validation: Any) -> None:
        self.landscape, self.rows, self.held_out = landscape, [], None  # type: ignore[var-annotated]
        self.best: tuple[float, int, Array, Array] | None = None
        if validation is not None:
            design = landscape.problem.design
            rows = labelled_rows("validation", design, validation)
            self.held_out = design.scaler.inputs(rows.X), design.scale_target(rows.y)

    def record(self, step: int, theta: Array) -> None:
        problem, log_scales = self.landscape.problem, self.landscape.log_scales
        row = [step, *np.divide(problem.losses(theta, log_scales), problem.n_rows)]
        if not np.isfinite(row).all() or (self.rows and row[1] > 1e12 * (1 + abs(self.rows[0][1]))):
            raise FitError(f"Training diverged by step {step:,}; lower `step_size`, or leave it out.")
        if self.held_out is not None:
            inputs, y = self.held_out
            loss = problem.likelihood.summed_loss(problem.design.outputs(theta, inputs), y, self.landscape.sd)
            row.append(loss / len(y))
            if self.best is None or row[-1] < self.best[0]:
                self.best = row[-1], step, theta.copy(), log_scales
        self.rows.append(row)

    @property
    def history(self) -> dict[str, Array]:
        columns = dict(zip(("step", "loss", "penalty", "validation_loss"), np.transpose(self.rows), strict=False))
        return columns | {"step": columns["step"].astype(int)}


def _stable_step(landscape: Landscape, theta: Array) -> float:
    """One over the largest curvature of the loss per row."""
    curvature, direction = landscape.curvature(theta), np.random.default_rng(0).standard_normal(len(theta))
    for _ in range(20):
        direction = curvature.times(direction / (np.linalg.norm(direction) + 1e-300))
    problem = landscape.problem
    return problem.n_rows / (np.linalg.norm(direction) * problem.loss_per_nat(landscape.log_scales) + 1e-300)


def train(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    steps: int | None = None,
    step_size: float | None = None,
    method: str = "gd",
    momentum: float = 0.9,
    batch_size: int | None = None,
    schedule: Callable[[int], float] | None = None,
    callback: Callable[[TrainingState], bool | None] | None = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
    record_every: int | None = None,
    start: Any = None,
    seed: int | None = None,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> MapFit:
    """Gradient descent on (summed loss + penalty) / rows. The penalty enters through its proximal step.

    Args:
        steps: How many to take. Left out, training goes on until it reaches a mode or a budget ends.
        step_size: Left out, it is 0.1 (0.01 for Adam), lowered wherever the curvature would make it unstable.
        method: "gd", "momentum" or "adam".
        batch_size: The rows in a mini-batch. Left out, every step uses all of them.
        schedule: Gives the factor on the step size at each step, such as `StepDecay(0.9, 50_000)`.
        callback: Called with a `TrainingState` before each step. Returning True ends training.
        validation: Held-out (X, y), whose loss joins the history.
        patience: Stop early once the validation loss has not improved for this many steps, and return the
            parameters at which it was lowest.
        record_every: The steps between entries of the history.
        start: A fit, or a pair of lists (weights, biases). Left out, it is wide and random.
    """
    from priorreg.kernel.cost import gradient_work

    problem, seed = bind(model, X, y, drop_missing), seed_or_fresh(seed)
    rule = RULES[choice("method", method, RULES)](0.0 if momentum == 0 else fraction("momentum", momentum))
    for name, function in (("schedule", schedule), ("callback", callback), ("progress", progress)):
        function_or_none(name, function)
    affordable = int(np.clip(MOST_WORK / gradient_work(problem, single=False), 1000, MOST_STEPS))
    n_steps = affordable if steps is None else count("steps", steps)
    size = rule.default_size if step_size is None else positive("step_size", step_size)
    every = max(1, min(n_steps // 1000, 100)) if record_every is None else count("record_every", record_every)
    if patience is not None:
        if validation is None:
            raise InputError("Early stopping needs held-out rows; give validation=(X, y) with `patience`.")
        every = min(every, count("patience", patience))
    rng = np.random.default_rng(seed)
    theta = random_start(problem, rng, START_WIDTH) if start is None else start_from(problem, start)
    batches = _batches(problem, None if batch_size is None else count("batch_size", batch_size), rng)
    landscape = Landscape(problem, problem.typical_log_scales)
    evidence, recorder = Evidence(landscape), _Recorder(landscape, validation)
    state, gradient = TrainingState(problem, theta), _Gradient(problem)
    learning, review, step, stopped = mode_depends_on_scales(landscape), 0, 0, False
    best = -math.inf, landscape.log_scales

    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        while True:
            if step % every == 0 or step == review:
                stop_if_abandoned()
                if not recorder.rows or step % every == 0 or not np.isfinite(theta).all():
                    recorder.record(step, theta)
                if progress:
                    progress("Gradient descent", step / n_steps)
                stopped = patience is not None and recorder.best is not None and step - recorder.best[1] >= patience
            if step == review:  # now and then: move learned values, see whether to end, and check the step size
                review += min(max(100, step // 5), 2000)
                if learning and step >= n_steps // 50:
                    log_scales = landscape.log_scales
                    moved = evidence.update(theta, landscape.curvature(theta))
                    learning = moved > 1e-4 and step < 0.6 * n_steps
                    best = max(best, (evidence.score, log_scales), key=lambda found: found[0])
                    if not problem.design.is_linear and evidence.score < best[0] - 5 * EVIDENCE_DRIFT:
                        learning, landscape.log_scales = False, best[1]  # see `polish.climb_evidence`
                if steps is None and step and not learning and not landscape.has_kinks:
                    if problem.learns_noise and not mode_depends_on_scales(landscape):
                        evidence.update(theta, landscape.curvature(theta))
                    if landscape.newton(theta, landscape.curvature(theta), 1e-9)[1] < TOLERANCE / 10_000:
                        break
                if step_size is None and method != "adam":
                    size = min(rule.default_size, _stable_step(landscape, theta))
                unit, log_sd = problem.loss_per_nat(landscape.log_scales), math.log(landscape.sd)
                form = problem.form(landscape.log_scales, theta)
            if stopped or step == n_steps:
                break
            state.step, state.weight_masks, state.own_inputs = step, None, None
            state.batch, targets = next(batches)
            if callback is not None and (stopped := bool(callback(state))):
                break
            point, length = rule.move(
                theta, gradient(state, targets, log_sd) * -unit, size * schedule(step) if schedule else size
            )
            if not problem.closed_form:
                form = problem.form(landscape.log_scales, theta)
            theta[:] = form.proximal(point, length * (unit / problem.n_rows))
            step += 1

        if recorder.rows[-1][0] != step:
            recorder.record(step, theta)
        if patience is not None and recorder.best is not None:
            theta, landscape.log_scales = recorder.best[2:]
        if not mode_depends_on_scales(landscape):
            evidence.settle(theta)
        fit = record_fit(evidence, theta, probe=True, history=recorder.history, method=method, seed=seed)
    if stopped or patience is not None:
        return fit
    return warn_if_unconverged(fit, "The steps ran out; give more `steps`, or finish with fit_map(start=fit).")
