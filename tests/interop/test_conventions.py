import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge

import priorreg as pr
from priorreg.cli import main
from priorreg.conventions import CONVENTIONS, NO_PRIOR, equivalents_basis
from priorreg.conventions.convert import spell_penalty

X4, Y4 = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), np.array([-1.0, 1, 3, 9])


def mode(conversion, X=X4, y=Y4):
    fit = pr.fit_map(conversion.model(), X, y, seed=0)
    return [*fit.coefficients.values(), fit.intercept]


def test_laplace_scale_to_lasso_alpha_and_back():
    penalty = pr.to_penalty("sklearn.Lasso", pr.Laplace(scale=0.5), n_rows=4, noise_sd=1).penalty
    assert penalty == {"alpha": 0.5}
    back = pr.to_prior("sklearn.Lasso", **penalty, n_rows=4, noise_sd=1)
    assert back.prior == pr.Laplace(scale=0.5)
    assert_allclose(mode(back), [2.5, 1.5, 3])
    assert_allclose(Lasso(**penalty).fit(X4, Y4).coef_, [2.5, 1.5])


@pytest.mark.parametrize(
    ("name", "share", "sd", "expected"),
    [
        ("sklearn.Ridge", {}, 1, [2.4, 1.6, 3]),
        ("sklearn.ElasticNet", {"l1_ratio": 0}, 0.5, [1.5, 1, 3]),
        ("sklearn.SGDRegressor", {}, 0.5, [1.5, 1, 3]),
    ],
)
def test_one_alpha_means_priors_a_factor_n_apart(name, share, sd, expected):
    conversion = pr.to_prior(name, alpha=1, n_rows=4, noise_sd=1, **share)
    assert conversion.prior == pr.Gaussian(sd)
    assert_allclose(mode(conversion), expected)


def test_glmnet_rescales_by_the_targets_sd():
    def ridge(y):
        facts = {"n_rows": 4, "noise_sd": 1, "feature_sds": X4.std(axis=0), "target_sd": y.std()}
        return pr.to_prior("glmnet.gaussian", lambda_=1, alpha=0, **facts)

    prior = ridge(Y4).prior
    assert prior.sd == pytest.approx(0.9672, abs=1e-4)
    assert pr.to_penalty("sklearn.Ridge", prior, noise_sd=1).penalty["alpha"] == pytest.approx(1.0690, abs=1e-4)
    assert_allclose(mode(ridge(Y4)), [2.3673, 1.5782, 3], atol=1e-4)
    assert_allclose(mode(ridge(10 * Y4), y=10 * Y4), [29.2191, 19.4794, 30], atol=1e-4)


def test_statsmodels_shrinks_the_constant():
    x, y = [-1, 0, 1], [9, 10, 11]
    shrunk = pr.to_prior("statsmodels.OLS", alpha=1, L1_wt=0, n_rows=3, noise_sd=1)
    assert shrunk.prior.sd == shrunk.intercept_prior.sd == pytest.approx(0.5774, abs=1e-4)
    assert_allclose(mode(shrunk, x, y), [0.4, 5])
    free = pr.to_prior("statsmodels.OLS", alpha=[0, 1], L1_wt=0, n_rows=3, noise_sd=1)
    assert free.intercept_prior == pr.Flat()
    assert_allclose(mode(free, x, y), [0.4, 10])


def test_torch_decays_biases_and_adamw_has_no_prior():
    conversion = pr.to_prior("torch.mse", weight_decay=0.5, n_rows=4, noise_sd=1)
    assert conversion.prior == conversion.intercept_prior == pr.Gaussian(1)
    assert_allclose(mode(conversion), [2.4, 1.6, 2.4])
    with pytest.raises(pr.InputError, match="no exact prior"):
        pr.to_prior("torch.AdamW", weight_decay=0.5, n_rows=4, noise_sd=1)


