"""Results as compact HTML for notebooks."""

from typing import Any

from priorreg.reporting.flags import for_reader
from priorreg.reporting.markup import render
from priorreg.reporting.summary import summarise


def as_html(result: Any) -> str:
    """The same sentences and tables that `print` shows."""
    return render("notebook.html", sections=for_reader(result, summarise(result)))
