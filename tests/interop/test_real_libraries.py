"""Emitted settings, given to the libraries themselves. A library that is not installed is skipped."""

import json
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as lm
from sklearn.neural_network import MLPClassifier, MLPRegressor

import priorreg as pr
from priorreg.conventions import CONVENTIONS
from priorreg.conventions.convert import spell_penalty

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

N, RNG = 60, np.random.default_rng(0)
X = RNG.normal(0.3, [1, 0.5, 2], (N, 3))
SIGNAL, WEIGHTS, TRIALS = X @ [0.8, -0.7, 0.02] + 0.5, RNG.uniform(0.5, 4, N), RNG.integers(1, 9, N)
TARGETS = {
    "numbers": SIGNAL + RNG.normal(size=N),
    "two": 1 * (RNG.logistic(size=N) < SIGNAL),
    "three": np.digitize(SIGNAL + RNG.normal(size=N), [0, 1]),
    "counts": RNG.poisson(np.exp(SIGNAL)),
    "sizes": RNG.gamma(3, np.exp(SIGNAL) / 3),
}
RIDGE, LASSO, BOTH = pr.L2(6), pr.L1(7), pr.L1L2(5, 4)
BY_TERM = pr.Truncated(pr.L1L2([0, 4, 8], [0, 1, 2]), [-9, -0.1, -1], [0.5, 9, 1])
weighted = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])


def convert(name, prior, weights=None, **facts):
    facts = {key: value for key, value in facts.items() if key in (*CONVENTIONS[name].facts, "dispersion")}
    return pr.to_penalty(name, prior, n_rows=N, total_weight=None if weights is None else weights.sum(), **facts)


def assert_is_mode(conversion, y, layers, weights=None, function=pr.Network(()), atol=2e-3):  # noqa: B008
    """No slope is left at the library's weights, though a penalty a tenth stronger would leave about 0.1."""
    model = conversion.model(function)
    if model.likelihood.own_scale and model.likelihood.scale is None:
        model = replace(model, likelihood=model.likelihood.with_scale(1))
    assert_allclose(pr.from_weights(model, X, y, *layers, sample_weight=weights).subgradient, 0, atol=atol)


TIGHT = {"tol": 1e-12, "max_iter": 100_000}
SGD = {"learning_rate": "invscaling", "power_t": 0.6, "eta0": 0.05, "tol": None, "max_iter": 20_000, "random_state": 0}


@weighted
@pytest.mark.parametrize(
    ("name", "target", "prior", "estimator"),
    [
        ("Ridge", "numbers", RIDGE, lm.Ridge()),
        ("Lasso", "numbers", pr.Truncated(LASSO, 0), lm.Lasso(**TIGHT)),
        ("ElasticNet", "numbers", BOTH, lm.ElasticNet(**TIGHT)),
        ("LogisticRegression", "three", BOTH, lm.LogisticRegression(solver="saga", **TIGHT)),
        ("liblinear", "two", RIDGE, lm.LogisticRegression(solver="liblinear", **TIGHT)),
        ("SGDRegressor", "numbers", LASSO, lm.SGDRegressor(**SGD)),
        ("SGDRegressor", "numbers", RIDGE, lm.SGDRegressor(**SGD)),
        ("SGDClassifier", "two", BOTH, lm.SGDClassifier(**SGD | {"eta0": 1.0})),
        ("PoissonRegressor", "counts", RIDGE, lm.PoissonRegressor(**TIGHT)),
        ("GammaRegressor", "sizes", RIDGE, lm.GammaRegressor(**TIGHT)),
    ],
)
def test_scikit_learns_linear_models(name, target, prior, estimator, weights):
    conversion, y = convert(f"sklearn.{name}", prior, weights), TARGETS[target]
    estimator.set_params(**conversion.penalty).fit(X, y, sample_weight=weights)
    ours = pr.fit_map(conversion.model(), X, y, sample_weight=weights)
    assert_allclose(ours.weights[0].T, np.atleast_2d(estimator.coef_), atol=5e-3 if "SGD" in name else 1e-5)


