import numpy as np
import pytest
from scipy import stats

import priorreg as pr
from priorreg.model.problem import bind
from samples import linear, table, wave_model


def test_robust_scaling_matches_the_published_wave():
    design = bind(wave_model(pr.L2(0.1)), *pr.datasets.wave()).design
    found = [design.basis.steps[0].centre[0], design.basis.steps[0].scale[0], design.target_centre, design.target_scale]
    np.testing.assert_allclose(found, [51.197725, 90.00175, 28.388925, 5.230035], rtol=1e-7)


def test_a_column_with_no_quantile_range_uses_its_sd():
    X, y = table(100, 2)
    X[:, 1] = np.arange(100) < 3
    assert bind(pr.Model(scaling="robust"), X, y).design.basis.steps[0].scale[1] == pytest.approx(X[:, 1].std())


def test_polynomial_inputs_are_standardised_powers_of_the_scaled_feature():
    X, y = table(30, 2)
    powers = np.hstack([stats.zscore(X)[:, [j]] ** [1, 2, 3] for j in range(2)])
    np.testing.assert_allclose(bind(pr.Model(pr.Polynomial(3)), X, y).X, stats.zscore(powers), atol=1e-12)


@pytest.mark.parametrize(
    ("likelihood", "l2_sd", "l1_scale"),
    [
        (pr.GaussianNoise(sd=3), 3 / np.sqrt(0.5), 2 * 9 / 0.5),
        (pr.LaplaceNoise(sd=3), np.sqrt(3 / np.sqrt(2) / (2 * 0.5)), 3 / np.sqrt(2) / 0.5),
        (pr.StudentNoise(sd=3), 1 / np.sqrt(0.5), 2 / 0.5),
    ],
)
def test_strengths_become_the_documented_priors(likelihood, l2_sd, l1_scale):
    X, y = table()
    assert pr.fit_map(linear(pr.L2(0.5), likelihood=likelihood), X, y).model.prior.sd == pytest.approx(l2_sd)
    assert pr.fit_map(linear(pr.L1(0.5), likelihood=likelihood), X, y).model.prior.scale == pytest.approx(l1_scale)
    assert pr.fit_map(linear(pr.L1(0), likelihood=likelihood), X, y).model.prior == pr.Flat()


