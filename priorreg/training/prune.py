"""`prune`: a fit without its dead nodes."""

import dataclasses
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.functions import dense_part, forward
from priorreg.functions.activations import ACTIVATIONS
from priorreg.model.model import Model
from priorreg.model.problem import Problem, bind
from priorreg.priors import Prior
from priorreg.results.map_fit import MapFit
from priorreg.training.assess import check_same_rows, record_given

#: Pruning moves no output by more than this share of the target's sd, or this much in a logit.
MOST_CHANGE = 1e-3
#: A long table is checked on about this many rows, and on those where a feature is at its extremes.
CHECKED_ROWS = 2000


def _checked_inputs(X: Array) -> Array:
    spaced = np.arange(0, len(X), -(-len(X) // CHECKED_ROWS))
    return X[np.unique(np.concatenate([spaced, dense_part(X).argmin(axis=0), dense_part(X).argmax(axis=0)]))]


def _drop_dead_nodes(fit: MapFit, inputs: Array, tolerance: float) -> tuple[MapFit, list[Array]]:
    """The fit with its removable nodes set to zero, and which nodes of each hidden layer remain."""
    function = fit.design.function
    fit, before = dataclasses.replace(fit, parameters=fit.parameters.copy()), fit.design.outputs(fit.parameters, inputs)
    weights, biases = fit.weights, fit.biases
    kept = [np.ones(width, bool) for width in function.hidden]

    def remove(layer: int, nodes: Array) -> bool:
        """A node's average output moves into the next biases. Small weights can still matter, so check."""
        saved = fit.parameters.copy()
        if function.bias:
            sums = forward(function.activation, weights[: layer + 1], biases[: layer + 1], inputs)[:, nodes]
            biases[layer + 1] += (
                ACTIVATIONS[function.activation].apply(sums, np).mean(axis=0) @ weights[layer + 1][nodes]
            )
        weights[layer][:, nodes] = biases[layer][nodes] = weights[layer + 1][nodes] = 0
        if np.abs(fit.design.outputs(fit.parameters, inputs) - before).max() > tolerance:
            fit.parameters[:] = saved
            return False
        kept[layer][nodes] = False
        return True

    removed = True
    while removed:  # a node dies in turn once everything that it reads or feeds has gone
        removed = False
        for layer in range(len(kept)):
            dead = np.flatnonzero(kept[layer] & ~fit.live[layer])
            if dead.size:
                removed |= remove(layer, dead) or sum(remove(layer, node) for node in dead[:, None]) > 0
    for nodes in kept:
        nodes[0] |= not nodes.any()  # a layer cannot be empty
        if fit.model.monotone and function.activation == "relu":  # a node's direction is the parity of its place
            places = np.flatnonzero(nodes)
            nodes[places[np.diff(places, prepend=-1) % 2 == 0] - 1] = True
    return fit, kept


def _cut_prior(prior: Any, shape: tuple[int, ...], index: Any) -> Prior:
    """The prior with any per-term arrays cut down to the remaining terms."""
    if not prior.closed_form:
        return prior
    prior, changes = prior.fitted_to(shape), {}
    if prior.groups_inputs:
        return prior.for_smaller_groups(np.empty(shape)[index].shape[1] / shape[1])
    for field in dataclasses.fields(prior):
        value = getattr(prior, field.name)
        if isinstance(value, Prior):
            changes[field.name] = _cut_prior(value, shape, index)
        elif isinstance(value, tuple):
            changes[field.name] = np.broadcast_to(value, shape)[index]
    return dataclasses.replace(prior, **changes)


def _smaller_model(fit: MapFit, masks: list[Array]) -> Model:
    model, sizes, layers = fit.model, fit.design.sizes, range(len(masks) - 1)
    weights = [_cut_prior(model.weight_prior_of(k), sizes[k : k + 2], np.ix_(*masks[k : k + 2])) for k in layers]
    changes: dict[str, Any] = {"prior": weights[0] if len(set(weights)) == 1 else weights, "bias_prior": None}
    if own := [block for block in fit.layout.blocks.values() if block.column is not None]:
        cut = (_cut_prior(block.prior, block.index.shape, np.s_[:, masks[1]]) for block in own)
        changes["prior"] = [{**dict(zip(model.column_priors, cut, strict=True)), ...: weights[0]}, *weights[1:]]
    if model.function.bias:
        biases = [_cut_prior(model.bias_prior_of(k), (sizes[k + 1],), masks[k + 1]) for k in layers[:-1]]
        changes["bias_prior"] = None if biases == weights[:-1] else biases
    hidden = tuple(int(mask.sum()) for mask in masks[1:-1])
    return dataclasses.replace(model, function=dataclasses.replace(model.function, hidden=hidden), **changes)  # type: ignore[type-var]


def prune(fit: MapFit, X: Any, y: Any = None, *, sample_weight: Any = None, drop_missing: bool = False) -> MapFit:
    """The same predictions from a network without the fit's dead nodes. X and y are the rows that it was fitted to.

    The result's model has the smaller layers, and the fit's priors with every learned value written out.
    A node that is dead by the size of its weights stays if the predictions would move without it.
    """
    if not isinstance(fit, MapFit):
        raise InputError(f"fit is {fit!r}; give a MapFit. A posterior has no dead nodes.")
    problem = bind(fit.model, X, y, drop_missing, sample_weight)
    check_same_rows(problem, fit)
    tolerance = MOST_CHANGE * problem.spread
    zeroed, kept = _drop_dead_nodes(fit, _checked_inputs(problem.X), tolerance)
    if all(nodes.all() for nodes in kept):
        return fit
    masks = [np.ones(fit.design.sizes[0], bool), *kept, np.ones(fit.design.sizes[-1], bool)]
    weights = [layer[np.ix_(*masks[k : k + 2])] for k, layer in enumerate(zeroed.weights)]
    biases = [layer[mask] for layer, mask in zip(zeroed.biases, masks[1:], strict=True)]
    smaller = Problem(_smaller_model(fit, masks), problem.data)
    note = f"Pruned from layers of {fit.design.sizes} to {smaller.design.sizes}."
    return record_given(smaller, smaller.design.pack(weights, biases), (*fit.notes, note))
