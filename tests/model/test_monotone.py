"""Monotone models rise or fall everywhere, in the mode and in every draw, and give up nothing else."""

import numpy as np
import pandas as pd
import pytest
from model.test_one_density import assert_one_density
from scipy import optimize, stats

import priorreg as pr
from priorreg.model.problem import bind

pytestmark = pytest.mark.filterwarnings("ignore::priorreg.ConvergenceWarning")
LINEAR, DIRECTIONS = pr.Network(()), {"dose": 1, "age": -1}
QUICK = {"chains": 2, "draws": 40, "tune": 60, "max_depth": 5, "seed": 0, "n_jobs": 1}


def contrary(n=80):
    """The truth turns in both constrained columns."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["dose", "age", "mass"])
    return X, np.sin(2 * X.dose) + X.age**2 + 0.3 * X.age - X.mass + 0.2 * rng.normal(size=n)


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (LINEAR, {"prior": pr.L1(1)}),
        (LINEAR, {"prior": pr.Horseshoe()}),
        (LINEAR, {"likelihood": pr.Categorical()}),
        (pr.Splines(), {}),
        (pr.Splines(), {"prior": pr.Smooth(0.01), "impute": True}),
        (pr.Network((4,)), {"prior": pr.Uniform(-3, 3)}),
        (pr.Network((4, 3), "relu"), {"prior": pr.L2(0.1)}),
        (pr.Network((3,), "sigmoid"), {"prior": {"dose": pr.L1(1)}, "likelihood": pr.VaryingNoise()}),
    ],
    ids=repr,
)
def test_both_fits_are_monotone_far_from_the_rows_too(function, settings):
    (X, y), rng = contrary(), np.random.default_rng(1)
    y = y > 1 if settings.get("likelihood") == pr.Categorical() else y
    X.loc[::9, "dose"] *= np.nan if "impute" in settings else 1
    model = pr.Model(function, monotone=DIRECTIONS, **settings)
    fit, posterior = pr.fit_map(model, X, y, starts=2, seed=0, n_jobs=1), pr.sample_posterior(model, X, y, **QUICK)
    rows = pd.DataFrame(rng.standard_cauchy((300, 3)), columns=X.columns)
    for column, sign in DIRECTIONS.items():
        moved = rows.assign(**{column: rows[column] + sign * rng.exponential(size=300)})
        for predict in (fit.predict, posterior.draws):
            rise = predict(moved) - predict(rows)
            assert (rise[..., 1] if y.dtype == bool else rise).min() > -1e-10
    assert np.median(fit.predict(X.assign(mass=X.mass + 1)) - fit.predict(X), axis=0).ravel()[-1] < 0


def test_a_linear_mode_is_bounded_least_squares():
    X, y = contrary()
    fit = pr.fit_map(pr.Model(LINEAR, pr.Flat(), monotone=DIRECTIONS), X, y)
    bounds = [0, -np.inf, -np.inf, -np.inf], [np.inf, 0, np.inf, np.inf]
    wanted = optimize.lsq_linear(np.c_[X, np.ones(80)], y, bounds, method="bvls").x
    np.testing.assert_allclose([*fit.coefficients.values(), fit.intercept], wanted, atol=1e-9)
    assert fit.coefficients["age"] == 0 and fit.converged


def test_a_linear_posterior_is_a_truncated_normal():
    x, y = np.linspace(-1, 1, 20), np.random.default_rng(0).normal(size=20)
    model = pr.Model(LINEAR, pr.Flat(), likelihood=pr.GaussianNoise(1), monotone={0: -1})
    (slopes,) = pr.sample_posterior(model, x, y, draws=2000, seed=0, n_jobs=1).coefficients.values()
    mean, sd = x @ y / (x @ x), (x @ x) ** -0.5
    assert stats.kstest(slopes[:, ::10].ravel(), stats.truncnorm(-np.inf, -mean / sd, mean, sd).cdf).pvalue > 0.01


@pytest.mark.parametrize("function", [pr.Splines(), pr.Network((6,)), pr.Network((6,), "relu")], ids=repr)
def test_a_rising_curve_is_fitted_as_closely_as_without_the_constraint(function, data_dir):
    table = pd.read_csv(data_dir / "applied" / "dnase.csv")
    pure_error = np.sqrt(table.groupby("conc").density.var().mean())
    model = pr.Model(function, monotone={"conc": 1})
    fit = pr.fit_map(model, table[["conc"]], table.density, starts=6, seed=0, n_jobs=1)
    assert fit.noise_sd < 1.05 * pure_error


@pytest.mark.parametrize(
    ("function", "prior"),
    [(LINEAR, pr.Laplace()), (LINEAR, pr.Horseshoe()), (pr.Splines(5), None), (pr.Network((3, 2), "relu"), pr.L2(1))]
    + [(pr.Network((3,)), pr.Uniform(-2, 3)), (LINEAR, pr.Truncated(pr.Gaussian(1), high=2))],
    ids=repr,
)
def test_the_trainer_the_kernel_and_pymc_share_one_density(function, prior):
    X, y = contrary()
    X = X[["age"]] if prior is None else X
    assert_one_density(bind(pr.Model(function, prior, monotone={c: s for c, s in DIRECTIONS.items() if c in X}), X, y))


@pytest.mark.parametrize("seed", range(4))
def test_a_slope_on_its_bound_stays_there_beside_free_levels(seed):
    X, y = contrary()
    X["site"] = np.random.default_rng(seed).choice(list("abc"), 80)
    result = pr.compare(pr.Model(pr.Splines(), monotone=DIRECTIONS), X, y, folds=2, draws=50, seed=0, n_jobs=1)
    assert result.map_fit.converged and "pile up" not in str(result)
    assert not any(row.setting for row in pr.equivalents(result.map_fit))


def test_pruning_keeps_each_relu_in_its_direction():
    X, y = contrary()
    model = pr.Model(pr.Network((8,), "relu"), pr.L1(3), monotone=DIRECTIONS)
    pruned = pr.prune(pr.fit_map(model, X, y, starts=3, seed=0, n_jobs=1), X, y)
    assert pruned.design.sizes[1] < 8 and np.isfinite(pruned.excess)


def test_a_saved_fit_keeps_its_directions(tmp_path):
    X, y = contrary()
    pr.save(fit := pr.fit_map(pr.Model(pr.Splines(), monotone=DIRECTIONS), X, y), tmp_path / "fit.nc")
    loaded = pr.load(tmp_path / "fit.nc")
    assert loaded.model.monotone == DIRECTIONS and hash(loaded.model) == hash(fit.model)
    np.testing.assert_allclose(pr.fit_map(loaded.model, X, y).predict(X), loaded.predict(X), atol=1e-7)
    assert "rising with dose, falling with age" in " ".join(str(loaded).split())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"function": pr.Network((4,), "silu")}, "silu, which falls"),
        ({"function": pr.Polynomial(3)}, "powers and products"),
        ({"function": pr.Network((), terms=pr.Terms(2))}, "powers and products"),
        ({"monotone": {"dose": 0}}, "1 or -1"),
        ({"monotone": ["dose"]}, "1 or -1"),
        ({"monotone": {"does": 1}}, "dose"),
        ({"monotone": {"dose": 1, 0: -1}}, "twice"),
        ({"monotone": {"site": 1}}, "no order"),
        ({"prior": pr.Uniform(0, 1)}, "rules out"),
        ({"likelihood": pr.Categorical()}, "3 classes have no order"),
        ({"likelihood": pr.Poisson("mass"), "monotone": {"mass": 1}}, "no input"),
    ],
)
def test_what_cannot_be_monotone_is_refused(settings, cause):
    X = contrary()[0].abs().assign(site=list("ab") * 40)
    with pytest.raises(pr.InputError, match=cause):
        pr.fit_map(pr.Model(**{"function": LINEAR, "monotone": DIRECTIONS} | settings), X, np.arange(80) % 3)
