"""The instructions behind `numerics/lanes.py`."""

import operator
from typing import Any

from numba import types
from numba.extending import intrinsic

from isobole.numerics.compiler.vectors import Vector, arithmetic, extreme
from isobole.numerics.lanes import WIDTH

_ROW = Vector(types.float32, WIDTH)
_TABLE = types.Array(types.float32, 2, "C")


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


row = intrinsic(_type_row)
set_row = intrinsic(_type_set_row)
filled = intrinsic(lambda _, number: (_ROW(number), _ROW.lowering(lambda _, lanes: lanes)))
total = intrinsic(lambda context, lanes: _ROW.total(context, lanes))
sqrt = intrinsic(lambda _, lanes: (_ROW(lanes), _ROW.lowering(_ROW.root)))

_ROW.define_binary(operator.add, arithmetic("fadd"))
_ROW.define_binary(operator.iadd, arithmetic("fadd"))
_ROW.define_binary(operator.sub, arithmetic("fsub"))
_ROW.define_binary(operator.mul, arithmetic("fmul"))
_ROW.define_binary(operator.truediv, arithmetic("fdiv"))
_ROW.define_binary(max, extreme(">"))
