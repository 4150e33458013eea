"""How kernel functions are compiled and cached."""

import hashlib
import inspect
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
    package = Path(__file__).parents[1]
    sources = [*sorted(package.glob("kernel/*.py")), package / "functions/activations.py"]
    return f"{VECTOR_BYTES}_" + hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


def _name_of(own: Any) -> str:
    """It changes whenever the function's source does."""
    return own.__qualname__.replace(".", "_") + hashlib.sha256(inspect.getsource(own).encode()).hexdigest()[:10]


class _Notice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        if not _Notice.given:
            _Notice.given = True
            logging.getLogger("priorreg").warning("Compiling priorreg's kernel for this machine; it is done once.")

    def on_end(self, ended: Any) -> None:
        pass


def compiled(
    function: Callable[..., Any], signature: Any, slow: bool = False, own: Any = None, variant: str = "", **names: Any
) -> Any:
    """A function as a C callback, from the disk cache when it is there. Compiling a `slow` one is announced.

    numba watches only a function's own file, so the cached name carries a digest of all kernel sources, and
    the vector width that the buffers are sized for. For the same reason a function cannot take another as an
    argument: it calls the global `own`, which is set for each copy, as are any other `names` of that `variant`.
    """
    with _lock:
        if (key := (function, own, variant)) not in _compiled:
            scope = (
                function.__globals__
                | names
                | ({"own": helper(FunctionType(own.__code__, own.__globals__))} if own else {})
            )
            named = FunctionType(function.__code__, scope, function.__name__)
            named.__qualname__ = f"{function.__name__}_{_name_of(own) if own else ''}{variant}_{_digest()}"
            with event.install_listener("numba:run_pass", _Notice()) if slow else nullcontext():
                try:
                    _compiled[key] = numba.cfunc(signature, cache=True, **_OPTIONS)(named)
                except RuntimeError:  # no folder can be written to
                    _compiled[key] = numba.cfunc(signature, **_OPTIONS)(named)
        return _compiled[key]
