"""Results as JSON values and one buffer of array bytes, and back.

Text, numbers, booleans, None and lists stand for themselves. Anything else is `{tag: contents}`, and a tag is only
ever looked up in the closed tables of records and of labels.
"""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from priorreg import priors
from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.interop.storage.labels import LABELS
from priorreg.interop.storage.model_records import MODEL_RECORDS
from priorreg.interop.storage.outcome import Outcome
from priorreg.interop.storage.record import Record
from priorreg.interop.storage.result_records import RESULT_RECORDS
from priorreg.interop.storage.saved_prior import SavedPrior, class_name

RECORDS = (
    MODEL_RECORDS | RESULT_RECORDS | {"outcome": Record(Outcome, "kind text entries command map_fit posterior ranges")}
)
RESULTS = tuple(
    RECORDS[tag].kind
    for tag in ["map_fit", "posterior", "comparison", "sweep", "prior_table", "overfitting", "outcome"]
)
_TAGS = {record.kind: tag for tag, record in RECORDS.items() if record.kind is not dict}
_LABEL_TAGS = {label.kind: tag for tag, label in LABELS.items()}
_PLAIN = (str, int, float, bool, type(None))


def _is_built_in(prior: priors.Prior) -> bool:
    inner = prior.prior if isinstance(prior, priors.Truncated) else prior
    return type(prior) in _TAGS and type(inner) in _TAGS


class Encoder:
    """Turns values into JSON values, and collects the bytes of their arrays in `buffer`."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        # Each array is kept beside its entry, so that its id cannot pass to another.
        self._arrays: dict[int, tuple[Array, Any]] = {}

    def refer(self, draws: Array, variables: list[str]) -> None:
        """Store no bytes for `draws`, which are these variables of the file joined behind (chain, draw)."""
        self._arrays[id(draws)] = draws, {"draws": [draws.shape, variables]}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is dict:
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value))}
        if isinstance(value, np.ndarray):
            if id(value) not in self._arrays:
                self._arrays[id(value)] = value, self._array(value)
            return self._arrays[id(value)][1]
        if isinstance(value, priors.Prior) and not _is_built_in(value):
            return self.encode(SavedPrior.of(value, self._can_store))
        if kind in _TAGS:
            fields = RECORDS[_TAGS[kind]].take_apart(value)
            return {_TAGS[kind]: {name: self.encode(field) for name, field in fields.items()}}
        if kind in _LABEL_TAGS:
            return {_LABEL_TAGS[kind]: self.encode(LABELS[_LABEL_TAGS[kind]].take_apart(value))}
        raise InputError(f"Cannot save {value!r:.80}: a file holds only priorreg's own classes and plain values.")

    def _array(self, values: Array) -> Any:
        if values.dtype.hasobject:
            return {"objects": [values.shape, self._labels(values.ravel().tolist())]}
        start = len(self.buffer)
        self.buffer += memoryview(np.ascontiguousarray(values).reshape(-1).view(np.uint8))  # type: ignore[arg-type]
        return {"array": [values.shape, values.dtype.str, start]}

    def _labels(self, labels: list[Any]) -> Any:
        try:
            return self.encode(labels)
        except InputError:
            warnings.warn(f"Labels such as {labels[0]!r:.60} are saved as their text.", stacklevel=2)
            return [str(label) for label in labels]

    @staticmethod
    def _can_store(value: Any) -> bool:
        try:
            Encoder().encode(value)
        except (InputError, RecursionError):
            return False
        return True


class Decoder:
    """The reverse of `Encoder`. `variable` reads one of the file's by name, and `own_priors` come from the caller."""

    def __init__(
        self, version: int, buffer: Array, variable: Callable[[str], Array], own_priors: Iterable[Any]
    ) -> None:
        self._version, self._buffer, self._variable = version, buffer, variable
        self._own_priors = {class_name(kind): kind for kind in (priors.Truncated, *own_priors)}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, contents),) = node.items()
        if tag in RECORDS:
            fields = {name: self.decode(field) for name, field in contents.items()}
            value = RECORDS[tag].put_together(fields, self._version)
            return value.restored(self._own_priors) if isinstance(value, SavedPrior) else value
        match tag, self.decode(contents):
            case "tuple", items:
                return tuple(items)
            case "dict", pairs:
                return dict(pairs)
            case "scalar", values:
                return values[()]
            case "array", [shape, dtype, start]:
                return np.frombuffer(self._buffer, dtype, math.prod(shape), start).reshape(shape).copy()
            case "objects", [shape, items]:
                return np.fromiter(items, object, len(items)).reshape(shape)
            case "draws", [shape, variables]:
                parts = [self._variable(name).reshape(*shape[:2], -1) for name in variables]
                return np.concatenate(parts, axis=-1).reshape(shape)
            case _, parts if tag in LABELS:
                return LABELS[tag].put_together(*parts)
        raise ValueError(f"unknown entry {tag!r:.60}")
