from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from priorreg.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A small table, written as data.csv in the working folder."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=30).round(3), "site": ["nord", "süd"] * 15})
    frame["y"] = (2 * frame.x + (frame.site == "süd") + rng.normal(size=30)).round(3)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def run(capsys):
    def run_command(line, *more):
        status = main([*line.split(), *more])
        return Outcome(status, *capsys.readouterr())

    return run_command
