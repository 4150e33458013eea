"""One suite for all priors. A new prior joins by being listed with its SciPy distribution or density."""

import numpy as np
import pytest
from scipy import integrate, stats

import priorreg as pr
from priorreg.priors.signed import Signed, signed  # noqa: F401
from samples import Student

PRIORS = [
    (pr.Gaussian(sd=1.7), stats.norm(0, 1.7).logpdf),
    (pr.Laplace(scale=0.6), stats.laplace(0, 0.6).logpdf),
    (pr.Laplace(sd=2.0), stats.laplace(0, np.sqrt(2)).logpdf),
    (pr.GroupLaplace(0.6), stats.laplace(0, 0.6).logpdf),
    (pr.Uniform(low=-1, high=2.5), stats.uniform(-1, 3.5).logpdf),
    (pr.ElasticNet(sd=1.2, scale=0.8), lambda x: stats.norm(0, 1.2).logpdf(x) + stats.laplace(0, 0.8).logpdf(x)),
    (pr.Truncated(pr.Laplace(scale=0.5), low=0), stats.expon(0, 0.5).logpdf),
    (pr.Truncated(pr.Gaussian(sd=1), -0.5, 2), stats.truncnorm(-0.5, 2).logpdf),
    (Student(0.7), stats.t(4, 0, 0.7).logpdf),
    (pr.Flat(), np.zeros_like),
    (pr.Smooth(2).of_curve(0, 1).at(9.0), stats.norm(0, 1.5).logpdf),
    (signed(pr.Uniform(-1, 2.5), np.array(1)), stats.uniform(0, 2.5).logpdf),
]
every_prior = pytest.mark.parametrize(("prior", "reference"), PRIORS, ids=[repr(prior) for prior, _ in PRIORS])


def points(prior):
    return np.linspace(*np.clip(prior.support, -4, 4), 14)[1:-1]


@every_prior
def test_density_matches_scipy(prior, reference):
    assert np.ptp(prior.log_density(points(prior)) - reference(points(prior))) < 1e-12


@every_prior
def test_density_matches_pymc(prior, reference):
    import pymc as pm

    with pm.Model() as model:
        prior.to_pymc("w", ())
    plain = pm.model.transform.conditioning.remove_value_transforms(model) if not model.potentials else model
    logp = plain.compile_logp(jacobian=False, mode="FAST_COMPILE")
    transform, value = plain.rvs_to_transforms[plain["w"]], plain.value_vars[0]
    forward = (lambda x: x) if transform is None else lambda x: transform.forward(x, *plain["w"].owner.inputs).eval()
    some = points(prior)[::3]
    assert np.ptp([logp({value.name: forward(x)}) for x in some] - reference(some)) < 1e-7


@every_prior
def test_gradient_matches_differences(prior, reference):
    x = points(prior)
    np.testing.assert_allclose(prior.gradient(x), (reference(x + 1e-6) - reference(x - 1e-6)) / 2e-6, atol=1e-7)


@every_prior
@pytest.mark.parametrize("step", [0.05, 0.7])
def test_proximal_step_matches_brute_force(prior, reference, step):
    grid, x = np.linspace(-6, 6, 120_001), np.linspace(-4, 4, 17)
    best = grid[np.argmin((grid - x[:, None]) ** 2 / (2 * step) - reference(grid), axis=1)]
    np.testing.assert_allclose(prior.proximal(x, step), best, atol=2e-4)


@every_prior
def test_draws_follow_the_density(prior, reference):
    rng = np.random.default_rng(1)
    if prior == pr.Flat():
        with pytest.raises(ValueError, match="flat"):
            prior.draw(rng, (3,))
        return
    grid = np.linspace(-60, 60, 240_001)
    mass = integrate.cumulative_trapezoid(np.exp(reference(grid)), grid, initial=0)
    draws = prior.draw(rng, (1000, 4, 1))
    assert stats.kstest(draws.ravel(), lambda x: np.interp(x, grid, mass / mass[-1])).pvalue > 0.01


@pytest.mark.parametrize("prior", [prior for prior, _ in PRIORS[:6]], ids=repr)
def test_densities_integrate_to_one(prior):
    mass, _ = integrate.quad(lambda x: np.exp(prior.log_density(x)), -40, 40, points=[-1, 0, 2.5])
    assert mass == pytest.approx(1)


@pytest.mark.parametrize(
    "prior",
    [prior for prior, _ in PRIORS]
    + [pr.Gaussian(), pr.Gaussian(per_input=True), pr.Gaussian([1, np.inf]), pr.Laplace(pr.HalfCauchy(2))]
    + [pr.L1(0), pr.L2([[1], [2]]), pr.L1L2(1, 2), pr.Smooth(), pr.Smooth([1, 0], pr.Gaussian())]
    + [pr.GroupL1(2), pr.GroupLaplace(), pr.Horseshoe(), pr.Horseshoe(3, slab=1)],
    ids=repr,
)
def test_repr_pastes_back(prior):
    again = eval(repr(prior), {name: getattr(pr, name) for name in pr.priors.__all__ if name in dir(pr)} | globals())
    assert again == prior
    assert hash(again) == hash(prior)


def test_zeros_and_bounds_are_exact():
    assert pr.Laplace(scale=1).proximal(np.array([0.3, -0.5]), 0.5).tolist() == [0, 0]
    assert pr.Uniform(-0.1, 0.3).proximal(np.array([-7.0, 7.0]), 1).tolist() == [-0.1, 0.3]


def test_per_term_draws_have_their_own_widths():
    draws = pr.ElasticNet(sd=[1, 10], scale=[np.inf, np.inf]).draw(np.random.default_rng(0), (4000, 2))
    np.testing.assert_allclose(draws.std(axis=0), [1, 10], rtol=0.05)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pr.Gaussian(sd=0), "Gaussian sd is 0"),
        (lambda: pr.Gaussian(sd=np.inf), "finite"),
        (lambda: pr.Gaussian(sd=np.nan), "Gaussian sd"),
        (lambda: pr.Gaussian(sd="wide"), "Gaussian sd"),
        (lambda: pr.Gaussian(sd=1, per_input=True), "per_input"),
        (lambda: pr.Laplace(scale=-0.5), "Laplace scale is -0.5"),
        (lambda: pr.Laplace(sd=1, scale=1), "both"),
        (lambda: pr.Uniform(2, 1), "low must be below high"),
        (lambda: pr.Uniform(0, np.inf), "Truncated"),
        (lambda: pr.Smooth(-1), "Smooth strength"),
        (lambda: pr.Smooth(lines=3), "Smooth lines"),
        (lambda: pr.L2(-1), "L2 strength"),
        (lambda: pr.L1([1, np.nan]), "L1 strength"),
        (lambda: pr.ElasticNet(sd=None, scale=1), "ElasticNet sd"),
        (lambda: pr.GroupL1(-1), "GroupL1 strength"),
        (lambda: pr.GroupL1([1, 2]), "one finite number"),
        (lambda: pr.GroupL1(1).log_density(np.ones((2, 2))), "no fixed density"),
        (lambda: pr.Truncated(pr.GroupL1(1), low=0), "groups take no bounds"),
        (lambda: pr.Horseshoe(0), "Horseshoe expected"),
        (lambda: pr.Horseshoe(slab=np.inf), "Horseshoe slab"),
        (lambda: pr.Horseshoe().log_density(0.0), "no fixed density"),
        (lambda: pr.HalfNormal(0), "HalfNormal sd"),
        (lambda: pr.L2(1).log_density(0.0), "no fixed density"),
    ],
)
def test_an_impossible_prior_names_its_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
