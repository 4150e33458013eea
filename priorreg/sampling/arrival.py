"""Whether chains have reached the posterior. One that has not is no evidence about it, however well it mixes."""

import dataclasses
from typing import NamedTuple

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.model.problem import Problem
from priorreg.results.diagnostics import Diagnostics, Finding
from priorreg.sampling.sampler import Batch
from priorreg.training.objective import Objective

#: The draws of each chain whose log-likelihood is computed.
N_JUDGED = 16
#: The least difference in log-likelihood that counts, in nats a row: from a chain's first quarter to its last, and
#: from a chain up to the best one. It must also be this many times the sd from one draw to the next.
CLIMB, LAG, CLEAR_SDS = 0.02, 0.1, 5.0


class Arrival(NamedTuple):
    """For each chain, the nats a row by which it has climbed or lags behind, or zero where that is not clear."""

    climbs: Array
    lags: Array

    @classmethod
    def of(cls, problem: Problem, batch: Batch) -> "Arrival":
        fits = np.zeros((len(batch.parameters), N_JUDGED))
        if batch.n_draws >= N_JUDGED and np.isfinite(batch.parameters).all():
            objective, draws = Objective(problem, batch.log_scales[0, 0]), np.linspace(0, batch.n_draws - 1, N_JUDGED)
            for chain, place in np.ndindex(fits.shape):
                objective.log_scales = batch.log_scales[chain, int(draws[place])]
                fits[chain, place] = objective.log_likelihood(batch.parameters[chain, int(draws[place])])[0]
        fits /= problem.n_rows
        # Within the posterior, each parameter can be worth half a nat as the learned scales drift.
        drift = min(problem.n_parameters / problem.n_rows, 1) / 2
        clear = max(CLEAR_SDS * np.median(np.diff(fits).std(axis=1)) / np.sqrt(2), drift)
        first, *_, last = fits.reshape(len(fits), 4, -1).mean(axis=2).T
        climbs, lags = last - first, last.max() - last
        return cls(climbs * (climbs > max(clear, CLIMB)), lags * (lags > max(clear, LAG)))

    @property
    def has_arrived(self) -> Array:
        return (self.climbs == 0) & (self.lags == 0)

    def added_to(self, diagnostics: Diagnostics) -> Diagnostics:
        if self.has_arrived.all() or diagnostics.status == "failed":
            return diagnostics
        faults = {"still improving its fit to the rows": self.climbs, "behind the best chain": self.lags}
        details = "; ".join(
            f"chain {nats.argmax()} is {fault}, by {nats.max():.2g} nats a row"
            for fault, nats in faults.items()
            if nats.any()
        )
        message = f"{(~self.has_arrived).sum()} of {len(self.lags)} chains did not reach the posterior: {details}."
        advice = advise(
            "Do not rely on these draws. Raise {}, or {} if you gave it.", *map(Argument, ("budget", "tune"))
        )
        findings = (Finding("not_arrived", "problem", message, advice), *diagnostics.findings)
        return dataclasses.replace(diagnostics, status="approximate", findings=findings)
