"""The instructions behind `numerics/chain_lanes.py`."""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from isobole.numerics.chain_lanes import WIDTH
from isobole.numerics.compiler.vectors import Vector, arithmetic, extreme

_REALS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class _RowsType(types.Type):  # type: ignore[misc]
    pass


_lanes, _rows = Vector(types.float64, WIDTH), _RowsType("ChainRows")
register_model(_RowsType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _REALS.as_pointer())
)


def _all(value: float, kind: Any = _REALS) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, value: (_lanes(value), _lanes.lowering(emit)))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda b, left, right: b.select(b.fcmp_ordered(sign, left, right), _all(1.0), _all(0.0))


_add, _subtract, _multiply, _divide = map(arithmetic, ("fadd", "fsub", "fmul", "fdiv"))
for _function, _emit in {
    operator.add: _add,
    operator.iadd: _add,
    operator.sub: _subtract,
    operator.isub: _subtract,
    operator.mul: _multiply,
    operator.imul: _multiply,
    operator.truediv: _divide,
    operator.lt: _comparison("<"),
    operator.gt: _comparison(">"),
    min: extreme("<"),
    max: extreme(">"),
}.items():
    _lanes.define_binary(_function, _emit)

type_callable(operator.neg)(lambda _: lambda value: _lanes if value == _lanes else None)
lower_builtin(operator.neg, _lanes)(_lanes.lowering(lambda builder, value: builder.fneg(value)))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Estrin's scheme, whose products do not wait for each other as Horner's do."""
    terms = [_all(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        paired = [_add(builder, low, _multiply(builder, high, x)) for low, high in pairs]
        terms, x = paired + terms[2 * len(paired) :], _multiply(builder, x, x)
    return terms[0]


def _emit_exp(builder: Any, x: Any) -> Any:
    """2^k exp(r), with k whole and r small. Saturates beyond ±700."""
    x = extreme(">")(builder, extreme("<")(builder, x, _all(700.0)), _all(-700.0))
    rounder = _all(1.5 * 2**52 + 1023)  # Leaves k, with the exponent's bias, in the lowest bits.
    rounded = _add(builder, _multiply(builder, x, _all(1 / math.log(2))), rounder)
    k = _subtract(builder, rounded, rounder)
    r = _subtract(builder, x, _multiply(builder, k, _all(math.log(2))))
    power = builder.bitcast(builder.shl(builder.bitcast(rounded, _BITS), _all(52, _BITS)), _REALS)
    series = _polynomial(builder, r, [1 / math.factorial(n) for n in range(12)])
    return _multiply(builder, series, power)


def _emit_log(builder: Any, x: Any) -> Any:
    """k log 2 + log m, with m near 1. For positive x; infinity gives NaN."""
    bits = builder.bitcast(x, _BITS)
    root_half = builder.bitcast(_all(math.sqrt(0.5)), _BITS)
    k = builder.ashr(builder.sub(bits, root_half), _all(52, _BITS))
    m = builder.bitcast(builder.sub(bits, builder.shl(k, _all(52, _BITS))), _REALS)
    s = _divide(builder, _subtract(builder, m, _all(1.0)), _add(builder, m, _all(1.0)))
    series = _polynomial(builder, _multiply(builder, s, s), [2 / n for n in range(1, 19, 2)])
    whole = _multiply(
        builder, builder.sitofp(builder.trunc(k, _INDICES), _REALS), _all(math.log(2))
    )
    result = _add(builder, _multiply(builder, s, series), whole)
    return _add(builder, result, _subtract(builder, x, x))


exp, log, sqrt = _unary(_emit_exp), _unary(_emit_log), _unary(_lanes.root)
spread = _unary(lambda _, value: value)


def _type_where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    def emit(builder: Any, flags: Any, chosen: Any, other: Any) -> Any:
        return builder.select(builder.fcmp_ordered("!=", flags, _all(0.0)), chosen, other)

    return _lanes(condition, yes, no), _lanes.lowering(emit)


def _type_rows(_: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(data, _REALS.as_pointer())

    return (_rows(array), lower) if array.dtype == types.float64 and array.layout == "C" else None


where = intrinsic(_type_where)
total = intrinsic(lambda context, value: _lanes.total(context, value))
rows = intrinsic(_type_rows)


def _define_on_rows(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offset = context.cast(builder, values[1], signature.args[1], types.intp)
        return emit(builder, builder.gep(values[0], [offset], inbounds=True))

    type_callable(function)(lambda _: lambda left, right: result if left == _rows else None)
    lower_builtin(function, _rows, types.Integer)(lower)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    value = _lanes.widened(context, builder, values[2], signature.args[2])
    builder.store(value, builder.gep(values[0], [offset], inbounds=True), align=8)
    return context.get_dummy_value()


_define_on_rows(operator.add, _rows, lambda _, address: address)
_define_on_rows(operator.getitem, _lanes, lambda builder, address: builder.load(address, align=8))
type_callable(operator.setitem)(
    lambda _: lambda target, index, value: types.none if target == _rows else None
)
lower_builtin(operator.setitem, _rows, types.Integer, types.Any)(_store)
