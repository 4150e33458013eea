"""Advice for someone at the command line. The library words it for Python, and only this module rewords it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from priorreg.reporting.parts import Labelled, Part, Section
from priorreg.results.diagnostics import Finding

#: The arguments that advice names in backticks, and that are flags of the same name.
ARGUMENTS = ("budget", "draws", "fitter", "folds", "target_accept", "test")
#: Advice that is more than an argument's name.
PHRASES = {
    "likelihood=Categorical()": "--likelihood categorical",
    "a noise likelihood such as GaussianNoise()": "--likelihood gaussian",
    'astype("category") or ': "",
    "drop_missing=True, ": "",
    "as test=(X_test, y_test) or --test": "with --test",
    "Gaussian(sd=10); fit_map works as it is": "gaussian:10",
    "prior=Gaussian(sd=100)": "--prior gaussian:100",
    "prior such as L2(1), or give vary, a function from a value to a prior": "prior such as --prior l2:1",
    ", or use Truncated(Flat(), ...) for a bound on one side": "",
    "give Flat(), or one Gaussian or L2": "give flat, or one gaussian or l2",
    "compare_priors refits on folds instead": "go by cross-validation instead",
    "Train on, or use `fit_map`": "Use `--fitter search`",
    "Train for longer, or use": "Use",
    "lower `step_size`, or leave it out": "use `--fitter search`",
}
_MARKED = re.compile(rf'`({"|".join(ARGUMENTS)})(?:="?(\w+)"?)?`')


def flag(argument: str) -> str:
    return f"--{argument.replace('_', '-')}"


def _rephrased(text: str) -> str:
    for python, typed in PHRASES.items():
        text = text.replace(python, typed)
    return text


def as_flags(advice: str) -> str:
    """With `budget` as `--budget`, `folds=5` as `--folds 5`, and so on."""
    return _MARKED.sub(lambda found: f"`{flag(found[1])} {found[2] or ''}".rstrip() + "`", _rephrased(advice))


def blaming_flag(message: str, words: Iterable[str]) -> str:
    """An error that opens with "n_jobs is", after any file's name, names --n-jobs if that is among the words typed."""
    typed = {word.partition("=")[0] for word in words}
    opening = re.compile(r"(?:^|(?<=: ))\w+(?= (?:is|lists) )")
    return opening.sub(lambda name: flag(name[0]) if flag(name[0]) in typed else name[0], message, count=1)


def _reworded(part: Part) -> Part:
    if isinstance(part, Labelled):
        return replace(part, text=as_flags(part.text))
    if isinstance(part, Finding):
        return replace(part, advice=as_flags(part.advice))
    return _rephrased(part) if isinstance(part, str) else part  # backticks in a paragraph are a user's own


def for_reader(result: Any, sections: list[Section]) -> list[Section]:
    """A result's sections, whose advice names flags if a command made the result."""
    if not getattr(result, "command", None):
        return sections
    return [replace(section, parts=[_reworded(part) for part in section.parts]) for section in sections]
