"""`priorreg compare`."""

import argparse
from functools import partial

import priorreg as pr
from priorreg.cli.fitting import add_fitting_arguments, check_draws, fit_and_deliver
from priorreg.cli.model_options import given
from priorreg.cli.splitting import add_splitting_arguments, with_splits
from priorreg.training.rules import FITTERS


def _folds(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor auto")
    return text if text == "auto" else int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = add_fitting_arguments(parser, "comparing")
    rows, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    rows("--test", metavar="FILE", help="rows to judge on, read like the table; they may lack the target")
    rows("--folds", type=_folds, metavar="K", help="judge by refitting on K folds (default: up to ten, as needed)")
    add_splitting_arguments(group)
    add(
        "--tolerance",
        type=float,
        metavar="NATS",
        help="the gap that separates agree from differ (default: 0.02 at most)",
    )
    add("--fitter", choices=FITTERS, help="the mode search (the default), or a rule of gradient descent")
    add("--backend", choices=("auto", "kernel", "pymc"), help="the route to the posterior (default: the fastest)")
    add("--tune", type=int, metavar="N", help="tuning steps for each chain")
    add("--target-accept", type=float, metavar="P", help="raise it towards 1 if draws diverge")


def run(args: argparse.Namespace) -> int:
    result = fit_and_deliver(
        args, with_splits(args, partial(pr.compare, **given(args, "tolerance fitter backend tune target_accept")))
    )
    check_draws((result.posterior, *result.trials))
    return 0
