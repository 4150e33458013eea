"""The trainer's objective, the kernel's log density and PyMC's differ by one constant, and share a gradient."""

import numpy as np
import pandas as pd
import pytest

import priorreg as pr
from priorreg.functions.activations import ACTIVATIONS
from priorreg.kernel.target import Parametrisation, Target
from priorreg.model.problem import bind
from priorreg.sampling.pymc_model import variable_name
from priorreg.training.objective import Objective
from samples import Student, table

FIXED = [
    pr.Gaussian(sd=1.5),
    pr.Laplace(scale=0.7),
    pr.Uniform(-3, 4),
    pr.ElasticNet(sd=2, scale=1),
    pr.Flat(),
    pr.Truncated(pr.Gaussian(sd=2), high=3),
]
MOVING = [pr.L2(0.3), pr.L1(0.8), pr.L1L2(0.5, 0.2), pr.L1L2(400, 0.2), pr.Gaussian(), pr.Laplace()]
MOVING += [pr.Gaussian(pr.HalfNormal(2), per_input=True), pr.Laplace(scale=pr.HalfCauchy(1))]
MOVING += [pr.Truncated(pr.L1(1), low=0), pr.Horseshoe(slab=0.2), pr.GroupL1(0.8), pr.GroupLaplace()]
FUNCTIONS = [pr.Network(()), pr.Polynomial(3), pr.Network((5, 3), "tanh"), pr.Network((4,), "silu", bias=False)]
LIKELIHOODS = [pr.LaplaceNoise(), pr.LaplaceNoise(sd=2), pr.StudentNoise(df=5), pr.VaryingNoise()]
WEIGHTED = [pr.GaussianNoise(), pr.LaplaceNoise(), pr.Categorical(), pr.Gamma(), pr.Poisson(3), pr.Binomial(3)]
WEIGHTED += [pr.NegativeBinomial(exposure=3)]
NET = pr.Network((7,), "tanh")

CASES = [(pr.Model(function, prior), 0) for function in FUNCTIONS for prior in FIXED + MOVING]
CASES += [(pr.Model(pr.Network((6, 2), name), pr.L2(1), likelihood=pr.GaussianNoise(0.8)), 0) for name in ACTIVATIONS]
CASES += [
    (pr.Model(NET, prior, likelihood=noise), 0) for noise in LIKELIHOODS for prior in (pr.L1L2(1, 2), pr.Gaussian())
]
CASES += [(pr.Model(f, pr.L2(1), likelihood=pr.Categorical()), k) for f in (NET, pr.Network(())) for k in (2, 4)]
CASES += [(pr.Model(NET, [pr.L1([0, 1, 2]), pr.Uniform(-5, 5)], pr.Gaussian(3), pr.L2(2), scaling="robust"), 0)]
CASES += [(pr.Model(pr.Network(()), pr.Gaussian([1, np.inf, 3]), scaling="none"), 0)]


def random_point(problem, rng):
    low, high = problem.unit_penalty.low, problem.unit_penalty.high
    theta = rng.uniform(np.maximum(low, -1), np.minimum(high, 1))
    return theta, problem.typical_log_scales + 0.3 * rng.normal(size=problem.n_scales)


def pymc_density(problem):
    """PyMC's log density and gradient over its own unconstrained values, laid out as a kernel position."""
    import pytensor
    from pymc.model.transform.conditioning import remove_value_transforms

    model = pr.to_pymc(problem.model, problem.data)
    if noncentred := [rv for rv, how in model.rvs_to_transforms.items() if how and how.name == "noncentred"]:
        model = remove_value_transforms(model, noncentred)
    names = [variable_name(problem, block.name) for block in problem.blocks.values()] + list(problem.scale_priors)
    values = [model.rvs_to_values[model[name]] for name in names]
    logp, plain = model.logp(), model.logp(jacobian=False)
    mode = pytensor.compile.mode.Mode("py", None)
    function = pytensor.function(
        values, [logp, plain, *pytensor.grad(logp, values, disconnected_inputs="ignore")], mode
    )
    shapes = [model[name].type.shape for name in names]

    def evaluate(position):
        position = position.copy()
        for value in problem.learned_values.values():
            position[problem.n_parameters + value.index] += np.log(value.unit)
        parts = np.split(position, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1])
        value, without, *gradients = function(*(p.reshape(s) for p, s in zip(parts, shapes, strict=True)))
        return value, without, np.concatenate([np.ravel(gradient) for gradient in gradients])

    return evaluate


def assert_one_constant(first, second):
    assert np.ptp(np.subtract(first, second)) < 1e-9 * np.abs(first).max()


@pytest.mark.parametrize(("model", "n_classes"), CASES, ids=range(len(CASES)))
def test_trainer_kernel_and_pymc_agree(model, n_classes):
    assert_one_density(bind(model, *table(150, 3, n_classes=n_classes)))


@pytest.mark.parametrize("function", [NET, pr.Network(())], ids=["network", "linear"])
@pytest.mark.parametrize("likelihood", WEIGHTED, ids=repr)
def test_they_agree_on_counts_and_weighted_rows(function, likelihood):
    (X, y), rng = table(150, 3, n_classes=4), np.random.default_rng(0)
    model, rows = pr.Model(function, pr.L1L2(1, 2), likelihood=likelihood), np.c_[X, rng.integers(4, 20, 150)]
    assert_one_density(bind(model, rows, y + 1, sample_weight=rng.uniform(0.2, 3, 150)))


@pytest.mark.parametrize("function", [pr.Network((2,)), pr.Network(())], ids=["network", "linear"])
def test_they_agree_on_levels_that_are_held_as_codes(function):
    X, y = table(150, 2)
    X = pd.DataFrame(X, columns=["a", "b"]).assign(site=[f"s{k % 110}" for k in range(150)])
    assert_one_density(
        bind(pr.Model(function, {"a": pr.L2(1), "b": pr.L1(1), "site": pr.Gaussian(), ...: pr.L2(1)}), X, y)
    )


