"""What the commands that fit have in common: their flags, the checks before the work and the output after it."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import combinations
from typing import TYPE_CHECKING, Any

import priorreg as pr
from priorreg.advice import sentences
from priorreg.checks import seed_or_fresh
from priorreg.cli.cluster import jobs_on
from priorreg.cli.console import say, working
from priorreg.cli.model_options import add_model_arguments, build_model, given, wants_classes
from priorreg.cli.table_options import add_file_arguments, add_table_arguments, noting, read_test, read_training
from priorreg.errors import FitError, InputError
from priorreg.files import check_writable

if TYPE_CHECKING:
    pass


def add_fitting_arguments(parser: argparse.ArgumentParser, title: str) -> Any:
    """Add the shared flags, and return a group with this title for the command's own."""
    parser.usage = "%(prog)s TABLE --target NAME [options]"
    parser.set_defaults(test=None)
    add_table_arguments(parser)
    add_model_arguments(parser)
    own = parser.add_argument_group(title)

    add = parser.add_argument_group("computing").add_argument
    add("--seed", type=int, metavar="N", help="repeats a result exactly (default: a fresh one, which is recorded)")
    add("--chains", type=int, metavar="N", help="how many chains (default: 4, and more where they settle apart)")
    add("--draws", type=int, metavar="N", help="for each chain (default: until settled, or the budget ends)")
    add("--budget", type=float, metavar="X", help="a multiple of the default amount of work")
    add("--n-jobs", type=int, metavar="N", help="cores to use (default: all); it never changes the result")
    add("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask cluster")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of text")
    add("--report", metavar="FILE", help="write the report as one HTML file")
    add("--save", metavar="FILE", help="save the fits and the verdict as NetCDF, without the table's rows")
    add("--keep-rows", action="store_true", help="save the rows too, so that Python can draw the report again")
    add("--quiet", action="store_true", help="show no progress")
    add_file_arguments(parser)
    return own


def fit_and_deliver(args: argparse.Namespace, fit: Callable[..., Any]) -> Any:
    """Call `fit(model, data, **options)` as the shared flags ask, then print its result and write the files."""
    _check_paths(args)
    seed = seed_or_fresh(args.seed)
    with working("Reading the table", args.quiet):
        with noting(args.table):
            data = read_training(args, wants_classes(args))
        model = build_model(args, data)
        options = given(args, "folds chains draws budget n_jobs drop_missing")
        if args.test is not None:
            with noting(args.test):
                options["test"] = read_test(args, data)
    with working("Starting", args.quiet) as progress, jobs_on(args.scheduler):
        result = fit(model, data, seed=seed, progress=progress, **options)
    result = _as_commanded(result, args, seed)
    _note_doubts(args)
    try:
        print(json.dumps(result.to_dict(), indent=2, ensure_ascii=False) if args.json else result, flush=True)
    finally:  # a closed pipe or a full disk must not cost the other outputs
        try:
            if args.save is not None:
                with working("Saving the result", args.quiet):
                    pr.save(result, args.save, rows=args.keep_rows)
        finally:
            if args.report is not None:
                with working("Drawing the report", args.quiet):
                    result.save_report(args.report)
    return result


def check_draws(sampled: Iterable[Any]) -> None:
    """Raise `FitError` if the diagnostics of any of these have failed."""
    for part in sampled:
        if part.diagnostics.status == "failed":
            raise FitError(sentences(*map(str, part.diagnostics.problems)))


def _same_file(first: str, second: str) -> bool:
    first, second = (os.path.realpath(os.path.expanduser(path)) for path in (first, second))
    return os.path.samefile(first, second) if os.path.exists(first) and os.path.exists(second) else first == second


def _check_paths(args: argparse.Namespace) -> None:
    if args.keep_rows and args.save is None:
        raise InputError("--keep-rows says what --save writes; give --save FILE, or leave it out.")
    outputs = {f"--{flag}": path for flag, path in given(args, "report save").items()}
    paths = {"the table": args.table, "--test": args.test} | outputs
    for other, flag in combinations(paths, 2):
        if flag in outputs and paths[other] is not None and _same_file(paths[other], paths[flag]):
            raise InputError(f"{flag} {paths[flag]} is the same file as {other}, which it would overwrite; rename it.")
    for flag, path in outputs.items():
        check_writable(path)
        if os.path.isfile(found := os.path.expanduser(path)) and not _is_replaceable(flag, found):
            raise InputError(f"{flag} {path} would replace a file that {flag} did not write; remove it, or rename it.")


def _is_replaceable(flag: str, path: str) -> bool:
    """Whether the file is empty, or is what this flag writes."""
    from priorreg.interop.storage.netcdf import is_saved_result
    from priorreg.reporting.report import is_report

    with suppress(OSError), open(path, "rb") as file:
        return not file.peek() or (is_saved_result if flag == "--save" else is_report)(file)
    return False


def _command(args: argparse.Namespace, seed: int) -> str:
    """The command line that repeats this run."""
    words = list(args.words)
    if args.seed is None:
        end = words.index("--") if "--" in words else len(words)
        words[end:end] = ["--seed", str(seed)]
    return shlex.join(["priorreg", *words])


def _as_commanded(result: Any, args: argparse.Namespace, seed: int) -> Any:
    """With the command, and what the labels of its judged rows count."""
    from priorreg.comparison.record import ROW_UNIT
    from priorreg.interop.tables import row_unit

    unit = row_unit(args.table if args.test is None else args.test)
    return dataclasses.replace(result, command=_command(args, seed), options=result.options | {ROW_UNIT: unit})


def _note_doubts(args: argparse.Namespace) -> None:
    if args.test is not None and _same_file(args.test, args.table):
        say("warning: --test is the training table, so nothing was held out. Leave it out to judge on folds.")
