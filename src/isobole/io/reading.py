"""How the input was understood, as plain data that the readers fill in as they go."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isobole.errors import InputError, listed
from isobole.io.accounts import Account, Cells
from isobole.notices import Notice

if TYPE_CHECKING:
    from isobole.io.parts import Origin
    from isobole.wells.readouts import Readout

FILE = "reading.toml"
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_PREAMBLE = """\
# How isobole understood its input. Edit [options] if it is wrong, and give this file as the
# option `reading` to read the same files, or others like them, in that way.
# The rest is a record: changing it has no effect.
"""


@dataclass
class Reading:
    """How the input was understood. An empty one stands for wells that needed no reading."""

    accounts: dict[object, Account] = field(default_factory=dict, repr=False)
    options: dict[str, Any] = field(default_factory=dict)
    """The reading options that give this reading again."""
    scales: dict[str, str] = field(default_factory=dict)
    """Each scale that responses were read on, with the evidence for it."""
    settled_scale: str | None = None
    """The scale in `options`, if it came from the evidence and not from the user."""
    readout: "Readout | None" = None
    units: dict[str, str] = field(default_factory=dict)
    """Each drug's unit, as it was typed."""
    design: dict[str, str] = field(default_factory=dict)
    """What makes a `sample`, a `run` and a `technical replicate`."""

    @property
    def sheets(self) -> list[Account]:
        return list(self.accounts.values())

    def __str__(self) -> str:
        alike: dict[object, list[Account]] = {}
        for sheet in self.sheets:
            alike.setdefault((sheet.layout, *sheet.columns, *sheet.unused), []).append(sheet)
        lines = []
        for first, *rest in alike.values():
            names = [one.sheet if one.file == first.file else one.place for one in rest]
            lines += [str(first), f"  Likewise: {listed(names, most=3)}." if rest else ""]
        for scale, grounds in self.scales.items():
            words = "raw signal" if scale == "raw" else scale.replace("-", " ")
            dead = self.readout and self.readout.kind == "dead"
            words = words.replace("inhibition", "dead, with its background") if dead else words
            lines.append(f"Read the response as {words} ({grounds}).")
        last = [f"{what.capitalize()}s: {how}." for what, how in self.design.items()]
        if self.units:
            from isobole.wells.typed import spelled

            last.append(f"Doses in {listed(sorted(set(map(spelled, set(self.units.values())))))}.")
        return "\n".join(filter(None, [*lines, " ".join(last)]))

    def to_toml(self) -> str:
        readout = self.readout._asdict() if self.readout else {}
        tables: list[tuple[str, Mapping[str, object]]] = [
            ("[options]", self.options),
            ("[readout]", readout | {"scales": self.scales, "settled_scale": self.settled_scale}),
            ("[units]", self.units),
            ("[design]", self.design),
        ]
        fields = ("file", "sheet", "layout", "encoding", "used", "passed_over")
        tables += [("[[sheets]]", {n: getattr(one, n) for n in fields}) for one in self.sheets]
        lines = [_PREAMBLE]
        for title, table in tables:
            known = {name: value for name, value in table.items() if value not in (None, "")}
            lines += [title, *_assignments(known), ""]
        return "\n".join(lines)

    def save(self, path: str | Path) -> None:
        """Write it as TOML, which the option `reading` takes."""
        from isobole.io.write import replacing  # The command's options need no Polars.

        with replacing(path) as scratch:
            scratch.write_text(self.to_toml(), encoding="utf-8", errors="replace")

    @classmethod
    def load(cls, path: str | Path) -> "Reading":
        """The part of a saved reading that applies to other files."""
        try:
            saved = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            settled = saved.get("readout", {}).get("settled_scale")
            return cls(options=dict(saved["options"]), settled_scale=settled)
        except KeyError:
            raise InputError("There is no [options], so this is no reading.", place=path) from None
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"The saved reading cannot be read ({error}).", place=path) from None


@dataclass(frozen=True, repr=False, eq=False)
class Told(Notice):
    """The notice that shows a Reading. A result that keeps its notices can so save it."""

    reading: Reading = field(default_factory=Reading)


def reading_in(notices: Iterable[Notice]) -> Reading:
    """The one that was told, or else an empty one."""
    return next((notice.reading for notice in notices if isinstance(notice, Told)), Reading())


def _assignments(table: Mapping[str, object]) -> list[str]:
    def name(key: str) -> str:
        return key if key.isascii() and key.isidentifier() else _toml(key)

    return [f"{name(key)} = {_toml(value)}" for key, value in table.items()]


def _toml(value: object) -> str:
    if isinstance(value, Cells):
        value = {"cells": str(value.box), "what": value.what, "text": value.text}
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_assignments(value))} }}"
    if isinstance(value, list) and value and isinstance(value[0], Cells):
        return "".join(["[\n", *(f"    {_toml(one)},\n" for one in value), "]"])
    return _as_json(value).replace("\x7f", "\\u007f")


_current: ContextVar[Reading | None] = ContextVar("reading", default=None)
_account: ContextVar[Account | None] = ContextVar("account", default=None)


@contextmanager
def recorded() -> Iterator[Reading]:
    """The Reading of whatever is read inside."""
    token = _current.set(reading := Reading())
    try:
        yield reading
    finally:
        _current.reset(token)


def current() -> Reading:
    return _current.get() or Reading()


def account_of(origin: "Origin") -> Account:
    return current().accounts.setdefault(origin, Account(str(origin.path or ""), origin.sheet))


@contextmanager
def accounting(origin: "Origin") -> Iterator[Account]:
    """Inside, `account()` is that of this sheet."""
    token = _account.set(own := account_of(origin))
    try:
        yield own
    finally:
        _account.reset(token)


def account() -> Account:
    return _account.get() or Account()
