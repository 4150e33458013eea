"""The posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import seed_or_fresh
from priorreg.data import Dataset
from priorreg.limits import check_limit
from priorreg.results.diagnostics import Diagnostics
from priorreg.results.export import as_datatree
from priorreg.results.fitted import Fitted


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fitted):
    """Draws from the posterior of `model`. `parameters` has shape (chain, draw, parameter).

    Attributes:
        sample_stats: The sampler's record of each draw, such as "lp", "diverging" and "n_steps".
        route: "exact", "marginal", "gibbs", "kernel" or "pymc", or "prior" for the draws of `sample_prior`.
        work: The share of the default budget that sampling used.
    """

    sample_stats: dict[str, Array]
    diagnostics: Diagnostics
    route: str
    work: float

    @property
    def n_chains(self) -> int:
        return self.parameters.shape[0]

    @property
    def n_draws(self) -> int:
        """The draws in each chain."""
        return self.parameters.shape[1]

    def _storable(self, rows: Dataset) -> Dataset:
        size = rows.n_rows * len(self.flat_draws) * self.design.sizes[-1]
        check_limit("stored values", size, "ask for fewer rows at a time")
        return rows

    def draws(self, X: Any) -> Array:
        """The mean function, shape (chain, draw, row), or probabilities, shape (chain, draw, row, class)."""
        means = self.over_rows(self._storable(self._read(X)), self._means, axis=1)
        return means.reshape(self.n_chains, self.n_draws, *means.shape[1:])

    def log_likelihood(self, X: Any, y: Any = None) -> Array:
        """The log density of each row under each draw, in the target's units, shape (chain, draw, row)."""
        rows = self._storable(self._read(X, y, labelled=True))
        return self._log_densities(rows, lambda values: values).reshape(self.n_chains, self.n_draws, -1)

    def simulate(self, X: Any, *, seed: int | None = None) -> Array:
        """A random target for each row under each draw, shape (chain, draw, row). Classes come as their positions."""
        rows, seed = self._storable(self._read(X)), seed_or_fresh(seed)
        rng, draw = np.random.default_rng(seed), self.model.likelihood.draw
        pieces = [draw(self.given(rows.take(slice(start, start + 64))), rng) for start in range(0, rows.n_rows, 64)]
        return self.design.unscale_target(np.hstack(pieces)).reshape(self.n_chains, self.n_draws, -1)

    def to_datatree(self, X: Any = None, y: Any = None, *, sample_weight: Any = None) -> Any:
        """The draws as an `xarray.DataTree`, with the variable names of `to_pymc`.

        With rows it also has `log_likelihood`, `observed_data` and `posterior_predictive`, and a linear model's
        `coefficients` and `intercept`, all in the original units.
        """
        return as_datatree(self, None if X is None else self._read(X, y, sample_weight, labelled=True))

    def to_arviz(self, X: Any = None, y: Any = None, *, sample_weight: Any = None) -> Any:
        """The same in the container that the installed ArviZ works with."""
        import arviz

        tree = self.to_datatree(X, y, sample_weight=sample_weight)
        return arviz.from_datatree(tree) if hasattr(arviz, "from_datatree") else tree

    def __repr__(self) -> str:
        return f"<Posterior {self.design.sizes}: {self.n_chains} x {self.n_draws} draws, {self.diagnostics.status}>"
