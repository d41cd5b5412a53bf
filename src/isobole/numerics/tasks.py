"""Running independent tasks on threads or on a user's executor, and reporting progress."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Annotated, TypeVar

from threadpoolctl import threadpool_limits

from isobole.errors import require_at_least
from isobole.numerics.cluster import cluster_failures_explained
from isobole.options import About

T = TypeVar("T")
R = TypeVar("R")

Jobs = Annotated[int | Executor | None, About("Threads to use.", default="every core", typed=int)]
"""A number of threads, an executor such as a Dask client's, or None for every core."""

progress_listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar(
    "progress_listener", default=None
)
"""Is told a step's description, the tasks done and their total."""

_TASKS_AHEAD_ON_A_CLUSTER = 1024


def tracked(items: Iterable[T], description: str | None, total: int) -> Iterator[T]:
    """Yield `items`, telling the listener of each one finished."""
    listener = progress_listener.get()
    if listener is None or description is None:
        yield from items
        return
    listener(description, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        listener(description, done, total)


def cores() -> int:
    """Those that this process may use, which under SLURM or in a container are not all."""
    from loky import cpu_count

    allotted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cpu_count(), int(allotted)) if allotted.isdigit() else cpu_count()


def local(jobs: Jobs) -> Jobs:
    """`jobs` for work that shares large arrays, and so stays on this machine's threads."""
    return None if isinstance(jobs, Executor) else jobs


def within_and_between(jobs: Jobs, tasks: int) -> tuple[Jobs, Jobs]:
    """One long task can only share out its chains; several keep the cores busier side by side."""
    return (1, jobs) if tasks > 1 else (jobs, 1)


def run_tasks(
    function: Callable[[T], R], items: Sequence[T], *, jobs: Jobs, description: str | None = None
) -> Iterator[R]:
    """Yield `function(item)` for each item, in order. For a cluster, both must pickle."""
    return tracked(_results(function, items, jobs), description, len(items))


def _results(function: Callable[[T], R], items: Sequence[T], jobs: Jobs) -> Iterator[R]:
    if isinstance(jobs, Executor):
        with cluster_failures_explained():
            yield from _submitted(jobs, function, items, _TASKS_AHEAD_ON_A_CLUSTER)
        return
    require_at_least(1, jobs=jobs)
    threads = min(jobs or cores(), len(items)) if len(items) > 1 else 1
    # BLAS's own threads would compete with ours, and their number changes how sums are rounded,
    # which a sampler turns into other draws.
    with threadpool_limits(1):
        if threads <= 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield from _submitted(pool, function, items, 4 * threads)
            pool.shutdown()  # Only threads that have ended hand their heaps on to the next ones.
        finally:
            pool.shutdown(wait=False)


def _in_context(executor: Executor, task: Callable[[], R]) -> Callable[[], R]:
    """Threads report their own progress, to the caller's listener."""
    return partial(copy_context().run, task) if isinstance(executor, ThreadPoolExecutor) else task


def _submitted(
    executor: Executor, function: Callable[[T], R], items: Sequence[T], ahead: int
) -> Iterator[R]:
    """Like `executor.map`, but only `ahead` results wait in memory."""
    futures: deque[Future[R]] = deque()
    try:
        for item in items:
            futures.append(executor.submit(_in_context(executor, partial(function, item))))
            if len(futures) >= ahead:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()