@pytest.mark.parametrize(
    ("noise", "reference"),
    [
        (pr.GaussianNoise(), stats.norm()),
        (pr.LaplaceNoise(), stats.laplace(scale=np.sqrt(0.5))),
        (pr.StudentNoise(df=5), stats.t(5, scale=np.sqrt(0.6))),
    ],
)
def test_noises_match_scipy_with_unit_variance(noise, reference):
    z = np.linspace(-4, 4, 9)
    assert reference.var() == pytest.approx(1)
    np.testing.assert_allclose(noise.log_pdf(z), reference.logpdf(z))
    np.testing.assert_allclose(noise.standard_cdf(z), reference.cdf(z))
    np.testing.assert_allclose(noise.standard_quantile(reference.cdf(z)), z, atol=1e-8)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pr.Network((0,)), "width is 0"),
        (lambda: pr.Network((4,), "gelu"), "activation is 'gelu'"),
        (lambda: pr.Polynomial(0), "degree"),
        (lambda: pr.Model(prior=0.1), "give a prior"),
        (lambda: pr.Model(prior=pr.Gaussian), "give a prior"),
        (lambda: pr.Model(pr.Network((4,)), [pr.L2(1)]), "each of 2 layers"),
        (lambda: pr.Model(scaling="minmax"), "scaling"),
        (lambda: pr.GaussianNoise(sd=0), "GaussianNoise sd"),
        (lambda: pr.StudentNoise(df=2), "more than 2"),
        (lambda: pr.fit_map(linear(pr.L2([1, 2])), *table()), r"shape \(2,\).*weights_0"),
        (lambda: pr.fit_map(linear(pr.Truncated(pr.L2(1), -1, 1)), *table()), "bounds other than zero"),
        (lambda: pr.fit_map(pr.Model(pr.Network((1000, 1000))), *table()), "limit is 200,000"),
        (lambda: pr.sample_posterior(pr.Model(), *table(), draws=10**8), "stored values"),
        (lambda: pr.fit_map("ridge", *table()), "priorreg.Model"),
        (lambda: pr.fit_map(pr.Model(), *table(), seed=-1), "seed"),
    ],
)
def test_bad_settings_name_their_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize("entry", [pr.fit_map, pr.train, pr.sample_posterior, pr.compare, pr.to_pymc])
@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([1.0, np.nan, 3], [1.0, 2, 3], "(?i)missing|NaN"),
        ([1.0, 2, 3], [1.0, np.inf, 3], "(?i)infinite"),
        ([1.0, 2, 3], [1.0, 2], "3 rows"),
        (np.empty((0, 2)), [], "(?i)empty|no rows"),
        ([1.0, 2, 3], [5.0, 5, 5], "(?i)constant"),
    ],
)
def test_bad_data_stop_every_entry_point(entry, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        entry(pr.Model(), np.array(X), np.array(y))


def improper_cases():
    X, y = table(30, 2)
    classes = {"likelihood": pr.Categorical()}
    yield pr.Model(pr.Network((3,)), pr.Gaussian(1), bias_prior=pr.Flat()), X, y, "biases_0"
    yield pr.Model(pr.Network((3,)), pr.L2(0)), X, y, "weights_0"
    yield linear(pr.Flat()), np.c_[X, X[:, 0] - X[:, 1]], y, "x0, x1, x2 .* collinear"
    yield linear(pr.Flat(), **classes), X, X[:, 0] > 0, "separable"
    yield linear(pr.Flat(), **classes), X, np.arange(30) % 3, "every class"
    yield linear(pr.Gaussian(1)), X, X @ [1.0, 2.0], "exact linear function"


@pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
@pytest.mark.parametrize(("model", "X", "y", "cause"), list(improper_cases()), ids=range(6))
def test_an_improper_posterior_is_refused_but_has_a_point_fit(model, X, y, cause):
    for entry in (pr.sample_posterior, pr.compare):
        with pytest.raises(pr.ImproperPosteriorError, match=cause):
            entry(model, X, y)
    assert np.isfinite(pr.fit_map(model, X, y, seed=0, budget=0.1).predict(X)).all()


@pytest.mark.parametrize("scaling", ["standard", "robust", "none"])
@pytest.mark.parametrize("prior", [pr.Flat(), pr.L2(1), pr.L1(1)], ids=repr)
def test_a_constant_feature_is_harmless(prior, scaling):
    (X, y), model = table(), linear(prior, scaling=scaling)
    wider = np.c_[X, np.full(len(X), 0.1)]
    plain = pr.fit_map(model, X, y)
    np.testing.assert_allclose(pr.fit_map(model, wider, y).predict(wider), plain.predict(X), atol=1e-7)
    spreads = [pr.sample_posterior(model, rows, y, seed=0).draws(rows).std(axis=(0, 1)) for rows in (X, wider)]
    np.testing.assert_allclose(*spreads, rtol=0.15)


def test_student_noise_on_mostly_equal_targets_is_refused():
    X, y = table(100)
    with pytest.raises(pr.ImproperPosteriorError, match="88 of the 100 targets are equal"):
        pr.sample_posterior(linear(pr.Gaussian(1), likelihood=pr.StudentNoise()), X, y * (np.arange(100) < 12))


@pytest.mark.parametrize("model", [linear(pr.Uniform(-0.5, 0.5)), linear(pr.Gaussian(5), pr.LogNormal(1, 0.1))])
def test_an_exact_line_has_a_posterior_if_the_prior_keeps_the_noise_up(model):
    x = np.arange(10.0)
    assert pr.sample_posterior(model, x, 2 * x + 1, seed=0).noise_sd.min() > 0.3


def test_biases_follow_a_prior_with_one_value_for_each_node():
    model = pr.Model(pr.Network((2,)), [pr.Gaussian([[1, 2]]), pr.Gaussian(1)])
    assert bind(model, *table()).blocks["biases_0"].prior == pr.Gaussian([1, 2])


def test_held_out_targets_in_another_order_are_refused():
    import pandas as pd

    X, y = table()
    X, y = pd.DataFrame(X), pd.Series(y)
    with pytest.raises(ValueError, match="different order"):
        pr.fit_map(linear(pr.L2(1)), X, y).log_score(X, y[::-1])
