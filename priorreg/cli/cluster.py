"""--scheduler: send the library's jobs to a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from priorreg.errors import FitError, InputError

#: Seconds to wait for the scheduler to answer, and then for its first worker.
PATIENCE = 10.0


@contextmanager
def jobs_on(address: str | None) -> Iterator[None]:
    """Run the block's jobs on the cluster whose scheduler is at `address`, or here if there is none."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask; install it with: pip install 'priorreg[cluster]'") from None
    try:
        client = Client(address, timeout=PATIENCE)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}); give an address such as tcp://HOST:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise InputError(f"The scheduler at {address!r} has no workers; start one with `dask worker`.") from None
        try:
            with parallel_config(backend="dask"):
                yield
        except (KilledWorker, CancelledError, ConnectionError) as error:
            raise FitError(f"The cluster at {address!r} lost a job: {error}") from None
        except ModuleNotFoundError as error:
            raise FitError(f"{error}; install the same priorreg on the scheduler and on every worker.") from None
