"""Both fits on a user's new rows, as a table."""

from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, fraction
from priorreg.comparison.gap import measure_gaps
from priorreg.data import Dataset
from priorreg.errors import FitError
from priorreg.results.fitted import Fitted
from priorreg.results.map_fit import MapFit
from priorreg.results.posterior import Posterior


def column_ranges(data: Dataset) -> Array:
    """Each column's lowest and highest value, shape (2, column). A new level's code lies below those of text."""
    return np.array([np.fmin.reduce(data.X), np.fmax.reduce(data.X)])


def prediction_columns(fit: Fitted, rows: Dataset, level: float, kind: str) -> dict[str, Any]:
    """A mean and its interval; or a class and the probabilities, with their intervals if `kind` is "mean"."""
    fraction("level", level), choice("kind", kind, ("observation", "mean"))
    predicted = fit.predict(rows)
    if fit.classes is None:
        low, high = fit.interval(rows, level, kind)
        return {"mean": predicted, "low": low, "high": high}
    parts = {"": predicted} | (
        dict(zip(("_low", "_high"), fit.interval(rows, level, kind), strict=True)) if kind == "mean" else {}
    )
    chances = {
        f"p_{label}{end}": part[:, k] for k, label in enumerate(fit.classes.tolist()) for end, part in parts.items()
    }
    return {"class": fit.classes[predicted.argmax(axis=1)]} | chances


def predict_both(
    fit: MapFit, posterior: Posterior, ranges: Array | None, X: Any, level: float, kind: str | None
) -> Any:
    """As `Comparison.predict`. Without `ranges` there is no column "outside_range"."""
    import pandas as pd

    if posterior.diagnostics.status == "failed":
        raise FitError("The posterior has no usable draws, so it cannot predict.")
    rows = fit.design.read(fit.model.likelihood, X)
    kind = kind or ("observation" if fit.classes is None else "mean")
    columns = {
        f"{side}_{name}": values
        for side, each in (("posterior", posterior), ("map", fit))
        for name, values in prediction_columns(each, rows, level, kind).items()
    }
    columns["gap"] = np.maximum(measure_gaps(fit, posterior, rows).rows, 0)
    if ranges is not None:
        is_outside = (ranges[0] > rows.X) | (ranges[1] < rows.X)
        exposure = [] if fit.design.exposure_feature is None else [fit.design.exposure_feature]
        columns["outside_range"] = np.delete(is_outside, exposure, axis=1).any(axis=1)
    return pd.DataFrame(columns, index=X.index if hasattr(X, "iloc") and len(X) == rows.n_rows else None)
