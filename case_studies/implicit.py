"""Explicit and implicit regularisation of one wide network, on fresh samples of the wave."""

import numpy as np

import priorreg as pr
from case_studies.page import MODE, POSTERIOR, THIRD, TRUTH
from case_studies.thompson import learned_scales, network
from priorreg.datasets import simulate_wave, wave_expected_mse

HIDDEN, N_ROWS, N_AVERAGED, STEPS = (20,), 50, 4, 4000
FREE = network(pr.Flat(), HIDDEN)


def dropout(rate, rng):
    def drop(state):
        kept = rng.random((HIDDEN[0], 1)) >= rate
        state.weight_masks = [1.0, kept / (1 - rate)]

    return drop


def input_noise(sd, rng):
    def jitter(state):
        state.inputs = state.inputs + rng.normal(0, sd, state.inputs.shape)

    return jitter


def pruning(n_kept, at_step):
    """From one step on, only the nodes that then had the largest outgoing weights remain."""
    cut = []

    def prune(state):
        if state.step == at_step:
            cut.extend(np.argsort(np.abs(state.weights[1][:, 0]))[:-n_kept])
        if cut:
            state.weights[0][:, cut] = state.biases[0][cut] = state.weights[1][cut] = 0

    return prune


def one_sample(seed, steps):
    """The expected test MSE of each method. Settings are fixed beforehand, and none sees more than these rows."""
    (X, y), rng = simulate_wave(N_ROWS, seed=seed), np.random.default_rng(seed)
    adam = {"method": "adam", "step_size": 0.1, "steps": steps, "schedule": pr.StepDecay(0.7, steps // 8)}

    def trained(model=FREE, rows=slice(None), start_seed=0, **options):
        return pr.train(model, X[rows], y[rows], seed=start_seed, record_every=steps // 50, **adam, **options)

    held, brief = N_ROWS // 5, {"chains": 2, "draws": 100, "tune": 150, "seed": seed}
    unpenalised = [trained(start_seed=k) for k in range(N_AVERAGED)]
    fits = {
        "nothing": unpenalised[0],
        "L2 0.1": trained(network(pr.L2(0.1), HIDDEN)),
        "L2 0.01": trained(network(pr.L2(0.01), HIDDEN)),
        "L1 0.1": trained(network(pr.L1(0.1), HIDDEN)),
        "early stopping": trained(rows=slice(held, None), validation=(X[:held], y[:held]), patience=steps // 4),
        "dropout 0.05": trained(callback=dropout(0.05, rng)),
        "dropout 0.5": trained(callback=dropout(0.5, rng)),
        "input noise 0.02": trained(callback=input_noise(0.02, rng)),
        "input noise 0.1": trained(callback=input_noise(0.1, rng)),
        "pruning to 5 nodes": trained(callback=pruning(5, steps // 2)),
        "posterior, L2 0.01": pr.sample_posterior(network(pr.L2(0.01), HIDDEN), X, y, **brief),
        "posterior, learned": pr.sample_posterior(learned_scales(HIDDEN), X, y, **brief),
    }
    averaged = wave_expected_mse(lambda rows: np.mean([fit.predict(rows) for fit in unpenalised], axis=0))
    return {name: wave_expected_mse(fit.predict) for name, fit in fits.items()} | {"averaging 4 fits": averaged}


def run(page):
    samples = [one_sample(seed, STEPS) for seed in range(page.size(16, 1))]
    mse = {name: np.array([sample[name] for sample in samples]) for name in samples[0]}
    mse = dict(sorted(mse.items(), key=lambda item: np.median(item[1])))

    with page.figure("methods", height=4.2) as ax:
        for row, (name, losses) in enumerate(mse.items()):
            colour = {"nothing": TRUTH, "posterior,": POSTERIOR, "L1": MODE, "L2": MODE}.get(name.split()[0], THIRD)
            ax.plot(losses - 64, np.full(len(losses), row), "o", color=colour, alpha=0.5, markersize=4)
            ax.plot([np.median(losses) - 64] * 2, [row - 0.35, row + 0.35], color="black")
        ax.set_yticks(range(len(mse)), mse)
        ax.set(xscale="log", xlabel="expected test MSE above the noise's 64, with the median")
        ax.set_xticks([2, 5, 10, 20, 50], [2, 5, 10, 20, 50])
        ax.minorticks_off()
        ax.set_title(f"{len(samples)} samples of {N_ROWS} rows: explicit (orange) and implicit (green)")
        ax.invert_yaxis()

    methods = {
        name: {
            "median_mse": np.median(losses),
            "worst_mse": losses.max(),
            "beats_nothing": np.sum(losses < mse["nothing"]),
            "beats_l2_0.01": np.sum(losses < mse["L2 0.01"]),
        }
        for name, losses in mse.items()
    }
    return {"n_samples": len(samples), "methods": methods, "first_sample": samples[0]}
