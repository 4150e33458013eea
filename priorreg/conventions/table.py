"""What each library minimises. Both directions of conversion read this one table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from priorreg.conventions.knobs import Factored, Inverted, Knobs, Mixed, Pair, Single
from priorreg.conventions.setting import Setting
from priorreg.data.names import suggest
from priorreg.errors import InputError


@dataclass(frozen=True)
class Convention:
    """The library minimises loss / divisor + l1·Σ|w| + l2·Σw², where `knobs` give l1 and l2.

    Attributes:
        objective: The same in the library's own words. RSS and NLL are sums; θ is weights and biases.
        classes: Whether the loss is the negative log-likelihood of classes, and not the sum of squares.
        facts: What it reads from the setting, besides the row count and the noise sd.
        biases: Whether the penalty falls on biases and the intercept too.
        term_factors: What each term's l1 and l2 are multiplied by.
        per_term: Whether the strength may be a list, with the constant's first.
    """

    objective: str
    knobs: Knobs
    divisor: Callable[[Setting], Any]
    classes: bool = False
    facts: tuple[str, ...] = ()
    biases: bool = False
    term_factors: Callable[[Setting], tuple[Any, Any]] = lambda _: (1.0, 1.0)
    per_term: bool = False
    note: str = ""


def _summed(setting: Setting) -> float:
    return 1.0


def _mean(setting: Setting) -> float:
    return setting["n_rows"] * setting.get("n_outputs", 1)


def _half_mean(setting: Setting) -> float:
    return 2 * setting["n_rows"]


def _per_batch(setting: Setting) -> float:
    """The rows over the harmonic mean of the batch sizes, since each batch divides the penalty by its own size."""
    n_batches, size, last = setting.batches(default=200)
    return setting["n_rows"] * ((n_batches - 1) / size + 1 / last) / n_batches


def _standardised(setting: Setting) -> tuple[Any, Any]:
    return setting["feature_sds"], setting["feature_sds"] ** 2


_ELASTIC = "alpha·(r·Σ|w| + (1 - r)·Σw²/2)"
_GLMNET = "lambda·Σ(alpha·d·|w| + (1 - alpha)·d²·w²/2"
_BOUNDS = ("lower", "upper")
_DECAY = Single("weight_decay", l2=0.5)
_SKLEARN_SGD = "This is penalty='elasticnet'; penalty='l2' is l1_ratio=0, and penalty='l1' is l1_ratio=1."
_SKLEARN_MLP = "B is batch_size: by default at most 200, and every row for solver='lbfgs'."
_KERAS = "Only the tensors that are given a regulariser are penalised; kernel_regularizer leaves biases free."

_logistic = Convention(
    "C·NLL + r·Σ|w| + (1 - r)·Σw²/2",
    Inverted("alpha", "l1_ratio", 0.0),
    _summed,
    classes=True,
    note="From scikit-learn 1.10 the strength is named alpha, and is 1/C.",
)
_glmnet = Convention(
    f"RSS/2n + {_GLMNET})",
    Factored("lambda", "alpha", 1.0),
    _half_mean,
    facts=("feature_sds", *_BOUNDS),
    term_factors=_standardised,
)
_statsmodels = Convention(
    f"RSS/2n + {_ELASTIC.replace('w', 'θ')}", Mixed("alpha", "L1_wt", 1.0), _half_mean, biases=True, per_term=True
)

CONVENTIONS = {
    "sklearn.Ridge": Convention("RSS + alpha·Σw²", Single("alpha", l2=1.0), _summed, facts=_BOUNDS),
    "sklearn.Lasso": Convention("RSS/2n + alpha·Σ|w|", Single("alpha", l1=1.0), _half_mean, facts=_BOUNDS),
    "sklearn.ElasticNet": Convention(
        f"RSS/2n + {_ELASTIC}", Mixed("alpha", "l1_ratio", 0.5), _half_mean, facts=_BOUNDS
    ),
    "sklearn.LogisticRegression": _logistic,
    "sklearn.liblinear": replace(
        _logistic, objective="C·NLL + r·Σ|θ| + (1 - r)·Σθ²/2", facts=("intercept_scaling",), biases=True
    ),
    "sklearn.SGDRegressor": Convention(
        f"RSS/2n + {_ELASTIC}", Mixed("alpha", "l1_ratio", 0.0), _half_mean, note=_SKLEARN_SGD
    ),
    "sklearn.SGDClassifier": Convention(
        f"NLL/n + {_ELASTIC}", Mixed("alpha", "l1_ratio", 0.0), _mean, classes=True, note=_SKLEARN_SGD
    ),
    "sklearn.MLPRegressor": Convention(
        "RSS/2n + alpha·Σw²/2B",
        Single("alpha", l2=0.5),
        lambda setting: 2 * _per_batch(setting),
        facts=("batch_size",),
        note=_SKLEARN_MLP,
    ),
    "sklearn.MLPClassifier": Convention(
        "NLL/n + alpha·Σw²/2B",
        Single("alpha", l2=0.5),
        _per_batch,
        classes=True,
        facts=("batch_size",),
        note=_SKLEARN_MLP,
    ),
    "glmnet.gaussian": replace(
        _glmnet,
        objective=f"RSS/2n + {_GLMNET}s)",
        facts=("target_sd", *_glmnet.facts),
        term_factors=lambda setting: (setting["feature_sds"], setting["feature_sds"] ** 2 / setting["target_sd"]),
        note='This is family="gaussian". The family object gaussian() does not divide by the target\'s sd.',
    ),
    "glmnet.gaussian_object": replace(_glmnet, note='This is family=gaussian(), and not family="gaussian".'),
    "glmnet.binomial": replace(_glmnet, objective=f"NLL/n + {_GLMNET})", divisor=_mean, classes=True),
    "torch.mse": Convention("RSS/nK + weight_decay·Σθ²/2", _DECAY, _mean, facts=("n_outputs",), biases=True),
    "torch.summed_mse": Convention(
        "RSS·B/n + weight_decay·Σθ²/2",
        _DECAY,
        lambda setting: setting.batches()[0],
        facts=("batch_size",),
        biases=True,
    ),
    "torch.cross_entropy": Convention("NLL/n + weight_decay·Σθ²/2", _DECAY, _mean, classes=True, biases=True),
    "keras.mse": Convention("RSS/nK + l1·Σ|w| + l2·Σw²", Pair(), _mean, facts=("n_outputs",), note=_KERAS),
    "keras.cross_entropy": Convention("NLL/n + l1·Σ|w| + l2·Σw²", Pair(), _mean, classes=True, note=_KERAS),
    "keras.SGD": Convention(
        "RSS/nK + weight_decay·(1 - momentum)·Σθ²/2",
        _DECAY,
        lambda setting: _mean(setting) * (1 - setting.get("momentum", 0.0)),
        facts=("n_outputs", "momentum"),
        biases=True,
    ),
    "nnet.linout": Convention("RSS + decay·Σθ²", Single("decay", l2=1.0), _summed, biases=True),
    "nnet.entropy": Convention("NLL + decay·Σθ²", Single("decay", l2=1.0), _summed, classes=True, biases=True),
    "statsmodels.OLS": _statsmodels,
    "statsmodels.GLM": replace(
        _statsmodels, objective=_statsmodels.objective.replace("RSS/2n", "NLL/n"), divisor=_mean, classes=True
    ),
    "statsmodels.Logit": Convention(
        "NLL + alpha·Σ|θ|", Single("alpha", l1=1.0), _summed, classes=True, biases=True, per_term=True
    ),
}

_DECOUPLED = (
    "its decay bypasses the adaptive step, so no penalty is being minimised. Add the penalty to the loss instead"
)
#: Ways to regularise that are not a prior, and why.
NO_PRIOR = {
    "torch.AdamW": f"{_DECOUPLED}, as the weight_decay of torch's SGD and Adam does",
    "keras.Adam": f"{_DECOUPLED}, as a kernel_regularizer does",
    "dropout": "it averages the loss over noise, which is not a fixed penalty on the weights alone",
    "early_stopping": "it leaves the optimisation unfinished, which is not a fixed penalty on the weights alone",
}


def look_up(name: Any) -> Convention:
    """The convention of that name, if it has a prior."""
    if isinstance(name, str) and name in CONVENTIONS:
        return CONVENTIONS[name]
    if isinstance(name, str) and name in NO_PRIOR:
        raise InputError(f"{name} has no exact prior: {NO_PRIOR[name]}.")
    advice = suggest(str(name), [*CONVENTIONS, *NO_PRIOR])
    raise InputError(f"There is no convention {name!r}. {advice} `priorreg convert --list` shows them all.")
