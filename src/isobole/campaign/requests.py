"""What a user asks of a campaign's next round."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from isobole.campaign.measured import COMBINATIONS, CONFIRMATION, SINGLE_AGENTS, VEHICLE
from isobole.campaign.record import DAY_ZERO
from isobole.design.protocol import PER_SAMPLE_HELP, STRATEGIES_HELP, WELLS_HELP, Strategy
from isobole.errors import InputError, choose, require_at_least
from isobole.io.options import FilePath
from isobole.models.options import Fitting
from isobole.options import About
from isobole.remedies import Option

Pairs = Sequence[str | tuple[str, str]]

_KINDS = dict.fromkeys((COMBINATIONS, SINGLE_AGENTS, CONFIRMATION, VEHICLE, DAY_ZERO))
_MOST_PLATES = 1000


@dataclass(frozen=True, kw_only=True)
class RoundRequest(Fitting):
    """What is left out comes from the settings. A pair is `("A", "B")` or `"A+B"`."""

    ready: Annotated[
        str | Sequence[str],
        About("The samples that can be plated now.", "A,B", "all", list[str], commas=True),
    ] = ()
    samples: Annotated[int | None, About("Choose this many of them.", "K")] = None
    plates_per_sample: Annotated[int | None, About("Plates for each.", "N")] = None
    wells: Annotated[int | None, About(WELLS_HELP, "N")] = None
    per_sample: Annotated[bool, About(PER_SAMPLE_HELP)] = False
    kind: Annotated[
        str | None,
        About(
            "combinations, single-agents, vehicle or day-0.",
            "NAME",
            "combinations",
            choices=(COMBINATIONS, SINGLE_AGENTS, VEHICLE, DAY_ZERO),
        ),
    ] = None
    layout: Annotated[
        str | None, About("Any pair in any well, or rows crossed with columns.", "free|stamped")
    ] = None
    replicates: Annotated[
        int | None, About("Copies of each plate.", "N", "1; to confirm, 2, on separate days")
    ] = None
    force: Annotated[Pairs, About("A pair to include. Repeatable.", "A+B", typed=list[str])] = ()
    ban: Annotated[Pairs, About("A pair to leave out. Repeatable.", "A+B", typed=list[str])] = ()
    confirm: Annotated[
        Pairs, About("Plan its full dose matrix. Repeatable.", "A+B", typed=list[str])
    ] = ()
    confirm_top: Annotated[int | None, About("Confirm the best N pairs.", "N")] = None
    barcodes: Annotated[
        Sequence[str] | FilePath | None,
        About("A sheet with a column barcode. The first unused are taken.", "FILE", typed=Path),
    ] = None
    strategy: Annotated[str | Strategy | None, About(STRATEGIES_HELP, "NAME", typed=str)] = None

    def __post_init__(self) -> None:
        counts = ("samples", "plates_per_sample", "wells", "replicates", "confirm_top")
        require_at_least(1, **{name: getattr(self, name) for name in counts})
        choose("kind of round", self.chosen_kind, _KINDS)
        choose("layout", self.layout or "free", {"free": None, "stamped": None})
        if (self.chosen_kind == CONFIRMATION) != bool(self.confirm or self.confirm_top):
            raise InputError(
                "A confirmation round, and no other, takes ",
                *(Option("confirm"), " or ", Option("confirm_top"), "."),
            )
        only_there = (
            self.force or self.samples or self.plates_per_sample or self.layout == "stamped"
        )
        if (only_there or self.per_sample) and self.chosen_kind != COMBINATIONS:
            raise InputError(
                *(Option("force"), ", ", Option("samples"), ", ", Option("plates_per_sample")),
                *(", ", Option("per_sample")),
                " and stamping are for rounds of combinations. Name this round's samples with ",
                *(Option("ready"), "."),
            )
        if (self.plates_per_sample or 1) * (self.replicates or 1) > _MOST_PLATES:
            raise InputError(
                f"A round has at most {_MOST_PLATES:,} plates a sample. Ask for fewer."
            )

    @property
    def chosen_kind(self) -> str:
        return self.kind or (CONFIRMATION if self.confirm or self.confirm_top else COMBINATIONS)
