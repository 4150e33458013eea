"""How kernel functions are compiled and cached."""

import hashlib
import logging
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from priorreg.kernel.simd import VECTOR_BYTES

# This set of fast-math flags lets sums vectorise but keeps checks for NaN and infinity.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}}
_lock = threading.Lock()
_compiled: dict[Any, Any] = {}

#: Compiles a function that only other kernel functions call.
helper = register_jitable(no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)


@cache
def _digest() -> str:
    here = Path(__file__).parent
    sources = [
        *sorted(here.glob("*.py")),
        here.parent / "model/activations.py",
        here.parent / "model/likelihoods.py",
    ]
    return f"{VECTOR_BYTES}_" + hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


class _Notice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        if not _Notice.given:
            _Notice.given = True
            logging.getLogger("priorreg").warning("Compiling priorreg's kernel for this machine; it is done once.")

    def on_end(self, ended: Any) -> None:
        pass


def compiled(function: Callable[..., Any], signature: Any, slow: bool = False) -> Any:
    """A function as a C callback, from the disk cache when it is there. Compiling a `slow` one is announced.

    numba watches only a function's own file, so the cached name carries a digest of all kernel sources, and
    the vector width that the buffers are sized for.
    """
    with _lock:
        if function not in _compiled:
            named = FunctionType(function.__code__, function.__globals__, function.__name__)
            named.__qualname__ = f"{function.__name__}_{_digest()}"
            with event.install_listener("numba:run_pass", _Notice()) if slow else nullcontext():
                try:
                    _compiled[function] = numba.cfunc(signature, cache=True, **_OPTIONS)(named)
                except RuntimeError:  # no folder can be written to
                    _compiled[function] = numba.cfunc(signature, **_OPTIONS)(named)
        return _compiled[function]
