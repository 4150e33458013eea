"""Standard error and the end of the process: messages, progress, exit statuses and Ctrl-C."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from priorreg.errors import ConvergenceWarning
from priorreg.files import discard_unfinished
from priorreg.jobs import Progress
from priorreg.progress import shown, write
from priorreg.reporting.flags import as_flags

BAD_INPUT, FAILED_FIT, INTERRUPTED = 2, 3, 130


def say(message: str) -> None:
    """Write a message as one line, with flags in place of Python's arguments."""
    write(f"priorreg: {' '.join(as_flags(message).splitlines())}")


def exit_on_signals() -> None:
    """Make Ctrl-C and a request to terminate end the process at once.

    Raising `KeyboardInterrupt` would not: compilers and samplers swallow it or turn it into other errors, and
    Python then waits for their threads.
    """
    owner = os.getpid()

    def stop(number: int, _: Any) -> None:
        try:
            if os.getpid() == owner:  # a forked chain inherits this handler
                signal.signal(number, signal.SIG_IGN)
                discard_unfinished()
                if multiprocessing := sys.modules.get("multiprocessing"):
                    for child in multiprocessing.active_children():
                        child.kill()
                os.write(2, b"\n" * os.isatty(2) + b"priorreg: interrupted.\n")
        finally:
            os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _text_of(warning: Warning | str) -> str:
    return warning.args[0] if isinstance(warning, ConvergenceWarning) else str(warning)


@contextmanager
def working(label: str, quiet: bool) -> Iterator[Progress | None]:
    """Show progress from this label on, and give each warning or notice a line of its own."""
    logger, notices = logging.getLogger("priorreg"), _Notices(logging.ERROR if quiet else logging.WARNING)
    logger.addHandler(notices)
    try:
        with warnings.catch_warnings(), shown(False if quiet else None, label) as progress:
            warnings.filterwarnings("ignore", category=FutureWarning)  # these are for programmers
            warnings.showwarning = lambda message, *_, **__: say("warning: " + _text_of(message))
            yield progress
    finally:
        logger.removeHandler(notices)
