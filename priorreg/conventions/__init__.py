"""Other libraries' penalties as priors, and back. None of those libraries is imported."""

from priorreg.conventions.convert import Conversion, to_penalty, to_prior
from priorreg.conventions.equivalents import Equivalent, equivalents, equivalents_basis
from priorreg.conventions.table import CONVENTIONS, NO_PRIOR

__all__ = [
    "CONVENTIONS",
    "NO_PRIOR",
    "Conversion",
    "Equivalent",
    "equivalents",
    "equivalents_basis",
    "to_penalty",
    "to_prior",
]
