"""Telling the user why nothing seems to happen."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context
from functools import cache

from isobole.loading import collector_paused
from isobole.notices import note
from isobole.numerics.tasks import progress_listener

STEP = "Compiling for this computer (only the first time)"


def announce(done: int, total: int) -> None:
    _say_once()
    if listener := progress_listener.get():
        listener(STEP, done, total)


@cache
def _say_once() -> None:
    """Past every collector, since a result must not show whether it had to wait."""
    text = "Compiling the numerical code for this computer. Later runs will start sooner."
    Context().run(note, "compiling", text)


@contextmanager
def announced() -> Iterator[None]:
    """Around the compiling of one kernel."""
    announce(0, 1)
    try:
        with collector_paused():
            yield
    finally:
        announce(1, 1)
