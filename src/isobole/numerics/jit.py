"""The one way kernels are compiled: on first use, cached, and free of the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""In a kernel, keeps a literal or a narrower integer from compiling the callee again."""

as_index: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""In a kernel, spares an index the check for counting from the end."""


def kernel(function: F) -> F:
    """Compile an array-only function."""
    return cast(F, numba.njit(cache=True, **_OPTIONS)(function))


def inner(function: F) -> F:
    """Compile a function that only kernels call.

    It is inlined: otherwise a kernel would call one build of it when freshly compiled and another
    when loaded from the cache, and their sums round differently.
    """
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def lean(function: F) -> F:
    """Like `inner`, for a function that creates no array and so need not count references.

    Counting them is atomic, and costs more than the arithmetic of a short function.
    """
    compiled: Any = inner(function)
    compiled.targetoptions["_nrt"] = False
    return compiled
