"""One suite over all likelihoods, against SciPy, PyMC and finite differences."""

import ast
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given as generated
from hypothesis import settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import priorreg as pr
from priorreg.functions.activations import ACTIVATIONS
from priorreg.functions.coded import MOST_INDICATORS
from priorreg.interop.catalogue import LIKELIHOODS, PRIORS
from priorreg.kernel.likelihood import Kernel
from priorreg.likelihoods import Given
from priorreg.model.problem import bind

# Each likelihood with its SciPy distribution, from the outputs o, its own scale s and the exposure e.
REFERENCES = {
    pr.GaussianNoise(): lambda o, s, e: stats.norm(o[..., 0], s),
    pr.LaplaceNoise(): lambda o, s, e: stats.laplace(o[..., 0], s / 2**0.5),
    pr.StudentNoise(df=5): lambda o, s, e: stats.t(5, o[..., 0], s * 0.6**0.5),
    pr.VaryingNoise(): lambda o, s, e: stats.norm(o[..., 0], np.exp(o[..., 1])),
    pr.Categorical(): lambda o, s, e: stats.bernoulli(special.expit(o[..., 0])),
    pr.Poisson(exposure=0): lambda o, s, e: stats.poisson(e * np.exp(o[..., 0])),
    pr.NegativeBinomial(exposure=0): lambda o, s, e: stats.nbinom(s, s / (s + e * np.exp(o[..., 0]))),
    pr.Binomial(trials=0): lambda o, s, e: stats.binom(np.asarray(e, int), special.expit(o[..., 0])),
    pr.Gamma(): lambda o, s, e: stats.gamma(s, scale=np.exp(o[..., 0]) / s),
}
every = pytest.mark.parametrize("likelihood", REFERENCES, ids=repr)
every_ordered = pytest.mark.parametrize("likelihood", [each for each in REFERENCES if not each.has_classes], ids=repr)


def situation(likelihood, shape, exposure=(1, 4, 30, 900)):
    """Random outputs behind this leading shape for four rows, and their distribution in SciPy."""
    rng, n_outputs = np.random.default_rng(0), len(likelihood.output_names(np.arange(2)))
    outputs = np.array([-1.5, 0, 0.5, 1])[:, None] + 0.3 * rng.normal(size=(*shape, 4, n_outputs))
    scale = 1.7 * np.exp(0.2 * rng.normal(size=(*shape, 1))) if shape else 1.7
    given = Given(outputs, scale, None if likelihood.exposure_column is None else np.array(exposure, float))
    return given, REFERENCES[likelihood](*given)


def log_mass(reference, y):
    return reference.logpmf(y) if hasattr(reference.dist, "pmf") else reference.logpdf(y)


def simulate(likelihood, n_rows, rng, n_features=2):
    """A table whose first column can serve as exposure or trials, from a linear model."""
    X = np.column_stack([rng.integers(1, 9, n_rows), rng.normal(size=(n_rows, n_features))])
    outputs = np.column_stack([0.5 + 0.8 * X[:, 1], 0.2 * X[:, -1]])
    y = REFERENCES[likelihood](outputs, 1.5, X[:, 0]).rvs(random_state=rng).astype(float)
    y[:2] = (0.5, 1) if likelihood == pr.Gamma() else (0, 1)
    return X, y


def test_the_suite_covers_every_likelihood():
    assert {type(each) for each in REFERENCES} == set(LIKELIHOODS.values())


@every
def test_density_mean_and_draws_match_scipy(likelihood):
    given, reference = situation(likelihood, ())
    y = reference.rvs(size=4, random_state=1).astype(float)
    np.testing.assert_allclose(likelihood.log_density(given, y), log_mass(reference, y), rtol=1e-9)
    mean = likelihood.mean(given)
    np.testing.assert_allclose(mean[:, 1] if likelihood.has_classes else mean, reference.mean())
    many = given._replace(outputs=np.broadcast_to(given.outputs, (20_000, *given.outputs.shape)))
    draws = likelihood.draw(many, np.random.default_rng(0))
    assert (np.abs(draws.mean(axis=0) - reference.mean()) < 4 * reference.std() / 20_000**0.5).all()
    np.testing.assert_allclose(draws.std(axis=0), reference.std(), rtol=0.05)


