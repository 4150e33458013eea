"""The report: one HTML file that needs no network and no JavaScript."""

from functools import singledispatch
from os import PathLike
from typing import IO, Any

from priorreg.comparison.result import Comparison
from priorreg.errors import InputError
from priorreg.files import check_writable, write_whole
from priorreg.jobs import one_blas_thread
from priorreg.reporting.flags import for_reader
from priorreg.reporting.markup import render
from priorreg.reporting.page import comparison_page
from priorreg.reporting.parts import Section
from priorreg.reporting.pictures import as_data_uri
from priorreg.reporting.study_pages import overfitting_page, priors_page, sweep_page
from priorreg.studies.overfitting_result import Overfitting
from priorreg.studies.prior_table import PriorTable
from priorreg.studies.sweep_result import Sweep


@singledispatch
def _sections(result: Any) -> list[Section]:
    raise InputError(f"result is a {type(result).__name__}, which has no report; give a comparison or a sweep.")


_sections.register(Comparison, comparison_page)
_sections.register(Sweep, sweep_page)
_sections.register(PriorTable, priors_page)
_sections.register(Overfitting, overfitting_page)


def as_page(result: Any) -> str:
    """The report's HTML."""
    with one_blas_thread():
        return render("page.html", sections=for_reader(result, _sections(result)), picture=as_data_uri)


def save_report(result: Any, path: str | PathLike[str]) -> None:
    """Write the report. A file that is already there is replaced only by a whole report."""
    check_writable(path)
    write_whole(path, as_page(result).encode(errors="backslashreplace"))


def is_report(file: IO[bytes]) -> bool:
    """Whether a file opens as a report does, and ends with the versions that made it."""
    opening = file.read(1000)
    return b"default-src 'none'; img-src data:" in opening and b"priorreg " in file.read()
