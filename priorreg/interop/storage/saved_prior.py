"""What a file keeps of a user's own prior: everything but its code."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from priorreg.errors import InputError
from priorreg.priors import Prior


def class_name(kind: type) -> str:
    """Without a user's module, which differs between a script and its import."""
    return "priorreg." * kind.__module__.startswith("priorreg.") + kind.__qualname__


class SavedPrior(Prior):
    """Stands in for a prior whose class is not at hand. Predictions never need a prior's density.

    Attributes:
        name: The name of its class.
        text: How it printed.
        settings: Its attributes.
        unsaved: The text of each attribute that a file cannot hold, such as a function.
    """

    # Not a dataclass, since those are printed field by field and this must print as the prior did.
    def __init__(self, name: str, text: str, settings: dict[str, Any], unsaved: dict[str, str]) -> None:
        self.name, self.text, self.settings, self.unsaved = name, text, settings, unsaved

    @classmethod
    def of(cls, prior: Prior, can_store: Callable[[Any], bool]) -> "SavedPrior":
        name, attributes = class_name(type(prior)), dict(vars(prior))
        if dataclasses.is_dataclass(prior):  # its fields may be in slots
            attributes |= {part.name: getattr(prior, part.name) for part in dataclasses.fields(prior)}
        unsaved = {key: repr(value) for key, value in attributes.items() if not can_store(value)}
        if unsaved:
            warnings.warn(
                f"The prior {name} is saved with only the text of {', '.join(unsaved)}. The loaded result will "
                "predict, but to fit it again you must create that prior yourself.",
                stacklevel=2,
            )
        text = name if type(prior).__repr__ is object.__repr__ else repr(prior)
        return cls(name, text, {key: value for key, value in attributes.items() if key not in unsaved}, unsaved)

    def restored(self, classes: dict[str, type[Prior]]) -> Prior:
        """The prior itself, if its class is among those given and all its attributes were saved."""
        parts = self.settings.values()
        if self.name not in classes or self.unsaved or any(isinstance(part, SavedPrior) for part in parts):
            return self
        prior = object.__new__(classes[self.name])
        for key, value in self.settings.items():
            object.__setattr__(prior, key, value)
        return prior

    def log_density(self, theta: Any, xp: Any = np) -> Any:
        way_out = "put it in the model yourself" if self.unsaved else "pass its class, as in load(path, priors=[...])"
        raise InputError(f"The prior {self.text} was loaded from a file, which holds no code; {way_out}.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SavedPrior) and repr(vars(self)) == repr(vars(other))

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text
