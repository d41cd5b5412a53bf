"""The type, unit and meaning of each column that a command writes, from the TOML files here.

A file holds groups. A group has a `title`, the `tables` that have its columns, an optional `about`,
and `[group.columns]`, whose lines are `name = [type, unit, meaning]`. A table is named by its
command and file, as `analyze/matrices`, or by its command if that writes one file. Both may hold
`*`. Braces give several names one line: `"ec50_{1,2}"`.
"""

import re
import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

ANY_TABLE = "*"


class Declared(NamedTuple):
    type: str
    """`text`, `number`, `integer` or `flag`."""
    unit: str
    meaning: str


class Group(NamedTuple):
    title: str
    tables: list[str]
    columns: dict[str, Declared]
    """By their names as written, with braces."""
    about: str = ""


@cache
def areas() -> dict[str, list[Group]]:
    """The groups of each file, by the file's title, in the order of the files' names."""
    paths = sorted((p for p in files(__package__).iterdir() if p.name.endswith(".toml")), key=str)
    return {
        area["title"]: [
            Group(**group | {"columns": {n: Declared(*c) for n, c in group["columns"].items()}})
            for group in area["group"]
        ]
        for area in (tomllib.loads(path.read_text(encoding="utf-8")) for path in paths)
    }


def names_in(written: str) -> list[str]:
    """`a{,_sd}` is `a` and `a_sd`."""
    choices = (part.split(",") for part in re.split("[{}]", written))
    return ["".join(parts) for parts in product(*choices)]


@cache
def columns_of(table: str) -> dict[str, Declared]:
    """All that `table` may have. A meaning of its own overrides one for any table."""
    groups = [g for area in areas().values() for g in area]
    return {
        name: declared
        for group in sorted(groups, key=lambda group: ANY_TABLE not in group.tables)
        if any(fnmatchcase(table, pattern) for pattern in group.tables)
        for written, declared in group.columns.items()
        for name in names_in(written)
    }


def explanations(table: str, names: Iterable[str]) -> dict[str, str]:
    """Plain text for the headings `names`. The user's own columns have none."""
    known = columns_of(table)
    return {
        name: known[name].meaning.replace("`", "") + (f" Unit: {unit}." if unit else "")
        for name in names
        if name in known
        for unit in [known[name].unit]
    }
