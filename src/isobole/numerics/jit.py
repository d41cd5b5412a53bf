"""The one way kernels are compiled: on first use, cached, and free of the GIL."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from isobole.notices import warn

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
    """Numba watches only a kernel's own file, so an upgrade could leave its callees stale.

    This, and `lean`, use Numba's private names: its version is capped, and both are tested.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._module = function.__module__

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        return *super()._index_key(*arguments), _digest(self._module)


@cache
def _digest(module: str) -> str:
    """Of a module's source, and that of the compiled code which it imports, at any depth."""
    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    imported = re.findall(r"^from (isobole\.(?:numerics\.\w+|\S*kernels)) import", source, re.M)
    return hashlib.sha256("".join([source, *map(_digest, imported)]).encode()).hexdigest()


@cache
def _warn_of_no_cache() -> None:
    warn(
        "no-kernel-cache",
        "There is no folder to keep compiled code in, so every run compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write to.",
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
