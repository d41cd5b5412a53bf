"""A row of sixteen float32 numbers as one value in a kernel.

The Gibbs samplers spend their time on rows of at most 16 numbers. Loops that short defeat both the
auto-vectoriser and BLAS, so kernels work on whole rows: `row(u, k) * row(v, j)`.
"""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from isobole.numerics.arrays import Floats
from isobole.numerics.vectors import Vector, arithmetic, extreme

WIDTH = 16

_ROW = Vector(types.float32, WIDTH)
_TABLE = types.Array(types.float32, 2, "C")


def table_of_rows(count: int, fill: float = 0.0) -> Floats:
    """An array whose rows kernels can read with `row` and write with `set_row`."""
    return np.full((count, WIDTH), fill, np.float32)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _ROW.llvm.as_pointer()), [index])


def _type_row(_: Any, table: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_ROW(table, index), lower) if table == _TABLE else None


def _type_set_row(_: Any, table: Any, index: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.none(table, index, _ROW), lower) if table == _TABLE else None


row: Any = intrinsic(_type_row)
set_row: Any = intrinsic(_type_set_row)
filled: Any = intrinsic(lambda _, number: (_ROW(number), _ROW.lowering(lambda _, lanes: lanes)))
"""One number in every lane."""
total: Any = intrinsic(lambda context, lanes: _ROW.total(context, lanes))
"""The sum over the lanes."""
sqrt: Any = intrinsic(lambda _, lanes: (_ROW(lanes), _ROW.lowering(_ROW.root)))

_ROW.define_binary(operator.add, arithmetic("fadd"))
_ROW.define_binary(operator.iadd, arithmetic("fadd"))
_ROW.define_binary(operator.sub, arithmetic("fsub"))
_ROW.define_binary(operator.mul, arithmetic("fmul"))
_ROW.define_binary(operator.truediv, arithmetic("fdiv"))
_ROW.define_binary(max, extreme(">"))
