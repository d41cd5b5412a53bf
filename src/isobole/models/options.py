"""How a user chooses a model. Importing this loads none of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from isobole.models.protocol import Model
from isobole.numerics.tasks import Jobs
from isobole.options import About, OwnSeed, Preset

_NAMES = "dose-aware, tensor, interaction or bliss; for one number a pair, pairs or pmf."
_USUAL = "dose-aware, or pairs"

Models = Annotated[
    str | Model | Sequence[str | Model] | None,
    About(f"Repeatable: {_NAMES}", "NAME", _USUAL, list[str], commas=True),
]
Drugs = Annotated[
    Any, About("A sheet of drug and mechanism: like drugs share strength.", "SHEET", typed=Path)
]


@dataclass(frozen=True, kw_only=True)
class Fitting:
    model: Annotated[str | Model | None, About(_NAMES, "NAME", _USUAL, str)] = None
    drugs: Drugs = None
    prior: Annotated[
        Any, About("A finished screen, to learn from too.", "FILE", typed=list[Path])
    ] = None
    preset: Preset = None
    seed: OwnSeed = None
    jobs: Jobs = None
