"""Helpers for immutable values: equal by content, with a repr that can be pasted back."""

import dataclasses
import re
from typing import Any

import numpy as np


def freeze(numbers: Any) -> Any:
    """A float, or nested tuples of floats for an array."""
    if np.ndim(numbers) == 0:
        return float(numbers)
    return tuple(freeze(part) for part in numbers)


def assign(instance: Any, **fields: Any) -> None:
    """Store checked fields on a frozen dataclass while it is being created."""
    for name, value in fields.items():
        object.__setattr__(instance, name, value)


def short_repr(instance: Any) -> str:
    """A dataclass's repr without the fields that are at their defaults."""
    shown = (
        f"{field.name}={getattr(instance, field.name)!r}"
        for field in dataclasses.fields(instance)
        if getattr(instance, field.name) != field.default
    )
    return re.sub(r"(?<![\w'])inf\b", "float('inf')", f"{type(instance).__name__}({', '.join(shown)})")
