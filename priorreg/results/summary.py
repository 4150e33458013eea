"""A fit's effects by term, in the original units: coefficients, and contrasts between the levels of text."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import fraction
from priorreg.data import Dataset
from priorreg.data.cells import spell
from priorreg.data.names import suggest
from priorreg.errors import InputError
from priorreg.functions import dense_part
from priorreg.model.smoothing import bends_of

if TYPE_CHECKING:
    from priorreg.results.fitted import Fitted

INTERCEPT = "(intercept)"
#: Average effects use about this many draws, and this many rows for all terms together, though no fewer than 20 each.
AVERAGED_DRAWS, AVERAGED_ROWS = 400, 4000


def reference_levels(fit: "Fitted", reference: Mapping[str, Any] | None = None) -> dict[str, str]:
    """The level that each text column's others are compared with, and likewise the target's class.

    It is the first, unless one is given. A random intercept has none, as its effects are centred on zero.
    """
    design = fit.design
    labels = {name: levels for name, levels in zip(design.columns.names, design.columns.levels, strict=True) if levels}
    if design.classes is not None:
        labels[design.target] = tuple(map(spell, design.classes.tolist()))
    found = {name: levels[0] for name, levels in labels.items()}
    for column in design.random_columns:
        del found[design.columns.names[column]]
    for name, level in (reference or {}).items():
        if name not in labels:
            raise InputError(
                f"reference names {name!r}, which is no column of text. {suggest(str(name), list(labels))}"
            )
        if spell(level) not in labels[name]:
            raise InputError(f"reference gives {name!r} the level {level!r}. {suggest(spell(level), labels[name])}")
        found[name] = spell(level)
    return found


def _coefficients(fit: "Fitted", references: dict[str, str], data: Dataset | None, levels: bool) -> dict[str, Array]:
    """Each has shape (draw, output). The intercept is that of the reference levels.

    A curve's weights mean nothing one by one, nor does an intercept beside them. With rows it has its average slope.
    """
    shape, design = (len(fit.flat_draws), fit.design.sizes[-1]), fit.design
    terms = {name: np.reshape(values, shape) for name, values in fit.coefficients.items()}
    intercept, found, done = np.reshape(fit.intercept, shape), dict[str, Array](), set()
    curves = bends_of(design)
    slopes = _average_effects(fit, {}, data, [curve.column for curve in curves]) if curves and data else {}
    in_curves = {place for curve in curves for place in (curve.line, *curve.terms)}
    for place, (term, sources) in enumerate(zip(terms, design.input_sources, strict=True)):
        column = min(sources) if len(sources) == 1 else None
        name = "" if column is None else design.columns.names[column]
        if place in in_curves:
            found |= {name: slopes[name]} if name in slopes else {}
            continue
        if column in design.random_columns and not levels:
            continue
        if column is None or name not in references or not term.startswith(f"{name}="):
            found[term] = terms[term]
        elif column not in done:
            done.add(column)
            effects = {
                level: _with_powers(terms, f"{name}={level}", shape) for level in design.columns.levels[column] or ()
            }
            intercept = intercept + (base := effects.pop(references[name]))
            found |= {f"{name}={level}": effect - base for level, effect in effects.items()}
    return found | ({INTERCEPT: intercept} if not curves and (design.function.bias or intercept.any()) else {})


def _with_powers(terms: dict[str, Array], name: str, shape: tuple[int, int]) -> Array:
    """An indicator's powers are the indicator, so a polynomial's terms for one level add up."""
    total, power = terms.get(name, np.zeros(shape)), 2
    while f"{name}^{power}" in terms:
        total, power = total + terms[f"{name}^{power}"], power + 1
    return total


def _average_effects(
    fit: "Fitted", references: dict[str, str], data: Dataset, only: Collection[int] = ()
) -> dict[str, Array]:
    """Over a sample of the rows: each number's slope, and each level's contrast. Each has shape (draw, output)."""
    design, columns = fit.design, fit.design.columns
    n_terms = sum(
        len(levels) if name in references and levels else 2
        for name, levels in zip(columns.names, columns.levels, strict=True)
    )
    rows = data.take(np.random.default_rng(0).permutation(data.n_rows)[: max(20, AVERAGED_ROWS // n_terms)])
    draws = slice(None, None, max(1, len(fit.flat_draws) // AVERAGED_DRAWS))
    factor = fit.model.likelihood.output_units(design.target_centre, design.target_scale)[0]

    def mean_at(column: int, values: Any) -> Array:
        X = rows.X.copy()
        X[:, column] = values
        if design.is_linear:  # the mean of its inputs serves every draw
            inputs = np.average(dense_part(design.basis.transform(X)), axis=0, weights=rows.weights)
            return inputs @ design.unpack(fit.flat_draws)[0][0][:, : len(inputs)] * factor
        return np.average(fit.given(design.encoded(X), draws).outputs, axis=1, weights=rows.weights) * factor

    found: dict[str, Array] = {}
    for column, (name, levels) in enumerate(zip(columns.names, columns.levels, strict=True)):
        if levels and name in references:
            base = mean_at(column, levels.index(references[name]))
            found |= {
                f"{name}={level}": mean_at(column, code) - base
                for code, level in enumerate(levels)
                if level != references[name]
            }
        elif (
            not levels
            and (column in only or not only)
            and column != design.exposure_feature
            and len(seen := np.unique(data.X[~np.isnan(data.X[:, column]), column])) > 1
        ):
            here, step = np.nan_to_num(rows.X[:, column], nan=seen.mean()), 0.01 * seen.std()
            low, high = seen if len(seen) == 2 else (here - step, here + step)
            found[name] = (mean_at(column, high) - mean_at(column, low)) / np.mean(high - low)
    return found


def effects(
    fit: "Fitted", reference: Mapping[str, Any] | None = None, data: Dataset | None = None, levels: bool = True
) -> dict[str, Array]:
    """Draws of each effect on the function's output, by name. A network needs rows to average over.

    With three or more classes each is an effect on the log odds of one class against the reference class. Without
    `levels`, those of random intercepts are left out.
    """
    references, design = reference_levels(fit, reference), fit.design
    if design.is_linear:
        found = _coefficients(fit, references, data, levels)
    elif data is None:
        raise InputError(
            "A network has no coefficients; the summary of a `Comparison` has each input's average effect."
        )
    else:
        found = _average_effects(fit, references, data)
    names, contrasts = fit.model.likelihood.output_names(design.classes), np.eye(design.sizes[-1])
    if design.classes is not None:
        base = list(map(spell, design.classes.tolist())).index(references[design.target])
        if len(names) == 1:
            contrasts *= 1 - 2 * base
        else:
            contrasts = np.delete(contrasts - contrasts[base], base, axis=0)
            del names[base]
    suffixes = [f" [{name}]" * (design.sizes[-1] > 1) for name in names]
    return {
        term + suffix: values @ row
        for term, values in found.items()
        for suffix, row in zip(suffixes, contrasts, strict=True)
    }


def typical_steps(fit: "Fitted", terms: Sequence[str], data: Dataset | None) -> Array:
    """A change in each term over which effects can be compared: a number's sd, or between two values."""
    design, steps = fit.design, {}
    if design.is_linear:  # what scaling divided each term by
        scaled = np.abs(design.unpack(fit.flat_draws)[0][0]).sum(axis=(0, 2)) * design.target_scale
        steps = {
            term: size / (np.abs(values).sum() or 1.0)
            for (term, values), size in zip(fit.coefficients.items(), scaled, strict=True)
        }
    for column, (name, levels) in enumerate(zip(design.columns.names, design.columns.levels, strict=True)):
        if levels:
            steps |= {f"{name}={level}": 1.0 for level in levels}
        elif data and len(seen := data.X[~np.isnan(data.X[:, column]), column]):
            steps[name] = np.ptp(seen) if np.isin(seen, [seen.min(), seen.max()]).all() else seen.std()
    return np.array([steps.get(term.rpartition(" [")[0] if design.sizes[-1] > 1 else term, 1.0) for term in terms])


def summarise(
    fits: "list[Fitted]",
    level: float,
    reference: Mapping[str, Any] | None,
    exponentiate: bool,
    data: Dataset | None = None,
) -> Any:
    """A DataFrame by term, with "map" for a point fit, and "mean", "sd", "low", "high" and "p_positive" for draws."""
    import pandas as pd

    tail, columns = (1 - fraction("level", level)) / 2, {}
    for fit in fits:
        found = effects(fit, reference, data)
        draws = np.column_stack(list(found.values()) or [np.empty((1, 0))])
        with np.errstate(over="ignore", invalid="ignore"):
            shown = np.exp(draws) if exponentiate else draws
            if fit.parameters.ndim == 1:
                columns["map"] = shown[0]
                continue
            low, high = np.quantile(shown, [tail, 1 - tail], axis=0)
            columns |= {"mean": shown.mean(axis=0), "sd": shown.std(axis=0), "low": low, "high": high}
        columns["p_positive"] = (draws > 0).mean(axis=0)
    return pd.DataFrame(columns, index=pd.Index(list(found), name="term"))
