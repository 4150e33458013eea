"""More parameters than rows: a (1,10,10,10,1) network on the wave, with and without L2."""

import numpy as np

import priorreg as pr
from case_studies.page import MODE, POSTERIOR, TRUTH
from case_studies.thompson import X, draw_wave, learned_scales, network, summary, y

HIDDEN = (10, 10, 10)


def all_weights(fit):
    return np.concatenate([layer.ravel() for layer in fit.weights])


def run(page):
    steps, plain, penalised = page.size(1_000_000, 12_000), network(pr.Flat(), HIDDEN), network(pr.L2(0.1), HIDDEN)
    schedule = {"steps": steps, "step_size": 0.1, "schedule": pr.StepDecay(0.9, steps // 20), "seed": 0}
    fits = {
        "descent, no penalty": pr.train(plain, X, y, record_every=steps // page.size(2000, 100), **schedule),
        "descent, L2 0.1": pr.train(penalised, X, y, record_every=steps // page.size(2000, 100), **schedule),
        "best mode, L2 0.1": pr.fit_map(penalised, X, y, seed=0, starts=page.size(None, 8)),
        "posterior, sd 5": pr.sample_posterior(penalised, X, y, seed=0, budget=page.size(1, 0.02)),
        "posterior, scales learned": pr.sample_posterior(
            learned_scales(HIDDEN), X, y, seed=0, budget=page.size(1, 0.02)
        ),
    }
    free, shrunk, _, posterior, learned = fits.values()

    with page.figure("fits", columns=3, sharey=True) as axes:
        draw_wave(axes[0], "No penalty", free)
        draw_wave(axes[1], "L2 0.1, which is sd 5", shrunk, posterior)
        draw_wave(axes[2], "Scales learned", posterior=learned)
        axes[1].legend(loc="upper right")
    with page.figure("weights", columns=2) as (left, right):
        bins = np.linspace(-30, 30, 81)
        for name, fit, colour in (("no penalty", free, TRUTH), ("L2 0.1", shrunk, MODE)):
            left.hist(all_weights(fit), bins, density=True, color=colour, alpha=0.5, label=name)
            right.plot(fit.history["step"][1:], fit.history["loss"][1:], color=colour, label=f"{name}: MSE")
        left.hist(all_weights(posterior), bins, density=True, color=POSTERIOR, histtype="step", label="posterior")
        left.set(title="The 220 weights", xlabel="weight, from −30 to 30", ylabel="density")
        total = shrunk.history["loss"] + shrunk.history["penalty"]
        right.plot(shrunk.history["step"][1:], total[1:], ":", color=MODE, label="L2 0.1: MSE + penalty")
        right.set(title="Gradient descent", xlabel="step", ylabel="loss a row, scaled", xscale="log", ylim=(0, 6))
        left.legend()
        right.legend()

    numbers = {name: summary(fit) | {"weight_sd": all_weights(fit).std()} for name, fit in fits.items()}
    numbers["descent, L2 0.1"]["objective_after_a_tenth"] = len(y) * total[len(total) // 10]
    return numbers | {"n_parameters": free.parameters.size, "steps": steps}
