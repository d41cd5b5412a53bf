"""The one way kernels are declared: compiled on first use, kept on disk, and free of the GIL.

Declaring one imports nothing of Numba's, which a command that runs no kernel never loads.
"""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np

from isobole.numerics.tasks import Jobs

F = TypeVar("F", bound=Callable[..., Any])

as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""In a kernel, keeps a literal or a narrower integer from compiling the callee again."""

as_index: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""In a kernel, spares an index the check for counting from the end."""


class _Deferred:
    """Stands for an object of Numba's, until it is called or a caller is compiled."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @cached_property
    def made(self) -> Any:
        return self._make()

    def __call__(self, *arguments: Any) -> Any:
        return self.made(*arguments)

    @cached_property
    def _numba_type_(self) -> Any:
        return _compiler("pipeline").type_of(self.made)


def _compiler(module: str) -> Any:
    return import_module(f"isobole.numerics.compiler.{module}")


def _declared(function: F, make: Callable[[], Any]) -> F:
    return cast(F, update_wrapper(_Deferred(make), function))


def kernel(function: F) -> F:
    """Compile an array-only function, which takes its arguments by position."""
    return _declared(function, lambda: _compiler("pipeline").whole(function))


def inner(function: F) -> F:
    """Compile a function that only kernels call, and inline. It belongs in a *kernels.py."""
    return _declared(function, lambda: _compiler("pipeline").part(function, counting=True))


def lean(function: F) -> F:
    """Like `inner`, for a function that creates no array and so need not count references.

    Counting them is atomic, and costs more than the arithmetic of a short function.
    """
    return _declared(function, lambda: _compiler("pipeline").part(function))


def bulky(function: F) -> F:
    """Like `lean`, but not inlined: each copy of a long function adds to the time to compile."""
    return _declared(function, lambda: _compiler("pipeline").part(function, inlined=False))


def instruction(module: str, name: str) -> Any:
    """An operation on vectors, which that module of `compiler/` defines."""
    return _Deferred(lambda: getattr(_compiler(module), name))


def compile_ahead(job: str, jobs: Jobs) -> None:
    """Compile, side by side, whatever is missing of the kernels of an `analysis` or a `fit`."""
    _compiler("ahead").compile_ahead(job, jobs)
