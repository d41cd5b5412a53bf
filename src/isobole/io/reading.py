"""How the input was understood, as plain data that the readers fill in as they go."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from isobole.errors import listed


@dataclass
class Account:
    """One sheet, text file or frame."""

    place: str
    layout: str = ""
    encoding: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    """What each header was used as."""

    def __str__(self) -> str:
        used = [h if h == name else f"{h} as {name}" for h, name in self.columns.items()]
        encoding = f" in {self.encoding}" if self.encoding else ""
        columns = f" ({listed(used, most=20)})" if used else ""
        return f"{self.place}: {self.layout or 'no data'}{encoding}{columns}."


@dataclass
class Reading:
    """How the input was understood. An empty one stands for wells that needed no reading."""

    sheets: list[Account] = field(default_factory=list)
    readout: str = ""
    units: dict[str, str] = field(default_factory=dict)
    """Each drug's unit, as it was typed."""

    def __str__(self) -> str:
        lines = list(map(str, self.sheets[:3]))
        lines += [f"And {len(self.sheets) - 3:,} more."] if len(self.sheets) > 3 else []
        lines += [f"Readout: {self.readout}."] if self.readout else []
        lines += [f"Doses: {listed(sorted(set(self.units.values())))}."] if self.units else []
        return "\n".join(lines)


_current: ContextVar[Reading | None] = ContextVar("reading", default=None)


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


def account_of(place: object) -> Account:
    sheets = current().sheets
    if not (found := [one for one in sheets if one.place == str(place)]):
        sheets += (found := [Account(str(place))])
    return found[0]