@weighted
@pytest.mark.parametrize(
    ("name", "target", "estimator"),
    [
        ("MLPRegressor", "numbers", MLPRegressor()),
        ("MLPRegressor_poisson", "counts", MLPRegressor(loss="poisson")),
        ("MLPClassifier", "two", MLPClassifier()),
    ],
)
def test_scikit_learns_networks(name, target, estimator, weights):
    conversion, y = convert(f"sklearn.{name}", pr.L2(2), weights, batch_size=N), TARGETS[target]
    options = {"hidden_layer_sizes": (2,), "activation": "tanh", "solver": "lbfgs", "random_state": 0}
    estimator.set_params(**conversion.penalty, **options, **TIGHT).fit(X, y, sample_weight=weights)
    assert_is_mode(conversion, y, (estimator.coefs_, estimator.intercepts_), weights, pr.Network((2,)), atol=0.05)


@cache
def r_has(package):
    code = f"library({package})"
    return shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", code], capture_output=True).returncode


def in_r(package, code, **arrays):
    """The numbers that R code gives, with these arrays defined."""
    if not r_has(package):
        pytest.skip(f"R's {package} is not installed")
    lines = [f"{name} <- c({json.dumps(np.ravel(values).tolist())[1:-1]})" for name, values in arrays.items()]
    lines += [f"X <- matrix(X, {N}, byrow=TRUE)", f"library({package})", "set.seed(1)"]
    script = "\n".join([*lines, f"cat(format(unlist({{{code}}}), digits=15))"])
    run = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, timeout=60)
    assert not run.returncode, run.stderr
    return np.array(run.stdout.split(), float)


def glmnet(arguments, y, weights=None, rows=X):
    """Shape (output, 1 + term)."""
    given = "" if weights is None else ", weights=w"
    code = f"glmnet.control(epsnr=1e-14, mxitnr=500); b <- coef(glmnet(X, {arguments}{given}, thresh=1e-20));"
    code += "lapply(if (is.list(b)) b else list(b), as.numeric)"
    return in_r("glmnet", code, X=rows, y=y, w=1 if weights is None else weights, trials=TRIALS).reshape(-1, 4)


@pytest.mark.parametrize(("prior", "weights"), [(BOTH, None), (BY_TERM, WEIGHTS)], ids=["plain", "weighted by term"])
@pytest.mark.parametrize(
    ("name", "family", "target"),
    [
        ("gaussian", "'gaussian'", "numbers"),
        ("gaussian_object", "gaussian()", "numbers"),
        ("binomial", "'binomial'", "two"),
        ("multinomial", "'multinomial'", "two"),
        ("multinomial", "'multinomial'", "three"),
        ("poisson", "'poisson'", "counts"),
        ("negative_binomial", "MASS::negative.binomial(2.5)", "counts"),
        ("gamma", "Gamma(link='log')", "sizes"),
    ],
)
def test_glmnet(name, family, target, prior, weights):
    y = TARGETS[target]
    facts = {"feature_sds": 1, "target_sd": np.cov(y, aweights=weights, ddof=0) ** 0.5, "n_outputs": len(set(y))}
    facts |= {"dispersion": 2.5} if name == "negative_binomial" else {}
    if prior == BY_TERM and (name == "multinomial" or "(" in family):  # glmnet's solver for objects fails at limits
        prior = BY_TERM.prior if "(" in family else BOTH
    conversion = convert(f"glmnet.{name}", prior, weights, **facts)
    theirs = glmnet(f"y, {family}, standardize=FALSE, {spell_penalty(conversion, 15)}", y, weights)
    assert_is_mode(conversion, y, ([theirs[:, 1:].T], [theirs[:, 0]]), weights)


def test_glmnet_standardises_by_weighted_sds():
    sds, y = np.diag(np.cov(X.T, aweights=WEIGHTS, ddof=0)) ** 0.5, TARGETS["counts"]
    conversion = convert("glmnet.poisson", LASSO, WEIGHTS, feature_sds=sds)
    theirs = glmnet(f"y, 'poisson', {spell_penalty(conversion, 15)}", y, WEIGHTS)
    assert_is_mode(conversion, y, ([theirs[:, 1:].T], [theirs[:, 0]]), WEIGHTS)


