"""R-hat and effective sample sizes against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from priorreg.sampling.convergence import r_hat_and_ess


@pytest.mark.parametrize("shape", [(2, 8), (4, 9), (3, 11), (4, 50), (2, 501)])
@pytest.mark.parametrize("correlation", [-0.8, 0, 0.5, 0.99])
def test_they_are_arvizs(shape, correlation):
    rng = np.random.default_rng(0)
    draws = lfilter([1], [1, -correlation], rng.normal(size=(*shape, 30)), axis=1)
    draws[0, :, :5] += 2
    draws[0, :, 5:10] *= 4
    draws[..., 10:15] = (3 * draws[..., 10:15]).round()
    axes = {"chain_axis": 0, "draw_axis": 1}
    r_hat, ess = r_hat_and_ess(draws)
    np.testing.assert_allclose(r_hat, array_stats.rhat(draws, **axes))
    np.testing.assert_allclose(ess, array_stats.ess(draws, **axes))
