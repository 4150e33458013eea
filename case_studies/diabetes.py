"""A real table: the lasso against the Bayesian lasso on the diabetes data. Which zeros are real?"""

import numpy as np
from sklearn.datasets import load_diabetes

import priorreg as pr
from case_studies.page import MODE, POSTERIOR, THIRD
from priorreg import plots

X, y = load_diabetes(return_X_y=True, as_frame=True)
#: An effect of fewer points of progression than this, for one sd of a feature, counts as negligible.
NEGLIGIBLE = 4.0


def linear(prior):
    return pr.Model(pr.Network(hidden=()), prior)


def effects(fit):
    """Points of progression for one sd of each feature, with the features on the last axis."""
    return np.stack(list(fit.coefficients.values()), axis=-1) * X.std(ddof=0).to_numpy()


def park_and_casella(fit, posterior):
    """Their λ, in Laplace(scale = σ/λ) on features of unit length, and how far it shrinks the coefficients."""
    scale = fit.model.prior.sd / 2**0.5 * y.std(ddof=0) * len(y) ** 0.5
    medians, least_squares = np.median(effects(posterior), axis=(0, 1)), effects(pr.fit_map(linear(pr.Flat()), X, y))
    return {"lambda": fit.noise_sd / scale, "l1_ratio": np.abs(medians).sum() / np.abs(least_squares).sum()}


def run(page):
    values = np.geomspace(0.3, 600, page.size(23, 6))
    swept = pr.sweep(linear(pr.L1(1)), X, y, values=values, folds=10, seed=0, draws=page.size(1000, 200))
    with page.figure("sweep", columns=2, height=3.8) as (left, right):
        plots.plot_sweep_paths(swept, ax=left)
        plots.plot_sweep_errors(swept, ax=right)

    # The sparsest lasso that cross-validation cannot tell from the best.
    model = linear(pr.L1(swept.choice.high))
    result = pr.compare(model, X, y, seed=0, folds=page.size(10, 2))
    mode, draws = effects(result.map_fit), effects(result.posterior).reshape(-1, X.shape[1])
    rng = np.random.default_rng(0)
    resamples = rng.integers(len(y), size=(page.size(200, 20), len(y)))
    refitted = np.array([effects(pr.fit_map(model, X.iloc[rows], y.iloc[rows])) for rows in resamples])
    by_evidence = pr.fit_map(linear(pr.Laplace()), X, y)
    wider = pr.sample_posterior(by_evidence.model, X, y, seed=0, draws=page.size(2000, 400))
    posteriors = {"same strength": draws, "evidence's strength": effects(wider).reshape(-1, X.shape[1])}

    with page.figure("zeros", height=4.2) as ax:
        rows = np.arange(X.shape[1])
        ax.axvspan(-NEGLIGIBLE, NEGLIGIBLE, color="0.92", label="negligible")
        ax.plot(mode, rows - 0.22, "D", color=MODE, markersize=5, label="lasso")
        for (name, values), shift, colour in zip(posteriors.items(), (0, 0.22), (POSTERIOR, THIRD), strict=True):
            ends = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
            bars = {"xerr": np.abs(ends[::2] - ends[1]), "fmt": "o", "markersize": 4, "color": colour}
            ax.errorbar(ends[1], rows + shift, label=f"posterior, {name}, 90%", **bars)
        ax.set_yticks(rows, X.columns)
        ax.set(xlabel="progression for one sd of the feature", title=f"L1 strength {swept.choice.high:.3g}")
        ax.invert_yaxis()
        ax.legend()

    features = {
        name: {
            "lasso": mode[k],
            "posterior_5_50_95": np.quantile(draws[:, k], [0.05, 0.5, 0.95]),
            "chance_negligible": {key: np.mean(np.abs(each[:, k]) < NEGLIGIBLE) for key, each in posteriors.items()},
            "zero_in_resamples": np.mean(refitted[:, k] == 0),
        }
        for k, name in enumerate(X.columns)
    }
    return {
        "low_best_high": {name: [each.low, each.best, each.high] for name, each in swept.choices.items()},
        "zeros_across_cv_range": X.shape[1] - swept.n_nonzero[swept.choice.plausible],
        "features": features,
        "comparison": {name: getattr(result, name) for name in ("verdict", "better", "gap", "gap_error")},
        "published_model": park_and_casella(by_evidence, wider),
    }
