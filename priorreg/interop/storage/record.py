"""A record: one kind of entry in a saved file, whose names are the format's own and not those of a class."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

#: Goes up, once for each release, when a record gains, loses or changes a field.
FORMAT_VERSION = 2

Fields: TypeAlias = dict[str, Any]


class Record:
    """`fields` lists the stored names, each followed by `=attribute` where the class calls it something else.

    `upgrades[v]` turns the decoded fields of version v into those of version v + 1; a new field with a default needs
    none. A record that only old files hold has the kind `dict`, and its parent's upgrade takes it apart.
    """

    def __init__(self, kind: Any, fields: str, upgrades: Mapping[int, Callable[[Fields], Fields]] = {}) -> None:
        self.kind, self.upgrades = kind, upgrades
        self.attributes = {field.partition("=")[0]: field.rpartition("=")[2] for field in fields.split()}

    def take_apart(self, value: Any) -> Fields:
        return {name: getattr(value, attribute) for name, attribute in self.attributes.items()}

    def put_together(self, fields: Fields, version: int) -> Any:
        for older in range(version, FORMAT_VERSION):
            fields = self.upgrades[older](fields) if older in self.upgrades else fields
        return self.kind(**{self.attributes[name]: value for name, value in fields.items()})
