"""Every figure of the reports. Each takes a result and an optional `ax`, and returns the Matplotlib axes."""

from priorreg.reporting.figures.assumptions import plot_penalty, plot_prior, plot_prior_functions
from priorreg.reporting.figures.curves import plot_curve
from priorreg.reporting.figures.effects import plot_coefficients, plot_sensitivity
from priorreg.reporting.figures.fits import plot_boundary, plot_fits, plot_predictions
from priorreg.reporting.figures.held_out import plot_calibration, plot_gaps, plot_score_gain
from priorreg.reporting.figures.simulated import plot_simulated
from priorreg.reporting.figures.studies import (
    plot_overfitting,
    plot_prior_table,
    plot_sweep_errors,
    plot_sweep_evidence,
    plot_sweep_paths,
    plot_sweep_scores,
    plot_sweep_sizes,
)

__all__ = [
    "plot_boundary",
    "plot_calibration",
    "plot_coefficients",
    "plot_curve",
    "plot_fits",
    "plot_gaps",
    "plot_overfitting",
    "plot_penalty",
    "plot_predictions",
    "plot_prior",
    "plot_prior_functions",
    "plot_prior_table",
    "plot_score_gain",
    "plot_sensitivity",
    "plot_simulated",
    "plot_sweep_errors",
    "plot_sweep_evidence",
    "plot_sweep_paths",
    "plot_sweep_scores",
    "plot_sweep_sizes",
]
