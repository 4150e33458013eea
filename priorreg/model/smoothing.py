"""`Smooth` in a layout: a block for each curve's bends and one for the lines, and the way back to one prior."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.functions.splines import curves_in
from priorreg.model.design import Design
from priorreg.priors import Flat, Gaussian, Prior, Smooth
from priorreg.priors.signed import unsigned

if TYPE_CHECKING:
    from priorreg.model.layout import Block, Layout
    from priorreg.model.problem import Problem


class Bends(NamedTuple):
    """A column's curve: the position among the inputs of its straight line, and those of its other terms."""

    name: str
    column: int
    line: int
    terms: Array


def bends_of(design: Design) -> list[Bends]:
    found = [(min(design.input_sources[terms[0]]), terms) for terms, _ in curves_in(design.basis)]
    return [Bends(design.columns.names[at], at, design.input_sources.index({at}), terms) for at, terms in found]


def _default_lines(design: Design) -> Prior:
    """Free lines have no posterior in the logits of three classes, and let a varying noise sd collapse."""
    return Flat() if design.sizes[-1] == 1 else Gaussian()


def split_smooth(design: Design, own: Array, prior: Prior) -> tuple[Array, Prior, list[tuple[Bends, Prior]]]:
    """A prior on the `own` inputs, as the inputs that stay together, their prior, and each curve's."""
    if not isinstance(prior, Smooth):
        return own, prior, []
    lines, curves = own.copy(), []
    for bends in bends_of(design):
        if own[bends.terms].all():
            lines[bends.terms] = False
            curves.append((bends, prior.of_curve(bends.column, len(design.columns.names))))
    return lines, prior.lines or _default_lines(design), curves


def strengths(layout: "Layout", log_scales: Array) -> dict[int, float]:
    """Of each curve under `Smooth`, by the position of its column."""
    priors, unit, found = layout.priors(log_scales), layout.loss_per_nat(log_scales), {}
    for name, block in layout.blocks.items():
        if block.curve is not None:
            a = float(priors[name].as_penalty(np.zeros(block.index.shape)).a)
            found[block.curve] = float(f"{a * unit:.14g}")  # so that a given strength comes back as it was
    return found


def written_out(layout: "Layout", log_scales: Array) -> Iterator[tuple["Block", Prior]]:
    """Each block's fixed prior as a model would give it. That of the lines speaks for their curves."""
    found, blocks = strengths(layout, log_scales), layout.blocks.values()
    for block, prior in zip(blocks, map(unsigned, layout.priors(log_scales).values()), strict=True):
        if block.curve is not None:
            continue
        curves = [other.curve for other in blocks if other.curve is not None and other.column == block.column]
        if curves and not block.is_bias:
            each = [found[column] if column in curves else 0.0 for column in range(len(layout.design.columns.names))]
            is_one = len({found[column] for column in curves}) == 1
            prior = Smooth(
                found[curves[0]] if is_one else each, None if prior == _default_lines(layout.design) else prior
            )
        yield block, prior


def strength_range(at_one: "Problem", at_two: "Problem", noise: float) -> tuple[float, float] | None:
    """For a sweep that scales curves' strengths: from a value that leaves all bends nearly whole to straight lines."""
    ones, twos = (strengths(problem, problem.typical_log_scales) for problem in (at_one, at_two))
    swept = [b for b in bends_of(at_one.design) if twos.get(b.column, 0) > ones.get(b.column, np.inf) > 0]
    if not swept:
        return None
    weights = at_one.data.weights
    squares = np.square(at_one.X).sum(axis=0) if weights is None else weights @ np.square(at_one.X)
    halving = np.concatenate([squares[bends.terms] / ones[bends.column] for bends in swept])
    halving *= at_one.loss_per_nat(at_one.typical_log_scales) / (2 * noise**2)
    return float(max(halving.min(), 1e-12 * halving.max()) / 10), float(50 * halving.max())
