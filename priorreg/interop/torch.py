"""`from_torch`: a trained PyTorch module's own weights, with the model that they are the mode of."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import bad_value, count
from priorreg.conventions import NO_PRIOR, Conversion, to_prior
from priorreg.conventions.table import CONVENTIONS
from priorreg.data import Dataset, as_dataset
from priorreg.data.names import listing
from priorreg.errors import InputError
from priorreg.functions import Indicators, Network
from priorreg.functions.activations import ACTIVATIONS
from priorreg.interop.adopt import adopt
from priorreg.interop.torch_trace import Trace, decays_of, trace_module
from priorreg.likelihoods.categorical import log_probabilities
from priorreg.model.problem import Problem
from priorreg.results.map_fit import MapFit

#: The rows on which the forward pass is checked against the module's.
CHECKED_ROWS = 200

#: What a module may do to its last layer's outputs.
HEADS: dict[str, Callable[[Array], Array]] = {
    "nothing": lambda z: z,
    "sigmoid": lambda z: ACTIVATIONS["sigmoid"].apply(z, np),
    "log_softmax": log_probabilities,
    "softmax": lambda z: np.exp(log_probabilities(z)),
    "exp": lambda z: np.exp(z.clip(max=700)),
}
#: A convention and the heads that suit it, for each loss by priorreg's name, its class's and its function's.
LOSSES = {
    name: meaning
    for names, meaning in {
        "mse summed_mse MSELoss mse_loss": ("mse", "nothing"),
        "cross_entropy": ("cross_entropy", "nothing sigmoid log_softmax softmax"),
        "CrossEntropyLoss": ("cross_entropy", "nothing log_softmax"),
        "NLLLoss nll_loss": ("cross_entropy", "log_softmax"),
        "BCELoss binary_cross_entropy": ("cross_entropy", "sigmoid"),
        "bce BCEWithLogitsLoss binary_cross_entropy_with_logits": ("cross_entropy", "nothing"),
        "poisson PoissonNLLLoss poisson_nll_loss": ("poisson", "nothing exp"),
    }.items()
    for name in names.split()
}


class Loss(NamedTuple):
    """`class_weights` multiply each row's loss; if they are `normalised`, a mean divides by their sum."""

    name: str
    convention: str
    heads: list[str]
    summed: bool
    class_weights: Array | None
    normalised: bool


def _read_loss(loss: Any) -> Loss:
    name = loss.removeprefix("torch.") if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    if name not in LOSSES:
        raise bad_value("loss", loss, "'mse', 'cross_entropy', 'poisson', or PyTorch's own loss of one of those kinds")
    if getattr(loss, "label_smoothing", 0):
        raise InputError("A loss with label_smoothing has no exact prior: it is not the likelihood of the labels.")
    convention, heads = LOSSES[name]
    if name == "cross_entropy" and callable(loss):
        heads = LOSSES["CrossEntropyLoss"][1]
    normalised, weights = name in ("CrossEntropyLoss", "NLLLoss"), getattr(loss, "weight", None)
    if weights is not None and not normalised:
        raise InputError(f"This {name} has a weight for each row; give those as sample_weight, and a loss without.")
    weights = None if weights is None else np.array(weights.tolist())
    if (positive := getattr(loss, "pos_weight", None)) is not None:
        weights = np.append(1.0, positive.tolist())
    summed = name == "summed_mse" or getattr(loss, "reduction", "mean") == "sum"
    return Loss(name, f"torch.{convention}", heads.split(), summed, weights, normalised)


def _same(ours: Array, theirs: Array) -> bool:
    """To single precision, in any shape that has the rows first."""
    if ours.size != theirs.size:
        return False
    return np.allclose(ours, theirs.reshape(ours.shape), rtol=1e-4, atol=1e-5 * np.abs(theirs).max() + 1e-7)


def _check_parts(trace: Trace) -> None:
    """Refuse a module that is not one fixed function of each row, with every weight trained."""
    if any("BatchNorm" in kind for kind in trace.kinds):
        raise InputError(
            "A module with batch norm has no exact prior: each row's loss depends on the rest of its batch, and the "
            "weights before it can shrink at no cost, so the penalty has no mode. Train it without."
        )
    if trace.is_random:
        raise InputError(f"A module with dropout has no exact prior: {NO_PRIOR['dropout']}. Train it without.")
    if trace.others:
        raise InputError(f"The module's {listing(trace.others)} belong to no Linear layer; only those are read.")
    if trace.frozen:
        raise InputError(f"The module's {listing(trace.frozen)} are frozen; give the trained layers and their inputs.")
    if repeated := [name for name, n_calls in Counter(call.name for call in trace.calls).items() if n_calls > 1]:
        raise InputError(f"The module uses its layer {listing(repeated)} more than once; weights cannot be shared.")
    if len({call.bias is None for call in trace.calls}) > 1:
        raise InputError("Only some of the module's layers have a bias; give every layer one, or none.")
    if not trace.calls or not _same(trace.rows, trace.calls[0].inputs):
        raise InputError("The module changes X before its first Linear layer; give the layers and the changed X.")


def _activation(trace: Trace) -> str:
    """The one that turns each layer's outputs into the next one's inputs, however the module spells it."""
    names = list(ACTIVATIONS)[::-1]
    for before, after in pairwise(trace.calls):
        names = [name for name in names if _same(ACTIVATIONS[name].apply(before.outputs, np), after.inputs)]
        if not names:
            raise InputError(
                f"What the module does between its layers {before.name!r} and {after.name!r} is not supported: every "
                f"hidden layer must feed the next alone, through the same one of {listing(list(ACTIVATIONS))}."
            )
    return "relu" if len(names) > 1 and "relu" in names and len(trace.calls) > 1 else names[0]


