"""A table's faults, gathered so that one run names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from priorreg.advice import Advice, advise, sentences
from priorreg.data.cells import AS_CATEGORIES, DECLARE
from priorreg.errors import InputError

MOST_LISTED = 8


class Faults:
    def __init__(self) -> None:
        self._messages: list[str] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keep an `InputError` for later."""
        try:
            yield
        except InputError as error:
            self._messages.append(str(error))

    def raise_any(self) -> None:
        messages, listed = self._messages, self._messages[:MOST_LISTED]
        if len(messages) == 1:
            raise InputError(messages[0])
        if messages:
            some = "." if listed == messages else f"; these are the first {MOST_LISTED}."
            parts = [f"({n}) " + _without_hint(text) for n, text in enumerate(listed, 1)]
            if any(text.endswith(AS_CATEGORIES) for text in listed):
                parts.append(advise("If a column really holds categories, say so with {}.", DECLARE))
            raise InputError(sentences(f"The table has {len(messages):,} problems{some}", *parts))


def _without_hint(text: str) -> str:
    return Advice(Advice((text,)).parts[: -len(AS_CATEGORIES.parts)]) if text.endswith(AS_CATEGORIES) else text
