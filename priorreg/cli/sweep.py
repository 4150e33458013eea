"""`priorreg sweep`."""

import argparse
from functools import partial

import priorreg as pr
from priorreg.checks import count
from priorreg.cli.fitting import add_fitting_arguments, check_draws, fit_and_deliver
from priorreg.cli.model_options import given
from priorreg.cli.splitting import add_splitting_arguments, with_splits


def _values(text: str) -> list[float]:
    try:
        return [float(value) for value in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers, such as 0.1,1,10") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = add_fitting_arguments(parser, "sweeping")
    grid, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    grid("--values", type=_values, metavar="A,B", help="each in turn replaces the strength, sd or bound in --prior")
    grid("--points", type=int, dest="values", metavar="N", help="so many values, over a range that suits the table")
    add("--folds", type=int, metavar="K", help="cross-validate the mode on K folds; 0 for none (default: 5)")
    add_splitting_arguments(group)
    add("--no-posterior", action="store_false", dest="posterior", help="fit the modes alone")


def run(args: argparse.Namespace) -> int:
    if isinstance(args.values, int):
        count("--points", args.values, 2)
    result = fit_and_deliver(args, with_splits(args, partial(pr.sweep, **given(args, "values posterior"))))
    check_draws(filter(None, result.posteriors))
    return 0
