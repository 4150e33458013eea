"""The records of tables, models and single fits."""

from typing import Any

import numpy as np

from priorreg.advice import Advice, Argument, Blamed, Either
from priorreg.arrays import Array
from priorreg.data import Columns, Dataset
from priorreg.functions import Affine, Basis, Indicators, Polynomial
from priorreg.interop.catalogue import FUNCTIONS, LIKELIHOODS, PRIORS, SCALE_PRIORS
from priorreg.interop.storage.record import Fields, Record
from priorreg.interop.storage.saved_prior import SavedPrior
from priorreg.model.design import Design
from priorreg.model.model import Model
from priorreg.model.monotone import Directions
from priorreg.priors.by_column import ByColumn
from priorreg.priors.signed import Signed
from priorreg.results.diagnostics import Diagnostics, Finding
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

_FIT = "model design parameters scale_priors n_rows seed learned"


def _basis_from_scaler(design: Fields) -> Fields:
    old, function = design.pop("scaler"), design["function"]
    scaling = old["x_centre"], old["x_scale"]
    steps: list[Any] = [Indicators(design["columns"].levels)] * any(design["columns"].levels)
    steps += old["terms"].steps(old["n_features"]) if old["terms"] else []
    steps += [function.powers(*scaling) if isinstance(function, Polynomial) else Affine(*scaling)]
    steps += [] if old["power_centre"] is None else [Affine(old["power_centre"], old["power_scale"])]
    return design | {"basis": Basis(tuple(steps)), "target_centre": old["y_centre"], "target_scale": old["y_scale"]}


def as_codes(features: Array, columns: Columns) -> Array:
    """Version 1 held each text column as its indicators."""
    parts = np.split(features, np.cumsum(Indicators(columns.levels).widths)[:-1], axis=1)
    pairs = zip(parts, columns.levels, strict=True)
    return (
        np.column_stack([part[:, 0] if len(levels or "12") == 2 else part.argmax(axis=1) for part, levels in pairs])
        + 0.0
    )


MODEL_RECORDS = {
    "map_fit": Record(
        MapFit,
        f"{_FIT} given_model loss penalty converged excess subgradient n_effective log_evidence history method "
        "n_starts n_best notes advice rivals degrees_of_freedom",
    ),
    "posterior": Record(Posterior, f"{_FIT} sample_stats diagnostics route work"),
    "diagnostics": Record(Diagnostics, "status r_hat ess n_divergent n_draws findings"),
    "finding": Record(Finding, "code outcome message advice"),
    "advice": Record(Advice, "parts"),
    "argument": Record(Argument, "name value typed"),
    "blamed": Record(Blamed, "name"),
    "either": Record(Either, "python command"),
    "dataset": Record(
        Dataset,
        "X y columns target classes row_labels n_dropped weights kept",
        {1: lambda data: data | {"X": as_codes(data["X"], data["columns"])}},
    ),
    "columns": Record(Columns, "names named levels dates declared incomplete"),
    "design": Record(
        Design,
        "function sizes basis columns target classes target_centre target_scale exposure_feature mean_weight "
        "random_columns n_dropped n_filled total_weight",
        {1: _basis_from_scaler},
    ),
    "scaler": Record(dict, "x_centre x_scale y_centre y_scale degree power_centre power_scale terms n_features"),
    "model": Record(Model, "function prior bias_prior intercept_prior likelihood scaling impute monotone"),
    "directions": Record(Directions, "entries"),
    "signed": Record(Signed, "prior low high"),
    "by_column": Record(ByColumn, "entries rest"),
    "saved_prior": Record(SavedPrior, "name text settings unsaved"),
    **{
        tag: Record(kind, kind.saved_as.partition(":")[2])
        for tag, kind in (PRIORS | SCALE_PRIORS | LIKELIHOODS | FUNCTIONS).items()
    },
}
