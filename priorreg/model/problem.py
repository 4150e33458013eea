"""A model bound to a table: the one object that training, sampling and PyMC all read."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.advice import Blamed, Either, advise
from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.errors import InputError
from priorreg.functions import dense_part
from priorreg.jobs import one_blas_thread
from priorreg.likelihoods import Given
from priorreg.model.design import Design
from priorreg.model.exposure import check_rows
from priorreg.model.layout import Block, Layout
from priorreg.model.model import Model, dataset_for
from priorreg.model.r_factor import ByLevel, by_level, r_factor
from priorreg.model.rows import Rows


class Memo(dict[Any, Any]):
    """What engines have made of some rows, whatever the priors. It does not travel to other processes."""

    def __reduce__(self) -> Any:
        return Memo, ()


class Problem(Layout):
    """A layout with its scaled `rows`, whose inputs and targets are also `X` and `y`."""

    data: Dataset
    rows: Rows

    def __init__(self, model: Model, data: Dataset, like: "Problem | None" = None) -> None:
        """`like` has the same rows, function and scaling, and lends what it has made of them."""
        model = model.suited_to(data)
        design = like.design if like else Design.learn(model, data)
        super().__init__(model, design)
        self.data, self.rows = data, like.rows if like else design.rows(data)
        self.X, self.y, self.n_rows = self.rows.inputs, self.rows.y, data.n_rows
        self.memo: Memo = like.memo if like else Memo()
        if like is None:
            check_rows(self.likelihood, data, design.exposure_feature)
        else:
            self.log_constant = like.log_constant
            if self.is_least_squares:
                self.r_factor = like.r_factor
        if self.shares_intercepts:
            self._check_shared_intercepts()

    def with_priors(self, model: Model) -> "Problem":
        """The same scaled rows under a model that differs only in its priors or its likelihood's scale."""
        return Problem(model, self.data, self)

    def _check_shared_intercepts(self) -> None:
        *_, last = self.blocks.values()
        a, b, _, low, high = (part[last.index] for part in self.unit_penalty)
        if not last.prior.closed_form or b.any() or np.ptp(a) or np.isfinite([low, high]).any():
            problem = "{} is {}, but the intercepts of three or more classes sum to zero; give {} for them all."
            allowed = Either("Flat(), or one Gaussian or L2", "flat, or one gaussian or l2")
            raise InputError(advise(problem, Blamed("intercept_prior"), repr(last.prior), allowed))

    @property
    def is_least_squares(self) -> bool:
        """Whether `r_factor` stands for the rows."""
        return self.design.is_linear and self.likelihood.is_quadratic and not self.design.has_codes

    @cached_property
    def is_well_scaled(self) -> bool:
        """Whether the rows are scaled, or came with much the same centre and spread as if they were."""
        columns = (dense_part(self.X), self.y)[: 1 + self.likelihood.scales_target]
        return self.model.scaling != "none" or all(
            (np.abs(part) < 30).all() and (part.std(axis=0) > 0.03).all() for part in columns
        )

    @cached_property
    def r_factor(self) -> Array:
        """A triangular R with RᵀR = AᵀWA, where A is the inputs, a column of ones if any, and the target."""
        with one_blas_thread():
            return r_factor(self.rows, self.model.function.bias)

    @cached_property
    def by_level(self) -> ByLevel:
        """What takes the place of `r_factor` where levels are held as codes."""
        with one_blas_thread():
            return by_level(self.rows, self.model.function.bias)

    @cached_property
    def level(self) -> Array:
        """Constant outputs that roughly fit the targets."""
        return np.broadcast_to(self.likelihood.level(self.y, self.rows.exposure), self.design.sizes[-1])

    @cached_property
    def spread(self) -> float:
        """How far an output typically has to move."""
        return self.likelihood.spread(self.y)

    @cached_property
    def typical_log_scales(self) -> Array:
        """Where the search for learned values starts: each prior's centre, in the units of the scaled data."""
        values = np.array(self.scale_densities.centre)
        for block in self.blocks.values():
            if block.scales and not block.is_bias:
                of_inputs = self._input_spread(block) if block.layer == 0 else 1.0
                of_outputs = self.spread if block.layer == len(self.model.function.hidden) else 1.0
                values[block.scales[0].index] += math.log(of_outputs / of_inputs)
        if self.own_scale and self.likelihood.scales_target:
            values[self.own_scale.index] = math.log(self.spread / 2 * math.sqrt(self.design.mean_weight or 1))
        return values

    def _input_spread(self, block: Block) -> float:
        if block.column in self.design.random_columns:
            return 1.0
        sds = self.X.std(axis=0)[block.index[:, 0] // self.design.sizes[1]]
        if block.curve is not None and self.likelihood.has_spikes:  # start nearly straight, or the noise sd collapses
            return 30 * float(sds.max())
        return float(np.median(sds)) or 1.0

    def given(self, outputs: Array, log_scales: Array, rows: Rows | None = None) -> Given:
        return Given(outputs, self.likelihood_scale(log_scales), (rows or self.rows).exposure)

    def loss(self, outputs: Array, log_scales: Array, rows: Rows | None = None) -> float:
        """The summed loss of these outputs, on the training rows or on others."""
        rows = rows or self.rows
        losses = self.likelihood.losses(self.given(outputs, log_scales, rows), rows.y)
        return float(losses.sum() if rows.weights is None else losses @ rows.weights)

    def losses(self, parameters: Array, log_scales: Array, outputs: Array | None = None) -> tuple[float, float]:
        """The summed loss and the penalty that is added to it. `outputs` are the parameters' own, if known."""
        outputs = self.design.outputs(parameters, self.X) if outputs is None else outputs
        return self.loss(outputs, log_scales), self.energy(parameters, log_scales) * self.loss_per_nat(log_scales)

    @cached_property
    def n_observed(self) -> float:
        return self.rows.total(1.0)

    @cached_property
    def log_constant(self) -> float:
        """What the kernel leaves out of the log-likelihood, with the change to the target's units."""
        constants = self.likelihood.log_constant(self.y, self.rows.exposure)
        return self.rows.total(constants + self.design.log_target_slope(self.data.y))


def bind(model: Model, X: Any, y: Any, drop_missing: bool = False, sample_weight: Any = None) -> Problem:
    """Check a model and a table, and bind them."""
    return Problem(model, dataset_for(model, X, y, drop_missing, sample_weight))
