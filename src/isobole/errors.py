"""The errors for a user's mistake and for an open question, and help in wording them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from isobole.notices import Message
from isobole.remedies import Option, Part

T = TypeVar("T")


class InputError(Message, ValueError):
    """A mistake in the user's data or options. The message names the place and the remedy."""

    def __init__(self, *parts: Part, kind: str = "input", place: object = None) -> None:
        ValueError.__init__(self, *parts)
        self.kind, self.parts, self.place = kind, parts, None if place is None else str(place)


class NoRowsError(InputError):
    """A table has its columns but no rows."""


class Answer(NamedTuple):
    meaning: str
    options: Mapping[str, object]
    """The keyword options that give this answer, on top of those already given."""


class Question(InputError):  # noqa: N818
    """Two readings fit the evidence and give different results, so nothing is computed."""

    def __init__(
        self, *parts: Part, kind: str = "", answers: Iterable[Answer] = (), place: object = None
    ) -> None:
        super().__init__(*parts, kind=kind, place=place)
        self.answers = list(answers)

    def __str__(self) -> str:
        lines = (
            f"  {meaning}: {' '.join(str(Option(*option)) for option in options.items())}"
            for meaning, options in self.answers
        )
        return "\n".join([super().__str__(), *lines])


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place`, such as a file's name, before that of an InputError raised inside."""
    try:
        yield
    except InputError as error:
        error.place = f"{place}: {error.place}" if error.place else str(place)
        raise


def listed(names: Iterable[object], *, most: int = 8) -> str:
    """Join names for a message, counting those past the first few."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    plural = {"matrix": "matrices", "batch": "batches", "strategy": "strategies"}
    return f"{count:,} {noun if count == 1 else plural.get(noun, noun + 's')}"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest ones."""
    choices = sorted(known)
    near = get_close_matches(name, choices)
    hint = f"Did you mean {listed(near)}?" if near else f"Choose from {listed(choices, most=12)}."
    return InputError(f"There is no {kind} {name!r}. {hint}", kind="unknown-name")


def choose(kind: str, name: str, choices: Mapping[str, T]) -> T:
    """Look up an option's value."""
    if name not in choices:
        raise unknown(kind, name, choices)
    return choices[name]


def require_at_least(least: float, **options: float | None) -> None:
    """Refuse any of the given options that is set and below `least`."""
    for name, value in options.items():
        if value is not None and not value >= least:
            raise InputError(Option(name), f" must be at least {least}, not {value}.")


def require_shares(**options: float | None) -> None:
    """Refuse any of the given options that is set and not strictly between 0 and 1."""
    for name, value in options.items():
        if value is not None and not 0 < value < 1:
            raise InputError(
                Option(name), f" must be between 0 and 1, such as 0.05, not {value:g}."
            )


def missing_extra(what: Part, package: str, extra: str) -> InputError:
    """The error for a feature whose optional dependency is not installed."""
    return InputError(
        what,
        f" needs {package}. In the folder that you installed isobole from, run uv tool install "
        f'".[{extra}]" or, if you used pip, pip install ".[{extra}]".',
    )
