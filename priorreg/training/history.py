"""The history of gradient descent, and early stopping."""

import math
from typing import Any, NamedTuple

import numpy as np

from priorreg.advice import Either, advise
from priorreg.arrays import Array
from priorreg.checks import count
from priorreg.errors import FitError, InputError
from priorreg.model.held_out import labelled_rows
from priorreg.training.objective import Objective


class Checkpoint(NamedTuple):
    validation_loss: float
    step: int
    parameters: Array
    log_scales: Array


class Recorder:
    """Keeps the losses per row and, with `patience`, the `best` point by validation loss."""

    def __init__(self, objective: Objective, validation: Any, patience: int | None, drop_missing: bool) -> None:
        if patience is not None and validation is None:
            raise InputError("Early stopping needs held-out rows; give validation=(X, y) with `patience`.")
        self.objective, self.held_out = objective, None
        self.patience = math.inf if patience is None else count("patience", patience)
        self.rows: list[list[Any]] = []
        self.best: Checkpoint | None = None
        if validation is not None:
            design = objective.problem.design
            rows = labelled_rows("validation", design, validation, drop_missing)
            self.held_out = design.rows(rows)

    def record(self, step: int, theta: Array) -> None:
        """Add an entry, unless this step has one."""
        if self.rows and self.rows[-1][0] == step:
            return
        problem, log_scales = self.objective.problem, self.objective.log_scales
        outputs = None if problem.design.is_linear else self.objective.kernel.outputs(theta[None])[0]
        row = [step, *np.divide(problem.losses(theta, log_scales, outputs), problem.n_rows)]
        if not np.isfinite(row).all() or (self.rows and row[1] > 1e12 * (1 + abs(self.rows[0][1]))):
            way_out = Either("lower `step_size`, or leave it out", "use `--fitter search`")
            raise FitError(advise("Training diverged by step {}; {}.", f"{step:,}", way_out))
        if self.held_out is not None:
            rows = self.held_out
            loss = problem.loss(problem.design.outputs(theta, rows.inputs), log_scales, rows) / len(rows.y)
            row.append(loss)
            if self.patience < math.inf and (self.best is None or loss < self.best.validation_loss):
                self.best = Checkpoint(loss, step, theta.copy(), log_scales)
        self.rows.append(row)

    def is_out_of_patience(self, step: int) -> bool:
        return self.best is not None and step - self.best.step >= self.patience

    @property
    def history(self) -> dict[str, Array]:
        columns = dict(zip(("step", "loss", "penalty", "validation_loss"), np.transpose(self.rows), strict=False))
        return columns | {"step": columns["step"].astype(int)}