@weighted
@pytest.mark.parametrize(
    ("name", "target", "call", "n_outputs"),
    [
        ("linout", "numbers", "y, linout=TRUE", 1),
        ("entropy", "two", "y, entropy=TRUE", 1),
        ("entropy", "two", "class.ind(y), softmax=TRUE", 2),
        ("entropy", "three", "class.ind(y), softmax=TRUE", 3),
    ],
)
def test_nnet(name, target, call, n_outputs, weights):
    conversion, y = convert(f"nnet.{name}", pr.L2(0.3), weights, n_outputs=n_outputs), TARGETS[target]
    code = f"nnet(X, {call}, weights=w, size=2, maxit=5000, reltol=1e-15, trace=FALSE, {spell_penalty(conversion, 15)})"
    found = in_r("nnet", f"{code}$wts", X=X, y=y, w=np.ones(N) if weights is None else weights)
    layers = found[:8].reshape(2, 4).T, found[8:].reshape(n_outputs, 3).T
    by_kind = [layer[1:] for layer in layers], [layer[0] for layer in layers]
    assert_is_mode(conversion, y, by_kind, weights, pr.Network((2,), "sigmoid"))


@weighted
@pytest.mark.parametrize("prior", [RIDGE, BOTH, pr.L1([2, 4, 8])])
@pytest.mark.parametrize(("name", "target"), [("OLS", "numbers"), ("GLM", "two"), ("GLM_poisson", "counts")])
def test_statsmodels(name, target, prior, weights):
    sm = pytest.importorskip("statsmodels.api")
    conversion, y, rows = convert(f"statsmodels.{name}", prior, weights), TARGETS[target], sm.add_constant(X)
    if name == "OLS":
        model = sm.OLS(y, rows) if weights is None else sm.WLS(y, rows, weights)
    else:
        model = sm.GLM(y, rows, sm.families.Binomial() if name == "GLM" else sm.families.Poisson(), var_weights=weights)
    # From a start at zero, its coordinate descent can leave a weight there for good.
    theirs = model.fit_regularized(**conversion.penalty, start_params=model.fit().params, maxiter=2000).params
    ours = pr.fit_map(conversion.model(), X, y, sample_weight=weights)
    assert_allclose([ours.intercept, *ours.coefficients.values()], theirs, atol=2e-3)


def test_statsmodels_logit():
    sm = pytest.importorskip("statsmodels.api")
    conversion, y = convert("statsmodels.Logit", pr.L1([2, 4, 8])), TARGETS["two"]
    theirs = sm.Logit(y, sm.add_constant(X)).fit_regularized(**conversion.penalty, acc=1e-12, disp=0).params
    assert_is_mode(conversion, y, ([theirs[1:]], [theirs[:1]]))


@pytest.mark.parametrize(
    ("name", "target", "loss", "n_outputs"),
    [
        ("mse", "numbers", "MSELoss", 1),
        ("summed_mse", "numbers", "MSELoss", 1),
        ("poisson", "counts", "PoissonNLLLoss", 1),
        ("cross_entropy", "two", "BCEWithLogitsLoss", 1),
        ("cross_entropy", "two", "CrossEntropyLoss", 2),
        ("cross_entropy", "three", "CrossEntropyLoss", 3),
    ],
)
def test_pytorch(name, target, loss, n_outputs):
    torch = pytest.importorskip("torch")
    conversion, y = convert(f"torch.{name}", pr.L2(2), n_outputs=n_outputs, batch_size=N), TARGETS[target]
    torch.manual_seed(0)
    first, last = torch.nn.Linear(3, 2), torch.nn.Linear(2, n_outputs)
    network = torch.nn.Sequential(first, torch.nn.Tanh(), last).double()
    summed = name == "summed_mse"
    optimiser = torch.optim.SGD(network.parameters(), 0.03 / N**summed, 0.95, **conversion.penalty)
    criterion = getattr(torch.nn, loss)(reduction="sum" if summed else "mean")
    for _ in range(3000):
        optimiser.zero_grad()
        criterion(network(torch.tensor(X)), torch.tensor(y if n_outputs > 1 else y[:, None] * 1.0)).backward()
        optimiser.step()
    layers = [[getattr(layer, part).detach().numpy().T for layer in (first, last)] for part in ("weight", "bias")]
    assert_is_mode(conversion, y, layers, function=pr.Network((2,)))


