"""What a campaign needs next, and the command that does it."""

import json
from pathlib import Path
from typing import NamedTuple

import polars as pl

from isobole.campaign.measured import (
    CONFIRMATION,
    MEASURED,
    PENDING,
    ROTATED,
    Measured,
)
from isobole.errors import listed
from isobole.quality.faults import COLUMN, ROW
from isobole.wells.addresses import ROW_NAMES

_NOTABLE_DRIFT = 10.0


class Step(NamedTuple):
    text: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.text} `{self.command}`" if self.command else self.text


def plate_steps(measured: Measured, plates: pl.DataFrame) -> list[Step]:
    """What to do about those of these plates that are amiss."""
    folder = measured.record.folder
    rotated = [
        Step(
            f"Turn {plate}, which looks rotated by 180 degrees. It is not used until you do, or "
            "keep it as it is.",
            _command("amend", folder, plate, "--rotate"),
        )
        for plate in plates.filter(state=ROTATED)["plate"]
    ]
    return rotated + [
        Step(
            f"Check the stripe in {kind} {where} of {plate}. It is in use until you exclude it.",
            _command("exclude", folder, "--plate", plate, f"--{kind}", where, "--reason", "stripe"),
        )
        for plate, kind, where in stripes_in_use(measured, plates).iter_rows()
    ]


def stripes_in_use(measured: Measured, plates: pl.DataFrame) -> pl.DataFrame:
    striped = plates.filter(pl.col("stripes") != "[]", state=MEASURED).select("plate", "stripes")
    wells = measured.usable.join(striped, "plate", "semi").select("plate", ROW, COLUMN)
    rows = [
        (plate, kind, where)
        for plate, found in striped.iter_rows()
        for kind, where in json.loads(found)
        if (ROW_NAMES.index(where) + 1 if kind == ROW else int(where))
        in wells.filter(plate=plate)[kind]
    ]
    return pl.DataFrame(rows, dict.fromkeys(("plate", "kind", "where"), pl.String), orient="row")


def drift_steps(accuracy: pl.DataFrame) -> list[Step]:
    drifted = accuracy.tail(1).filter(pl.col("drift").abs() > _NOTABLE_DRIFT)
    return [
        Step(
            f"Check the cells and the stocks. The reference wells of round {number} differ by "
            f"{drift:+.0f} points from their first reading."
        )
        for number, drift in drifted.select("round", "drift").iter_rows()
    ]


def next_steps(
    measured: Measured, *, ranked: bool, finished: str, untried: list[str]
) -> list[Step]:
    """`finished` is the reason why screening can stop, if there is one."""
    folder, plates, steps = measured.record.folder, measured.plates, []
    if len(pending := plates.filter(state=PENDING)["plate"]):
        text = f"Run and read the pending plates. They are {listed(pending, most=4)}."
        steps.append(Step(text, _command("add", folder, "FILE...")))
    if not ranked and measured.usable["drug2"].count():
        steps.append(Step("Rank the hits on the present data.", _command("report", folder)))
    last = plates.filter(pl.col("state").is_in([MEASURED, PENDING])).tail(1)
    if len(last.filter(kind=CONFIRMATION)) and not untried:
        return steps or [Step("Take the confirmed hits on to follow-up.")]
    if finished:
        text = f"Stop screening and confirm the hits. {finished}"
        return [*steps, Step(text, _command("plan", folder, "--confirm-top", "5"))]
    text = f"Plan the {'next' if len(plates) else 'first'} round."
    if untried and measured.usable["drug2"].count():
        text += f" No combination is measured yet for {listed(untried, most=4)}."
    return [*steps, Step(text, _command("plan", folder))]


def _command(*words: str | Path) -> str:
    return " ".join(f'"{word}"' if " " in word else word for word in map(str, ("isobole", *words)))
