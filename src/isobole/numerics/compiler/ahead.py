"""Compiling the kernels that a job will need, side by side. Numba uses one core a process.

`jobs.json` lists them, the slowest first, and `scripts/write_kernel_lists.py` writes it. A kernel
that it lacks is compiled when it is called.
"""

import gc
import json
import subprocess
import sys
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from contextvars import Context
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, NamedTuple

from isobole.numerics.compiler.signatures import read
from isobole.numerics.compiler.store import Store
from isobole.numerics.compiler.waiting import announce
from isobole.numerics.tasks import Jobs, cores

LISTS = Path(__file__).with_name("jobs.json")

_MOST_PROCESSES = 3  # The slowest kernel takes a third of the whole, or more.
_SECONDS_A_REPORT = 0.25


class _Build(NamedTuple):
    kernel: Any
    signature: tuple[Any, ...]

    def is_missing(self) -> bool:
        store = self.kernel._cache
        is_loaded = self.signature in self.kernel.overloads
        return (
            not is_loaded and isinstance(store, Store) and not store.path(self.signature).exists()
        )


@cache
def _builds(job: str) -> list[_Build]:
    builds = []
    for name, *kinds in json.loads(LISTS.read_bytes())[job]:
        with suppress(ImportError, AttributeError):  # The list may be behind the source.
            builds.append(_Build(resolve_name(name).dispatcher, tuple(map(read, kinds))))
    return builds


def compile_ahead(job: str, jobs: Jobs) -> None:
    """Have the job's kernels ready. A cluster's workers compile their own."""
    missing = [build for build in _builds(job) if build.is_missing()]
    if not missing or isinstance(jobs, Executor):
        return

    def report() -> None:
        announce(min(sum(not b.is_missing() for b in missing), len(missing) - 1), len(missing))

    with ExitStack() as stack:
        report()
        stack.callback(announce, len(missing), len(missing))
        helpers = []
        claims = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        with suppress(OSError):  # This process does whatever the others do not.
            for _ in range(min(jobs or cores(), len(missing), _MOST_PROCESSES) - 1):
                helpers.append(stack.enter_context(_helper(job, claims)))
                stack.callback(helpers[-1].kill)
        # In an empty context, its kernels get no progress bars of their own.
        own = Thread(target=Context().run, args=[_compile_unclaimed, job, claims], daemon=True)
        own.start()
        while own.is_alive():
            own.join(_SECONDS_A_REPORT)
            report()
        for helper in helpers:
            helper.wait()


def _helper(job: str, claims: str) -> subprocess.Popen[bytes]:
    command, quiet = [sys.executable, "-P", "-m", __name__, job, claims], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)


def _compile_unclaimed(job: str, claims: str) -> None:
    """Each process takes the next kernel whose file in `claims` it is the first to create."""
    for number, build in enumerate(_builds(job)):
        # A fault of the kernel's own comes to light when it is called.
        with suppress(Exception):
            if build.is_missing():
                Path(claims, str(number)).touch(exist_ok=False)
                build.kernel.compile(build.signature)


if __name__ == "__main__":
    gc.disable()
    _compile_unclaimed(sys.argv[1], sys.argv[2])
    gc.freeze()  # Spares the last collection.
