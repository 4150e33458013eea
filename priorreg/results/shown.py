"""How results show themselves. The words and pages live in `reporting`, which loads on first use."""

from os import PathLike
from typing import Any

from priorreg.results.diagnostics import Finding


def findings_of(comparison: Any) -> tuple[Finding, ...]:
    from priorreg.reporting.findings import all_findings

    return tuple(all_findings(comparison))


class Shown:
    """Prints as text, and shows as a table in a notebook."""

    def __str__(self) -> str:
        from priorreg.reporting.text import describe

        return describe(self)  # type: ignore[arg-type]

    def _repr_html_(self) -> str:
        from priorreg.reporting.notebook import as_html

        return as_html(self)  # type: ignore[arg-type]


class Reported(Shown):
    """Also has a page of its own."""

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write the report as one HTML file."""
        from priorreg.reporting.report import save_report

        save_report(self, path)  # type: ignore[arg-type]
