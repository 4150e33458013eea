"""The point fit."""

from dataclasses import dataclass, field

import numpy as np

from priorreg.arrays import Array
from priorreg.model.design import Design
from priorreg.model.model import Model
from priorreg.results.fitted import Fitted

#: A weight above this size counts towards making a node live.
LIVE_WEIGHT = 0.01

#: From so many rows, what a network has left to gain is judged by the row.
LONG_TABLE = 10_000


def is_long_network(design: Design, n_rows: int) -> bool:
    return n_rows >= LONG_TABLE and not design.is_linear


@dataclass(frozen=True, eq=False, repr=False)
class MapFit(Fitted):
    """One set of parameters, normally the mode. `model` has every strength and learned value written out.

    Attributes:
        given_model: The model as the user wrote it.
        loss, penalty: The two parts of `objective`.
        converged: Whether these parameters are a mode.
        excess: An estimate of how many nats of log posterior a nearby mode would still gain.
        subgradient: The smallest subgradient of the log posterior, in the layout of `parameters`.
        n_effective: The effective number of parameters.
        degrees_of_freedom: The same for each curve of `Splines`, by column.
        log_evidence: The Laplace approximation at this mode, in the target's units; a flat prior counts as
            density 1. It is exact for a linear model with Gaussian noise and priors.
        history: Arrays "step", "loss", "penalty" and, with validation rows, "validation_loss"; all per row.
        method: How the parameters were found: "search", "gd", "momentum", "adam" or "given".
        n_starts, n_best: How many starts were tried, and how many reached the best value.
        notes: Sentences on anything that was assumed or changed on the user's behalf.
        advice: What to do about a fit that has not converged.
        rivals: Fits at other peaks of the evidence that score within a few nats of this one, best first. The data
            hardly choose between them, though they predict differently.
    """

    given_model: Model
    loss: float
    penalty: float
    converged: bool
    excess: float
    subgradient: Array
    n_effective: float
    log_evidence: float
    history: dict[str, Array]
    method: str
    n_starts: int = 1
    n_best: int = 1
    notes: tuple[str, ...] = ()
    advice: str = ""
    rivals: tuple["MapFit", ...] = ()
    degrees_of_freedom: dict[str, float] = field(default_factory=dict)

    @property
    def objective(self) -> float:
        """Summed loss + penalty, on the scaled problem."""
        return self.loss + self.penalty

    @property
    def live(self) -> list[Array]:
        """For each hidden layer, which nodes have a weight in and a weight out above 0.01."""
        large = [np.abs(weights) > LIVE_WEIGHT for weights in self.weights]
        return [np.logical_and(into.any(axis=0), out.any(axis=1)) for into, out in zip(large, large[1:], strict=False)]

    @property
    def live_nodes(self) -> list[int]:
        """How many nodes are live in each hidden layer."""
        return [int(nodes.sum()) for nodes in self.live]

    def __repr__(self) -> str:
        return f"<MapFit {self.design.sizes}: objective {self.objective:.6g}, converged={self.converged}>"
