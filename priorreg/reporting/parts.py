"""The parts that every rendering is made of. A plain string is a paragraph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from priorreg.results.diagnostics import Finding

MODE, POSTERIOR = "Penalised fit", "Posterior"
PHONE_LETTERS = 46


@dataclass(frozen=True)
class Table:
    """Cells are shown as typed. The first `n_text` columns hold words, and the rest numbers.

    With `folded_under`, a page shows that title alone until the reader opens it.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text: int = 1
    folded_under: str = ""

    @property
    def fits_a_phone(self) -> bool:
        """Whether the columns can stand side by side, with each as narrow as its longest word."""
        columns = zip(self.header, *self.rows, strict=True)
        words = (" ".join(column).replace(" to ", "_to_").replace("± ", "±_").split() for column in columns)
        return self.n_text < 4 and sum(min(max(map(len, each), default=0), 28) + 1 for each in words) <= PHONE_LETTERS


@dataclass(frozen=True)
class Labelled:
    """A paragraph that opens with a label. Backticks in it mark code, unless it `quotes_user`."""

    label: str
    text: str
    quotes_user: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Panel:
    """One figure: `draw(ax=ax)` makes it, and `caption` says what it shows, also to those who cannot see it."""

    draw: Callable[..., Any]
    caption: str
    height: float = 3.1
    wide: bool = False


Part = str | Table | Labelled | Code | Finding | list[Panel]


@dataclass(frozen=True)
class Section:
    """The first section's title is the headline. Its `tone` is the verdict, if there is one."""

    title: str
    parts: Sequence[Part]
    tone: str = ""
