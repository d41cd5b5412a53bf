"""A posterior as arrays and a JSON outline, so that keeping it needs no pickle."""

import sys
from typing import Any

import numpy as np

from isobole.models.protocol import LAST

_OWN_MODULES = ("isobole.models.", "isobole.numerics.", "isobole.wells.")


class Packer:
    """Raises TypeError at anything that is not plain data or one of the models' own classes."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._numbers: dict[int, tuple[int, object]] = {}

    def outline(self, value: Any) -> Any:
        """A JSON scalar, or `[number, kind, contents]`, or `[number]` for an object met before."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._numbers:
            return [self._numbers[id(value)][0]]
        number = len(self._numbers)
        self._numbers[id(value)] = number, value  # Held, so that no other object takes its id.
        return [number, *self._parts(value, str(number))]

    def _parts(self, value: Any, name: str) -> tuple[str, Any]:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            self.arrays[name] = value
            return "array" if isinstance(value, np.ndarray) else "scalar", None
        if kind in (list, tuple, dict):
            items = value.items() if kind is dict else value
            return kind.__name__, list(map(self.outline, items))
        if not kind.__module__.startswith(_OWN_MODULES):
            raise TypeError(f"A {kind.__name__} cannot be packed.")
        contents = tuple(value) if isinstance(value, tuple) else _lasting(vars(value))
        return f"{kind.__module__}:{kind.__name__}", self.outline(contents)


def _lasting(attributes: dict[str, Any]) -> dict[str, Any]:
    """Tables that were worked out for the last question are large, and of no use to the next."""
    return {name: value for name, value in attributes.items() if not name.startswith(LAST)}


class Unpacker:
    """Runs no code that the outline names: objects are filled in, not constructed."""

    def __init__(self, arrays: Any) -> None:
        self._arrays, self._objects = arrays, dict[int, Any]()

    def value(self, outline: Any) -> Any:
        if not isinstance(outline, list):
            return outline
        if len(outline) > 1:
            self._objects[outline[0]] = self._built(*outline)
        return self._objects[outline[0]]

    def _built(self, number: int, kind: str, contents: Any) -> Any:
        if kind in ("array", "scalar"):
            array = self._arrays[str(number)]
            return array if kind == "array" else array[()]
        if container := {"list": list, "tuple": tuple, "dict": dict}.get(kind):
            return container(map(self.value, contents))
        module, _, name = kind.partition(":")
        own = getattr(sys.modules[module], name)
        if not own.__module__.startswith(_OWN_MODULES):
            raise TypeError(f"{kind} is not part of a model.")
        if issubclass(own, tuple):
            return tuple.__new__(own, self.value(contents))
        built = self._objects[number] = object.__new__(own)
        vars(built).update(self.value(contents))
        return built
