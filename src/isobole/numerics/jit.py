"""The one way kernels are declared: compiled on first use, kept on disk, and free of the GIL.

Declaring one imports nothing of Numba's, which a command that runs no kernel never loads.
"""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np

from isobole.loading import collector_paused
from isobole.numerics.tasks import Jobs

F = TypeVar("F", bound=Callable[..., Any])

as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""In a kernel, keeps a literal or a narrower integer from compiling the callee again."""

as_index: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""In a kernel, spares an index the check for counting from the end."""


class _Callee:
    """Stands for an object of Numba's, until a caller is compiled."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @cached_property
    def _numba_type_(self) -> Any:
        self._made = self._make()  # Its type refers to it only weakly.
        return _compiler("pipeline").type_of(self._made)


class _Part(_Callee):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(lambda: _compiler("pipeline").part(function, **options))
        self.__name__, self.__module__ = function.__name__, function.__module__


class Kernel(_Part):
    """In another kernel, it is an inner function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, counting=True)
        self._function = function

    @cached_property
    def dispatcher(self) -> Any:
        return _compiler("pipeline").whole(self._function)

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def _compiler(module: str) -> Any:
    with collector_paused():
        return import_module(f"isobole.numerics.compiler.{module}")


def kernel(function: F) -> F:
    """Compile an array-only function, which takes its arguments by position."""
    return cast(F, Kernel(function))


def inner(function: F) -> F:
    """Compile a function that only kernels call, and inline. It belongs in a *kernels.py."""
    return cast(F, _Part(function, counting=True))


def lean(function: F) -> F:
    """Like `inner`, for a function that creates no array and so need not count references.

    Counting them is atomic, and costs more than the arithmetic of a short function.
    """
    return cast(F, _Part(function))


def bulky(function: F) -> F:
    """Like `lean`, but not inlined: each copy of a long function adds to the time to compile."""
    return cast(F, _Part(function, inlined=False))


def instruction(module: str, name: str) -> Any:
    """An operation on vectors, which that module of `compiler/` defines."""
    return _Callee(lambda: getattr(_compiler(module), name))


def compile_ahead(job: str, jobs: Jobs) -> None:
    """Compile, side by side, the missing kernels of a job in compiler/jobs.json."""
    _compiler("ahead").compile_ahead(job, jobs)
