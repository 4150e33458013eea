"""Which libraries can fit a given kind of model, and what they must be told besides the penalty."""

from typing import NamedTuple

from priorreg.likelihoods import Binomial, Categorical, Gamma, GaussianNoise, NegativeBinomial, Poisson
from priorreg.results.map_fit import MapFit

_OFFSET = "Give offset=log(exposure)."
_OFFSET_OUTPUT = "Add log(exposure) to the output."


class Library(NamedTuple):
    """`name` is what to show. `two_logits` gives two classes an output each."""

    name: str
    convention: str
    note: str = ""
    two_logits: bool = False


def _glmnet(family: str, convention: str, note: str = "") -> Library:
    return Library(f"glmnet, family={family}, standardize=FALSE", f"glmnet.{convention}", note)


def _deep(loss: str, shown: str = "mean loss", note: str = "", two_logits: bool = False) -> list[Library]:
    names = {"torch": "PyTorch SGD or Adam", "keras": "Keras regulariser"}
    return [Library(f"{name}, {shown}", f"{key}.{loss}", note, two_logits) for key, name in names.items()]


def _mlp(fit: MapFit, kind: str, convention: str) -> list[Library]:
    function = fit.model.function
    fits = function.activation in ("identity", "sigmoid", "tanh", "relu") and function.bias
    return [Library(f"scikit-learn {kind}, solver='lbfgs'", f"sklearn.{convention}")] * fits


def _nnet(fit: MapFit, convention: str) -> list[Library]:
    function = fit.model.function
    fits = function.activation == "sigmoid" and len(function.hidden) == 1 and function.bias
    return [Library("R nnet", f"nnet.{convention}")] * fits


def _numbers(fit: MapFit, least_squares: str) -> list[Library]:
    if not fit.design.is_linear:
        return [*_mlp(fit, "MLPRegressor", "MLPRegressor"), *_nnet(fit, "linout"), *_deep("mse")]
    return [
        Library(f"scikit-learn {least_squares}", f"sklearn.{least_squares}"),
        _glmnet("gaussian()", "gaussian_object"),
        Library(f"statsmodels {'WLS' if fit.design.mean_weight else 'OLS'}.fit_regularized", "statsmodels.OLS"),
        *_deep("mse"),
    ]


def _classes(fit: MapFit) -> list[Library]:
    binary, deep = fit.design.sizes[-1] == 1, _deep("cross_entropy")
    if binary:
        deep = _deep("cross_entropy", "mean loss, one logit")
        deep += _deep("cross_entropy", "mean loss, two logits", two_logits=True)
    if not fit.design.is_linear:
        return [*_mlp(fit, "MLPClassifier", "MLPClassifier"), *_nnet(fit, "entropy"), *deep]
    family = "binomial" if binary else "multinomial"
    return [
        Library("scikit-learn LogisticRegression", "sklearn.LogisticRegression"),
        _glmnet(repr(family), family),
        *[Library("statsmodels GLM(Binomial).fit_regularized", "statsmodels.GLM")] * binary,
        *deep,
    ]


def _poisson(fit: MapFit, exposed: bool) -> list[Library]:
    deep = _deep("poisson", "mean Poisson loss", _OFFSET_OUTPUT * exposed)
    if not fit.design.is_linear:
        return _mlp(fit, "MLPRegressor, loss='poisson'", "MLPRegressor_poisson") * (not exposed) + deep
    rates = "Fit count/exposure with sample_weight=exposure."
    return [
        Library("scikit-learn PoissonRegressor", "sklearn.PoissonRegressor", rates * exposed),
        _glmnet("'poisson'", "poisson", _OFFSET * exposed),
        Library("statsmodels GLM(Poisson).fit_regularized", "statsmodels.GLM_poisson", _OFFSET * exposed),
        *deep,
    ]


def libraries_for(fit: MapFit, least_squares: str) -> list[Library]:
    """`least_squares` names scikit-learn's estimator for the fit's kind of penalty."""
    exposed, linear = fit.design.exposure_feature is not None, fit.design.is_linear
    match fit.model.likelihood:
        case GaussianNoise():
            return _numbers(fit, least_squares)
        case Categorical():
            return _classes(fit)
        case Poisson():
            return _poisson(fit, exposed)
        case Binomial():
            shares = "Fit successes/trials, with the trials as row weights."
            return [
                *[_glmnet("'binomial'", "binomial", "Fit cbind(failures, successes), which weights by trials.")]
                * linear,
                *[Library("statsmodels GLM(Binomial).fit_regularized", "statsmodels.GLM", shares)] * linear,
                *_deep("cross_entropy", "mean loss, one logit", shares),
            ]
        case NegativeBinomial(dispersion) if linear:
            return [_glmnet(f"MASS::negative.binomial({dispersion:.4g})", "negative_binomial", _OFFSET * exposed)]
        case Gamma() if linear:
            return [
                Library("scikit-learn GammaRegressor", "sklearn.GammaRegressor"),
                _glmnet("Gamma(link='log')", "gamma"),
            ]
    return []
