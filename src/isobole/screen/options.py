"""The options with which a screen is opened: how to read it, and what to trust."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from isobole.io.options import ReadOptions
from isobole.options import About

Rising = Annotated[
    bool | None,
    About("Whether the readout rises with a drug's effect.", default="as the data show"),
]


@dataclass(frozen=True, kw_only=True)
class ScreenOptions(ReadOptions):
    keep_plates: Annotated[
        Collection[str],
        About("Use a plate that failed QC. May be repeated.", "NAME|all", typed=list[str]),
    ] = ()
    keep_bad: Annotated[bool, About("Use the matrices that are withheld as broken.")] = False
    classifier: Annotated[Any, About("A classifier from train-qc.", "FILE", typed=Path)] = None
    rising: Rising = None
    correct_position: Annotated[
        bool, About("Correct edge effects and gradients, where a plate's layout allows it.")
    ] = False
    leave_out: Annotated[
        Any, About("A table of wells or plates to leave out, with reasons.", "TABLE", typed=Path)
    ] = None

    @property
    def for_reading(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(ReadOptions)}
