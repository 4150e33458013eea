"""Watching a PyTorch module run, and writing down in plain arrays what it did. Only this file imports PyTorch."""

import copy
from typing import Any, NamedTuple

from priorreg.arrays import Array
from priorreg.conventions import NO_PRIOR
from priorreg.errors import InputError


class Call(NamedTuple):
    """One use of a `Linear` layer. Its weight has shape (in, out), and the rest are as the module had them."""

    name: str
    weight: Array
    bias: Array | None
    inputs: Array
    outputs: Array


class Trace(NamedTuple):
    """A forward pass on `rows`.

    Attributes:
        kinds: The classes of the module's parts, with their bases.
        others: The names of parameters that belong to no `Linear` layer.
        frozen: The names of parameters that take no gradient.
        is_random: Whether a pass in training mode gives something else.
    """

    rows: Array
    calls: list[Call]
    outputs: Array
    kinds: list[str]
    others: list[str]
    frozen: list[str]
    is_random: bool


def _array(tensor: Any) -> Array:
    return tensor.detach().double().numpy().copy()  # a copy, since activations may work in place


def trace_module(module: Any, rows: Array) -> Trace:
    """Runs a copy, so that the module keeps its mode, device and hooks, and PyTorch its random state."""
    if not hasattr(module, "named_modules") or isinstance(module, type):
        raise InputError(f"module is {module!r:.60}; give a trained torch.nn.Module.")
    import torch

    module, calls = copy.deepcopy(module).cpu().eval(), []
    layers = {layer: name for name, layer in module.named_modules() if isinstance(layer, torch.nn.Linear)}
    if not layers:
        raise InputError(f"This {type(module).__name__} has no Linear layer; give a stack of those and activations.")

    def record(layer: Any, inputs: Any, outputs: Any) -> None:
        bias = None if layer.bias is None else _array(layer.bias)
        calls.append(Call(layers[layer], _array(layer.weight).T, bias, _array(inputs[0]), _array(outputs)))

    def run() -> Array:
        outputs = module(torch.tensor(rows, dtype=next(iter(layers)).weight.dtype))
        if not isinstance(outputs, torch.Tensor):
            raise InputError(f"The module returns a {type(outputs).__name__}; give one that returns one tensor.")
        return _array(outputs)

    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        hooks = [layer.register_forward_hook(record) for layer in layers]
        try:
            outputs = run()
        except RuntimeError as error:
            raise InputError(f"The module cannot run on X, which has {rows.shape[1]} feature(s): {error}") from None
        for hook in hooks:
            hook.remove()
        module.train()
        is_random = bool((run() != outputs).any())
    own = {id(getattr(layer, part)) for layer in layers for part in ("weight", "bias")}
    return Trace(
        rows,
        calls,
        outputs,
        sorted({kind.__name__ for part in module.modules() for kind in type(part).__mro__}),
        [name for name, values in module.named_parameters() if id(values) not in own],
        [name for name, values in module.named_parameters() if not values.requires_grad],
        is_random,
    )


def decays_of(optimizer: Any, module: Any) -> dict[str, float]:
    """Each parameter's weight decay by name, for those that the optimiser holds."""
    decays: dict[int, float] = {}
    for group in optimizer.param_groups:
        kind = type(optimizer).__name__
        if group.get("weight_decay") and (
            kind in ("AdamW", "Adafactor", "Muon") or group.get("decoupled_weight_decay")
        ):
            raise InputError(f"This {kind} has no exact prior: {NO_PRIOR['torch.AdamW']}.")
        decays |= {id(values): float(group.get("weight_decay", 0.0)) for values in group["params"]}
    return {name: decays[id(values)] for name, values in module.named_parameters() if id(values) in decays}
