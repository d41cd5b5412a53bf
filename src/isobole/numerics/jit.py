"""The one way kernels are compiled: on first use, cached, and free of the GIL."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

log = logging.getLogger(__name__)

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


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba watches only a kernel's own file, so an upgrade could leave its callees stale."""

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        return *super()._index_key(*arguments), _digest_of_callees()


@cache
def _digest_of_callees() -> str:
    package = Path(__file__).parents[1]
    files = sorted({*package.glob("numerics/*.py"), *package.rglob("*kernels.py")})
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@cache
def _warn_of_no_cache() -> None:
    log.warning(
        "There is no folder to keep compiled code in, so every run compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write to."
    )


def kernel(function: F) -> F:
    """Compile an array-only function."""
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # Neither the package's folder nor the user's can be written to.
        _warn_of_no_cache()
    return cast(F, compiled)


def inner(function: F) -> F:
    """Compile a function that only kernels call. It belongs in numerics/ or a *kernels.py.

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
