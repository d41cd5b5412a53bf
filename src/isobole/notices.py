"""What the library has to tell its user, as values that results keep and front ends show."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from isobole.remedies import Command, Option, Part


class Message:
    """What notices, errors and questions share."""

    kind: str
    """A short name for what happened, such as `failed-plates`, for programs to test."""
    parts: tuple[Part, ...]
    place: str | None
    """The file, sheet, line or plate that it is about."""

    @property
    def remedy(self) -> list[Option | Command]:
        return [part for part in self.parts if not isinstance(part, str)]

    def __str__(self) -> str:
        return (f"{self.place}: " if self.place else "") + "".join(map(str, self.parts))


@dataclass(frozen=True, repr=False, eq=False)
class Notice(Message):
    kind: str
    parts: tuple[Part, ...]
    place: str | None = None
    is_warning: bool = False

    __repr__ = Message.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Noted:
    """A result that keeps what was said while it was made."""

    notices: list[Notice] = field(default_factory=list, kw_only=True)


_Collector = tuple[list[Notice], bool]
_collectors: ContextVar[tuple[_Collector, ...]] = ContextVar("collectors", default=())


@contextmanager
def collected(
    *, passed_on: bool = True, into: list[Notice] | None = None
) -> Iterator[list[Notice]]:
    """The notices given inside. Unless they are `passed_on`, nobody else hears of them."""
    notices = [] if into is None else into
    outer = _collectors.get()
    is_open = any(own is notices for own, _ in outer)
    token = _collectors.set(outer if is_open else ((notices, passed_on), *outer))
    try:
        yield notices
    finally:
        _collectors.reset(token)


def tell(notice: Notice) -> None:
    """Give it to each collector, the innermost first, and then to the `isobole` logger."""
    for notices, passed_on in _collectors.get():
        if str(notice) in map(str, notices):  # Every fold or round may give it again.
            return
        notices.append(notice)
        if not passed_on:
            return
    level = logging.WARNING if notice.is_warning else logging.INFO
    logging.getLogger("isobole").log(level, notice)


def note(kind: str, *parts: Part, place: object = None) -> None:
    """Say what was done, where the user might have expected something else."""
    tell(Notice(kind, parts, None if place is None else str(place)))


def warn(kind: str, *parts: Part, place: object = None) -> None:
    """Say what the user should look at before trusting the result."""
    tell(Notice(kind, parts, None if place is None else str(place), is_warning=True))
