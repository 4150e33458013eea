"""A fit's penalty in other libraries' terms."""

from priorreg.conventions.equivalents import Equivalent, equivalents, equivalents_basis
from priorreg.reporting.parts import Part, Table
from priorreg.results.map_fit import MapFit


def _note(row: Equivalent) -> str:
    return "Nearest only. " * bool(row.setting and not row.exact) + row.note


def library_table(fit: MapFit) -> list[Part]:
    rows = [[row.library, row.terms, row.setting or "–", _note(row)] for row in equivalents(fit)]
    return [equivalents_basis(fit), Table(["Library", "Terms", "Setting", "Note"], rows, 4)]


def library_lines(fit: MapFit) -> list[Part]:
    """The short form: a line for each setting that exists."""
    lines = [f"{row.library}, {row.terms}: {row.setting}. {_note(row)}" for row in equivalents(fit) if row.setting]
    return [equivalents_basis(fit), *map(str.rstrip, lines)] if lines else []
