"""The curves of an additive model, as a table in place of their terms' weights."""

import numpy as np

from priorreg.arrays import Array
from priorreg.data import Dataset
from priorreg.model.layout import Layout
from priorreg.model.problem import Problem
from priorreg.model.propriety import prior_precision
from priorreg.model.smoothing import bends_of, strengths
from priorreg.reporting.formats import MISSING, number
from priorreg.reporting.parts import Part, Table
from priorreg.results.fitted import Fitted
from priorreg.results.map_fit import MapFit


def curve_inputs(fit: Fitted) -> Array:
    """Which inputs are part of a curve, whose weights mean nothing one by one."""
    found = np.zeros(fit.design.sizes[0], bool)
    for bends in bends_of(fit.design):
        found[[bends.line, *bends.terms]] = True
    return found


def degrees_of_freedom(fit: MapFit, data: Dataset) -> Array:
    """For each input, how many of its weights the rows determine, as against the prior."""
    from priorreg.training.curvature import LocalGaussian
    from priorreg.training.objective import Objective

    problem, theta = Problem(fit.given_model, data), fit.parameters
    objective = Objective(problem, problem.log_scales_of(fit.learned))
    penalty = problem.penalty(objective.log_scales, theta)
    precision = prior_precision(problem, objective.log_scales, theta)
    local = LocalGaussian(objective.curvature(theta), precision, free := penalty.free(theta))
    return fit.design.unpack(np.clip(1 - precision * local.variances, 0, 1) * free)[0][0].sum(axis=1)


def curve_parts(fit: MapFit, data: Dataset | None) -> list[Part]:
    """Each curve's strength and, given the rows, its effective degrees of freedom."""
    if not (curves := bends_of(fit.design)):
        return []
    layout = Layout(fit.given_model, fit.design)
    found = strengths(layout, layout.log_scales_of(fit.learned))
    header = ["Curve of the penalised fit", "Strength"]
    rows = [[bends.name, number(found[bends.column]) if bends.column in found else MISSING] for bends in curves]
    if data is None:
        return [Table(header, rows)]
    each = degrees_of_freedom(fit, data)
    rows = [[*row, f"{each[[b.line, *b.terms]].sum():.1f}"] for row, b in zip(rows, curves, strict=True)]
    return [Table([*header, "Effective degrees of freedom"], rows), "A straight line has one degree of freedom."]
