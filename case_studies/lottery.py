"""Is tuning a lottery? Ways to choose an L2 strength, each repeated on fresh samples of the wave."""

import warnings

import numpy as np
from joblib import Parallel, delayed

import priorreg as pr
from case_studies.page import MODE, POSTERIOR
from case_studies.thompson import learned_scales, network
from priorreg.datasets import simulate_wave, wave_expected_mse

STRENGTHS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
#: The sd of the parameters in the article's rule, strength = MSE / sd².
RULE_SD = 5.0


def one_sample(seed, folds):
    """The strength that each way picks, its expected test MSE, and more about the sweep."""
    warnings.simplefilter("ignore", pr.ConvergenceWarning)  # a worker process has filters of its own
    X, y = simulate_wave(100, seed=seed)
    effort = {"seed": seed, "starts": 6, "n_jobs": 1}
    swept = pr.sweep(network(pr.L2(1), noise_sd=None), X, y, values=STRENGTHS, folds=folds, posterior=False, **effort)
    by_strength = np.array([wave_expected_mse(fit.predict) for fit in swept.fits])
    cv, evidence = swept.choices["cv"], swept.choices["evidence"]

    unpenalised = pr.fit_map(network(pr.Flat()), X, y, start=swept.fits[0], budget=0.1, **effort)
    rule = unpenalised.loss / len(y) / RULE_SD**2
    by_rule = pr.fit_map(network(pr.L2(rule)), X, y, start=swept.fits[STRENGTHS.index(0.1)], **effort)
    posterior = pr.sample_posterior(learned_scales(), X, y, chains=2, draws=100, tune=150, seed=seed, n_jobs=1)
    picks = {
        "cross-validation": (cv.best, by_strength[cv.index]),
        "article's rule": (rule, wave_expected_mse(by_rule.predict)),
        "evidence": (evidence.best, by_strength[evidence.index]),
        "best in hindsight": (STRENGTHS[by_strength.argmin()], by_strength.min()),
        "posterior, scales learned": (None, wave_expected_mse(posterior.predict)),
    }
    return picks, by_strength, cv.plausible


def run(page):
    n_samples = page.size(100, 3)
    jobs = (delayed(one_sample)(seed, page.size(5, 2)) for seed in range(n_samples))
    picks, by_strength, plausible = zip(*Parallel(page.size(-1, 1))(jobs), strict=True)
    by_strength, plausible = np.array(by_strength), np.array(plausible)
    mse = {way: np.array([pick[way][1] for pick in picks]) for way in picks[0]}
    chosen = {way: np.array([pick[way][0] for pick in picks]) for way in picks[0] if picks[0][way][0]}

    with page.figure("choices", columns=2, height=3.6, sharey=True) as (left, right):
        jitter = np.random.default_rng(0).uniform(-1, 1, (2, n_samples))
        for row, way in enumerate(mse):
            dots = {"color": MODE if way in chosen else POSTERIOR, "alpha": 0.45, "s": 12, "linewidths": 0}
            if way in chosen:
                left.scatter(chosen[way] * 1.1 ** jitter[1], row + jitter[0] / 4, **dots)
            right.scatter(mse[way], row + jitter[0] / 4, **dots)
            right.plot([mse[way].mean()] * 2, [row - 0.35, row + 0.35], color="black")
        left.set_yticks(range(len(mse)), mse)
        left.set(xscale="log", xlabel="strength", title=f"The pick on each of {n_samples} samples")
        right.set(xlabel="expected test MSE (the noise alone gives 64)", title="Its loss, with the mean")
        left.invert_yaxis()

    ways = {}
    for way, losses in mse.items():
        cost = losses - mse["posterior, scales learned"]
        ways[way] = {
            "mean_mse": losses.mean(),
            "mse_5_50_95": np.quantile(losses, [0.05, 0.5, 0.95]),
            "cost": cost.mean(),
            "cost_se": cost.std(ddof=1) / n_samples**0.5,
            "beats_posterior": np.mean(cost < 0),
        }
        if way in chosen:
            ways[way]["strength_5_50_95"] = np.quantile(chosen[way], [0.05, 0.5, 0.95], method="nearest")
    cv_less_rule = mse["cross-validation"] - mse["article's rule"]
    return {
        "n_samples": n_samples,
        "first_sample": by_strength[0],
        "ways": ways,
        "mean_mse_by_strength": dict(zip(map(str, STRENGTHS), by_strength.mean(axis=0), strict=True)),
        "cv_less_rule": [cv_less_rule.mean(), cv_less_rule.std(ddof=1) / n_samples**0.5],
        "cv_picks_best": np.mean(chosen["cross-validation"] == chosen["best in hindsight"]),
        "cv_range_holds_best": plausible[np.arange(n_samples), by_strength.argmin(axis=1)].mean(),
        "cv_range_size": plausible.sum(axis=1).mean(),
    }
