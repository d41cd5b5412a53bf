"""What was found in a screen and what was done about it, each with its reason."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from isobole.notices import Notice
from isobole.quality.controls import GOOD_Z_PRIME
from isobole.remedies import Option
from isobole.screen.options import ScreenOptions

if TYPE_CHECKING:
    from isobole.quality.plates import PlateQuality

FINDING, EXCLUSION, AMENDMENT = "finding", "exclusion", "amendment"
ANSWER, WARNING, NOTE = "answer", "warning", "note"

_SHOWN_ELSEWHERE = ("reading", "fit", "failed-plates", "held-plates", "left-out")


class Entry(NamedTuple):
    kind: str
    plate: str | None
    what: str
    """What was seen, or the reason that was given."""
    outcome: str = ""
    """What became of the data."""
    change: int | None = None
    """The campaign's change, which `undo` takes."""
    holds: bool = False
    """Whether the plate is left out until someone decides."""


def worst_first(plates: "PlateQuality") -> pl.DataFrame:
    """Failed plates, then flagged ones by the size of their fault in points, then the rest."""
    sizes = plates.findings.group_by("plate").agg(size=pl.col("points").abs().max())
    size = pl.max_horizontal(
        "size",
        100 * (GOOD_Z_PRIME - pl.col("z_prime")),
        100 * pl.col("discordant_wells") / pl.col("wells"),
        100 * (pl.col("rotated") | pl.col("copied")),
    )
    table = plates.plates.join(sizes, "plate", "left")
    order = ["passed", ~pl.col("flagged"), -pl.when("flagged").then(size), "plate"]
    return table.sort(order, nulls_last=True).drop("size")


def of_plates(plates: "PlateQuality") -> list[Entry]:
    outcome = (
        pl.when("passed")
        .then(pl.lit("The plate is used."))
        .when("used")
        .then(pl.lit("The plate failed, but is used as asked."))
        .otherwise(pl.lit("The plate failed, and is left out."))
    )
    faulty = worst_first(plates).filter(pl.col("flagged") | ~pl.col("passed"))
    rows = faulty.select("plate", pl.coalesce("reason", "failure"), outcome).rows()
    shared = plates.plates["layout_fault"].drop_nulls().unique(maintain_order=True)
    return [
        *(Entry(FINDING, plate, sentence(reason), fate) for plate, reason, fate in rows),
        *(Entry(FINDING, None, sentence(fault), "The plates are used.") for fault in shared),
    ]


def of_answers(options: ScreenOptions) -> list[Entry]:
    """The options with which the user settled how the data are read, and which are used."""
    chosen = ("keep_plates", "keep_bad", "correct_position")
    given = options.given() | {name: getattr(options, name) for name in chosen}
    given = {name: value for name, value in given.items() if value}
    given |= {} if options.rising is None else {"rising": options.rising}
    return [Entry(ANSWER, None, f"Given: {Option(*option)}") for option in given.items()]


def of_notices(notices: Iterable[Notice]) -> list[Entry]:
    return [
        Entry(WARNING if notice.is_warning else NOTE, None, str(notice))
        for notice in notices
        if notice.kind not in _SHOWN_ELSEWHERE
    ]


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