def test_a_weight_may_depend_on_two_learned_scales():
    problem, rng = bind(pr.Model(pr.Network((2,)), pr.Horseshoe(slab=0.2)), *table()), np.random.default_rng(0)
    assert_one_density(problem)
    target = Target(problem, Parametrisation(noncentring=rng.uniform(size=problem.n_scales) * problem.of_priors))
    position, direction = target.position(*random_point(problem, rng)), 1e-6 * rng.normal(size=target.n_dim)
    rise = target.log_density(position + direction)[0] - target.log_density(position - direction)[0]
    assert rise / 2 == pytest.approx(target.log_density(position)[1] @ direction, rel=1e-6)


def assert_one_density(problem):
    target, reference, rng = Target(problem), pymc_density(problem), np.random.default_rng(0)
    ours, theirs = [], []
    for _ in range(4):
        position = target.position(*random_point(problem, rng))
        (value, gradient), (wanted, _, wanted_gradient) = target.log_density(position), reference(position)
        np.testing.assert_allclose(gradient, wanted_gradient, rtol=1e-9, atol=1e-9 * np.abs(gradient).max())
        ours.append(value), theirs.append(wanted)
    assert_one_constant(ours, theirs)

    # The trainer works at fixed learned values, on the parameters themselves, with no Jacobian.
    log_scales, ours, theirs = random_point(problem, rng)[1], [], []
    for _ in range(4):
        theta = random_point(problem, rng)[0]
        theta[-1] *= not problem.shares_intercepts  # the one intercept that samplers anchor
        _, without, wanted_gradient = reference(target.position(theta, log_scales))
        ours.append(-sum(problem.losses(theta, log_scales)) / problem.loss_per_nat(log_scales)), theirs.append(without)
        if np.isinf([problem.unit_penalty.low, problem.unit_penalty.high]).all():
            gradient = -Objective(problem, log_scales).subgradient(theta)
            np.testing.assert_allclose(gradient, wanted_gradient[: len(theta)], atol=1e-9 * np.abs(gradient).max())
    assert_one_constant(ours, theirs)


def test_a_users_prior_agrees_with_pymc():
    problem = bind(pr.Model(NET, Student(0.5), likelihood=pr.GaussianNoise(1)), *table())
    reference, none = pymc_density(problem), np.empty(0)
    points = np.random.default_rng(0).normal(size=(4, problem.n_parameters))
    objective = Objective(problem, none)
    assert_one_constant([-objective.value(theta) for theta in points], [reference(theta)[1] for theta in points])
    np.testing.assert_allclose(-objective.subgradient(points[0]), reference(points[0])[2], atol=1e-7)


def test_pymc_variables_have_the_promised_names_and_shapes():
    model = pr.to_pymc(pr.Model(pr.Network((5, 2)), pr.Gaussian(1)), *table())
    shapes = {name: tuple(model[name].type.shape) for name in ("weights_0", "biases_0", "weights_2", "biases_2")}
    assert shapes == {"weights_0": (3, 5), "biases_0": (5,), "weights_2": (2, 1), "biases_2": (1,)}


@pytest.mark.parametrize("n_rows", [5, 64, 131, 9000])
@pytest.mark.parametrize("function", [pr.Network((3, 9), "tanh"), pr.Network((11,), "relu", bias=False)])
@pytest.mark.parametrize("weighted", [False, True])
def test_collapsed_density_is_the_integral_over_the_last_layer(n_rows, function, weighted):
    rng = np.random.default_rng(1)
    problem = bind(pr.Model(function), *table(n_rows), sample_weight=rng.uniform(0.2, 3, n_rows) if weighted else None)
    noncentring = np.r_[0, rng.uniform(size=problem.n_scales - 2), 0]
    whole, collapsed = (
        Target(problem, Parametrisation(collapse=flag, noncentring=noncentring)) for flag in (False, True)
    )
    last = np.arange(collapsed.n_sampled, problem.n_parameters)
    ours, theirs = [], []
    for _ in range(3):
        position = whole.position(*random_point(problem, rng))
        value, gradient = whole.log_density(position)
        steps = np.eye(len(position))[last]  # the density is quadratic in the last layer, so these are exact
        hessian = np.array([gradient[last] - whole.log_density(position + step)[1][last] for step in steps])
        gain = gradient[last] @ np.linalg.solve(hessian, gradient[last])
        theirs.append(value + gain / 2 - np.linalg.slogdet(hessian)[1] / 2)
        reduced, direction = np.delete(position, last), 1e-6 * rng.normal(size=collapsed.n_dim)
        value, gradient = collapsed.log_density(reduced)
        ours.append(value)
        rise = collapsed.log_density(reduced + direction)[0] - collapsed.log_density(reduced - direction)[0]
        assert rise / 2 == pytest.approx(gradient @ direction, rel=1e-3)
    assert np.ptp(np.subtract(ours, theirs)) < 1e-5


@pytest.mark.parametrize(("model", "n_classes"), CASES[-22:], ids=range(22))
def test_single_precision_is_close(model, n_classes):
    problem = bind(model, *table(5000, 3, n_classes=n_classes))
    double, single = Target(problem), Target(problem, Parametrisation(np.float32))
    position = double.position(*random_point(problem, np.random.default_rng(0)))
    (value, gradient), (wanted, wanted_gradient) = single.log_density(position), double.log_density(position)
    assert value == pytest.approx(wanted, rel=1e-5)
    np.testing.assert_allclose(gradient, wanted_gradient, atol=1e-3 * np.abs(gradient).max())
