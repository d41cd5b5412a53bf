"""What a user can do about a message, as values that each front end spells in its own way."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike, fspath


class Option:
    """One of the library's keyword options, with the value to give it, if one is known."""

    def __init__(self, name: str, value: object = None) -> None:
        self.name, self.value = name, _plain(value)

    def __str__(self) -> str:
        return _spelling.get().option(self)


class Command:
    """One of the library's verbs, with the arguments that it would be called with."""

    def __init__(self, verb: str, /, *arguments: object, **options: object) -> None:
        self.verb, self.arguments = verb, list(map(_plain, arguments))
        self.options = [Option(*option) for option in options.items()]

    def __str__(self) -> str:
        return _spelling.get().command(self)


Part = str | Option | Command
"""A message is a row of these, so that a user's own text is never taken for markup."""


class Spelling:
    """As in Python, unless a front end has its own."""

    def option(self, option: Option) -> str:
        return f"`{option.name}`" if option.value is None else f"{option.name}={option.value!r}"

    def command(self, command: Command) -> str:
        given = [*map(repr, command.arguments), *map(self.option, command.options)]
        return f"`isobole.{command.verb}({', '.join(given)})`"


class CommandLine(Spelling):
    """Options whose flag is not their name are listed here, and nowhere else."""

    FLAGS: Mapping[str, str] = {"keep_plates": "keep-plate", "columns": "column"}
    OPPOSITES: Mapping[str, str] = {
        "high_is_good": "low-is-good",
        "rising": "falling",
        "adjusted": "plain",
        "heteroscedastic": "homoscedastic",
    }

    def flag(self, name: str, *, on: bool = True) -> str:
        flag = self.FLAGS.get(name, name.replace("_", "-"))
        return f"--{flag if on else self.OPPOSITES.get(name, f'no-{flag}')}"

    def option(self, option: Option) -> str:
        if option.value is None or isinstance(option.value, bool):
            return self.flag(option.name, on=option.value is not False)
        return " ".join(f"{self.flag(option.name)} {word}" for word in _words(option.value))

    def command(self, command: Command) -> str:
        words = [*_words(command.arguments), *map(self.option, command.options)]
        return f"`{' '.join(['isobole', command.verb.replace('_', '-'), *words])}`"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=Spelling())  # noqa: B039


@contextmanager
def spelled_for(spelling: Spelling) -> Iterator[None]:
    """A front end says how the remedies in what it prints are to be written."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return fspath(value) if isinstance(value, PathLike) else value


def _words(value: object, prefix: str = "") -> list[str]:
    if isinstance(value, Mapping):
        return [word for key, own in value.items() for word in _words(own, f"{key}=")]
    if isinstance(value, list | tuple):
        return [word for one in value for word in _words(one, prefix)]
    return [_quoted(f"{prefix}{value}")]


def _quoted(word: str) -> str:
    """Windows's two shells share double quotes, in which only PowerShell expands anything."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+.\\/][\w+.\\/:-]*|-[\d.]+", word):
        return word
    is_cmd = "PROMPT" in os.environ  # Only cmd sets it.
    if not is_cmd and re.search('[$`"\u201c-\u201e]', word):
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return '"' + re.sub(r'\\+(?="|$)', r"\g<0>\g<0>", word).replace('"', '""') + '"'
