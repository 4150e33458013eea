"""Each case runs on a recording of PyTorch, and on PyTorch itself where that is installed."""

import json

import numpy as np
import pytest
from interop.torch_cases import DECAY, RECORDED, REFUSED, TARGETS, TRAINED, X, module_of, stack, train
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import priorreg as pr
from priorreg.interop.torch_trace import Call, Trace


def recorded(name):
    rows, calls, outputs, *rest = json.loads(RECORDED.read_text())[name]
    return Trace(
        np.array(rows), [Call(name, *map(np.array, parts)) for name, *parts in calls], np.array(outputs), *rest
    )


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["recorded", "real"])
def module(request, monkeypatch):
    if request.param == "real":
        pytest.importorskip("torch")
        return module_of
    monkeypatch.setattr("priorreg.interop.torch.trace_module", lambda name, rows: recorded(name))
    return str


@pytest.mark.parametrize("name", TRAINED)
def test_a_trained_module_is_a_mode_at_its_own_decay_alone(module, name):
    (target, loss, n_outputs, activation), outputs, trained = TRAINED[name], recorded(name).outputs, module(name)
    fit = pr.from_torch(trained, X, TARGETS[target], weight_decay=DECAY, loss=loss)
    assert fit.converged and fit.model.function == pr.Network((2,), activation.lower())
    if target != "numbers":
        outputs = softmax(outputs, axis=1) if n_outputs > 1 else expit(outputs * [-1, 1])
    assert_allclose(fit.predict(X), outputs.squeeze(), atol=1e-3)
    wrong = pr.from_torch(trained, X, TARGETS[target], weight_decay=1.5 * DECAY, loss=loss)
    assert not wrong.converged and "row weights" in wrong.notes[-1]


@pytest.mark.parametrize("name", REFUSED)
def test_modules_with_no_exact_prior_are_refused(module, name):
    with pytest.raises(pr.InputError, match=REFUSED[name][1]):
        pr.from_torch(module(name), X, TARGETS["numbers"], weight_decay=DECAY)


def test_mistakes_are_named(module):
    trained = module("three logits")
    for target, options, message in [
        ("three", {"optimizer": "AdamW"}, "AdamW has no exact prior"),
        ("three", {"weight_decay": None}, "either weight_decay"),
        ("three", {"weight_decay": -1}, "weight_decay is -1"),
        ("three", {"loss": "mse"}, "3 outputs"),
        ("three", {"loss": "NLLLoss"}, "needs log_softmax"),
        ("three", {"loss": "hinge"}, "loss is 'hinge'"),
        ("two", {}, "y has 2 classes"),
    ]:
        with pytest.raises(pr.InputError, match=message):
            pr.from_torch(trained, X, TARGETS[target], **{"weight_decay": DECAY, "loss": "cross_entropy"} | options)


def test_the_fit_is_compared_and_saved(module, tmp_path):
    y = TARGETS["two"]
    fit = pr.from_torch(module("two logits"), X, y, weight_decay=DECAY, loss="cross_entropy")
    result = pr.compare(fit, X, y, test=(X + 0.1, y), chains=2, draws=50, tune=50, seed=0, n_jobs=1)
    pr.save(result, tmp_path / "result.nc")
    assert_allclose(pr.load(tmp_path / "result.nc").map_fit.predict(X), fit.predict(X))


def test_a_module_with_its_own_forward_is_read_and_left_as_it_was(torch):
    class Own(torch.nn.Module):
        def __init__(self, rate=0.0, skip=0.0):
            super().__init__()
            self.last, self.first, self.rate, self.skip = torch.nn.Linear(2, 1), torch.nn.Linear(2, 2), rate, skip

        def forward(self, rows):
            hidden = torch.nn.functional.dropout(self.first(rows).relu_(), self.rate, self.training)
            return self.last(hidden + self.skip * rows).squeeze(-1)

    torch.manual_seed(1)
    own, rows, y = Own(), torch.tensor(X).float(), torch.tensor(TARGETS["numbers"])[:, None]
    fit = pr.from_torch(own, rows, y, weight_decay=DECAY)
    assert own.training and fit.model.function.activation == "relu"
    assert_allclose(fit.predict(X), own(rows).detach(), atol=1e-6)
    for other, message in [
        (Own(rate=0.2), "dropout"),
        (Own(skip=1.0), "between its layers"),
        ("net", "give a trained"),
    ]:
        with pytest.raises(pr.InputError, match=message):
            pr.from_torch(other, X, y, weight_decay=DECAY)
    with pytest.raises(pr.InputError, match="cannot run on X"):
        pr.from_torch(own, X[:, :1], y, weight_decay=DECAY)


def test_each_groups_decay_is_read_from_the_optimizer(torch):
    network, y = stack("Tanh"), TARGETS["numbers"]
    groups = [{"params": network[0].weight, "weight_decay": 0.1}, {"params": network[2].weight, "weight_decay": 0.02}]
    optimizer = torch.optim.SGD([*groups, {"params": [network[0].bias, network[2].bias]}], 0.02, 0.95)
    fit = pr.from_torch(train(network, y, torch.nn.MSELoss(), optimizer, 4000), X, y, optimizer=optimizer)
    assert fit.converged and fit.given_model.prior == (pr.L2(0.8), pr.L2(0.16))
    for refused, message in [
        (torch.optim.AdamW(network.parameters()), "AdamW has no exact prior"),
        (torch.optim.Adam(network.parameters(), weight_decay=0.1, decoupled_weight_decay=True), "no exact prior"),
        (torch.optim.Adam(network[0].parameters()), "does not hold"),
    ]:
        with pytest.raises(pr.InputError, match=message):
            pr.from_torch(network, X, y, optimizer=refused)


@pytest.mark.parametrize("case", ["class weights", "positive weight", "sum", "log_softmax", "sigmoid", "poisson"])
def test_pytorchs_own_losses_are_read(torch, case):
    nn, network = torch.nn, stack("Tanh", 3 if case in ("class weights", "log_softmax") else 1)
    target, loss, head = {
        "class weights": ("three", nn.CrossEntropyLoss(torch.tensor([1.0, 5, 2])), nn.Identity()),
        "positive weight": ("two", nn.BCEWithLogitsLoss(pos_weight=torch.tensor([3.0])), nn.Identity()),
        "sum": ("two", nn.BCEWithLogitsLoss(reduction="sum"), nn.Identity()),
        "log_softmax": ("three", nn.functional.nll_loss, nn.LogSoftmax(1)),
        "sigmoid": ("two", nn.BCELoss(), nn.Sigmoid()),
        "poisson": ("three", nn.PoissonNLLLoss(), nn.Identity()),
    }[case]
    y, network = TARGETS[target], network.append(head)
    assert pr.from_torch(train(network, y, loss), X, y, weight_decay=DECAY, loss=loss, batch_size=16).converged
