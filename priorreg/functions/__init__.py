"""The functions that a model can fit, one to a file. Each is a basis, fitted to the rows, and then layers."""

from priorreg.functions.base import Function, forward
from priorreg.functions.basis import Affine, Basis, Beside, Select
from priorreg.functions.coded import Coded, dense_part
from priorreg.functions.encoding import Impute, Indicators
from priorreg.functions.monomials import Monomials
from priorreg.functions.network import Network
from priorreg.functions.polynomial import Polynomial
from priorreg.functions.preprocessing import Cells, Preprocessed, Preprocessing, TargetTransform
from priorreg.functions.splines import Curve, Splines
from priorreg.functions.terms import Terms
from priorreg.functions.transformer import Transformer

__all__ = [
    "Affine",
    "Basis",
    "Beside",
    "Cells",
    "Coded",
    "Curve",
    "Function",
    "Impute",
    "Indicators",
    "Monomials",
    "Network",
    "Polynomial",
    "Preprocessed",
    "Preprocessing",
    "Select",
    "Splines",
    "TargetTransform",
    "Terms",
    "Transformer",
    "dense_part",
    "forward",
]
