"""The records of tables, models and single fits."""

from priorreg.advice import Advice, Argument, Blamed, Either
from priorreg.data import Columns, Dataset
from priorreg.interop.catalogue import LIKELIHOODS, PRIORS, SCALE_PRIORS
from priorreg.interop.storage.record import Record
from priorreg.interop.storage.saved_prior import SavedPrior
from priorreg.model.design import Design
from priorreg.model.functions import Network, Polynomial
from priorreg.model.model import Model
from priorreg.model.scaling import Scaler
from priorreg.model.terms import Terms
from priorreg.results.diagnostics import Diagnostics, Finding
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior

_FIT = "model design parameters scale_priors n_rows seed learned"

MODEL_RECORDS = {
    "map_fit": Record(
        MapFit,
        f"{_FIT} given_model loss penalty converged excess subgradient n_effective log_evidence history method "
        "n_starts n_best notes rivals",
    ),
    "posterior": Record(Posterior, f"{_FIT} sample_stats diagnostics route work"),
    "diagnostics": Record(Diagnostics, "status r_hat ess n_divergent n_draws findings"),
    "finding": Record(Finding, "code outcome message advice"),
    "advice": Record(Advice, "parts"),
    "argument": Record(Argument, "name value typed"),
    "blamed": Record(Blamed, "name"),
    "either": Record(Either, "python command"),
    "dataset": Record(Dataset, "X y columns target classes row_labels n_dropped"),
    "columns": Record(Columns, "names named levels"),
    "design": Record(Design, "function sizes scaler columns target classes"),
    "scaler": Record(Scaler, "x_centre x_scale y_centre y_scale degree power_centre power_scale terms n_features"),
    "model": Record(Model, "function prior bias_prior intercept_prior likelihood scaling"),
    "network": Record(Network, "hidden activation bias terms"),
    "terms": Record(Terms, "degree lowest powers constant centre scale term_centre term_scale"),
    "polynomial": Record(Polynomial, "degree"),
    "saved_prior": Record(SavedPrior, "name text settings unsaved"),
    **{
        tag: Record(kind, kind.saved_as.partition(":")[2])
        for tag, kind in (PRIORS | SCALE_PRIORS | LIKELIHOODS).items()
    },
}