def _check_outputs(trace: Trace, loss: Loss, data: Dataset) -> None:
    outputs = trace.calls[-1].outputs.reshape(len(trace.rows), -1)
    n_outputs, n_classes = outputs.shape[1], 0 if data.classes is None else len(data.classes)
    if not n_classes and n_outputs > 1:
        raise InputError(f"The module has {n_outputs} outputs, and only one target is read; for classes, give `loss`.")
    if n_classes and max(n_outputs, 2) != n_classes:
        raise InputError(f"The module has {n_outputs} output(s), and y has {n_classes} classes.")
    if not any(_same(HEADS[head](outputs), trace.outputs) for head in loss.heads):
        raise InputError(
            f"What the module does after its last Linear layer does not suit the loss {loss.name}, which needs "
            f"{' or '.join(loss.heads)} there."
        )


def _decays(module: Any, trace: Trace, weight_decay: Any, optimizer: Any) -> list[list[float]]:
    """For each layer, the decay of its weights and of its biases."""
    if "AdamW" in (optimizer, getattr(optimizer, "__name__", None)):
        raise InputError(f"AdamW has no exact prior: {NO_PRIOR['torch.AdamW']}.")
    if hasattr(optimizer, "param_groups") == (weight_decay is not None):
        raise InputError("Give either weight_decay, which then covers every parameter, or the optimizer itself.")
    if weight_decay is not None:
        return [[weight_decay] * 2 for _ in trace.calls]
    found, parts = decays_of(optimizer, module), ("weight", "weight" if trace.calls[0].bias is None else "bias")
    try:
        return [[found[f"{call.name}.{part}".lstrip(".")] for part in parts] for call in trace.calls]
    except KeyError as error:
        raise InputError(f"The optimizer does not hold the module's {error}; give the one that trained it.") from None


def _one_or_each(priors: list[Any]) -> Any:
    return priors if len(set(priors)) > 1 else next(iter(priors), None)


def from_torch(
    module: Any,
    X: Any,
    y: Any,
    *,
    weight_decay: float | None = None,
    loss: Any = "mse",
    optimizer: Any = None,
    batch_size: int | None = None,
    noise_sd: float | None = None,
    drop_missing: bool = False,
    sample_weight: Any = None,
) -> MapFit:
    """A `MapFit` that holds a trained module's own weights. Its `.converged` says whether they are a mode.

    Args:
        module: `Linear` layers with one kind of activation between them, as a `Sequential` or any other module.
        X, y: The rows that it was trained on, as they were given to it. Its outputs are the classes in sorted order.
        weight_decay: That of SGD or Adam, on every parameter.
        loss: "mse", "cross_entropy" or "poisson" for a mean over the batch, or PyTorch's own loss object.
        optimizer: In place of `weight_decay`: each parameter's decay is read from it.
        batch_size: Needed if the loss is a sum over the batch.
        noise_sd: For squared error, in the target's units. Left out, it is learned with the prior tied to it.
        sample_weight: What each row's loss was multiplied by, before the mean over the batch's rows.
    """
    loss = _read_loss(loss)
    classes = CONVENTIONS[loss.convention].likelihood.has_classes
    X, y, sample_weight = (
        part.detach().cpu().numpy() if hasattr(part, "detach") else part for part in (X, y, sample_weight)
    )
    data = as_dataset(X, y, classes=classes, drop_missing=drop_missing, sample_weight=sample_weight)
    trace = trace_module(module, Indicators(data.columns.levels).transform(data.X[:: -(-data.n_rows // CHECKED_ROWS)]))
    _check_parts(trace)
    _check_outputs(trace, loss, data)
    weights, biases = [call.weight for call in trace.calls], [call.bias for call in trace.calls]
    function = Network(tuple(layer.shape[1] for layer in weights[:-1]), _activation(trace), biases[0] is not None)

    n_rows = data.n_rows + (0 if sample_weight is None else int((np.asarray(sample_weight) == 0).sum()))
    divisor: float = n_rows  # of the summed loss
    if loss.class_weights is not None:
        by_class = loss.class_weights[data.y.astype(int)]
        data = replace(data, weights=by_class * (1.0 if data.weights is None else data.weights))
        divisor = by_class.sum() if loss.normalised else n_rows
    if loss.summed:
        divisor = math.ceil(n_rows / count("batch_size", batch_size))

    def convert(decay: float) -> Conversion:
        facts = {"n_rows": n_rows, "noise_sd": noise_sd, "n_outputs": weights[-1].shape[1] if classes else None}
        return to_prior(loss.convention, weight_decay=decay * (divisor / n_rows), **facts)

    decays = _decays(module, trace, weight_decay, optimizer)
    *hidden, (last, intercept) = ([convert(decay) for decay in pair] for pair in decays)
    model = replace(
        last.model(function),
        prior=_one_or_each([*(pair[0].hidden_prior for pair in hidden), last.prior]),
        bias_prior=_one_or_each([pair[1].bias_prior for pair in hidden]),
        intercept_prior=intercept.intercept_prior,
    )
    spelled = " and ".join(f"{decay:.4g}" for decay in np.unique(decays))
    note = f"The model is that of a PyTorch module with the loss {loss.name} and weight_decay={spelled}."
    problem = Problem(model, data)
    fit = adopt(problem, weights, biases if function.bias else None, (note,))  # type: ignore[arg-type]
    theirs = trace.calls[-1].outputs.reshape(len(trace.rows), -1)
    ours = fit.design.outputs(problem.design.pack(weights, biases), trace.rows)
    if not np.allclose(ours, np.diff(theirs) if theirs.shape[1] == 2 else theirs, atol=1e-3 * np.abs(theirs).max()):
        raise InputError("The module computes something else than its weights imply, so its model is unknown.")
    return fit
