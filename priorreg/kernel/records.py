"""The records through which Python hands sizes and buffer addresses to compiled code."""

from typing import Any

import numpy as np

from priorreg.arrays import Array


def record_type(integers: str, floats: str = "") -> np.dtype[Any]:
    """A dtype with these integer fields, which may hold addresses, and these float fields."""
    return np.dtype([(name, np.int64) for name in integers.split()] + [(name, np.float64) for name in floats.split()])


def aligned_zeros(size: int, dtype: Any = np.float64) -> Array:
    """Zeros that start on a cache line and own the last one, so that threads never share a line."""
    raw = np.zeros(size * np.dtype(dtype).itemsize + 128, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: len(raw) - 128].view(dtype)


class Record:
    """One record. Arrays are stored as their addresses, and kept alive as long as it is."""

    def __init__(self, dtype: np.dtype[Any], **fields: Any) -> None:
        self.values = aligned_zeros(1, dtype)
        self.address = self.values.ctypes.data
        self.arrays: dict[str, Array] = {}
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self.arrays[name] = np.ascontiguousarray(value)
                value = self.arrays[name].ctypes.data
            self.values[name] = value
