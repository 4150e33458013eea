"""`train`: plain gradient descent on the penalised loss, one visible step at a time."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, count, fraction, function_or_none, positive, seed_or_fresh
from priorreg.jobs import Progress, one_blas_thread, stop_if_abandoned
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.progress import shown
from priorreg.results.map_fit import MapFit
from priorreg.training.ascent import Ascent
from priorreg.training.assess import TOLERANCE, record_fit, warn_if_unconverged
from priorreg.training.block_priors import coupled_work
from priorreg.training.evidence import Evidence
from priorreg.training.history import Recorder
from priorreg.training.objective import Objective
from priorreg.training.polish import mode_depends_on_scales
from priorreg.training.rules import RULES
from priorreg.training.search import start_from
from priorreg.training.starts import random_start
from priorreg.training.steps import Stepper, TrainingState

#: With `steps` left out, training ends at a mode, after this many steps, or after this much work.
MOST_STEPS, MOST_WORK = 500_000, 60.0
START_WIDTH = 4.0


class _Reviews:
    """What happens now and then during descent: learned values move, and training may find that it is done."""

    def __init__(self, evidence: Evidence, theta: Array, n_steps: int, ends_at_mode: bool) -> None:
        self.objective, self.n_steps, self.ends_at_mode, self.next_step = evidence.objective, n_steps, ends_at_mode, 0
        self.ascent = Ascent(evidence, theta) if evidence.problem.n_scales else None

    def hold(self, step: int, theta: Array) -> bool:
        """Whether training is done."""
        objective = self.objective
        self.next_step += min(max(100, step // 5), 2000)
        if self.ascent and step >= self.n_steps // 50 and (self.ascent.step(theta) < 1e-4 or step > 0.6 * self.n_steps):
            self.ascent.finish()
            self.ascent = None
        if not self.ends_at_mode or not step or self.ascent or objective.has_kinks:
            return False
        return objective.newton(theta, objective.curvature(theta), 1e-9)[1] < TOLERANCE / 10_000


def descend_problem(
    problem: Problem,
    seed: int,
    *,
    method: str = "gd",
    steps: int | None = None,
    step_size: float | None = None,
    momentum: float = 0.9,
    batch_size: int | None = None,
    schedule: Callable[[int], float] | None = None,
    callback: Callable[[TrainingState], bool | None] | None = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
    record_every: int | None = None,
    start: Any = None,
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> MapFit:
    """`train` for a bound problem. It never warns, so the caller reports `.converged`."""
    from priorreg.kernel.cost import gradient_work

    rule = RULES[choice("method", method, RULES)](0.0 if momentum == 0 else fraction("momentum", momentum))
    for name, function in (("schedule", schedule), ("callback", callback), ("progress", progress)):
        function_or_none(name, function)
    affordable = int(
        np.clip(MOST_WORK / (gradient_work(problem, single=False) + coupled_work(problem)), 1000, MOST_STEPS)
    )
    n_steps = affordable if steps is None else count("steps", steps)
    size = None if step_size is None else positive("step_size", step_size)
    batch_size = None if batch_size is None else count("batch_size", batch_size)
    every = max(1, min(n_steps // 1000, 100)) if record_every is None else count("record_every", record_every)
    rng = np.random.default_rng(seed)
    theta = random_start(problem, rng, START_WIDTH) if start is None else start_from(problem, start)
    objective = Objective(problem, problem.typical_log_scales)
    evidence, recorder = Evidence(objective), Recorder(objective, validation, patience, drop_missing)
    stepper = Stepper(objective, theta, rule, size, schedule, batch_size, rng)
    reviews, every = _Reviews(evidence, theta, n_steps, ends_at_mode=steps is None), int(min(every, recorder.patience))

    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        for step in range(n_steps + 1):
            stalled = False
            if step % every == 0 or step == reviews.next_step:
                stop_if_abandoned()
                if step % every == 0 or not np.isfinite(theta).all():
                    recorder.record(step, theta)
                if progress:
                    progress("Gradient descent", step / n_steps)
                stalled = recorder.is_out_of_patience(step)
            if step == reviews.next_step:
                if reviews.hold(step, theta):
                    break
                stepper.adapt()
            if stalled or step == n_steps or not stepper.take(step, callback):
                break
        recorder.record(step, theta)
        if recorder.best is not None:
            theta, objective.log_scales = recorder.best.parameters, recorder.best.log_scales
        if not mode_depends_on_scales(problem):
            evidence.settle(theta)
        return record_fit(evidence, theta, probe=True, history=recorder.history, method=method, seed=seed)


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
    sample_weight: Any = None,
    drop_missing: bool = False,
    progress: Progress | Literal[False] | None = None,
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
    called_off = False

    def watch(state: TrainingState) -> bool:
        nonlocal called_off
        return (called_off := bool(callback and callback(state)))

    function_or_none("callback", callback)
    with shown(progress) as progress:
        fit = descend_problem(
            bind(model, X, y, drop_missing, sample_weight),
            seed_or_fresh(seed),
            method=method,
            steps=steps,
            step_size=step_size,
            momentum=momentum,
            batch_size=batch_size,
            schedule=schedule,
            callback=callback and watch,
            validation=validation,
            patience=patience,
            record_every=record_every,
            start=start,
            drop_missing=drop_missing,
            progress=progress,
        )
    return fit if called_off or patience is not None else warn_if_unconverged(fit)
