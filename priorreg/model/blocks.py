"""Which prior acts on which stretch of the parameter vector, and which scales are learned."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from priorreg.errors import InputError
from priorreg.model.design import Design
from priorreg.model.likelihoods import VaryingNoise
from priorreg.model.model import Model
from priorreg.priors import Gaussian, Prior, ScalePrior

#: The prior on the intercept of the log sd under `VaryingNoise`.
LOG_SD_INTERCEPT_PRIOR = Gaussian(sd=3.0)


@dataclass(frozen=True)
class Block:
    """Parameters that share one prior. `scale_prior` is set when that prior's scale is learned."""

    name: str
    layer: int
    start: int
    shape: tuple[int, ...]
    prior: Prior
    scale_prior: ScalePrior | None

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    @property
    def scale_name(self) -> str:
        return f"{self.name}_scale"

    @property
    def scale_shape(self) -> tuple[int, ...]:
        """The shape of the learned scale, which broadcasts to `shape`."""
        return (self.shape[0], 1) if self.prior.per_input and self.name == "weights_0" else ()

    def spread(self, values: Any) -> Any:
        """Numbers that broadcast to this block, as one for each parameter."""
        return np.broadcast_to(values, self.shape).ravel()


def _block(name: str, layer: int, start: int, shape: tuple[int, ...], prior: Prior) -> Block:
    try:
        prior = prior.fitted_to(shape)
    except InputError as error:
        way_out = "give each layer its own prior" if len(shape) == 2 else "give the biases their own prior"
        raise InputError(f"{error}, the shape of {name}; change it, or {way_out}.") from None
    typical = float(f"{shape[0] ** -0.5:.3g}") if len(shape) == 2 else 1.0
    return Block(name, layer, start, shape, prior, prior.scale_prior(typical))


def find_blocks(model: Model, design: Design) -> tuple[Block, ...]:
    """The blocks, in the order of the parameter vector."""
    blocks = []
    for layer, (n_in, n_out) in enumerate(pairwise(design.sizes)):
        start = design.offsets[layer]
        blocks.append(_block(f"weights_{layer}", layer, start, (n_in, n_out), model.weight_prior_of(layer)))
        if not model.function.bias:
            continue
        start += n_in * n_out
        prior = model.bias_prior_of(layer)
        if layer == len(model.function.hidden) and isinstance(model.likelihood, VaryingNoise):
            blocks.append(_block("mean_intercept", layer, start, (1,), prior))
            blocks.append(_block("log_sd_intercept", layer, start + 1, (1,), LOG_SD_INTERCEPT_PRIOR))
        else:
            blocks.append(_block(f"biases_{layer}", layer, start, (n_out,), prior))
    return tuple(blocks)
