"""What a campaign needs next, and the command that does it."""

import json

import polars as pl

from isobole.campaign.measured import CONFIRMATION, MEASURED, PENDING, ROTATED, Measured
from isobole.errors import listed
from isobole.notices import Notice
from isobole.quality.faults import COLUMN, ROW
from isobole.remedies import Command
from isobole.wells.addresses import ROW_NAMES

_NOTABLE_DRIFT = 10.0


class Step(Notice):
    """Something to do. Its last part may be the command that does it."""

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str)).strip()

    @property
    def command(self) -> str:
        return " ".join(map(str, self.remedy)).strip("`")


def step(kind: str, text: str, command: Command | None = None) -> Step:
    return Step(kind, (f"{text} ", command) if command else (text,))


def plate_steps(measured: Measured, plates: pl.DataFrame) -> list[Step]:
    """What to do about those of these plates that are amiss."""
    folder = measured.record.folder
    rotated = [
        step(
            "rotated",
            f"Turn {plate}, which looks rotated by 180 degrees. It is not used until you do, or "
            "keep it as it is.",
            Command("amend", folder, plate, rotate=True),
        )
        for plate in plates.filter(state=ROTATED)["plate"]
    ]
    return rotated + [
        step(
            "stripe",
            f"Check the stripe in {kind} {where} of {plate}. It is in use until you exclude it.",
            Command(
                "exclude",
                folder,
                plate=plate,
                **{kind: where if kind == ROW else int(where)},
                reason="stripe",
            ),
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
        step(
            "drift",
            f"Check the cells and the stocks. The reference wells of round {number} differ by "
            f"{drift:+.0f} points from their first reading.",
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
        steps.append(step("pending", text, Command("add", folder, "FILE...")))
    if not ranked and measured.usable["drug2"].count():
        steps.append(step("rank", "Rank the hits on the present data.", Command("report", folder)))
    last = plates.filter(pl.col("state").is_in([MEASURED, PENDING])).tail(1)
    if len(last.filter(kind=CONFIRMATION)) and not untried:
        return steps or [step("follow-up", "Take the confirmed hits on to follow-up.")]
    if finished:
        text = f"Stop screening and confirm the hits. {finished}"
        return [*steps, step("confirm", text, Command("plan", folder, confirm_top=5))]
    text = f"Plan the {'next' if len(plates) else 'first'} round."
    if untried and measured.usable["drug2"].count():
        text += f" No combination is measured yet for {listed(untried, most=4)}."
    return [*steps, step("plan", text, Command("plan", folder))]
