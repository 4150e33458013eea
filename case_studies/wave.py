"""The wave on a (1,8,1) network: the article's fits, the best modes, and their posteriors."""

import numpy as np

import priorreg as pr
from case_studies.page import MODE, TRUTH
from case_studies.thompson import GRID, PRINTED, X, draw_wave, learned_scales, network, summary, y
from priorreg.datasets import wave_expected_mse

MODELS = {
    "no penalty": network(pr.Flat()),
    "L2 0.1": network(pr.L2(0.1)),
    "L1 1.45": network(pr.L1(1.45)),
    "box 10": network(pr.Uniform(-10, 10)),
}


def printed_fit(name):
    hidden_weights, hidden_biases, output_weights, output_bias = PRINTED[name]
    return pr.from_weights(MODELS[name], X, y, [[hidden_weights], output_weights], [hidden_biases, [output_bias]])


def plain_route(page):
    """Gradient descent under each penalty, and PyMC's own sampler under L2."""
    steps = page.size(100_000, 5000)
    descents = {name: pr.train(model, X, y, steps=steps, step_size=0.1, seed=0) for name, model in MODELS.items()}
    with page.figure("histories", columns=4, height=2.7, sharey=True) as axes:
        for ax, (name, fit) in zip(axes, descents.items(), strict=True):
            step, loss, penalty = (fit.history[key][1:] for key in ("step", "loss", "penalty"))
            ax.plot(step, loss, color=MODE, label="MSE")
            ax.plot(step, loss + penalty, ":", color=TRUTH, label="MSE + penalty")
            ax.set(title=name, xlabel="step", xscale="log", ylim=(2, 7))
        axes[0].set_ylabel("loss a row, scaled")
        axes[0].legend()
    draws, backend = page.size(300, 30), page.size("pymc", "auto")  # PyMC takes too long to compile for a quick run
    sampled = pr.sample_posterior(
        MODELS["L2 0.1"], X, y, backend=backend, chains=2, draws=draws, tune=draws, seed=0, n_jobs=1
    )
    return descents, sampled


def run(page):
    descents, by_pymc = plain_route(page)
    printed = {name: printed_fit(name) for name in PRINTED}
    modes = {name: pr.fit_map(model, X, y, seed=0, starts=page.size(None, 24)) for name, model in MODELS.items()}
    pruned = pr.prune(modes["L1 1.45"], X, y)
    sampled = {name: MODELS[name] for name in ("L2 0.1", "L1 1.45", "box 10")} | {
        "sd 5, noise learned": network(pr.Gaussian(sd=5), noise_sd=None),
        "scales learned": learned_scales(),
    }
    budget = page.size(1, 0.01)
    posteriors = {name: pr.sample_posterior(model, X, y, seed=0, budget=budget) for name, model in sampled.items()}
    modes |= {
        name: pr.fit_map(sampled[name], X, y, seed=0, starts=page.size(None, 4))
        for name in sampled
        if name not in modes
    }

    with page.figure("plain", columns=2, sharey=True) as (left, right):
        draw_wave(left, "L2 0.1: gradient descent and PyMC's sampler", descents["L2 0.1"], by_pymc)
        draw_wave(right, "L2 0.1: the mode search and the compiled sampler", modes["L2 0.1"], posteriors["L2 0.1"])
        left.legend(loc="upper right")
    with page.figure("fits", rows=2, columns=3, height=2.8, sharex=True, sharey=True) as axes:
        for ax, name in zip(axes, modes, strict=True):
            draw_wave(ax, name, modes[name], posteriors.get(name))
            if name in printed:
                ax.plot(GRID, printed[name].predict(GRID), ":", color="black", label="the article's fit")
            ax.label_outer()
        axes[1].legend(loc="upper right")

    fits = {"descent": descents, "printed": printed, "mode": modes, "posterior": posteriors}
    return {kind: {name: summary(fit) for name, fit in by_name.items()} for kind, by_name in fits.items()} | {
        "pymc": summary(by_pymc),
        "pymc_less_compiled_rms": np.mean((by_pymc.predict(GRID) - posteriors["L2 0.1"].predict(GRID)) ** 2) ** 0.5,
        "sd_that_l2_means": modes["L2 0.1"].model.prior.sd,
        "scale_that_l1_means": modes["L1 1.45"].model.prior.scale,
        "pruned": {
            "hidden": pruned.model.function.hidden,
            "n_parameters": pruned.parameters.size,
            "expected_mse": wave_expected_mse(pruned.predict),
            "largest_change": np.abs(pruned.predict(GRID) - modes["L1 1.45"].predict(GRID)).max(),
        },
    }
