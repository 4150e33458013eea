"""What each library minimises. Both directions of conversion read this one table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from priorreg.conventions.knobs import Factored, Inverted, Knobs, Mixed, Pair, Single, Switched
from priorreg.conventions.setting import Setting
from priorreg.data.names import suggest
from priorreg.errors import InputError
from priorreg.likelihoods import Categorical, Gamma, GaussianNoise, Likelihood, NegativeBinomial, Poisson


@dataclass(frozen=True)
class Convention:
    """The library minimises loss / divisor + l1·Σ|w| + l2·Σw², where `knobs` give l1 and l2.

    Attributes:
        objective: The same in the library's own words. RSS, NLL and deviance are sums; θ is weights and biases.
        likelihood: The loss is the sum of squares for Gaussian noise, and otherwise half of priorreg's loss.
        facts: What it reads from the setting, besides the rows' count and weight and the likelihood's own value.
        biases: Whether the penalty falls on biases and the intercept too.
        term_factors: What each term's l1 and l2 are multiplied by.
        per_term: Whether the strength may be a list, with the constant's first.
    """

    objective: str
    knobs: Knobs
    divisor: Callable[[Setting], Any]
    likelihood: Likelihood = GaussianNoise()
    facts: tuple[str, ...] = ()
    biases: bool = False
    term_factors: Callable[[Setting], tuple[Any, Any]] = lambda _: (1.0, 1.0)
    per_term: bool = False
    note: str = ""

    @property
    def scale_fact(self) -> str:
        """The fact that gives the likelihood's own value, if it has one."""
        return self.likelihood.own_scale.name if self.likelihood.own_scale else ""


def _summed(setting: Setting) -> float:
    return 1.0


def _mean(setting: Setting) -> float:
    return setting["n_rows"]


def _mean_of_outputs(setting: Setting) -> float:
    return setting["n_rows"] * setting.get("n_outputs", 1)


def weighted_mean(setting: Setting) -> float:
    """For a library that rescales row weights to average 1."""
    return setting.get("total_weight") or setting["n_rows"]


def _half_mean(setting: Setting) -> float:
    return 2 * _mean(setting)


def _half_weighted_mean(setting: Setting) -> float:
    return 2 * weighted_mean(setting)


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
_LOGITS = ("n_outputs",)
_SKLEARN_SGD = "scikit-learn reads l1_ratio only under penalty='elasticnet'."
_SKLEARN_MLP = "B is batch_size: by default at most 200, and every row for solver='lbfgs'."
_KERAS = "Only the tensors that are given a regulariser are penalised; kernel_regularizer leaves biases free."

_logistic = Convention(
    "C·NLL + r·Σ|w| + (1 - r)·Σw²/2",
    Inverted("alpha", "l1_ratio", 0.0),
    _summed,
    likelihood=Categorical(),
    note="From scikit-learn 1.10 the strength is named alpha, and is 1/C.",
)
_glmnet = Convention(
    f"RSS/2n + {_GLMNET})",
    Factored("lambda", "alpha", 1.0),
    _half_weighted_mean,
    facts=("feature_sds", *_BOUNDS),
    term_factors=_standardised,
)
_glmnet_glm = replace(_glmnet, objective=f"deviance/2n + {_GLMNET})", divisor=weighted_mean)
_glmnet_classes = replace(_glmnet_glm, objective=f"NLL/n + {_GLMNET})", likelihood=Categorical())
_sklearn_glm = Convention("deviance/2n + alpha·Σw²/2", Single("alpha", l2=0.5), weighted_mean)
_mlp = Convention(
    "NLL/n + alpha·Σw²/2B", Single("alpha", l2=0.5), _per_batch, Categorical(), ("batch_size",), note=_SKLEARN_MLP
)
_statsmodels = Convention(
    f"RSS/2n + {_ELASTIC.replace('w', 'θ')}",
    Mixed("alpha", "L1_wt", 1.0),
    _half_weighted_mean,
    biases=True,
    per_term=True,
)
_statsmodels_glm = replace(_statsmodels, objective=_statsmodels.objective.replace("RSS/2n", "NLL/n"), divisor=_mean)

