"""`priorreg predict`."""

import argparse
import sys
from typing import Any

import priorreg as pr
from priorreg.checks import fraction
from priorreg.cli.console import say, working
from priorreg.cli.table_options import add_file_arguments, blaming, label_names, noting, read_file
from priorreg.errors import FitError, InputError

_OR_BLANK = ", or pass --drop-missing to leave the predictions of such rows blank"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("saved", help="a file from --save or priorreg.save")
    add("table", help="the new rows, with the columns that the fit used")
    add("--level", type=float, default=0.9, metavar="P", help="of the interval (default: 0.9)")
    add(
        "--kind",
        choices=("observation", "mean"),
        default="observation",
        help="an interval for a new target (the default), or for the function or each class's probability; a point fit "
        "is one function, so there low and high equal its mean",
    )
    add("--drop-missing", action="store_true", help="leave the predictions blank for rows that have a missing value")
    add("--quiet", action="store_true", help="show no progress")
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import pandas as pd

    from priorreg.comparison.by_row import predict_both, prediction_columns
    from priorreg.interop.tables import write_csv

    fraction("--level", args.level)
    with working("Predicting", args.quiet), noting(args.table):
        result = pr.load(args.saved)
        fits = _fits(result, args.saved)
        design = next(iter(fits.values())).design
        frame = read_file(args.table, args, label_names(design.columns))
        with blaming(args.table):
            new = design.new_rows(frame, None, args.drop_missing, _OR_BLANK)
            rows = design.encoded(new.features)
            if len(fits) == 2:
                pair = fits["map_"], fits["posterior_"]
                columns = dict(
                    predict_both(*pair, getattr(result, "ranges", None), rows, args.level, args.kind).items()
                )
            else:
                [(prefix, fit)] = fits.items()
                columns = {
                    prefix + name: values
                    for name, values in prediction_columns(fit, rows, args.level, args.kind).items()
                }
    if getattr(result, "kind", type(result).__name__) in ("Sweep", "PriorTable"):
        say(f"note: These predictions are under the best prior, {fits['map_'].given_model.prior!r}.")
    for fit in fits.values():
        if isinstance(fit, pr.MapFit) and not fit.converged:
            say("warning: The saved point fit is not a mode; it did not converge.")
        if isinstance(fit, pr.Posterior) and fit.diagnostics.status == "approximate":
            say("warning: The saved posterior is approximate; its chains did not converge.")
    written = pd.DataFrame(columns).set_axis(new.kept.nonzero()[0])
    if new.n_dropped:
        say(f"note: Left blank for missing values: {new.n_dropped:,} of {len(frame):,} rows.")
        labels = {name: object for name, dtype in written.dtypes.items() if dtype.kind != "f"}  # or 1 becomes 1.0
        written = written.astype(labels).reindex(range(len(frame)))
    write_csv(written, sys.stdout)
    return 0


def _fits(result: Any, path: str) -> dict[str, Any]:
    """The fits to predict from, by the prefix of their columns."""
    from priorreg.interop.storage.netcdf import leading_fits

    fits = {f"{name}_": fit for name, fit in leading_fits(result).items()}
    if not fits:
        raise InputError(f"The result in {path} singles out no fit; save the result of `compare`.")
    if any(isinstance(fit, pr.Posterior) and fit.diagnostics.status == "failed" for fit in fits.values()):
        raise FitError(f"The posterior in {path} has no usable draws, so it cannot predict.")
    return {"": result} if result in fits.values() else fits
