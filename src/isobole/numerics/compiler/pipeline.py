"""From Python functions to one piece of machine code a kernel.

Numba optimises each function and generates its code, and does both again in every caller. Here
callees stay as they were translated, and LLVM sees each once, as a private part of the kernel.
A kernel thus runs the same instructions whether it was compiled just now, elsewhere or earlier.
"""

from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher, cpu_target

from isobole.numerics.compiler.store import store_for
from isobole.numerics.compiler.waiting import announced

# Sums may be reordered and fused so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


class _Library(JITCodeLibrary):  # type: ignore[misc]
    counts_references = True

    def _optimize_functions(self, module: Any) -> None:
        """Needless counting of references can be pruned only from code that is simplified."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions if self.counts_references else ():
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _Part(_Library):
    """Its callers link it, with the parts that it calls. It gets no machine code."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Whole(_Library):
    def finalize(self) -> None:
        for library in self._linking_libraries:  # The list grows meanwhile.
            if isinstance(library, _Part):
                callees = dict.fromkeys(library._linking_libraries)
                self._linking_libraries += [c for c in callees if c not in self._linking_libraries]
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            # Numba finds the functions that count references by their names.
            if function.linkage == Linkage.linkonce_odr and not function.name.startswith("NRT"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _Pipeline(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        is_part = self.state.flags.no_cpython_wrapper
        library = (_Part if is_part else _Whole)(self.state.targetctx.codegen(), function.__name__)
        library.enable_object_caching()
        library.counts_references = self.state.flags.nrt
        self.state.library = library
        with nullcontext() if is_part else announced():
            return super().compile_extra(function)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def _compilation_chain_init_hook(self) -> None:
        """Loading a kernel needs no search for Numba's extensions."""


def whole(function: Callable[..., Any]) -> Any:
    dispatcher = _Kernel(function, targetoptions=dict(_OPTIONS), pipeline_class=_Pipeline)
    dispatcher._cache = store_for(function)
    return dispatcher


def part(function: Callable[..., Any], *, counting: bool = False, inlined: bool = True) -> Any:
    options = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": counting, "forceinline": inlined}
    return CPUDispatcher(function, targetoptions=options, pipeline_class=_Pipeline)


def type_of(made: Any) -> Any:
    """Of a kernel, a part or an instruction, which may have been defined a moment ago."""
    cpu_target.target_context.refresh()
    return cpu_target.typing_context.resolve_value_type(made)
