"""The set-up that the studies of John Thompson's wave share, and the fits that his article prints."""

import numpy as np

import priorreg as pr
from case_studies.page import MODE, POSTERIOR, TRUTH
from priorreg.datasets import wave, wave_curve, wave_expected_mse

X, y = wave()
GRID, CURVE = wave_curve()
NOISE_SD = 8.0
#: Robust scaling divides the target by a tenth of its 5% to 95% range.
Y_SCALE = float(np.ptp(np.quantile(y, [0.05, 0.95]))) / 10
#: The article takes the noise variance to be 2.5 on the scaled problem.
ARTICLE_SD = 2.5**0.5 * Y_SCALE

#: Hidden weights, hidden biases, output weights and output bias. The article omits the first two output
#: biases; these minimise its objective with the printed values held fixed.
PRINTED = {
    "no penalty": (
        [2.60, 24.07, 4.61, -28.82, -9.35, -0.12, 20.22, 6.11],
        [6.00, -13.92, 2.42, -0.76, -0.80, 3.85, 8.67, 7.37],
        [-4.72, -13.57, 5.53, 13.43, -11.82, -2.05, -9.18, -2.59],
        -1.5938,
    ),
    "L2 0.1": (
        [0.00, 6.91, 5.87, -19.62, -7.24, 0.00, 12.87, 0.03],
        [0.00, -3.71, 0.31, -0.50, -1.00, 0.00, 5.92, 0.01],
        [0.00, -5.85, 6.04, 11.23, -7.38, 0.00, -10.21, 0.03],
        0.1313,
    ),
    "L1 1.45": (
        [0.00, 0.00, 0.00, -25.98, 0.00, 0.00, 15.93, 0.00],
        [0.00, 0.00, 0.00, -0.29, 0.00, 0.00, 7.82, 0.00],
        [0.00, 0.00, 0.00, 4.41, 0.00, 0.00, -5.35, 0.00],
        1.62,
    ),
}


def network(prior, hidden=(8,), noise_sd=ARTICLE_SD):
    """The article's network, which penalises the output bias too."""
    function, noise = pr.Network(hidden, "centered_sigmoid"), pr.GaussianNoise(sd=noise_sd)
    return pr.Model(function, prior, intercept_prior=prior, likelihood=noise, scaling="robust")


def learned_scales(hidden=(8,)):
    """The same function, with the noise sd and a prior sd for each layer learned."""
    return pr.Model(pr.Network(hidden, "centered_sigmoid"), pr.Gaussian(), scaling="robust")


def summary(fit):
    """Training MSE on the scaled problem, as the article gives it, and expected test MSE in the target's units."""
    numbers = {
        "training_mse": np.mean((fit.predict(X) - y) ** 2) / Y_SCALE**2,
        "expected_mse": wave_expected_mse(fit.predict),
    }
    if isinstance(fit, pr.Posterior):
        low, high = fit.interval(GRID[::5], kind="mean")
        covered = np.mean((low <= CURVE[::5]) & (high >= CURVE[::5]))
        found = {"status": fit.diagnostics.status, "r_hat": fit.diagnostics.r_hat}
        return numbers | found | {"noise_sd": np.median(fit.noise_sd), "curve_covered": covered}
    return numbers | {name: getattr(fit, name) for name in ("objective", "live_nodes", "n_effective", "converged")}


def draw_wave(ax, title, mode=None, posterior=None):
    """The data and the true curve, with a mode, a posterior's mean and 90% band for the curve, or both."""
    ax.plot(X, y, ".", color="0.7", markersize=4)
    ax.plot(GRID, CURVE, "--", color=TRUTH, linewidth=1, label="true curve")
    if posterior is not None:
        some = GRID[::5]
        ax.fill_between(some, *posterior.interval(some, kind="mean"), color=POSTERIOR, alpha=0.2, linewidth=0)
        ax.plot(some, posterior.predict(some), color=POSTERIOR, label="posterior, 90% band")
    if mode is not None:
        ax.plot(GRID, mode.predict(GRID), color=MODE, label="point fit")
    ax.set(title=title, xlabel="x", ylabel="y", ylim=(-15, 80))
