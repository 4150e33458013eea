"""Standard error and the end of the process: messages, progress, exit statuses and Ctrl-C."""

import logging
import os
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from priorreg.files import discard_unfinished
from priorreg.reporting.flags import as_flags

BAD_INPUT, FAILED_FIT, INTERRUPTED = 2, 3, 130
#: Seconds between redraws of the live line.
_TICK = 0.25


def _erase() -> str:
    """What takes a terminal's cursor back over the live line."""
    return f"\r{' ' * _width()}\r" if sys.stderr.isatty() else ""


def _width() -> int:
    return shutil.get_terminal_size().columns - 1


def _line(message: str) -> str:
    return f"{_erase()}priorreg: {' '.join(message.splitlines())}\n"


def _write(text: str) -> None:
    with suppress(BrokenPipeError):  # a reader that has left must not cost the files still to be written
        sys.stderr.write(text)
        sys.stderr.flush()


def say(message: str) -> None:
    """Write a message as one line, with flags in place of Python's arguments."""
    _write(_line(as_flags(message)))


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
                os.write(2, _line("interrupted.").encode())
        finally:
            os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


class Progress:
    """The library's `progress` callback. A terminal gets one live line with a clock, and a pipe each stage once."""

    def __init__(self, quiet: bool) -> None:
        self._live = not quiet and sys.stderr.isatty()
        self._listed = not quiet and not self._live
        self._stage = ""
        self._seen: set[str] = set()

    def __call__(self, label: str, share: float) -> None:
        self._stage = f"{label}, {share:.0%}" if share else label
        if self._listed and label not in self._seen:
            self._seen.add(label)
            _write(f"{label}\n")

    @contextmanager
    def showing(self, label: str, listed: bool = False) -> Iterator[None]:
        """Keep the live line going, from this label on, and give each warning or notice a line of its own.

        A pipe gets the label only if it is `listed`, so that bad input leaves nothing there but its error.
        """
        if listed:
            self(label, 0.0)
        self._stage, started, done = label, time.monotonic(), threading.Event()

        def tick() -> None:
            while not done.wait(_TICK):
                minutes, seconds = divmod(int(time.monotonic() - started), 60)
                _write("\r" + f"{minutes}:{seconds:02}  {self._stage}"[: _width()].ljust(_width()))
            _write(_erase())

        ticker, logger, notices = threading.Thread(target=tick, daemon=True), logging.getLogger("priorreg"), _Notices()
        if self._live:
            ticker.start()
        if self._live or self._listed:
            notices.setLevel(logging.WARNING)
        logger.addHandler(notices)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", category=FutureWarning)  # these are for programmers
                warnings.showwarning = lambda message, *_, **__: say("warning: " + str(message))
                yield
        finally:
            logger.removeHandler(notices)
            done.set()
            if self._live:
                ticker.join()


class _Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
