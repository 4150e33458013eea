"""Advice as data: text that carries the arguments it names, so that each interface can word them."""

from typing import Any, NamedTuple


class Argument(NamedTuple):
    """An argument of a public call, and perhaps a value for it: as Python spells it, and as it is `typed`."""

    name: str
    value: str | None = None
    typed: str | None = None

    def __str__(self) -> str:
        return f"`{self.name}`" if self.value is None else f"`{self.name}={self.value}`"


class Either(NamedTuple):
    """A step that is no one argument, and so has its own words for `python` and for the `command` line."""

    python: str
    command: str = ""

    def __str__(self) -> str:
        return self.python


class Blamed(NamedTuple):
    """The setting whose value an error refuses. It may or may not have come from a flag of the same name."""

    name: str

    def __str__(self) -> str:
        return self.name


class Advice(str):
    """Reads as its wording for Python. Adding text keeps its `parts`; an f-string or `str.join` loses them."""

    parts: tuple[Any, ...]

    def __new__(cls, parts: tuple[Any, ...]) -> "Advice":
        flat = tuple(piece for part in parts for piece in (part.parts if isinstance(part, Advice) else [part]))
        advice = super().__new__(cls, "".join(map(str, flat)))
        advice.parts = flat
        return advice

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.parts,)

    def __str__(self) -> str:
        return self  # so that `str` of an error or a warning keeps the parts

    def __add__(self, other: str) -> "Advice":
        return Advice((self, other))

    def __radd__(self, other: str) -> "Advice":
        return Advice((other, self))


def advise(template: str, *parts: str | Argument | Either | Blamed) -> Advice:
    """The template with each {} filled by a part. Users' own text goes in as a part, never into the template."""
    first, *rest = template.split("{}")
    return Advice((first, *(piece for pair in zip(parts, rest, strict=True) for piece in pair)))


def sentences(*texts: str) -> Advice:
    """The texts that are not empty, with a space between each and the next."""
    return Advice(tuple(piece for text in texts if text for piece in (" ", text))[1:])
