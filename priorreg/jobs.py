"""Running independent jobs through joblib, with progress, repeatable seeds and a clean stop."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from priorreg.checks import bad_value

#: Told what is being done, and the share of it that is finished.
Progress: TypeAlias = Callable[[str, float], None]

#: One call into compiled code does at most this much work, in the units of `kernel.cost`, so that Ctrl-C is heard soon.
UNBROKEN_WORK = 1.0

_batches: ContextVar[tuple[str, ...]] = ContextVar("batches", default=())
_abandoned: set[str] = set()


class Abandoned(Exception):
    """Ends a job whose caller has been interrupted or has failed."""


def stop_if_abandoned() -> None:
    """Long jobs call this often, so that their threads end soon after Ctrl-C."""
    if _abandoned.intersection(_batches.get()):
        raise Abandoned


def is_in_job() -> bool:
    return bool(_batches.get())


def child_seed(seed: int, *path: int) -> int:
    """An independent seed for one job. It depends on the job's place alone, never on who runs it."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1, np.uint64)[0] >> 1)


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise bad_value("n_jobs", n_jobs, "a number of cores, or -1 for all of them")


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS sums in an order that depends on its thread count, so a seed repeats only if that is fixed."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


def _run(batches: tuple[str, ...], function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    token = _batches.set(batches)
    try:
        stop_if_abandoned()
        with one_blas_thread():
            return function(*arguments)
    finally:
        _batches.reset(token)


def run_jobs(
    function: Callable[..., Any],
    arguments: Iterable[tuple[Any, ...]],
    n_jobs: int | None = -1,
    progress: Progress | None = None,
    label: str = "",
    local: bool = False,
) -> list[Any]:
    """Call `function` on each tuple of arguments, in threads or on the joblib backend in force.

    `local` jobs always run in threads. Jobs that a job starts run one after another, since the cores are already taken.
    """
    from joblib.parallel import Parallel, delayed, get_active_backend

    check_n_jobs(n_jobs)
    tasks = list(arguments)
    batch = uuid.uuid4().hex
    results = []
    if progress:
        progress(label, 0.0)
    with one_blas_thread():
        outcomes: Iterable[Any]
        if is_in_job() or len(tasks) == 1:
            outcomes = (function(*task) for task in tasks)
        else:
            where = {"require": "sharedmem"} if local else {"prefer": "threads"}
            streams = get_active_backend(**where)[0].supports_return_generator  # "multiprocessing" does not
            pool = Parallel(n_jobs, return_as="generator" if streams else "list", batch_size=1, **where)
            outcomes = pool(delayed(_run)((batch,), function, task) for task in tasks)
        try:
            for outcome in outcomes:
                results.append(outcome)
                stop_if_abandoned()
                if progress:
                    progress(label, len(results) / len(tasks))
        except BaseException:
            _abandoned.add(batch)
            raise
    return results
