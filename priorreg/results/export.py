"""A posterior as ArviZ's groups, under the variable names of `to_pymc`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.model.layout import Layout

if TYPE_CHECKING:
    from priorreg.results.posterior import Posterior

SHARED_INTERCEPTS = "class_intercepts"


def variable_name(layout: Layout, block_name: str) -> str:
    """The name of a block's free variable. Three or more classes' intercepts are centred afterwards."""
    shared = layout.shares_intercepts and block_name == list(layout.blocks)[-1]
    return SHARED_INTERCEPTS if shared else block_name


def layer_variables(posterior: "Posterior") -> dict[str, Array]:
    """Each layer's weights and biases, in the order of the parameter vector."""
    kinds = {"weights": posterior.weights, "biases": posterior.biases}
    layers, names = range(len(posterior.weights)), list(kinds)[: 1 + posterior.design.function.bias]
    return {f"{name}_{layer}": kinds[name][layer] for layer in layers for name in names}


def _group(arrays: dict[str, Array]) -> Any:
    import xarray

    dims = {
        name: ("chain", "draw", *(f"{name}_dim_{axis}" for axis in range(a.ndim - 2))) for name, a in arrays.items()
    }
    dataset = xarray.Dataset({name: (dims[name], values) for name, values in arrays.items()})
    return dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})


def _with_coefficients(draws: Any, posterior: "Posterior") -> Any:
    """In the original units, by the names of terms and outputs."""
    by_term, names = posterior.coefficients, posterior.model.likelihood.output_names(posterior.classes)
    outputs = ("output",) * (len(names) > 1)
    return draws.assign(
        coefficients=(("chain", "draw", "term", *outputs), np.stack(list(by_term.values()), axis=2)),
        intercept=(("chain", "draw", *outputs), posterior.intercept),
    ).assign_coords({"term": list(by_term)} | dict.fromkeys(outputs, names))


def as_datatree(posterior: "Posterior", rows: Dataset | None) -> Any:
    """With rows, their targets are the variable "y", in their own units or as codes of classes."""
    import xarray

    layout, variables = posterior.layout, layer_variables(posterior)
    for name, block in layout.blocks.items():
        if (free := variable_name(layout, name)) not in variables:
            variables[free] = posterior.parameters[..., block.index]
    groups = {"posterior": _group(variables | posterior.learned), "sample_stats": _group(posterior.sample_stats)}
    if rows is not None:
        if posterior.design.is_linear:
            groups["posterior"] = _with_coefficients(groups["posterior"], posterior)
        kind = int if posterior.model.likelihood.has_classes or posterior.model.likelihood.is_discrete else float
        simulated = posterior.simulate(rows, seed=posterior.seed).astype(kind)
        groups["log_likelihood"] = _group({"y": posterior.log_likelihood(rows)})
        groups["posterior_predictive"] = _group({"y": simulated})
        groups["observed_data"] = xarray.Dataset(
            {"y": ("y_dim_0", rows.y.astype(kind))}, {"y_dim_0": np.arange(rows.n_rows)}
        )
    return xarray.DataTree.from_dict(groups)
