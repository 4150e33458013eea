"""Ill-posed fits: the gorge of a (1,1,1) network, the symmetries of (1,2,1), and R-hat of weights."""

import itertools

import numpy as np

import priorreg as pr
from case_studies.page import MODE, POSTERIOR, TRUTH
from case_studies.thompson import X, network, y

PRIORS = {
    "no penalty": pr.Flat(),
    "Gaussian, sd 5": pr.Gaussian(sd=5),
    "Laplace, sd 5": pr.Laplace(sd=5),
    "box 10": pr.Uniform(-10, 10),
}


def gorge(page):
    """The article's line, 2x + 1, which needs only that the two weights multiply to 8."""
    x = np.linspace(-0.15, 0.15, 50)
    line = 2 * x + 1 + np.random.default_rng(0).normal(0, 0.05, len(x))
    function, noise = pr.Network((1,), "centered_sigmoid"), pr.GaussianNoise(sd=0.05)
    starts = [([[[w1]], [w2]], [[0.0], [1.0]]) for w1, w2 in ((0.3, 9), (0.5, 4), (1, 1), (4, 0.5), (8, 0.5))]
    starts, numbers = starts[:: page.size(1, 4)], {}
    with page.figure("gorge", columns=4, height=2.9, sharex=True, sharey=True) as axes:
        for ax, (name, prior) in zip(axes, PRIORS.items(), strict=True):
            model = pr.Model(function, prior, likelihood=noise, scaling="none")
            stalled = [pr.train(model, x, line, start=start, steps=page.size(10_000, 1500)) for start in starts]
            finished = [pr.fit_map(model, x, line, start=fit, starts=1, seed=0) for fit in stalled]
            ends, modes = (np.abs([[w.item() for w in fit.weights] for fit in fits]) for fits in (stalled, finished))
            numbers[name] = {"ends": ends, "mse": [fit.loss / len(x) for fit in stalled], "modes": modes}
            if prior != pr.Flat():
                posterior = pr.sample_posterior(model, x, line, seed=0, budget=page.size(1, 0.01))
                w1, w2 = (np.abs(layer.ravel()) for layer in posterior.weights)
                ax.plot(w1[:: len(w1) // 800], w2[:: len(w1) // 800], ".", color=POSTERIOR, markersize=2, alpha=0.4)
                numbers[name] |= {"w2_5_95": np.quantile(w2, [0.05, 0.95]), "status": posterior.diagnostics.status}
            along = np.linspace(0.5, 16, 200)
            ax.plot(along, 8 / along, "--", color=TRUTH, linewidth=1, label="w1 · w2 = 8")
            ax.plot(*ends.T, "o", color=MODE, markerfacecolor="none", label="ends of descent")
            ax.plot(*modes.T, "*", color="black", markersize=8, label="mode")
            ax.set(title=name, xlabel="|w1|", xlim=(0, 10), ylim=(0, 16))
        axes[0].set_ylabel("|w2|")
        axes[0].legend()
    return numbers


def twins(model, fit):
    """The fit with its two nodes in either order and with either sign."""
    (w1, w2), (b1, b2) = fit.weights, fit.biases
    for order, signs in itertools.product(([0, 1], [1, 0]), itertools.product((1, -1), repeat=2)):
        flip = np.array(signs)
        yield pr.from_weights(model, X, y, [w1[:, order] * flip, w2[order, 0] * flip], [b1[order] * flip, b2])


def symmetries(page):
    priors = PRIORS | {"Gaussian, w2 above 0": [pr.Gaussian(sd=5), pr.Truncated(pr.Gaussian(sd=5), low=0)]}
    base, n_modes = network(pr.Gaussian(sd=5), (2,)), {}
    for name, prior in priors.items():
        model = pr.Model(base.function, prior, likelihood=base.likelihood, scaling="robust")
        fit = pr.fit_map(model, X, y, seed=0, starts=16)
        allowed = [twin for twin in twins(model, fit) if np.isfinite(twin.excess)]
        n_modes[name] = sum(np.isclose(twin.objective, fit.objective, rtol=1e-9) for twin in allowed)

    model = network(pr.Gaussian(sd=10), (2,))
    posterior = pr.sample_posterior(model, X, y, chains=8, draws=page.size(1000, 200), seed=0)
    with page.figure("chains", columns=2) as (left, right):
        for weights, curve in zip(posterior.weights[0][:, :200, 0], posterior.draws(np.arange(101)), strict=True):
            left.plot(*weights.T, ".", markersize=3, alpha=0.6)
            right.plot(curve.mean(axis=0), linewidth=1)
        left.set(title="Eight chains: their weights", xlabel="weight into node 1", ylabel="weight into node 2")
        right.plot(X, y, ".", color="0.7", markersize=4, zorder=0)
        right.set(title="The same chains: their mean predictions", xlabel="x", ylabel="y")
    return {
        "equal_modes": n_modes,
        "r_hat_of_weights": pr.diagnose(posterior.parameters).r_hat,
        "r_hat_of_predictions": posterior.diagnostics.r_hat,
        "status": posterior.diagnostics.status,
    }


def run(page):
    return {"gorge": gorge(page)} | symmetries(page)
