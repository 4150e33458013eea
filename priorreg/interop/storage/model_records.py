"""The records of tables, models and single fits."""

from priorreg.advice import Advice, Argument, Blamed, Either
from priorreg.data import Columns, Dataset
from priorreg.functions import Affine, Basis, Polynomial
from priorreg.interop.catalogue import FUNCTIONS, LIKELIHOODS, PRIORS, SCALE_PRIORS
from priorreg.interop.storage.record import Fields, Record
from priorreg.interop.storage.saved_prior import SavedPrior
from priorreg.model.design import Design
from priorreg.model.model import Model
from priorreg.results.diagnostics import Diagnostics, Finding
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

_FIT = "model design parameters scale_priors n_rows seed learned"


def _basis_from_scaler(design: Fields) -> Fields:
    old, function = design.pop("scaler"), design["function"]
    scaling = old["x_centre"], old["x_scale"]
    steps = [*old["terms"].steps(old["n_features"])] if old["terms"] else []
    steps += [function.powers(*scaling) if isinstance(function, Polynomial) else Affine(*scaling)]
    steps += [] if old["power_centre"] is None else [Affine(old["power_centre"], old["power_scale"])]
    return design | {"basis": Basis(tuple(steps)), "target_centre": old["y_centre"], "target_scale": old["y_scale"]}


MODEL_RECORDS = {
    "map_fit": Record(
        MapFit,
        f"{_FIT} given_model loss penalty converged excess subgradient n_effective log_evidence history method "
        "n_starts n_best notes advice rivals",
    ),
    "posterior": Record(Posterior, f"{_FIT} sample_stats diagnostics route work"),
    "diagnostics": Record(Diagnostics, "status r_hat ess n_divergent n_draws findings"),
    "finding": Record(Finding, "code outcome message advice"),
    "advice": Record(Advice, "parts"),
    "argument": Record(Argument, "name value typed"),
    "blamed": Record(Blamed, "name"),
    "either": Record(Either, "python command"),
    "dataset": Record(Dataset, "X y columns target classes row_labels n_dropped weights"),
    "columns": Record(Columns, "names named levels dates"),
    "design": Record(
        Design,
        "function sizes basis columns target classes target_centre target_scale exposure_feature mean_weight",
        {1: _basis_from_scaler},
    ),
    "scaler": Record(dict, "x_centre x_scale y_centre y_scale degree power_centre power_scale terms n_features"),
    "model": Record(Model, "function prior bias_prior intercept_prior likelihood scaling"),
    "saved_prior": Record(SavedPrior, "name text settings unsaved"),
    **{
        tag: Record(kind, kind.saved_as.partition(":")[2])
        for tag, kind in (PRIORS | SCALE_PRIORS | LIKELIHOODS | FUNCTIONS).items()
    },
}
