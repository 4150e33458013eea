"""The column that holds a likelihood's exposure or trials, and the checks that a likelihood makes of rows."""

from priorreg.data import Columns, Dataset
from priorreg.errors import InputError
from priorreg.likelihoods import Likelihood


def find_exposure(likelihood: Likelihood, columns: Columns) -> int | None:
    if likelihood.exposure_column is None:
        return None
    column = columns.position(likelihood.exposure_column, repr(likelihood))
    if columns.levels[column] is not None:
        raise InputError(f"{likelihood!r} names column {columns.names[column]!r}, which holds text; give numbers.")
    if len(columns.names) == 1:
        raise InputError(f"{likelihood!r} takes the only column of X, which leaves no feature; give at least one.")
    return column


def check_rows(likelihood: Likelihood, data: Dataset, exposure_feature: int | None, labelled: bool = True) -> None:
    """Name the first row whose exposure or target the likelihood cannot take."""
    exposure, checks = None, []
    if exposure_feature is not None:
        exposure, subject = data.X[:, exposure_feature], f"Column {data.columns.names[exposure_feature]!r}"
        checks.append(
            (subject, exposure, {"a number there": exposure != exposure} | likelihood.exposure_faults(exposure))
        )
    if labelled:
        checks.append((f"The target {data.target!r}", data.y, likelihood.faults(data.y, exposure)))
    for subject, values, faults in checks:
        for need, broken in faults.items():
            if broken.any():
                row = int(broken.argmax())
                raise InputError(
                    f"{subject} is {values[row]:g} in {data.name_row(row)}, but {likelihood!r} needs {need}."
                )
