"""Progress is shown for long work only, and jobs run on any of joblib's backends."""

import io
import re
import sys
import threading
import time

import joblib
import numpy as np
import pytest

import priorreg as pr
from priorreg import progress


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.estimated = lambda: is_terminal, threading.Event()

    def flush(self):
        if self.getvalue().count("left") > 1:
            self.estimated.set()


@pytest.mark.parametrize("where", ["terminal", "notebook", "pipe"])
def test_long_work_shows_the_time_left(where, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Screen(where == "terminal"))
    monkeypatch.setattr(progress, "PIPED" if where == "pipe" else "LIVE", (0, 0.01))
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    clock = type("Clock", (), {"monotonic": lambda: now})
    monkeypatch.setattr(progress, "time", clock)
    now = 0
    with progress.shown(None) as report:
        report("Sampling", 0.0)
        now = 30
        report("Sampling", 0.25)
        assert screen.estimated.wait(60)
    text = screen.getvalue()
    assert re.search(r"Sampling +25%.*01:30 left", text)
    assert "\r" not in text if where == "pipe" else "\n" not in text and text.split("\r")[-2].isspace()


def test_short_work_is_silent(capsys):
    with progress.shown(None) as report:
        report("Sampling", 0.5)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("own", [False, print])
def test_nothing_is_shown_inside_a_call_that_has_its_own_choice(own, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PIPED", (0, 0.001))
    with progress.shown(own) as outer, progress.shown(None) as inner:
        time.sleep(0.05)
    assert (outer, inner, capsys.readouterr().err) == (own or None, None, "")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_multiprocessing_backend_gives_the_same_result():
    def compare():
        return pr.compare(
            pr.Model(pr.Polynomial(2), pr.L2(1)), *pr.datasets.wave(), folds=2, draws=100, seed=0, n_jobs=2
        )

    with joblib.parallel_config(backend="multiprocessing"):
        apart = compare()
    np.testing.assert_array_equal(apart.rows.gaps, compare().rows.gaps)


@pytest.mark.parametrize("name", ["fit_map", "train", "sample_posterior", "compare", "sweep"])
def test_public_calls_show_progress_unless_told_not_to(name, monkeypatch):
    started = []
    monkeypatch.setattr(progress, "_draw", lambda *_: started.append(name))
    for choice in ({"progress": False}, {}):
        getattr(pr, name)(pr.Model(pr.Polynomial(1), pr.L2(1)), *pr.datasets.wave(), seed=0, **choice)
    assert started == [name]
