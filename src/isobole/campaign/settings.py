"""A campaign's settings file. Each setting is declared once, with the comment that explains it."""

import json
import textwrap
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from isobole.bench.setup import Section, Setup, setting
from isobole.errors import InputError
from isobole.io.cells.opening import reading

SETTINGS_FILE = "settings.toml"

BEFORE_GOALS = {"goal": "map", "rank_by": ""}
"""The defaults of `[rounds]` in a campaign that was started before there was a goal."""


class Rounds(Section):
    layout: Literal["free", "stamped"] = setting(
        "free", '"free": any pair in any well. "stamped": a row plate crossed with a column plate.'
    )
    samples: int = setting(3, "Samples in a round, unless you name those that are ready.", ge=1)
    plates_per_sample: int = setting(3, "Plates for each of them.", ge=1)
    model: str = setting("dose-aware", "dose-aware, tensor, interaction or bliss.")
    goal: Literal["hits", "map"] = setting(
        "hits", '"hits": find the best pairs with few wells. "map": predict the whole screen.'
    )
    strategy: str = setting("", "How wells are chosen. If empty, the way that suits the goal.")
    rank_by: Literal["", "efficacy", "synergy", "selectivity"] = setting(
        "synergy",
        "synergy: how far a pair beats its drugs alone. Or efficacy, or selectivity. If empty, "
        "selectivity where there are control samples, and efficacy otherwise.",
    )
    banned: list[tuple[str, str]] = setting([], 'Pairs never to plan, as in [["A", "B"]].')
    matrix_doses: int = setting(5, "Doses of each drug in a confirmation matrix.", ge=2, le=12)
    seed: int = setting(0, "The same seed and data give the same round.")

    @property
    def chosen_strategy(self) -> str:
        return self.strategy or {"hits": "hits", "map": "uncertainty"}[self.goal]

    @property
    def ranking(self) -> str | None:
        """None for selectivity, which is the default as soon as a control has been measured."""
        return None if self.rank_by in ("", "selectivity") else self.rank_by


class Settings(Setup):
    name: str = setting("", "The title of the report. If empty, the folder's name.")
    simulated: bool = setting(False, "Whether the report labels the data as simulated.")
    rounds: Rounds = Rounds()

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            if first["type"] == "extra_forbidden":
                raise InputError(f"There is no setting {place}. Check its spelling.") from None
            raise InputError(f"{place} is {first['input']!r}. {first['msg']}.") from None

    @classmethod
    def read(cls, path: Path, rounds: Mapping[str, Any] | None = None) -> Self:
        """`rounds` holds other defaults for that section."""
        with reading(path):
            try:
                values = tomllib.loads(path.read_text("utf-8-sig"))
            except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
                raise InputError(f"{error}. Correct it, and save the file as UTF-8.") from None
            if rounds and isinstance(own := values.get("rounds", {}), dict):
                values["rounds"] = {**rounds, **own}
            return cls.of(values)

    def as_toml(self) -> str:
        return f"# Change these at any time. Each command records those it used.\n{_toml(self)}"


def _toml(section: Section) -> str:
    text = sections = ""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        comment = textwrap.indent(textwrap.fill(field.description or "", 90), "# ")
        if isinstance(value, Section):
            sections += f"\n[{name}]\n{_toml(value)}"
        elif isinstance(value, dict):
            sections += f"\n{comment}\n"
            for key, own in value.items():
                given = own.model_dump(exclude_defaults=True).items()
                lines = (f"{setting} = {_value(one)}\n" for setting, one in given)
                sections += f"[{name}.{_value(key)}]\n{''.join(lines)}"
        else:
            text += f"\n{comment}\n{name} = {_value(value)}\n"
    return text + sections


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