@pytest.mark.parametrize(
    ("name", "target", "loss", "activation", "n_outputs", "weights"),
    [
        ("mse", "numbers", "mse", None, 1, WEIGHTS),
        ("SGD", "numbers", "mse", None, 1, None),
        ("poisson", "counts", "poisson", "exponential", 1, None),
        ("cross_entropy", "two", "binary_crossentropy", "sigmoid", 1, None),
        ("cross_entropy", "two", "sparse_categorical_crossentropy", "softmax", 2, WEIGHTS),
    ],
)
def test_keras(name, target, loss, activation, n_outputs, weights, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")
    prior, y = RIDGE if name == "SGD" else pr.L1L2(0.5, 4), TARGETS[target]
    conversion = convert(f"keras.{name}", prior, weights, n_outputs=n_outputs, momentum=0.8)
    regulariser = None if name == "SGD" else keras.regularizers.L1L2(**conversion.penalty)
    layer = keras.layers.Dense(n_outputs, activation, kernel_initializer="zeros", kernel_regularizer=regulariser)
    network = keras.Sequential([keras.Input((3,)), layer])
    network.compile(
        keras.optimizers.SGD(
            0.02 if name != "cross_entropy" else 0.05, 0.8, **conversion.penalty if name == "SGD" else {}
        ),
        loss,
    )
    for _ in range(500):
        network.train_on_batch(X, y, weights)
    kernel, bias = layer.get_weights()
    theirs = pr.from_weights(conversion.model(), X, y, [kernel], [bias], sample_weight=weights)
    assert_allclose(
        theirs.parameters, pr.fit_map(conversion.model(), X, y, sample_weight=weights).parameters, atol=3e-3
    )


def row_of(library, likelihood, y, weights=None):
    """A default fit's row for that library, the rows that it holds for, and the fit's intercept and weights there."""
    rows = X if likelihood.exposure_column is None else np.column_stack([X, TRIALS])
    fit = pr.fit_map(pr.Model(pr.Network(()), RIDGE, likelihood=likelihood), rows, y, sample_weight=weights)
    (row,) = (row for row in pr.equivalents(fit) if row.library.startswith(library))
    assert row.exact
    scaled = (X - np.average(X, 0, weights)) / np.diag(np.cov(X.T, aweights=weights, ddof=0)) ** 0.5
    linear = X @ list(fit.coefficients.values()) + fit.intercept
    return row, scaled, np.linalg.lstsq(np.column_stack([np.ones(N), scaled]), linear)[0]


@pytest.mark.parametrize(
    ("likelihood", "target", "call", "weights"),
    [
        (pr.GaussianNoise(), "numbers", "y", WEIGHTS),
        (pr.Poisson(3), "counts", "y, offset=log(trials)", None),
        (pr.NegativeBinomial(exposure=3), "counts", "y, offset=log(trials)", None),
        (pr.Gamma(), "sizes", "y", None),
        (pr.Binomial(3), "counts", "cbind(trials - y, y)", None),
    ],
)
def test_equivalents_typed_into_glmnet(likelihood, target, call, weights):
    by_trials = call.startswith("cbind")
    y = np.minimum(TARGETS[target], TRIALS) if by_trials else TARGETS[target]
    row, scaled, expected = row_of("glmnet", likelihood, y, weights)
    setting = row.setting.replace(",", "/mean(trials),", 1) if by_trials else row.setting  # as its note says
    theirs = glmnet(f"{call}{row.library.removeprefix('glmnet')}, {setting}", y, weights, scaled)
    assert_allclose(theirs[0], expected, atol=2e-4)


def test_equivalents_typed_into_poisson_regressor():
    row, scaled, expected = row_of("scikit-learn", pr.Poisson(3), TARGETS["counts"])
    assert "sample_weight=exposure" in row.note and "divide alpha by their mean weight" in row.note
    theirs = lm.PoissonRegressor(alpha=float(row.setting.removeprefix("alpha=")) / TRIALS.mean(), **TIGHT)
    theirs.fit(scaled, TARGETS["counts"] / TRIALS, sample_weight=TRIALS)
    assert_allclose([theirs.intercept_, *theirs.coef_], expected, atol=2e-4)


def test_equivalents_for_two_logits_double_the_last_layers_decay():
    model = pr.Model(pr.Network((2,)), pr.L2(3), intercept_prior=pr.L2(3), likelihood=pr.Categorical())
    fit = pr.from_weights(model, X, TARGETS["two"], [np.ones((3, 2)), [1, 1]], [[0, 0], [0]])
    rows = [(row.terms, row.setting) for row in pr.equivalents(fit) if row.library.startswith("PyTorch")]
    assert dict(rows) == {
        "all parameters": "weight_decay=0.05",
        "layer 1 weights": "weight_decay=0.05",
        "layer 1 biases": "weight_decay=0.05",
        "layer 2 weights": "weight_decay=0.1",
        "intercept": "weight_decay=0.1",
    }
