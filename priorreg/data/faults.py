"""A table's faults, gathered so that one run names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from priorreg.data.cells import AS_CATEGORIES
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
            parts = [f"The table has {len(messages):,} problems"]
            parts[0] += "." if listed == messages else f"; these are the first {MOST_LISTED}."
            parts += [f"({n}) {text.removesuffix(AS_CATEGORIES).rstrip()}" for n, text in enumerate(listed, 1)]
            if any(text.endswith(AS_CATEGORIES) for text in listed):
                parts.append(AS_CATEGORIES.replace("these really are", "a column really holds"))
            raise InputError(" ".join(parts))