def test_weights_under_another_prior_are_not_its_mode():
    def model(sd):
        return pr.Model(pr.Network(()), pr.Gaussian(sd), likelihood=pr.GaussianNoise(1), scaling="none")

    wrong, right = (pr.from_weights(model(sd), X4, Y4, [[2.4, 1.6]], [[3]]) for sd in (0.5, 1))
    assert not wrong.converged and right.converged
    assert_allclose(wrong.subgradient, [-7.2, -4.8, 0], atol=1e-9)
    assert_allclose(right.subgradient, 0, atol=1e-9)
    assert_allclose(pr.fit_map(model(0.5), X4, Y4).weights[0].ravel(), [1.5, 1])


N, S, A, R, K, B, M, SY, D = 60, 1.7, 0.3, 0.25, 3, 20, 0.9, 2.5, np.array([0.5, 4.0])
SHARE, GLMNET = {"alpha": A, "l1_ratio": R}, {"lambda": A, "alpha": R}
ELASTIC = S**2 / (N * A * R), S / (N * A * (1 - R)) ** 0.5
ELASTIC_CLASSES = 1 / (N * A * R), 1 / (N * A * (1 - R)) ** 0.5
DECAY, SGD = {"weight_decay": A}, SHARE | {"penalty": "elasticnet"}
GLM = ELASTIC_CLASSES[0] / D, ELASTIC_CLASSES[1] / D, False
# The penalty, the facts, the Laplace scale, the Gaussian sd, and whether biases are penalised.
ROWS = {
    "sklearn.Ridge": ({"alpha": A}, {}, None, S / A**0.5, False),
    "sklearn.Lasso": ({"alpha": A}, {}, S**2 / (N * A), None, False),
    "sklearn.ElasticNet": (SHARE, {}, *ELASTIC, False),
    "sklearn.SGDRegressor": (SGD, {}, *ELASTIC, False),
    "sklearn.SGDClassifier": (SGD | {"loss": "log_loss"}, {}, *ELASTIC_CLASSES, False),
    "sklearn.LogisticRegression": ({"C": A, "l1_ratio": R}, {}, A / R, (A / (1 - R)) ** 0.5, False),
    "sklearn.liblinear": ({"C": A, "l1_ratio": 0}, {}, None, A**0.5, True),
    "sklearn.MLPRegressor": ({"alpha": A}, {"batch_size": B}, None, S * (B / (N * A)) ** 0.5, False),
    "sklearn.MLPClassifier": ({"alpha": A}, {"batch_size": B}, None, (B / (N * A)) ** 0.5, False),
    "glmnet.gaussian": (GLMNET, {"feature_sds": D, "target_sd": SY}, ELASTIC[0] / D, ELASTIC[1] * SY**0.5 / D, False),
    "glmnet.gaussian_object": (GLMNET, {"feature_sds": D}, ELASTIC[0] / D, ELASTIC[1] / D, False),
    "glmnet.binomial": (GLMNET, {"feature_sds": D}, *GLM),
    "glmnet.multinomial": (GLMNET, {"feature_sds": D}, *GLM),
    "glmnet.poisson": (GLMNET, {"feature_sds": D}, *GLM),
    "glmnet.negative_binomial": (GLMNET, {"feature_sds": D, "dispersion": 3}, *GLM),
    "glmnet.gamma": (GLMNET, {"feature_sds": D}, GLM[0] / S, GLM[1] / S**0.5, False),
    "sklearn.PoissonRegressor": ({"alpha": A}, {}, None, (N * A) ** -0.5, False),
    "sklearn.GammaRegressor": ({"alpha": A}, {}, None, (N * A * S) ** -0.5, False),
    "sklearn.MLPRegressor_poisson": ({"alpha": A}, {"batch_size": B}, None, (B / (N * A)) ** 0.5, False),
    "torch.poisson": (DECAY, {}, None, (N * A) ** -0.5, True),
    "keras.poisson": ({"l1": A, "l2": R}, {}, 1 / (N * A), (2 * N * R) ** -0.5, False),
    "statsmodels.GLM_poisson": ({"alpha": A, "L1_wt": R}, {}, *ELASTIC_CLASSES, True),
    "torch.mse": (DECAY, {"n_outputs": K}, None, S * (2 / (N * K * A)) ** 0.5, True),
    "torch.summed_mse": (DECAY, {"batch_size": B}, None, S * (2 * B / (N * A)) ** 0.5, True),
    "torch.cross_entropy": (DECAY, {}, None, (N * A) ** -0.5, True),
    "keras.mse": ({"l1": A, "l2": R}, {"n_outputs": K}, 2 * S**2 / (N * K * A), S / (N * K * R) ** 0.5, False),
    "keras.cross_entropy": ({"l1": A, "l2": R}, {}, 1 / (N * A), (2 * N * R) ** -0.5, False),
    "keras.SGD": (DECAY, {"n_outputs": K, "momentum": M}, None, S * (2 / (N * K * A * (1 - M))) ** 0.5, True),
    "nnet.linout": ({"decay": A}, {}, None, S / A**0.5, True),
    "nnet.entropy": ({"decay": A}, {}, None, (2 * A) ** -0.5, True),
    "statsmodels.OLS": ({"alpha": A, "L1_wt": R}, {}, *ELASTIC, True),
    "statsmodels.GLM": ({"alpha": A, "L1_wt": R}, {}, *ELASTIC_CLASSES, True),
    "statsmodels.Logit": ({"alpha": A}, {}, 1 / A, None, True),
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_each_convention_matches_its_closed_form_both_ways(name):
    penalty, facts, scale, sd, biases = ROWS[name]
    facts = facts | {"n_rows": N}
    noise = {CONVENTIONS[name].scale_fact: S} if CONVENTIONS[name].likelihood.loss_power else {}
    conversion = pr.to_prior(name, **penalty, **facts, **noise)
    expected = pr.Gaussian(sd) if scale is None else pr.Laplace(scale=scale) if sd is None else pr.ElasticNet(sd, scale)
    assert type(conversion.prior) is type(expected)
    assert_allclose(conversion.prior.coefficients(), expected.coefficients())
    assert conversion.intercept_prior == conversion.bias_prior == (conversion.prior if biases else pr.Flat())
    assert pr.to_penalty(name, expected, **facts, **noise).penalty == pytest.approx(penalty)
    tied = pr.to_prior(name, **penalty, **facts).prior
    assert tied.is_strength == bool(noise)
    assert pr.to_penalty(name, tied, **facts).penalty == pytest.approx(penalty)


def test_two_logits_widen_only_the_last_layers_gaussian():
    decayed = pr.to_prior("torch.cross_entropy", weight_decay=0.1, n_rows=120, n_outputs=2)
    model = decayed.model(pr.Network((3,)))
    sds = [prior.sd for prior in (*model.prior, model.bias_prior, model.intercept_prior)]
    assert_allclose(sds, np.sqrt([1, 2, 1, 2]) / 12**0.5)
    assert pr.to_prior("keras.cross_entropy", l1=0.1, n_rows=120, n_outputs=2).prior.scale == pytest.approx(1 / 12)
    assert pr.to_prior("nnet.entropy", decay=0.5, n_outputs=3).prior == pr.Gaussian(1)


def test_both_logits_of_two_classes_are_taken_as_their_difference():
    weights, biases = np.array([[1.0, -2], [0.5, 3]]), np.array([0.2, 1])
    model = pr.to_prior("nnet.entropy", decay=1, n_outputs=2).model()
    odds = np.exp(X4 @ weights + biases)
    fit = pr.from_weights(model, X4, [0, 1, 1, 0], [weights], [biases])
    assert_allclose(fit.predict(X4), odds / odds.sum(axis=1, keepdims=True))


def test_sgd_reads_the_share_as_scikit_learn_does():
    def prior(**given):
        return pr.to_prior("sklearn.SGDRegressor", alpha=1, n_rows=4, **given).prior

    assert prior(penalty="l2", l1_ratio=0.5) == prior() == pr.L2(4)
    assert prior(penalty="l1") == pr.L1(8) and prior(penalty=None) == pr.Flat()
    assert_allclose(prior(penalty="elasticnet").coefficients(), (3.4, 1.2))


def test_a_short_last_batch_uses_the_harmonic_mean():
    conversion = pr.to_prior("sklearn.MLPRegressor", alpha=0.5, n_rows=60, batch_size=25)
    assert conversion.prior.strength == pytest.approx(1.8)
    assert any("approximation" in note for note in conversion.notes)


def test_glmnet_factors_and_bounds_go_both_ways():
    facts = {"n_rows": 4, "noise_sd": 1, "feature_sds": 1}
    conversion = pr.to_prior("glmnet.gaussian_object", lambda_=0.25, penalty_factor=[0, 7], lower=0, upper=2, **facts)
    assert_allclose(mode(conversion), [2, 1.5, 3])
    back = pr.to_penalty("glmnet.gaussian_object", conversion.prior, **facts).penalty
    assert back == {"lambda": 0.25, "alpha": 1, "penalty.factor": [0, 2], "lower.limits": 0, "upper.limits": 2}
    again = pr.to_prior("glmnet.gaussian_object", **back, **facts)
    assert again.prior == conversion.prior and "penalty.factor=c(0, 2)" in spell_penalty(again)
    assert pr.to_prior("glmnet.gaussian_object", lambda_=0, lower=-1, upper=1, **facts).prior == pr.Uniform(-1, 1)
    assert pr.to_penalty("sklearn.Lasso", pr.Truncated(pr.L1(8), 0), n_rows=4).penalty == {"alpha": 1, "positive": True}
    listed = pr.to_penalty("statsmodels.OLS", pr.L1([8, 16]), n_rows=4)
    assert listed.penalty["alpha"] == [0, 1, 2] and listed.intercept_prior == pr.Flat()


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        *((name, {}, "no exact prior") for name in NO_PRIOR),
        ("sklearn.laso", {}, "Did you mean 'sklearn.Lasso'"),
        ("sklearn.Lasso", {"alpha": 1}, "needs n_rows"),
        ("sklearn.Lasso", {"alpha": -1, "n_rows": 4}, "alpha is -1"),
        ("sklearn.Ridge", {"alpha": [1, 2]}, "one number"),
        ("sklearn.SGDClassifier", {"alpha": 1, "n_rows": 4, "loss": "hinge"}, "no exact prior"),
        ("glmnet.negative_binomial", {"lambda_": 1, "n_rows": 4, "feature_sds": 1}, "needs dispersion"),
        ("sklearn.Ridge", {"C": 1}, "takes no C"),
        ("sklearn.Ridge", {"alpha": 1, "lower": 1, "upper": 0}, "low must be below"),
        ("sklearn.LogisticRegression", {"C": 1, "alpha": 1}, "either C or alpha"),
        ("glmnet.binomial", {"lambda_": 1, "n_rows": 4}, "needs feature_sds"),
        ("glmnet.binomial", {"lambda_": 1, "feature_sds": [1, 2, 3], "penalty_factor": [1, 2]}, "differ in length"),
        ("sklearn.Ridge", {"prior": pr.Gaussian(1)}, "needs noise_sd"),
        ("sklearn.Ridge", {"prior": pr.Gaussian()}, "learns its scale"),
        ("sklearn.Ridge", {"prior": pr.L1(1)}, "only an L2"),
        ("sklearn.Ridge", {"prior": pr.L2([1, 2])}, "differs between terms"),
        ("sklearn.Ridge", {"prior": pr.Uniform(-1, 1)}, "cannot bound"),
    ],
)
def test_mistakes_are_named(name, given, message):
    with pytest.raises(pr.InputError, match=message):
        (pr.to_penalty if "prior" in given else pr.to_prior)(name, **given)


