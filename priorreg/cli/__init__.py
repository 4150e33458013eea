"""The `priorreg` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from priorreg import __version__
from priorreg.cli.console import BAD_INPUT, FAILED_FIT, INTERRUPTED, exit_on_signals, say
from priorreg.errors import FitError, InputError
from priorreg.reporting.flags import as_flags

_COMMANDS = {
    "compare": "say whether the posterior predicts differently from the penalised fit",
    "predict": "predict new rows from a saved result, as CSV",
    "sweep": "fit along a range of strengths or scales, and say which the data cannot tell apart",
    "convert": "turn another library's penalty into a prior, or a prior into that library's penalty",
}
#: The status of a process that a closed pipe has ended.
_CLOSED_PIPE = 141
_OUTPUT_FAULTS = (errno.EPIPE, errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    summary = "A penalty is a prior: compare a penalised fit with the posterior of the same model."
    statuses = "Exit status: 0 with a result, 2 for bad input, 3 for a failed fit, 130 after Ctrl-C."
    parser = _Parser(prog="priorreg", description=summary, epilog=statuses, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"priorreg {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in _COMMANDS.items():
        module = import_module(f"priorreg.cli.{name}")
        description = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=description, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Without `argv`, the command is this process and owns its signals."""
    if argv is None:
        exit_on_signals()
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        args = _parser().parse_args(words, argparse.Namespace(words=words))
        status = args.run(args)
        sys.stdout.flush()
        return status
    except SystemExit as shown:  # the help or the version
        return int(shown.code or 0)
    except InputError as error:
        say(as_flags("error: " + str(error), [word.partition("=")[0] for word in words]))
        return BAD_INPUT
    except FitError as error:
        say("the fit failed: " + str(error))
        return FAILED_FIT
    except MemoryError:
        say("the fit failed: Memory ran out. Use fewer rows, draws or hidden nodes.")
        return FAILED_FIT
    except KeyboardInterrupt:
        say("interrupted.")
        return INTERRUPTED
    except OSError as error:
        if error.errno not in _OUTPUT_FAULTS:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python's own last flush must not fail too
        if isinstance(error, BrokenPipeError):  # as after `| head`
            return _CLOSED_PIPE
        say(f"error: Cannot write the output: {error.strerror}.")
        return BAD_INPUT
