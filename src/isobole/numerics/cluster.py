"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

from isobole.errors import InputError, missing_extra
from isobole.notices import note
from isobole.remedies import Option

_CONNECT_SECONDS = 5
_RESUME = "Finished matrices, folds and replays are kept: run the same command again to resume."


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """Run tasks on the workers of the Dask scheduler at `address`. A lost worker's are redone."""
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra(Option("scheduler"), "Dask", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check that it is running and that "
            "the address is like tcp://HOST:8786, or leave out ",
            *(Option("scheduler"), "."),
        ) from None
    with client:
        if not client.nthreads():
            note("no-worker", "Waiting for the scheduler's first worker.")
        yield client.get_executor(pure=False)


@contextmanager
def cluster_failures_explained() -> Iterator[None]:
    """Dask's errors are told by their module, since it need not be installed."""
    try:
        yield
    except Exception as error:
        kind = type(error)
        if kind.__name__ == "KilledWorker":
            cause = "A task ended every worker that took it, most likely for lack of memory."
        elif isinstance(error, CancelledError) or kind.__module__.startswith("distributed."):
            cause = "The connection to the scheduler was lost."
        else:
            raise
        raise InputError(f"{cause} {_RESUME}", kind="cluster") from error
