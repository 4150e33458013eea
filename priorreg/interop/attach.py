"""`attach`: giving a loaded result the pipeline that its file could not hold."""

import copy
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from priorreg.errors import InputError
from priorreg.functions.preprocessing import Preprocessing, TargetTransform, transformed
from priorreg.interop.sklearn_steps import take_apart


def _transforms(value: Any) -> Iterator[Preprocessing | TargetTransform]:
    if isinstance(value, Preprocessing | TargetTransform):
        yield value
    elif is_dataclass(value):
        yield from _transforms([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _transforms(item)


def attach(result: Any, pipeline: Any) -> Any:
    """The result, which now holds the steps of the fitted pipeline that it was made from."""
    parts = take_apart(copy.deepcopy(pipeline))
    taken = [
        part.transformer.adopt(parts.front, part.cells.terms)
        if isinstance(part, Preprocessing)
        else part.transformer.adopt(parts.target, transformed)
        for part in _transforms(result)
        if part.transformer.description
    ]
    if not taken:
        raise InputError(f"This {type(result).__name__} needs no pipeline.")
    if not all(taken):
        raise InputError("This pipeline transforms rows differently from the one that the result was made from.")
    return result
