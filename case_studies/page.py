"""Where a study's figures go, and how much work it may do."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

MODE, POSTERIOR, TRUTH, THIRD = "#D55E00", "#0072B2", "#555555", "#009E73"
STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


@dataclass(frozen=True)
class Page:
    name: str
    folder: Path
    quick: bool

    def size(self, full, quick):
        """One setting or the other, by the mode of the run."""
        return quick if self.quick else full

    @contextmanager
    def figure(self, label, rows=1, columns=1, height=3.2, **layout):
        """Axes to draw on, which are then saved as NAME-LABEL.png."""
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(9.5 if columns > 1 else 7, height * rows), layout="constrained")
            axes = figure.subplots(rows, columns, **layout)
            yield axes.ravel() if rows * columns > 1 else axes
            figure.savefig(self.folder / f"{self.name}-{label}.png", dpi=self.size(90, 40))
