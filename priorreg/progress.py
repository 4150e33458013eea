"""Progress on standard error, for work that turns out to be long. tqdm draws it."""

import io
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from priorreg.checks import bad_value
from priorreg.jobs import Progress, is_in_job

#: Seconds before the first showing, and between showings: where a line can be redrawn, and in a pipe.
LIVE, PIPED = (2.0, 0.5), (10.0, 10.0)

_outermost = threading.Lock()
_bars: list[Any] = []


class _Stage:
    """A `Progress` that keeps the latest report, and when that stage should end at its pace so far."""

    def __init__(self, label: str) -> None:
        self.label, self.share, self.began, self.ends = label, 0.0, time.monotonic(), 0.0

    def __call__(self, label: str, share: float) -> None:
        now = time.monotonic()
        if label != self.label or share < self.share:
            self.began = now
        self.label, self.share, self.ends = label, share, self.began + (now - self.began) / share if share else 0.0


def _draw(stage: _Stage, done: threading.Event) -> None:
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    (delay, interval), began = LIVE if live else PIPED, time.monotonic()
    if done.wait(delay):
        return
    from tqdm import tqdm

    class Bar(tqdm):  # a lock between processes would outlive a command that Ctrl-C ends
        monitor_interval, _lock = 0, threading.RLock()

    layout = "{desc} {percentage:3.0f}%" + " |{bar:20}|" * live + "{postfix}"
    where = sys.stderr if live else io.StringIO()
    with suppress(OSError), Bar(desc=stage.label, total=1, file=where, leave=False, bar_format="{desc}") as bar:
        _bars.append(bar)
        while not (bar.disable or done.is_set()):
            now = time.monotonic()
            left = f"{bar.format_interval(stage.ends - now + 0.5)} left" if stage.ends > now else ""
            bar.n, bar.desc, bar.postfix = stage.share, f"{bar.format_interval(now - began)} {stage.label}", left
            bar.bar_format = layout if stage.share else "{desc}"
            if live:
                bar.refresh()
            else:
                write(str(bar))
            done.wait(interval)


def write(line: str) -> None:
    """Write a line to standard error, above any progress bar."""
    with suppress(OSError):  # a reader that has left must not cost the result
        for bar in _bars:
            bar.clear()
        print(line, file=sys.stderr, flush=True)


@contextmanager
def shown(progress: Progress | Literal[False] | None, label: str = "Starting") -> Iterator[Progress | None]:
    """The callback for a public call's `progress`: the user's own, none for False, or by default one that is shown.

    Only the outermost call shows anything, and no job or worker process does.
    """
    from multiprocessing import parent_process

    if progress is not None and progress is not False and not callable(progress):
        raise bad_value("progress", progress, "a function, or False to show none")
    if is_in_job() or parent_process() or not _outermost.acquire(blocking=False):
        yield progress or None
        return
    stage, done = _Stage(label), threading.Event()
    drawing = threading.Thread(target=_draw, args=(stage, done), daemon=True)
    try:
        if progress is None and sys.stderr:
            drawing.start()
        yield stage if progress is None else progress or None
    finally:
        done.set()
        _outermost.release()
        if drawing.is_alive():
            drawing.join()
        _bars.clear()
