"""Sparing the start of a process some work that serves nothing."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from types import ModuleType

_SMALL_INPUT = 100_000  # Bytes.


@contextmanager
def collector_paused() -> Iterator[None]:
    """For imports and compiling, which make very many objects that the collector would walk."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()  # They now count as old, unseen, and so are seldom looked at.
            gc.enable()


def prepare_libraries(arguments: Sequence[str]) -> None:
    """Settings that are read on import, for a process of our own with this command line."""
    # Work is shared between cores by task; BLAS's threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars' allocator gives back the memory that was freed, a tenth of a large screen's peak.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    # On small tables, waking Polars' threads takes longer than the work does.
    inputs = [Path(word) for word in takewhile(lambda word: word[:1] != "-", arguments[1:])]
    with suppress(OSError, ValueError):  # The command says what is wrong with a path.
        size = sum(path.stat().st_size for path in map(Path, arguments) if path.is_file())
        if inputs and all(map(Path.is_file, inputs)) and size < _SMALL_INPUT:
            os.environ.setdefault("POLARS_MAX_THREADS", "1")


def defer_numpys_tools() -> None:
    """SciPy touches every name in NumPy, which would import its Fortran and testing tools."""
    import numpy as np

    for name in {"f2py", "testing"} - vars(np).keys():
        vars(np)[name] = stand_in = ModuleType(f"numpy.{name}")
        vars(stand_in)["__getattr__"] = partial(_attribute, stand_in.__name__)


def _attribute(module: str, name: str) -> object:
    return getattr(import_module(module), name)
