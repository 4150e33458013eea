"""Checks on single settings, shared by every public entry point."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from priorreg.advice import Blamed, advise
from priorreg.errors import InputError


def bad_value(name: str, value: Any, wanted: str) -> InputError:
    """The error for a setting's value, which says what is `wanted` in its place."""
    return InputError(advise("{} is {}; give {}.", Blamed(name), repr(value), wanted))


def positive(name: str, value: Any) -> float:
    """The value as a float, if it is finite and above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise bad_value(name, value, "a finite number above zero")
    return float(value)


def fraction(name: str, value: Any) -> float:
    """The value as a float, if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise bad_value(name, value, "a number between 0 and 1")
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    """The value as an int, if it is whole and at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise bad_value(name, value, f"a whole number of at least {least}")
    return int(value)


def choice(name: str, value: Any, allowed: Collection[str]) -> str:
    """The value, if it is one of the allowed words."""
    if not isinstance(value, str) or value not in allowed:
        raise bad_value(name, value, f"one of {', '.join(map(repr, allowed))}")
    return value


def function_or_none(name: str, value: Any) -> None:
    if value is not None and not callable(value):
        raise bad_value(name, value, "a function, or leave it out")


def seed_or_fresh(seed: Any) -> int:
    """The given seed, or a fresh one that the result records so that it can be repeated."""
    return int(np.random.default_rng().integers(2**31)) if seed is None else count("seed", seed, 0)
