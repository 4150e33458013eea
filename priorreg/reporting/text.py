"""Results as plain text."""

import textwrap
from typing import Any

from priorreg.reporting.flags import for_reader
from priorreg.reporting.formats import printable
from priorreg.reporting.parts import Labelled, Part, Table
from priorreg.reporting.summary import summarise
from priorreg.results.diagnostics import Finding

WIDTH, INDENT = 100, "  "
MARKS = {"pass": "ok", "problem": "problem", "not checked": "not checked"}


def _wrapped(text: str, label: str = "") -> list[str]:
    text = printable(text).replace(" ± ", "\0±\0")
    indents = {"initial_indent": INDENT + label, "subsequent_indent": INDENT + " " * len(label)}
    lines = textwrap.wrap(text, WIDTH, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
    return [line.replace("\0", " ") for line in lines]


def _table(table: Table) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<" if column < table.n_text else ">" for column in range(len(widths))]
    lines = ("   ".join(map("{:{}{}}".format, row, sides, widths)) for row in rows)
    return [INDENT + line.rstrip() for line in lines]


def _lines(part: Part) -> list[str]:
    if isinstance(part, Table):
        return _table(part)
    if isinstance(part, Labelled):
        return _wrapped(part.text, f"{part.label + ':':<7} ")
    if isinstance(part, Finding):
        return _wrapped(str(part), f"[{MARKS[part.outcome]}] ")
    return _wrapped(str(part))


def describe(result: Any) -> str:
    """What `print` shows for a fit, a comparison or a sweep."""
    blocks = []
    for section in for_reader(result, summarise(result)):
        lines = [printable(section.title)]
        for before, part in zip([None, *section.parts], section.parts, strict=False):
            if before is not None and Table in (type(before), type(part)):
                lines.append("")
            lines += _lines(part)
        if section.parts:
            blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
