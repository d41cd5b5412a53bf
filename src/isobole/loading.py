"""Sparing the start of a process some work that serves nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType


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


def defer_numpys_tools() -> None:
    """SciPy touches every name in NumPy, which would import its Fortran and testing tools."""
    import numpy as np

    for name in {"f2py", "testing"} - vars(np).keys():
        vars(np)[name] = stand_in = ModuleType(f"numpy.{name}")
        vars(stand_in)["__getattr__"] = partial(_attribute, stand_in.__name__)


def _attribute(module: str, name: str) -> object:
    return getattr(import_module(module), name)
