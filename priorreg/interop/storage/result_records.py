"""The records of comparisons and studies."""

from dataclasses import replace

from priorreg.comparison.estimates import MARGIN, Estimate
from priorreg.comparison.gap import Gaps
from priorreg.comparison.judged import Predictions, Trial
from priorreg.comparison.residuals import Misfit
from priorreg.comparison.result import Comparison
from priorreg.comparison.sensitivity import Sensitivity
from priorreg.comparison.verdict import Pool
from priorreg.interop.storage.model_records import as_codes
from priorreg.interop.storage.record import Fields, Record
from priorreg.studies.loo import Loo
from priorreg.studies.overfitting_result import Losses, Overfitting
from priorreg.studies.prior_table import Entry, PriorTable
from priorreg.studies.sweep_result import Sweep

_RUN = "model data seed options versions command"


def _with_bounds(fields: Fields) -> Fields:
    """Version 1 drew its verdict from plain standard errors, and its files keep that verdict. It held indicators."""
    gap, error = Pool(fields["trials"]).gap
    trials = tuple(
        replace(trial, features=as_codes(trial.features, fields["data"].columns)) for trial in fields["trials"]
    )
    return fields | {"bounds": (gap - MARGIN * error, gap + MARGIN * error), "trials": trials}


RESULT_RECORDS = {
    "comparison": Record(
        Comparison,
        f"{_RUN} map_fit posterior trials n_folds bounds tolerance prior_findings given_fit given_gap least_gain "
        "held_out id_columns serial_correlation wild_rows sensitivity misfits",
        upgrades={1: _with_bounds},
    ),
    "trial": Record(
        Trial,
        "labels features y gaps map_predictions posterior_predictions map_converged diagnostics work weights units "
        "rival_gaps unseen baseline score_error training_gap new_levels exposure has_arrived local_gap",
    ),
    "sensitivity": Record(Sensitivity, "method terms effects score_changes"),
    "misfit": Record(Misfit, "kind observed expected"),
    "gaps": Record(Gaps, "rows error chains shifts width_ratios"),
    "predictions": Record(Predictions, "mean low high log_score rank"),
    "estimate": Record(Estimate, "value error"),
    "sweep": Record(
        Sweep,
        f"{_RUN} design values quantity larger_is_stronger models parameters converged proper searched posteriors "
        "n_folds n_judged cv_error cv_rows loo evidence_kind refusals cv_units held_out",
    ),
    "loo": Record(Loo, "row_log_scores row_errors pareto_k k_limit chains_converged"),
    "prior_table": Record(PriorTable, f"{_RUN} entries y n_folds tolerance notes weights units exposure held_out"),
    "prior_entry": Record(Entry, "name model map_fit posterior gap verdict predictions statuses"),
    "overfitting": Record(
        Overfitting,
        f"{_RUN} expected_name paths best_fitted best_path best_step best threshold_range cloud posterior_status "
        "marks notes",
    ),
    "losses": Record(Losses, "training expected steps"),
}
