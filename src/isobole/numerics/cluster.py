"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from isobole.errors import InputError, missing_extra
from isobole.notices import note
from isobole.remedies import Option

_CONNECT_SECONDS = 5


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
