"""Polynomial capacity, after Ahmed Gad: degrees, single terms and strengths under absolute error."""

import numpy as np

import priorreg as pr
from case_studies.page import MODE, POSTERIOR, TRUTH
from priorreg import plots

STRENGTHS = (0, 0.1, 0.3, 1, 3, 10, 30, 1e3, 1e9)
GRID = np.linspace(0, 4, 300)


def curve(x):
    return 1 + 3 * x - 0.6 * x**2


def simulate(n_rows, seed):
    """The article prints no data, but takes a quadratic to be right."""
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 4, n_rows)
    return x, curve(x) + rng.laplace(0, 0.35, n_rows)


x, y = simulate(15, seed=0)
TEST = simulate(2000, seed=1)


def polynomial(degree, prior):
    return pr.Model(pr.Polynomial(degree), prior, likelihood=pr.LaplaceNoise())


def errors(fit):
    return {
        "training_mae": np.abs(fit.predict(x) - y).mean(),
        "test_mae": np.abs(fit.predict(TEST[0]) - TEST[1]).mean(),
    }


def draw(ax, title, fit, posterior=None):
    ax.plot(x, y, ".", color=TRUTH)
    ax.plot(GRID, curve(GRID), "--", color=TRUTH, linewidth=1, label="true curve")
    ax.plot(GRID, fit.predict(GRID), color=MODE, label="point fit")
    if posterior is not None:
        band = posterior.interval(GRID, kind="mean")
        ax.fill_between(GRID, *band, color=POSTERIOR, alpha=0.25, linewidth=0, label="posterior, 90% band")
    ax.set(title=title, xlabel="x", ylabel="y", ylim=(-1, 7))
    ax.label_outer()


def degrees(page):
    models = {f"degree {degree}": polynomial(degree, pr.Flat()) for degree in (1, 2, 3, 4, 100)}
    models["degree 100, L2 0.3"] = polynomial(100, pr.L2(0.3))
    numbers = {}
    with page.figure("degrees", rows=2, columns=3, height=2.6, sharex=True, sharey=True) as axes:
        for ax, (name, model) in zip(axes, models.items(), strict=True):
            fit = pr.fit_map(model, x, y)
            try:
                posterior = pr.sample_posterior(model, x, y, seed=0, budget=page.size(0.3, 0.01))
            except pr.ImproperPosteriorError:
                posterior = None
            draw(ax, name, fit, posterior)
            sampled = posterior and errors(posterior) | {"status": posterior.diagnostics.status}
            numbers[name] = errors(fit) | {"n_terms": np.count_nonzero(fit.weights[0]), "posterior": sampled}
        axes[0].legend(loc="lower right")
    return numbers


def single_terms():
    """Degree 4, with a strength for each power."""
    choices = {"none": [0, 0, 0, 0], "0.1 on x^4, 0.04 on x^3": [0, 0, 0.04, 0.1]}
    choices |= {"1e9 on x^4": [0, 0, 0, 1e9], "1e9 on x^3 and x^4": [0, 0, 1e9, 1e9]}
    fits = {name: pr.fit_map(polynomial(4, pr.L1(strengths)), x, y) for name, strengths in choices.items()}
    return {name: errors(fit) | {"weights": fit.weights[0].ravel()} for name, fit in fits.items()}


def strengths(page):
    model = polynomial(4, pr.L1(1))
    swept = pr.sweep(
        model, x, y, values=page.size(STRENGTHS, (0, 1, 1e9)), seed=0, posterior=False, folds=page.size(15, 2)
    )
    with page.figure("strengths", columns=2) as (left, right):
        plots.plot_sweep_paths(swept, ax=left)
        plots.plot_sweep_errors(swept, ax=right)
    by_strength = zip(swept.values, swept.fits, swept.n_nonzero, swept.cv_error, strict=True)
    return {
        "path": {f"{value:g}": errors(fit) | {"n_terms": n, "cv_mae": cv} for value, fit, n, cv in by_strength},
        "cv_low_best_high": [swept.choice.low, swept.choice.best, swept.choice.high],
        "last_intercept": swept.fits[-1].intercept,
        "median_of_y": np.median(y),
    }


def as_printed(page):
    """λΣθ rewards negative weights without end, so exp(-λΣθ) has infinite mass."""
    model, distances = polynomial(4, pr.Flat()), np.linspace(-30, 30, 61)
    start = pr.fit_map(model, x, y)
    moved = [pr.from_weights(model, x, y, [start.weights[0] + distance], start.biases) for distance in distances]
    loss, weights = np.array([fit.loss for fit in moved]), np.array([fit.weights[0].ravel() for fit in moved])
    printed, absolute = loss + 30 * weights.sum(axis=1), loss + 30 * np.abs(weights).sum(axis=1)
    theta = np.linspace(-3, 3, 200)
    with page.figure("as-printed", columns=2) as (left, right):
        left.plot(theta, np.exp(-theta), color=MODE, label="exp(−θ), as printed")
        left.plot(theta, np.exp(-np.abs(theta)), color=POSTERIOR, label="exp(−|θ|), a Laplace prior")
        left.set(title="The prior that each penalty would be", xlabel="θ", ylabel="density, unnormalised", ylim=(0, 4))
        right.plot(distances, printed, color=MODE, label="loss + 30 Σθ")
        right.plot(distances, absolute, color=POSTERIOR, label="loss + 30 Σ|θ|")
        right.set(title="The objective along one line", xlabel="amount added to every weight", ylabel="objective")
        left.legend()
        right.legend()
    return {"distances": distances[:31:10], "printed": printed[:31:10], "absolute": absolute[:31:10]}


def run(page):
    return {
        "degrees": degrees(page),
        "single_terms": single_terms(),
        "strengths": strengths(page),
        "as_printed": as_printed(page),
    }
