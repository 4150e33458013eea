"""The curves of an additive model, as a table in place of their terms' weights."""

import numpy as np

from priorreg.arrays import Array
from priorreg.model.layout import Layout
from priorreg.model.smoothing import bends_of, strengths
from priorreg.reporting.formats import number
from priorreg.reporting.parts import Part, Table
from priorreg.results.fitted import Fitted
from priorreg.results.map_fit import MapFit


def curve_inputs(fit: Fitted) -> Array:
    """Which inputs are part of a curve, whose weights mean nothing one by one."""
    found = np.zeros(fit.design.sizes[0], bool)
    for bends in bends_of(fit.design):
        found[[bends.line, *bends.terms]] = True
    return found


def curve_parts(fit: MapFit) -> list[Part]:
    """Each curve's strength and effective degrees of freedom."""
    if not (curves := bends_of(fit.design)):
        return []
    layout = Layout(fit.given_model, fit.design)
    found = strengths(layout, layout.log_scales_of(fit.learned))
    rows = [[c.name, number(found.get(c.column)), f"{fit.degrees_of_freedom[c.name]:.1f}"] for c in curves]
    header = ["Curve of the penalised fit", "Strength", "Effective degrees of freedom"]
    return [Table(header, rows), "A straight line has one degree of freedom."]
