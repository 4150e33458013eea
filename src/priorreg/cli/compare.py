"""`priorreg compare`."""

import argparse
from functools import partial

import priorreg as pr
from priorreg.cli.fitting import add_fitting_arguments, fit_and_deliver
from priorreg.cli.model_options import given
from priorreg.errors import FitError
from priorreg.training.rules import RULES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE --target NAME [options]"
    judging = add_fitting_arguments(parser)
    judging.add_argument(
        "--tolerance", type=float, metavar="NATS", help="the gap a row between agree and differ (default: 0.02)"
    )
    add = parser.add_argument_group("the two fits").add_argument
    add("--fitter", choices=("search", *RULES), help="the mode search (the default), or a rule of gradient descent")
    add("--backend", choices=("auto", "kernel", "pymc"), help="the route to the posterior (default: the fastest)")
    add("--chains", type=int, metavar="N", help="how many chains (default: 4)")
    add("--draws", type=int, metavar="N", help="for each chain (default: until settled, or the budget ends)")
    add("--tune", type=int, metavar="N", help="tuning steps for each chain")
    add("--target-accept", type=float, metavar="P", help="raise it towards 1 if draws diverge")


def run(args: argparse.Namespace) -> int:
    options = given(args, "tolerance fitter backend chains draws tune target_accept")
    result = fit_and_deliver(args, partial(pr.compare, **options))
    for part in (result.posterior, *result.trials):
        if part.diagnostics.status == "failed":
            raise FitError(" ".join(map(str, part.diagnostics.problems)))
    return 0
