"""Compiled kernels on disk, in Numba's folders. A file's name says all that it depends on.

Numba's own cache misses a change to a kernel's callees, and keeps an index that two processes
cannot safely share.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.registry import cpu_target
from numba.core.runtime import _nrt_python

from isobole.notices import warn

_DECIDING_THE_CODE = ("pipeline", "store", "vectors", "lanes", "chain_lanes")


class Store(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._version = f"{self._name}-{_digest(_compilers_source(), _source(function.__module__))}"

    def path(self, signature: tuple[Any, ...]) -> Path:
        processor = cpu_target.target_context.codegen().magic_tuple()
        build = _digest(*signature, *processor, numba.__version__, sys.implementation.cache_tag)
        return Path(self.cache_path, f"{self._version}-{build}.nbc")

    def load_overload(self, signature: tuple[Any, ...], context: Any) -> Any:
        """Numba would first load all that it knows about compiling, which takes longer."""
        _declare_the_runtime()
        with suppress(Exception):  # A missing or damaged file is only a kernel to compile.
            return self._impl.rebuild(context, self._cache_file._load_data(self.path(signature)))
        return None

    def save_overload(self, signature: tuple[Any, ...], result: Any) -> None:
        if not self._impl.check_cachable(result):
            return
        with suppress(OSError):
            self._cache_file._save_data(self.path(signature), _only_to_run(result))
            for path in Path(self.cache_path).glob(f"{self._name}-*.nb[ci]"):
                if not path.name.startswith(self._version):
                    path.unlink()


def _only_to_run(result: Any) -> tuple[Any, ...]:
    """As Numba keeps a function, less what only a compiled caller needs, which is slow to load."""
    (name, kind, (code, _)), *described, _environments = result._reduce()
    entry = result.fndesc.llvm_cpython_wrapper_name
    outline = llvm.parse_assembly(f'define void @"{entry}"() {{ ret void }}').as_bitcode()
    return (name, kind, (code, outline)), *described, ()


@cache
def _declare_the_runtime() -> None:
    """The part of Numba's `rtsys.initialize` that finished code needs."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def store_for(function: Callable[..., Any]) -> Any:
    try:
        return Store(function)
    except RuntimeError:  # Neither the package's folder nor the user's can be written to.
        _warn_of_no_cache()
        return NullCache()


def _digest(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:12]


@cache
def _source(module: str) -> str:
    """A digest of a module, and of the compiled code which it imports, at any depth."""
    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    imported = re.findall(r"^from (isobole\.(?:numerics\.\w+|\S*kernels)) import", source, re.M)
    return _digest(source, *(_source(name) for name in imported if name in sys.modules))


@cache
def _compilers_source() -> str:
    files = (Path(__file__).with_name(f"{name}.py") for name in _DECIDING_THE_CODE)
    return _digest(*(file.read_text("utf-8") for file in files))


@cache
def _warn_of_no_cache() -> None:
    warn(
        "no-kernel-cache",
        "There is no folder to keep compiled code in, so every run compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write to.",
    )
