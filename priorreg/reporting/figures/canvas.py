"""What every figure shares: axes, labels, and limits on how much is drawn."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from priorreg.arrays import Array
from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.reporting.formats import printable
from priorreg.reporting.model_words import usable
from priorreg.reporting.parts import MODE, POSTERIOR
from priorreg.results.fitted import Fitted
from priorreg.results.posterior import Posterior

MOST_POINTS, MOST_DRAWS = 600, 400


def axes_for(ax: Axes | None, result: Any, kind: type = Comparison) -> Axes:
    """The given axes or new ones, once the result is known to be of the right kind."""
    if not isinstance(result, kind):
        raise InputError(f"This plot needs a {kind.__name__}, but got a {type(result).__name__}.")
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    return ax


def literal(text: Any, most: int = 44) -> str:
    """A user's text, kept from being read as mathematics, and cut in the middle if it cannot fit."""
    text = printable(str(text))
    if len(text) > most:
        text = f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"
    return text.replace("$", r"\$")


def entry(text: Any) -> str:
    """A user's text for a legend, which would drop it if it began with an underscore."""
    return f" {literal(text, 14)}"


def finish(ax: Axes, x: str, y: str, columns: int = 3) -> Axes:
    """Label the axes, and put a legend above them, where it hides nothing."""
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        spacing = {"columnspacing": 1.0, "handletextpad": 0.4, "handlelength": 1.7, "borderaxespad": 0.1}
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False, fontsize="small", **spacing)
    return ax


def name_rows(ax: Axes, names: Sequence[str], most: int = 26) -> None:
    """Name the positions 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), [literal(name, most) for name in names], fontsize="small")
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def some(n: int, most: int = MOST_POINTS) -> Array:
    """At most `most` of n positions, the same each time. They are random, since tables can be periodic."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def thinned(posterior: Posterior, most: int = MOST_DRAWS) -> Posterior:
    """The posterior with fewer draws from each chain."""
    step = -(-len(posterior.flat_draws) // most)
    learned = {name: draws[:, ::step] for name, draws in posterior.learned.items()}
    parameters = np.ascontiguousarray(posterior.parameters[:, ::step])
    return dataclasses.replace(posterior, parameters=parameters, learned=learned)


def both_fits(result: Comparison, most: int = MOST_DRAWS) -> dict[str, Fitted]:
    """The fits by name. A failed posterior is left out."""
    return {MODE: result.map_fit} | ({POSTERIOR: thinned(result.posterior, most)} if usable(result.posterior) else {})
