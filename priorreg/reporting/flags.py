"""Advice for someone at the command line, who has flags where Python has arguments."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from priorreg.advice import Advice, Argument, Blamed, Either
from priorreg.reporting.parts import Labelled, Part, Section
from priorreg.results.diagnostics import Finding


def flag(argument: str) -> str:
    return f"--{argument.replace('_', '-')}"


def _worded(part: Any, given: Collection[str]) -> str:
    match part:
        case Argument(name, value, typed):
            return f"`{flag(name)} {(value or '') if typed is None else typed}".rstrip() + "`"
        case Either(command=command):
            return command
        case Blamed(name) if flag(name) in given:
            return flag(name)
    return str(part)


def as_flags(text: str, given: Collection[str] = ()) -> str:
    """The text as the command line words it. A value is blamed on a flag only if that is among those `given`."""
    return "".join(_worded(part, given) for part in Advice((text,)).parts)


def _reworded(part: Part) -> Part:
    if isinstance(part, Labelled):
        return replace(part, text=as_flags(part.text))
    if isinstance(part, Finding):
        return replace(part, message=as_flags(part.message), advice=as_flags(part.advice))
    return as_flags(part) if isinstance(part, str) else part


def for_reader(result: Any, sections: list[Section]) -> list[Section]:
    """A result's sections, whose advice names flags if a command made the result."""
    if not getattr(result, "command", None):
        return sections
    return [replace(section, parts=[_reworded(part) for part in section.parts]) for section in sections]
