import numpy as np
import pytest
from matplotlib.figure import Figure
from reporting.pages import AWKWARD, LINEAR
from scipy import stats

import priorreg as pr
from priorreg import plots


def drawn(plot, *arguments, **options):
    """The labelled lines of a plot, each as (x, y)."""
    ax = Figure().add_subplot()
    assert plot(*arguments, **options, ax=ax) is ax
    return {line.get_label().strip(): line.get_xydata().T for line in ax.lines}


def test_curves_are_the_fits_predictions(curve):
    lines = drawn(plots.plot_fits, curve)
    for name, fit in (("Penalised fit", curve.map_fit), ("Posterior", curve.posterior)):
        assert lines[name][1] == pytest.approx(fit.predict(lines[name][0]))
    assert lines["Training rows"][1] == pytest.approx(curve.data.y)


@pytest.mark.parametrize(("feature", "column"), [(None, 0), (AWKWARD[1], 1), (2, 2)])
def test_an_effect_has_the_slope_of_its_coefficient(ridge, feature, column):
    x, y = drawn(plots.plot_fits, ridge, feature)["Penalised fit"]
    assert np.polyfit(x, y, 1)[0] == pytest.approx(ridge.map_fit.coefficients[AWKWARD[column]])


def test_the_probabilities_of_the_classes_sum_to_one(classes):
    curves = [drawn(plots.plot_fits, classes, 0, label=label)["Posterior"][1] for label in classes.data.classes]
    assert np.sum(curves, axis=0) == pytest.approx(1)


def test_on_a_boundary_two_classes_tie(classes):
    ax = plots.plot_boundary(classes, ax=Figure().add_subplot())
    ours = ax.collections[: len(ax.collections) // 2]
    points = np.concatenate([path.vertices for contour in ours for path in contour.get_paths()])
    ranked = np.sort(classes.map_fit.predict(points), axis=1)
    assert len(points) > 100
    assert np.abs(ranked[:, -1] - ranked[:, -2]).max() < 0.05


def test_calibration_at_90_percent_is_the_coverage(ridge):
    lines = drawn(plots.plot_calibration, ridge)
    for name, side in (("Penalised fit", "map"), ("Posterior", "posterior")):
        assert np.interp(0.9, *lines[name]) == pytest.approx(ridge.scores[side]["coverage"].value)


def test_the_histogram_of_scores_counts_each_fits_wins(ridge):
    ax = plots.plot_score_gain(ridge, ax=Figure().add_subplot())
    wins = (ridge.rows.posterior.log_score > ridge.rows.map.log_score).sum()
    assert [patch.get_data().values.sum() for patch in ax.patches] == [40 - wins, wins]


def test_priors_and_penalties_match_scipy(curve, lasso):
    for result, density in ((curve, stats.norm()), (lasso, stats.laplace(scale=lasso.map_fit.model.prior.scale))):
        x, y = drawn(plots.plot_prior, result)["Prior"]
        assert y == pytest.approx(density.pdf(x) / density.pdf(0))
        x, y = drawn(plots.plot_penalty, result)["Penalty"]
        assert y == pytest.approx(density.logpdf(0) - density.logpdf(x))


def test_a_box_has_walls(held_out):
    x, y = drawn(plots.plot_prior, held_out(pr.Model(LINEAR, pr.Uniform(0.1, 0.5)), draws=20, tune=30))["Prior"]
    assert y == pytest.approx(1.0 * ((x >= 0.1) & (x <= 0.5)))


def test_exact_zeros_have_their_own_marker(lasso):
    lines = drawn(plots.plot_coefficients, lasso)
    assert lines["Exactly 0"].round().tolist() == [[0], [2]]
    assert lines["Penalised fit"][0] == pytest.approx(lasso.map_fit.weights[0][:2, 0] * lasso.data.y.std())


def test_studies_are_drawn_from_their_results(sweep, priors, overfitting):
    assert drawn(plots.plot_sweep_errors, sweep)["Penalised fit, CV"][1] == pytest.approx(sweep.cv_error)
    assert drawn(plots.plot_sweep_paths, sweep)[AWKWARD[2]][1] == pytest.approx(sweep.parameters[:, 2])
    behind = [line.log_score_difference.value for line in priors.lines if line.fit == "map"]
    assert drawn(plots.plot_prior_table, priors)["Penalised fit"][0] == pytest.approx(behind)
    lines = drawn(plots.plot_overfitting, overfitting)
    assert lines["Threshold"][0] == pytest.approx(overfitting.threshold)
    assert lines["Penalised fit"][1] == pytest.approx(overfitting.marks["MAP fit"].expected)


def test_without_axes_a_plot_makes_its_own(ridge):
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure = plots.plot_fits(ridge, 1).figure
    figure.canvas.draw()  # the name $x_1^$ is not valid mathematics
    assert plt.fignum_exists(figure.number)
    plt.close(figure)


def test_a_plot_that_cannot_be_made_says_why(ridge, classes, failed):
    cases = [
        (plots.plot_fits, ridge.map_fit, {}, "needs a Comparison"),
        (plots.plot_fits, ridge, {"feature": "absent"}, "feature is 'absent'"),
        (plots.plot_fits, classes, {"label": "absent"}, "label is 'absent'"),
        (plots.plot_boundary, ridge, {}, "needs classes"),
        (plots.plot_prior, ridge, {"block": "weights_7"}, "give one of weights_0, biases_0"),
        (plots.plot_gaps, failed, {}, "Sampling failed"),
        (plots.plot_sweep_errors, ridge, {}, "needs a Sweep"),
    ]
    for plot, result, options, message in cases:
        with pytest.raises(pr.InputError, match=message):
            drawn(plot, result, **options)