def typed(setting):
    return {name: float(value) for name, value in (part.split("=") for part in setting.split(", "))}


@pytest.mark.parametrize(
    ("prior", "estimator"), [(pr.Gaussian(), Ridge), (pr.Laplace(), Lasso), (pr.ElasticNet(0.2, 0.1), ElasticNet)]
)
def test_equivalents_reproduce_the_fit_in_scikit_learn(prior, estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(3, [1, 5, 20], (40, 3))
    y = X @ [9, 1, 0] + 100 + rng.normal(0, 8, 40)
    fit = pr.fit_map(pr.Model(pr.Network(()), prior), X, y)
    row, scaled = pr.equivalents(fit)[0], (X - X.mean(axis=0)) / X.std(axis=0)
    assert row.exact and estimator.__name__ in row.library
    assert "features standardised and the target as given" in equivalents_basis(fit)
    assert_allclose(
        estimator(**typed(row.setting), tol=1e-10).fit(scaled, y).predict(scaled), fit.predict(X), atol=5e-3
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_equivalents_for_classes():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = (X[:, 0] > 0) + 1 * (X[:, 1] > 1)
    fit = pr.fit_map(pr.Model(pr.Network(()), likelihood=pr.Categorical(), scaling="none"), X, y)
    theirs = LogisticRegression(**typed(pr.equivalents(fit)[0].setting), tol=1e-10).fit(X, y)
    assert_allclose(theirs.predict_proba(X), fit.predict(X), atol=1e-3)
    alpha = pr.equivalents(fit)[0].note.removeprefix("From scikit-learn 1.10, give alpha=").split(",")[0]
    assert float(alpha) == pytest.approx(1 / theirs.C, rel=1e-3)


def test_equivalents_say_where_there_is_none():
    def rows(**parts):
        model = pr.Model(pr.Network((1,), "sigmoid"), **parts)
        fit = pr.from_weights(model, X4, Y4, [[1, 1], [1]], [[0], [0]])
        return {row.library.split()[0]: row for row in pr.equivalents(fit)}

    decayed = rows(prior=pr.L2(2), intercept_prior=pr.L2(2))
    assert decayed["R"][2:4] == ("decay=2", True) and decayed["PyTorch"][1:4] == (
        "all parameters",
        "weight_decay=1",
        True,
    )
    assert not decayed["scikit-learn"].exact and "bias" in decayed["scikit-learn"].note
    assert rows(prior=[pr.L2(1), pr.L2(2)])["scikit-learn"].setting is None
    assert rows(prior=pr.L1(1))["PyTorch"].setting is None
    assert not any(row.exact for row in rows(likelihood=pr.StudentNoise()).values())


def convert(capsys, words):
    status = main(["convert", *words.split()])
    captured = capsys.readouterr()
    return status, captured.out + captured.err


def test_command_converts_both_ways(capsys):
    status, text = convert(capsys, "sklearn.Lasso --alpha 0.5 --n-rows 4 --noise-sd 1")
    assert status == 0 and "Laplace(scale=0.5)" in text
    _, text = convert(capsys, "torch.mse --prior gaussian:1 --n-rows 4 --noise-sd 1 --json")
    assert json.loads(text)["penalty"] == {"weight_decay": 0.5}
    assert json.loads(text)["intercept_prior"]["gaussian_sd"] == pytest.approx(1)
    _, text = convert(capsys, "sklearn.Ridge --alpha 1 --n-rows 4 --to torch.mse")
    assert "weight_decay=0.5" in text and "intercept's differs" in text
    _, text = convert(capsys, "sklearn.Ridge --alpha 1 --n-rows 4 --feature-sds 1 --to glmnet.gaussian_object --json")
    assert json.loads(text)["to"]["penalty"]["lambda"] == 0.25 and json.loads(text)["same_fit"]
    assert all(name in convert(capsys, "--list")[1] for name in ("keras.SGD", "dropout"))


@pytest.mark.parametrize(
    ("words", "message"),
    [("", "Name a convention"), ("torch.AdamW", "no exact prior"), ("sklearn.Lasso --alpha 1", "--n-rows")],
)
def test_command_names_mistakes(capsys, words, message):
    status, text = convert(capsys, words)
    assert status == 2 and message in text


def test_conversion_loads_only_numpy():
    code = "import sys, priorreg; priorreg.to_prior('sklearn.Ridge', alpha=1, noise_sd=1); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "scipy", "pandas", "numba", "pymc"} & set(loaded)
