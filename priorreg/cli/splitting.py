"""`--groups` and `--time`: the flags that say which rows to hold out together."""

import argparse
from collections.abc import Callable
from typing import Any

from priorreg.cli.table_options import blaming, noting, read_file
from priorreg.errors import InputError

#: How many stretches of time are judged, unless `--folds` says.
TIME_FOLDS = 5


def add_splitting_arguments(group: Any) -> None:
    add = group.add_mutually_exclusive_group().add_argument
    add("--groups", metavar="NAME", help="hold out whole groups; no feature unless --features or --prior-of names it")
    add("--time", metavar="NAME", help="train on the past and judge on what follows, by this column; likewise")


def with_splits(args: argparse.Namespace, fit: Callable[..., Any]) -> Callable[..., Any]:
    """`fit(model, data, **options)` with the rows split as the flags ask. Their column leaves, unless named."""
    name = args.time if args.groups is None else args.groups
    if name is None:
        return fit
    if args.test is not None and args.time is not None:
        raise InputError("--time says how to cut folds, so it cannot go with --test; give one or the other.")
    if name == args.target:
        raise InputError(f"{name!r} is the target, so it cannot also say which rows to hold out.")
    if args.features is None and name not in dict(args.prior_of or ()):
        args.drop = [*(args.drop or ()), name]

    def fit_on_splits(model: Any, data: Any, **options: Any) -> Any:
        from priorreg.data.groups import split_off
        from priorreg.data.times import time_splits

        if args.test is not None:
            return fit(model, data, groups=name, **options)
        with noting(None):
            frame = read_file(args.table, args, [name] * (args.time is None))
        with blaming(args.table), noting(args.table):
            column = split_off(frame, name, keep=True)[1].loc[data.row_labels]
            if args.time is None:
                options["groups"] = column
            else:
                n_folds = options.get("folds", "auto")
                options["folds"] = time_splits(column, TIME_FOLDS if n_folds == "auto" else n_folds, n_folds == "auto")
        return fit(model, data, **options)

    return fit_on_splits