@every
def test_information_is_the_variance_of_the_score(likelihood):
    given, reference = situation(likelihood, ())
    y, information = reference.rvs(size=(40_000, 4), random_state=0), likelihood.information_factors(given) ** 2
    for output, step in enumerate(1e-5 * np.eye(given.outputs.shape[-1])):
        above, below = (log_mass(REFERENCES[likelihood](given.outputs + move, *given[1:]), y) for move in (step, -step))
        np.testing.assert_allclose(information.sum(axis=0)[:, output], np.var((above - below) / 2e-5, axis=0), rtol=0.1)


@every_ordered
def test_mixture_quantiles_and_distribution_function_match_scipy(likelihood):
    given, reference = situation(likelihood, (50,))
    for level, ends in zip((0.05, 0.95), likelihood.quantiles(given, 0.05), strict=True):
        np.testing.assert_allclose(likelihood.cdf(given, ends), reference.cdf(ends), atol=1e-9)
        if likelihood.is_discrete:
            assert (reference.cdf(ends).mean(axis=0) >= level).all()
            assert (reference.cdf(ends - 1).mean(axis=0) < level).all()
        else:
            np.testing.assert_allclose(reference.cdf(ends).mean(axis=0), level, atol=1e-4)


@every
@pytest.mark.parametrize("exposure", [(1, 2, 3, 4), (1, 40, 200, 600)])
def test_the_grid_gives_the_divergence_of_a_mixture_from_a_point_fit(likelihood, exposure):
    given, reference = situation(likelihood, (1, 200), exposure)
    point = Given(given.outputs.mean(axis=(0, 1)), 1.7, given.exposure)
    masses, log_masses = likelihood.masses(given, point)
    p = masses[0] / masses[0].sum(axis=1, keepdims=True)
    found = (special.xlogy(p, p) - p * log_masses).sum(axis=1)

    low, high = reference.ppf(1e-9).min(axis=(0, 1)), reference.ppf(1 - 1e-9).max(axis=(0, 1))
    for row in range(4):
        y = np.sinh(np.linspace(*np.arcsinh([low[row] * 1e3, high[row] * 1e3]), 4001)) / 1e3
        y = np.unique(y.round()) if likelihood.is_discrete or likelihood.has_classes else y
        exposure = None if given.exposure is None else given.exposure[row]
        mixture = np.exp(
            log_mass(REFERENCES[likelihood](given.outputs[0, :, row], given.scale[0, :, 0], exposure), y[:, None])
        )
        mixture, log_point = (
            mixture.mean(axis=1),
            log_mass(REFERENCES[likelihood](point.outputs[row], 1.7, exposure), y),
        )
        terms = special.xlogy(mixture, mixture) - mixture * log_point
        wanted = terms @ np.gradient(y) if (y % 1 == 0).all() else integrate.trapezoid(terms, y)
        # Where the gap is tens of nats, single draws are far sharper than the mixture and fall between nodes.
        assert found[row] == pytest.approx(wanted, rel=0.05 if wanted < 10 else 0.2, abs=2e-4)


@settings(max_examples=60)
@generated(
    likelihood=st.sampled_from(list(REFERENCES)),
    hidden=st.lists(st.integers(1, 13), max_size=3),
    activation=st.sampled_from(list(ACTIVATIONS)),
    n_rows=st.integers(3, 400),
    n_features=st.integers(1, 9),
    flags=st.tuples(*[st.booleans()] * 4),
    n_factors=st.integers(0, 2),
)
def test_the_kernel_matches_numpy_for_any_shape(likelihood, hidden, activation, n_rows, n_features, flags, n_factors):
    (bias, weighted, single, many_classes), rng = flags, np.random.default_rng(n_rows)
    X, y = simulate(likelihood, n_rows, rng, n_features)
    y = rng.permutation(n_rows) % 5 if many_classes and likelihood.has_classes else y
    levels = [f"level {k}" for k in range(MOST_INDICATORS + 1)]
    factors = {f"factor {k}": pd.Categorical(rng.choice(levels, n_rows), levels) for k in range(n_factors)}
    X, prior = pd.DataFrame(X).add_prefix("x").assign(**factors), dict.fromkeys([*factors, ...], pr.Gaussian(1))
    model = pr.Model(pr.Network(hidden, activation, bias), prior, likelihood=likelihood)
    problem = bind(model, X, y, sample_weight=rng.uniform(0.2, 3, n_rows) if weighted else None)

    inputs = np.asarray(problem.X)

    def numpy(point):
        given = Given(problem.design.outputs(point[:-1], inputs), np.exp(point[-1]), problem.rows.exposure)
        return problem.rows.total(likelihood.log_density(given, problem.y) - np.log(problem.design.target_scale))

    moves = np.append(np.ones(problem.n_parameters), bool(likelihood.own_scale))
    point, direction = 0.2 * rng.normal(size=(2, len(moves))) * moves
    kernel, tolerance = Kernel.of(problem, np.float32 if single else np.float64), 1e-4 if single else 1e-7
    value, _ = kernel.evaluate(point[:-1], point[-1])
    assert value + problem.log_constant == pytest.approx(numpy(point), rel=tolerance, abs=tolerance * n_rows)
    slope = (numpy(point + 1e-7 * direction) - numpy(point - 1e-7 * direction)) / 2e-7
    assert kernel.gradient @ direction == pytest.approx(slope, abs=30 * tolerance * n_rows)
    if not (single or problem.is_least_squares):  # whose kernel holds the R factor in place of the rows
        np.testing.assert_allclose(
            kernel.outputs(point[None, :-1])[0], problem.design.outputs(point[:-1], problem.X), atol=1e-12
        )