CONVENTIONS = {
    "sklearn.Ridge": Convention("RSS + alpha·Σw²", Single("alpha", l2=1.0), _summed, facts=_BOUNDS),
    "sklearn.Lasso": Convention("RSS/2n + alpha·Σ|w|", Single("alpha", l1=1.0), _half_weighted_mean, facts=_BOUNDS),
    "sklearn.ElasticNet": Convention(
        f"RSS/2n + {_ELASTIC}", Mixed("alpha", "l1_ratio", 0.5), _half_weighted_mean, facts=_BOUNDS
    ),
    "sklearn.LogisticRegression": _logistic,
    "sklearn.liblinear": replace(
        _logistic, objective="C·NLL + r·Σ|θ| + (1 - r)·Σθ²/2", facts=("intercept_scaling",), biases=True
    ),
    "sklearn.SGDRegressor": Convention(
        f"RSS/2n + {_ELASTIC}", Switched("alpha", "l1_ratio", 0.15), _half_mean, note=_SKLEARN_SGD
    ),
    "sklearn.SGDClassifier": Convention(
        f"NLL/n + {_ELASTIC}",
        Switched("alpha", "l1_ratio", 0.15, "log_loss"),
        _mean,
        likelihood=Categorical(),
        note=_SKLEARN_SGD,
    ),
    "sklearn.PoissonRegressor": replace(_sklearn_glm, likelihood=Poisson()),
    "sklearn.GammaRegressor": replace(_sklearn_glm, likelihood=Gamma()),
    "sklearn.MLPRegressor": replace(
        _mlp,
        objective="RSS/2n + alpha·Σw²/2B",
        divisor=lambda setting: 2 * _per_batch(setting),
        likelihood=GaussianNoise(),
    ),
    "sklearn.MLPRegressor_poisson": replace(_mlp, likelihood=Poisson()),
    "sklearn.MLPClassifier": _mlp,
    "glmnet.gaussian": replace(
        _glmnet,
        objective=f"RSS/2n + {_GLMNET}s)",
        facts=("target_sd", *_glmnet.facts),
        term_factors=lambda setting: (setting["feature_sds"], setting["feature_sds"] ** 2 / setting["target_sd"]),
        note='This is family="gaussian". The family object gaussian() does not divide by the target\'s sd.',
    ),
    "glmnet.gaussian_object": replace(_glmnet, note='This is family=gaussian(), and not family="gaussian".'),
    "glmnet.binomial": _glmnet_classes,
    "glmnet.multinomial": replace(_glmnet_classes, facts=(*_glmnet.facts, *_LOGITS)),
    "glmnet.poisson": replace(_glmnet_glm, likelihood=Poisson()),
    "glmnet.negative_binomial": replace(
        _glmnet_glm, likelihood=NegativeBinomial(), note="This is family=MASS::negative.binomial(dispersion)."
    ),
    "glmnet.gamma": replace(_glmnet_glm, likelihood=Gamma(), note='This is family=Gamma(link="log").'),
    "torch.mse": Convention("RSS/nK + weight_decay·Σθ²/2", _DECAY, _mean_of_outputs, facts=("n_outputs",), biases=True),
    "torch.summed_mse": Convention(
        "RSS·B/n + weight_decay·Σθ²/2",
        _DECAY,
        lambda setting: setting.batches()[0],
        facts=("batch_size",),
        biases=True,
    ),
    "torch.cross_entropy": Convention("NLL/n + weight_decay·Σθ²/2", _DECAY, _mean, Categorical(), _LOGITS, biases=True),
    "torch.poisson": Convention("NLL/n + weight_decay·Σθ²/2", _DECAY, _mean, Poisson(), biases=True),
    "keras.mse": Convention("RSS/nK + l1·Σ|w| + l2·Σw²", Pair(), _mean_of_outputs, facts=("n_outputs",), note=_KERAS),
    "keras.cross_entropy": Convention("NLL/n + l1·Σ|w| + l2·Σw²", Pair(), _mean, Categorical(), _LOGITS, note=_KERAS),
    "keras.poisson": Convention("NLL/n + l1·Σ|w| + l2·Σw²", Pair(), _mean, Poisson(), note=_KERAS),
    "keras.SGD": Convention(
        "RSS/nK + weight_decay·(1 - momentum)·Σθ²/2",
        _DECAY,
        lambda setting: _mean_of_outputs(setting) * (1 - setting.get("momentum", 0.0)),
        facts=("n_outputs", "momentum"),
        biases=True,
    ),
    "nnet.linout": Convention("RSS + decay·Σθ²", Single("decay", l2=1.0), _summed, biases=True),
    "nnet.entropy": Convention(
        "NLL + decay·Σθ²", Single("decay", l2=1.0), _summed, Categorical(), _LOGITS, biases=True
    ),
    "statsmodels.OLS": _statsmodels,
    "statsmodels.GLM": replace(_statsmodels_glm, likelihood=Categorical()),
    "statsmodels.GLM_poisson": replace(_statsmodels_glm, likelihood=Poisson()),
    "statsmodels.Logit": Convention(
        "NLL + alpha·Σ|θ|", Single("alpha", l1=1.0), _summed, likelihood=Categorical(), biases=True, per_term=True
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
