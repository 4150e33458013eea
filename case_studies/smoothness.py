"""The wave under a smoothness prior, beside the networks."""

import numpy as np

import priorreg as pr
from case_studies.page import MODE, POSTERIOR
from case_studies.thompson import X, draw_wave, learned_scales, network, summary, y
from priorreg.datasets import simulate_wave, wave_expected_mse

MODELS = {
    "20 splines, strength learned": pr.Model(pr.Splines(20)),
    "network, L2 0.1": network(pr.L2(0.1)),
    "network, scales learned": learned_scales(),
}


def both_fits(page, model, X, y, budget):
    budget = page.size(budget, 0.01)
    mode = pr.fit_map(model, X, y, seed=0, starts=page.size(None, 4), budget=page.size(budget, 1))
    return mode, pr.sample_posterior(model, X, y, seed=0, budget=budget)


def run(page):
    fits = {name: both_fits(page, model, X, y, 1) for name, model in MODELS.items()}
    with page.figure("fits", columns=3, height=2.9, sharey=True) as axes:
        for ax, (name, pair) in zip(axes, fits.items(), strict=True):
            draw_wave(ax, name, *pair)
            ax.label_outer()
        axes[1].legend(loc="upper right")

    samples = [simulate_wave(seed=seed) for seed in range(page.size(20, 2))]
    errors = {
        name: np.array([[wave_expected_mse(f.predict) for f in both_fits(page, model, *rows, 0.1)] for rows in samples])
        for name, model in MODELS.items()
    }
    with page.figure("samples", height=2.6) as ax:
        for place, pairs in enumerate(errors.values()):
            for side, (colour, label) in enumerate([(MODE, "point fit"), (POSTERIOR, "posterior")]):
                heights = np.full(len(pairs), place + 0.3 * side - 0.15)
                ax.plot(pairs[:, side], heights, "o", color=colour, alpha=0.5, label=None if place else label)
        ax.set_yticks(range(len(errors)), errors)
        ax.set(xlabel="expected test MSE on fresh samples; the noise alone gives 64", ylim=(2.5, -0.5))
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)

    sizes = {size: pr.fit_map(pr.Model(pr.Splines(size)), X, y) for size in (10, 20, 40, 100)}
    return {
        "mode": {name: summary(mode) for name, (mode, _) in fits.items()},
        "posterior": {name: summary(posterior) for name, (_, posterior) in fits.items()},
        "fresh_mean": {name: pairs.mean(axis=0) for name, pairs in errors.items()},
        "fresh_error": {name: pairs.std(axis=0, ddof=1) / len(pairs) ** 0.5 for name, pairs in errors.items()},
        "sizes": {size: summary(fit) | {"strength": fit.model.prior.strength} for size, fit in sizes.items()},
    }
