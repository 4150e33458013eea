"""The posterior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.limits import check_limit
from priorreg.results.diagnostics import Diagnostics
from priorreg.results.fitted import Fitted


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fitted):
    """Draws from the posterior of `model`. `parameters` has shape (chain, draw, parameter).

    Attributes:
        sample_stats: The sampler's record of each draw, such as "lp", "diverging" and "n_steps".
        route: "exact", "kernel" or "pymc", or "prior" for the draws of `sample_prior`.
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

    def to_datatree(self) -> Any:
        """The draws as an `xarray.DataTree`, with the variable names of `to_pymc`."""
        import xarray

        variables = {f"weights_{layer}": values for layer, values in enumerate(self.weights)}
        if self.design.function.bias:
            variables |= {f"biases_{layer}": values for layer, values in enumerate(self.biases)}

        def group(arrays: dict[str, Array]) -> Any:
            named = {
                name: (("chain", "draw", *(f"{name}_dim_{axis}" for axis in range(values.ndim - 2))), values)
                for name, values in arrays.items()
            }
            dataset = xarray.Dataset(named)
            return dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})

        groups = {"posterior": group(variables | self.learned), "sample_stats": group(self.sample_stats)}
        return xarray.DataTree.from_dict(groups)

    def to_arviz(self) -> Any:
        """The draws in the container that the installed ArviZ works with."""
        import arviz

        tree = self.to_datatree()
        return arviz.from_datatree(tree) if hasattr(arviz, "from_datatree") else tree

    def __repr__(self) -> str:
        return f"<Posterior {self.design.sizes}: {self.n_chains} x {self.n_draws} draws, {self.diagnostics.status}>"
