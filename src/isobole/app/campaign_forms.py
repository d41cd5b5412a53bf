"""A campaign's sheets and settings as forms. The settings' fields follow their declarations."""

import json
import tomllib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import polars as pl
from flask import request
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from isobole.app.forms import Field, as_typed, retyped
from isobole.app.messages import label
from isobole.app.workspace import keep
from isobole.campaign.settings import Settings
from isobole.campaign.sheets import DRUG_SHEET, SAMPLE_SHEET, TEMPLATES
from isobole.errors import InputError
from isobole.io.write import write_table

_FIRST_COLUMNS, _BLANK_ROWS = 4, 4
_SHEETS: dict[str, Iterable[str]] = {"drugs": DRUG_SHEET, "samples": SAMPLE_SHEET}
_SCALARS = {bool: "flag", int: "number", float: "number", str: "text"}


class Grid(NamedTuple):
    """A sheet to type or paste into."""

    name: str
    headers: list[str]
    example: list[str]
    rows: list[list[str]]
    shown: int = _FIRST_COLUMNS
    """The other columns are folded away."""


def grid(name: str) -> Grid:
    headers, example = (line.split(",") for line in TEMPLATES[f"{name}.csv"].splitlines()[:2])
    others = [one for one in _SHEETS[name] if one not in headers and not one.endswith("unit")]
    headers, example = [*headers, *others], [*example, *[""] * len(others)]
    columns = [request.form.getlist(f"{name}.{header}") for header in headers]
    rows = [list(row) for row in zip_longest(*columns, fillvalue="")]
    return Grid(name, headers, example, rows or [[""] * len(headers)] * _BLANK_ROWS)


def sheet(name: str, folder: Path) -> Path | None:
    """The uploaded or the typed sheet, saved in `folder`."""
    own = grid(name)
    rows = [row for row in own.rows if any(map(str.strip, row))]
    if uploaded := keep(request.files.getlist(name), folder):
        if rows:
            raise InputError(f"Give the {name} in the table or as a file, but not both.")
        return uploaded[0]
    if not rows:
        return None
    table = pl.DataFrame(rows, own.headers, orient="row")
    filled = [column.replace("", None) for column in table if (column != "").any()]
    write_table(pl.DataFrame(filled), path := folder / f"{name}.csv")
    return path


def _declared(section: BaseModel, start: str = "") -> Iterator[tuple[str, FieldInfo, Any]]:
    for name, info in type(section).model_fields.items():
        if isinstance(value := getattr(section, name), BaseModel):
            yield from _declared(value, f"{start}{name}.")
        else:
            yield f"{start}{name}", info, value


def setting_fields(settings: Settings) -> dict[str, Field]:
    fields = {}
    for name, info, value in _declared(settings):
        extra: Any = info.json_schema_extra or {}
        field = _field(name, info, value)._replace(dispensers=extra.get("kinds", ()))
        fields[name] = retyped(field)
    return fields


def _field(name: str, info: FieldInfo, value: Any) -> Field:
    kind: Any = info.annotation
    words = label(name), info.description or ""
    if get_origin(kind) is Literal:
        choices = {as_typed(one): as_typed(one) or "automatic" for one in get_args(kind)}
        return Field(f"settings.{name}", *words, "required choice", as_typed(value), "", choices)
    text = as_typed(value) if _scalar(kind) else _as_toml(value) if value else ""
    example = "{NAME = {SETTING = 1}}" if get_origin(kind) is dict else ""
    control = _SCALARS.get(_scalar(kind), "text")
    return Field(f"settings.{name}", *words, control, text, example=example)


def _scalar(kind: Any) -> Any:
    """None for a list or a table, which is typed as in the settings file."""
    if get_origin(kind) in (list, dict, tuple):
        return None
    return next((one for one in (kind, *get_args(kind)) if one in _SCALARS), None)


def _as_toml(value: Any) -> str:
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_defaults=True)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_toml(k)} = {_as_toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def given_settings(before: Settings) -> Settings:
    """`before`, with each field that the user changed."""
    values = before.model_dump(exclude_unset=True)
    for name, info, value in _declared(before):
        texts = request.form.getlist(f"settings.{name}")
        if texts and (text := texts[-1].strip()) != _field(name, info, value).value:
            *sections, key = name.split(".")
            own = values
            for section in sections:
                own = own.setdefault(section, {})
            if text or info.annotation is str or get_origin(info.annotation) is Literal:
                own[key] = _value(name, info.annotation, text)
            else:
                own.pop(key, None)
    return Settings.of(values)


def _value(name: str, kind: Any, text: str) -> Any:
    """The settings' own checks turn text into numbers."""
    if get_origin(kind) is Literal:
        return next((one for one in get_args(kind) if as_typed(one) == text), text)
    try:
        return text if _scalar(kind) else tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(f"{name} cannot be {text!r}. Write it as in its example.") from None
