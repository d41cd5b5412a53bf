"""The types of a kernel's arguments as plain data, so that it can be compiled before its call."""

from pkgutil import resolve_name
from typing import Any

from numba import types

_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")


def written(kind: Any) -> Any:
    """A number's or array's type as text, a tuple's as a list, and a named tuple's by its class."""
    if isinstance(kind, types.BaseNamedTuple):
        own = kind.instance_class
        return {f"{own.__module__}:{own.__name__}": list(map(written, kind))}
    if isinstance(kind, types.BaseTuple):
        return list(map(written, kind))
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + ("" if kind.mutable else " readonly")
    return "generator" if kind == _GENERATOR else str(kind)


def read(text: Any) -> Any:
    if isinstance(text, dict):
        [(name, members)] = text.items()
        return types.BaseTuple.from_types(list(map(read, members)), resolve_name(name))
    if isinstance(text, list):
        return types.BaseTuple.from_types(list(map(read, text)))
    match text.split():
        case [number, dimensions, layout, *readonly]:
            return types.Array(read(number), int(dimensions), layout, readonly=bool(readonly))
    return _GENERATOR if text == "generator" else getattr(types, text)