@every
def test_whole_weights_give_the_mode_of_repeated_rows(likelihood):
    rng = np.random.default_rng(1)
    (X, y), weights = simulate(likelihood, 60, rng), rng.integers(0, 4, 60)
    likelihood_ = likelihood.with_scale(1.5) if likelihood.own_scale else likelihood
    for scaling in ("standard", "robust"):
        model = pr.Model(pr.Network(()), pr.L1L2(0.5, 2), likelihood=likelihood_, scaling=scaling)
        weighted, repeated = (
            pr.fit_map(model, X, y, sample_weight=weights),
            pr.fit_map(model, X.repeat(weights, 0), y.repeat(weights)),
        )
        np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("prior", [pr.L2(1), pr.L2(30), pr.Gaussian(0.3)], ids=repr)
@pytest.mark.parametrize("likelihood", [each for each in REFERENCES if each.own_scale], ids=repr)
def test_its_learned_value_maximises_the_evidence(likelihood, prior):
    X, y = simulate(likelihood, 50, np.random.default_rng(0), n_features=12)

    def fit(value=None):
        return pr.fit_map(pr.Model(pr.Network(()), prior, likelihood=likelihood.with_scale(value)), X, y)

    ((name, learned),) = fit().learned.items()
    density = fit().scale_priors[name].log_scale_density()

    def loss(log_value):
        return -fit(np.exp(log_value)).log_evidence - density.log_density(log_value)

    assert loss(np.log(learned)) < optimize.minimize_scalar(loss, bounds=(-3, 5)).fun + 0.05


@every
def test_it_works_from_training_to_the_report(likelihood, tmp_path):
    X, y = simulate(likelihood, 50, np.random.default_rng(2))
    model = pr.Model(pr.Network(()), pr.L2(1), likelihood=likelihood)
    result = pr.compare(model, X, y, test=simulate(likelihood, 30, np.random.default_rng(3)), draws=100, seed=0)
    assert result.map_fit.converged and 0 < result.gap < 0.5
    if not likelihood.has_kink:
        trained = pr.train(model, X, y, seed=0)
        np.testing.assert_allclose(trained.predict(X), result.map_fit.predict(X), rtol=0.02, atol=0.02)
    swept = pr.sweep(model, X, y, values=[0.1, 1e4], folds=2, posterior=False, seed=0)
    assert swept.training_error[0] < swept.training_error[1] and np.isfinite(swept.cv_error).all()
    pr.save(result, tmp_path / "fit.nc")
    loaded = pr.load(tmp_path / "fit.nc")
    assert np.array_equal(loaded.posterior.predict(X), result.posterior.predict(X)) and str(loaded) == str(result)
    if likelihood.exposure_column is not None:
        loaded.save_report(tmp_path / "report.html")
        assert type(likelihood).__name__ in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("engine", ["kernel", "training", "sampling", "results", "comparison"])
def test_engines_name_no_particular_likelihood_or_prior(engine):
    particular = {kind.__name__ for kind in (LIKELIHOODS | PRIORS).values()}
    for file in (Path(pr.__file__).parent / engine).glob("*.py"):
        imports = (node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom))
        assert not particular & {name.name for node in imports for name in node.names}, file
