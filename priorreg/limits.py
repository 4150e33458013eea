"""The largest jobs that priorreg accepts. Anything larger is refused before work starts."""

from priorreg.errors import InputError

LIMITS = {
    "rows": 10_000_000,
    "columns": 50_000,
    "cells": 250_000_000,
    "parameters": 200_000,
    "stored values": 250_000_000,
}


def check_limit(what: str, count: int, advice: str) -> None:
    """Refuse a job with more than the allowed number of `what`."""
    if count > LIMITS[what]:
        raise InputError(f"This job has {count:,} {what}, and the limit is {LIMITS[what]:,}; {advice}.")
