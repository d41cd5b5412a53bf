"""Teaching Numba a vector type: several numbers that a kernel treats as one value."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Emit = Callable[..., Any]
"""Takes an LLVM builder and vectors, and emits the instructions for a result."""

# An instruction with flags of its own is spared the kernel's, whose reordering would break `exp`.
_FUSED = ("contract",)


class Vector(types.Type):  # type: ignore[misc]
    """It exists only inside compiled functions, and LLVM maps it to any processor's registers."""

    def __init__(self, number: Any, width: int) -> None:
        super().__init__(f"Vector({number}, {width})")
        self.number, self.width = number, width

    @property
    def llvm(self) -> Any:
        return ir.VectorType(
            ir.FloatType() if self.number == types.float32 else ir.DoubleType(), self.width
        )

    @property
    def _suffix(self) -> str:
        return f"v{self.width}f{self.number.bitwidth}"

    def widened(self, context: Any, builder: Any, value: Any, kind: Any) -> Any:
        """A vector as it is, or a number in every lane."""
        if kind == self:
            return value
        number, index = context.cast(builder, value, kind, self.number), ir.IntType(32)
        first = builder.insert_element(self.llvm(None), number, index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, self.width)(None))

    def lowering(self, emit: Emit) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(self.widened(context, builder, *pair) for pair in pairs))

        return lower

    def define_binary(self, function: Any, emit: Emit) -> None:
        """Let `function` combine a vector with a vector or with a number."""
        type_callable(function)(
            lambda _: lambda left, right: self if self in (left, right) else None
        )
        for kinds in ((self, self), (self, types.Number), (types.Number, self)):
            lower_builtin(function, *kinds)(self.lowering(emit))

    def root(self, builder: Any, vector: Any) -> Any:
        """Emit the square root of each lane."""
        kind, name = ir.FunctionType(self.llvm, [self.llvm]), f"llvm.sqrt.{self._suffix}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])

    def total(self, _: Any, value: Any) -> Any:
        """An intrinsic's definition: the sum over the lanes."""

        def emit(builder: Any, vector: Any) -> Any:
            number = self.llvm.element
            name = f"llvm.vector.reduce.fadd.{self._suffix}"
            kind = ir.FunctionType(number, [number, self.llvm])
            reduce = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(reduce, [number(-0.0), vector], fastmath=["reassoc"])

        return self.number(value), self.lowering(emit)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def extreme(sign: str) -> Emit:
    """The lesser, for "<", or the greater. A NaN on the left is kept."""
    return lambda b, left, right: b.select(b.fcmp_ordered(sign, right, left), right, left)


def arithmetic(instruction: str) -> Emit:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FUSED)
