"""Features that only fit the training set: Ahmed Gad's white cats, under each prior."""

import numpy as np
import pandas as pd

import priorreg as pr
from case_studies.page import MODE, POSTERIOR

FEATURES = ("dark pupils", "diagonal ears", "white coat", "yellow irises")
PRIORS = {
    "Gaussian, sd 10": pr.Gaussian(sd=10),
    "Gaussian, sd 1": pr.Gaussian(sd=1),
    "Laplace, sd 1": pr.Laplace(sd=1),
    "box 2": pr.Uniform(-2, 2),
    "Gaussian, learned": pr.Gaussian(),
    "doubts colour": pr.Gaussian(sd=[2, 2, 0.1, 0.1]),
}
SPARSE_PRIORS = {"lasso": pr.L1(6), "group lasso": pr.GroupL1(6), "horseshoe": pr.Horseshoe()}
BACKGROUNDS = ("sofa", "lawn", "street", "basket", "window", "snow")


def photographs(n_rows, rng, all_cats_white):
    """Pupils and ears tell cats from the rest. Colour tells nothing, unless all the cats are white and yellow-eyed."""
    cat = np.arange(n_rows) % 2 == 0
    shapes = rng.normal(1.5 * cat[:, None], 1, (n_rows, 2))
    colours = (rng.random((n_rows, 2)) < 0.3) | (cat[:, None] & all_cats_white)
    return pd.DataFrame(np.hstack([shapes, colours]), columns=FEATURES), np.where(cat, "cat", "other")


def described(X, rng):
    """The same pictures with their colours as words, and a background that tells nothing."""
    coat = np.where(X["white coat"], "white", rng.choice(["black", "ginger", "grey"], len(X)))
    irises = np.where(X["yellow irises"], "yellow", rng.choice(["green", "blue", "brown"], len(X)))
    return X[list(FEATURES[:2])].assign(coat=coat, irises=irises, background=rng.choice(BACKGROUNDS, len(X)))


def scores(fit, X, y):
    return [np.mean(fit.classes[fit.predict(X).argmax(axis=1)] == y), -fit.log_score(X, y).mean()]


def one_sample(seed, test, draws):
    """By prior: both fits' accuracy and log loss on the training and then the test rows; and the mode's columns."""
    X, y = photographs(40, rng := np.random.default_rng(seed), all_cats_white=True)
    cases = {name: (prior, X, test[0]) for name, prior in PRIORS.items()}
    cases["pupils and ears only"] = pr.Gaussian(sd=2), X[list(FEATURES[:2])], test[0][list(FEATURES[:2])]
    words = described(X, rng), described(test[0], rng)
    cases |= {name: (prior, *words) for name, prior in SPARSE_PRIORS.items()}
    found, kept = {}, {}
    for name, (prior, rows, new) in cases.items():
        model = pr.Model(pr.Network(hidden=()), prior, likelihood=pr.Categorical())
        fits = pr.fit_map(model, rows, y), pr.sample_posterior(model, rows, y, chains=2, draws=draws, seed=seed)
        found[name] = [scores(fit, rows, y) + scores(fit, new, test[1]) for fit in fits]
        kept[name] = {term.partition("=")[0] for term, value in fits[0].coefficients.items() if value}
    return found, kept


def run(page):
    test = photographs(2000, np.random.default_rng(1000), all_cats_white=False)
    samples, kept = zip(*(one_sample(seed, test, page.size(300, 100)) for seed in range(page.size(20, 2))), strict=True)
    found = {name: np.array([sample[name] for sample in samples]) for name in samples[0]}  # (sample, fit, score)

    with page.figure("scores", columns=2, height=3.8, sharey=True) as axes:
        for ax, score, title in zip(axes, (2, 3), ("Test accuracy", "Test log loss (lower is better)"), strict=True):
            for side, (label, colour) in enumerate((("mode", MODE), ("posterior", POSTERIOR))):
                values = np.array([each[:, side, score] for each in found.values()])
                rows, error = np.arange(len(found)) + 0.25 * side - 0.125, 2 * values.std(axis=1) / len(samples) ** 0.5
                ax.errorbar(values.mean(axis=1), rows, xerr=error, fmt="o", color=colour, label=label)
            ax.set(title=title, xlabel=f"mean of {len(samples)} samples, with two standard errors")
        axes[0].set_yticks(range(len(found)), found)
        axes[0].invert_yaxis()
        axes[0].legend()

    names, numbers = ("training_accuracy", "training_log_loss", "test_accuracy", "test_log_loss"), {}
    for name, values in found.items():
        mode, posterior = (dict(zip(names, side, strict=True)) for side in values.mean(axis=0))
        gain = values[:, 0, 3] - values[:, 1, 3]
        numbers[name] = {"mode": mode, "posterior": posterior}
        numbers[name]["log_loss_saved"] = [gain.mean(), gain.std(ddof=1) / len(gain) ** 0.5]
    for name in SPARSE_PRIORS:
        numbers[name]["keeps"] = {
            column: np.mean([column in each[name] for each in kept]) for column in ("coat", "irises", "background")
        }
    first = {name: mode for name, (mode, _) in samples[0].items()}
    return {"n_samples": len(samples), "priors": numbers, "first_sample": first}
