"""Networks trained by PyTorch. Run this file where PyTorch is installed to record them again."""

import json
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parents[1] / "fixtures" / "torch_traces.json"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(16, 2)).round(2)
SIGNAL = 2 * np.tanh(X[:, 0] * 2) + X[:, 1] + RNG.normal(0, 0.3, 16)
TARGETS = {"numbers": SIGNAL, "two": 1 * (SIGNAL > 0.5), "three": np.digitize(SIGNAL, [-1, 1])}
DECAY = 0.03
#: The target, the loss, the number of outputs and the activation.
TRAINED = {
    "regression": ("numbers", "MSELoss", 1, "Tanh"),
    "one logit": ("two", "BCEWithLogitsLoss", 1, "SiLU"),
    "two logits": ("two", "CrossEntropyLoss", 2, "Tanh"),
    "three logits": ("three", "CrossEntropyLoss", 3, "Tanh"),
}
#: The layer that spoils a module, and what the error says.
REFUSED = {
    "Dropout": ((0.5,), "dropout has no exact prior"),
    "BatchNorm1d": ((2,), "batch norm has no exact prior"),
    "LayerNorm": ((2,), "belong to no Linear layer"),
    "GELU": ((), "between its layers '0' and '2'"),
}


def stack(middle, n_outputs=1, *arguments):
    import torch

    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(2, 2), getattr(torch.nn, middle)(*arguments), torch.nn.Linear(2, n_outputs)
    )


def train(module, y, criterion, optimizer=None, steps=1500):
    import torch

    optimizer = optimizer or torch.optim.SGD(module.parameters(), 0.05, 0.95, weight_decay=DECAY)
    rows = torch.tensor(X, dtype=torch.float32)
    for _ in range(steps):
        optimizer.zero_grad()
        outputs = module(rows)
        target = torch.tensor(y) if outputs.numel() > len(y) else torch.tensor(y).float().view(outputs.shape)
        criterion(outputs, target).backward()
        optimizer.step()
    return module


def module_of(name):
    import torch

    if name in REFUSED:
        return stack(name, 1, *REFUSED[name][0])
    target, loss, n_outputs, activation = TRAINED[name]
    return train(stack(activation, n_outputs), TARGETS[target], getattr(torch.nn, loss)())


if __name__ == "__main__":
    from priorreg.interop.torch_trace import trace_module

    traces = {name: trace_module(module_of(name), X) for name in (*TRAINED, *REFUSED)}
    RECORDED.write_text(json.dumps(traces, default=lambda values: values.round(7).tolist()) + "\n")
