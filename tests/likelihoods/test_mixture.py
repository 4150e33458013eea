import numpy as np
import pytest
from scipy import optimize, stats

import priorreg as pr
from priorreg.likelihoods import Given
from priorreg.results.fitted import log_mean_exp

NOISES = [
    (pr.GaussianNoise(), stats.norm()),
    (pr.LaplaceNoise(), stats.laplace(scale=0.5**0.5)),
    (pr.StudentNoise(df=3), stats.t(3, scale=3**-0.5)),
]


@pytest.mark.parametrize(("noise", "reference"), NOISES)
@pytest.mark.parametrize("tail", [0.3, 0.05, 1e-6])
@pytest.mark.parametrize("n_sds", [1, 6])
def test_quantiles_of_narrow_skewed_and_split_mixtures_match_a_root_search(noise, reference, tail, n_sds):
    rng = np.random.default_rng(0)
    z = rng.normal(size=101)
    means = np.column_stack([0 * z, 0.1 * z, z, np.exp(z), 30 * z, z + 40 * (z > 1)])
    sds = np.exp(0.3 * rng.normal(size=(101, n_sds)))
    found = noise.quantiles(Given(means[..., None], sds), tail)
    for row, (centres, widths) in enumerate(zip(means.T, np.broadcast_to(sds, means.shape).T, strict=True)):
        for end, beyond in zip(found[:, row], (reference.cdf, reference.sf), strict=True):
            wanted = optimize.brentq(lambda q: beyond((q - centres) / widths).mean() - tail, -1e4, 1e4)  # noqa: B023
            assert end == pytest.approx(wanted, abs=1e-3 * np.hypot(centres.std(), 1))


def test_a_row_that_no_draw_allows_has_no_density():
    values = np.array([[-np.inf, -1000.0], [-np.inf, -1000.0 + np.log(3)]])
    np.testing.assert_allclose(log_mean_exp(values), [-np.inf, -1000 + np.log(2)])
