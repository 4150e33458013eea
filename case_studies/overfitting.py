"""What overfitting is: the article's diagram from real search paths, early stopping, and two rival curves."""

import numpy as np

import priorreg as pr
from case_studies.page import MODE, POSTERIOR, THIRD, TRUTH
from case_studies.thompson import CURVE, GRID, NOISE_SD, X, learned_scales, network, y
from priorreg import plots
from priorreg.datasets import simulate_wave


def diagram(page):
    free, steps = network(pr.Flat()), page.size(100_000, 8000)
    adam = {"method": "adam", "step_size": 0.03, "steps": steps, "seed": 0}
    fits = {
        "L2 0.1": pr.fit_map(network(pr.L2(0.1)), X, y, seed=0),
        "stopped early": pr.train(free, X, y, validation=simulate_wave(100, seed=1), patience=steps // 4, **adam),
    }
    posterior = pr.sample_posterior(learned_scales(), X, y, seed=0, budget=page.size(1, 0.03))
    truth = GRID[::2], CURVE[::2], NOISE_SD
    traced = pr.trace_overfitting(
        free, X, y, truth=truth, paths=page.size(6, 2), posterior=posterior, fits=fits, **adam
    )
    with page.figure("diagram", height=4.8) as ax:
        plots.plot_overfitting(traced, ax=ax)
        ax.set(xlim=(50, 110), ylim=(60, 115))

    lowest = [(path, path.expected.argmin()) for path in traced.paths]
    return {
        "best": vars(traced.best),
        "best_fitted": vars(traced.best_fitted) | {"steps": traced.best_step},
        "marks": {name: vars(mark) | {"verdict": traced.verdicts[name]} for name, mark in traced.marks.items()},
        "lowest_on_each_path": [[path.training[at], path.expected[at], path.steps[at]] for path, at in lowest],
        "end_of_each_path": [[path.training[-1], path.expected[-1]] for path in traced.paths],
        "draws_that_overfit": traced.share_overfitting,
        "mean_draw": [traced.cloud.training.mean(), traced.cloud.expected.mean()],
        "posterior_status": traced.posterior_status,
    }


def two_curves(page):
    """A line, and a wave that crosses it wherever there are data. Both are polynomials of degree 7."""
    crossings = np.cos(np.pi * (np.arange(7) + 0.5) / 7)
    x, grid = np.repeat(crossings, 4), np.linspace(-1, 1, 300)
    targets = x + np.random.default_rng(0).normal(0, 0.15, len(x))
    line = np.polynomial.Polynomial([0, 1, 0, 0, 0, 0, 0, 0])
    wiggle = np.polynomial.Chebyshev.basis(7).convert(kind=np.polynomial.Polynomial)  # zero at each crossing
    curves = {"line": line, "wave": line + 0.3 * wiggle}

    def model(prior):
        return pr.Model(pr.Polynomial(7), prior, likelihood=pr.GaussianNoise(sd=0.15), scaling="none")

    def held(prior, curve):
        terms = np.pad(curve.coef, (0, 8 - len(curve.coef)))
        return pr.from_weights(model(prior), x, targets, [terms[1:]], [terms[:1]])

    def log10_odds(prior):
        line_density, wave_density = (prior.log_density(held(prior, c).weights[0]).sum() for c in curves.values())
        return (line_density - wave_density) / np.log(10)

    with page.figure("two-curves", columns=2, sharey=True) as axes:
        for ax, sd in zip(axes, (1, 30), strict=True):
            posterior = pr.sample_posterior(model(pr.Gaussian(sd=sd)), x, targets, seed=0)
            band = posterior.interval(grid, kind="mean")
            ax.fill_between(grid, *band, color=POSTERIOR, alpha=0.2, linewidth=0, label="posterior, 90% band")
            ax.plot(x, targets, ".", color=TRUTH)
            for (name, curve), colour in zip(curves.items(), (THIRD, MODE), strict=True):
                ax.plot(grid, curve(grid), color=colour, label=name)
            ax.set(title=f"Gaussian prior of sd {sd}", xlabel="x")
        axes[0].set_ylabel("y")
        axes[0].legend()

    priors = [pr.Gaussian(sd=1), pr.Gaussian(sd=5), pr.Gaussian(sd=30), pr.Laplace(sd=5), pr.Uniform(-50, 50)]
    return {
        "training_mse": {name: held(pr.Flat(), curve).loss / len(x) for name, curve in curves.items()},
        "log10_odds_for_the_line": {repr(prior): log10_odds(prior) for prior in priors},
    }


def run(page):
    return diagram(page) | {"two_curves": two_curves(page)}
