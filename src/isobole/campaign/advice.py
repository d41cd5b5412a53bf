"""What is still open about a campaign's plates, what it needs next, and the command for each."""

import json
from dataclasses import dataclass

import polars as pl

from isobole.campaign.doubts import Finding
from isobole.campaign.measured import CONFIRMATION, FAILED, HELD, MEASURED, PENDING, Measured
from isobole.errors import listed
from isobole.notices import Notice
from isobole.quality.faults import COLUMN, ROW
from isobole.remedies import Command
from isobole.wells.addresses import ROW_NAMES

_NOTABLE_DRIFT = 10.0
_CONFIRMED = 5


@dataclass(frozen=True, repr=False, eq=False)
class Step(Notice):
    """Something to do. Its last part may be the command that does it."""

    plate: str | None = None

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str)).strip()

    @property
    def command(self) -> str:
        return " ".join(map(str, self.remedy)).strip("`")


def step(kind: str, text: str, command: Command | None = None, plate: str | None = None) -> Step:
    return Step(kind, (f"{text} ", command) if command else (text,), plate=plate)


def open_findings(measured: Measured) -> list[Finding]:
    """A flag that asks for no decision is dropped once a later round has been read."""
    folder, plates = measured.record.folder, measured.plates
    stripes = [
        Finding(
            plate,
            "stripe",
            f"a stripe in {kind} {where}",
            f"Check the stripe in {kind} {where} of {plate}. It is in use until you exclude it.",
            Command(
                "exclude",
                folder,
                plate=plate,
                **{kind: where if kind == ROW else int(where)},
                reason="stripe",
            ),
        )
        for plate, kind, where in stripes_in_use(measured).iter_rows()
    ]
    latest = pl.col("round") >= pl.col("round").filter(pl.col("digest").is_not_null()).max()
    flagged = plates.filter(latest, ~pl.col("kept"), pl.col("state").is_in([MEASURED, FAILED]))
    flags = [
        Finding(plate, FAILED if state == FAILED else "flagged", reason)
        for plate, state, reason in flagged.select("plate", "state", "reason").drop_nulls().rows()
    ]
    return [*measured.doubts, *stripes, *flags]


def plate_steps(findings: list[Finding]) -> list[Step]:
    return [step(one.kind, one.advice, one.command, one.plate) for one in findings if one.advice]


def stripes_in_use(measured: Measured) -> pl.DataFrame:
    """`plate, kind, where` of those that were neither excluded nor kept."""
    striped = measured.plates.filter(pl.col("stripes") != "[]", state=MEASURED, kept=False)
    wells = measured.usable.join(striped, "plate", "semi").select("plate", ROW, COLUMN)
    rows = [
        (plate, kind, where)
        for plate, found in striped.select("plate", "stripes").iter_rows()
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
    measured: Measured,
    *,
    hits: pl.DataFrame | None,
    reported: bool,
    finished: str,
    untried: list[str],
) -> list[Step]:
    """`hits` is the latest ranking, and `finished` the reason why screening can stop, if any."""
    folder, plates, steps = measured.record.folder, measured.plates, []
    if len(pending := plates.filter(state=PENDING)["plate"]):
        text = f"Run and read the pending plates. Still to come: {listed(pending, most=4)}."
        steps.append(step("pending", text, Command("add", folder, "FILE...")))
    last = plates.filter(pl.col("state").is_in([MEASURED, PENDING, *HELD])).tail(1)
    if len(last.filter(kind=CONFIRMATION)) and not untried:
        if steps or plates.filter(kind=CONFIRMATION)["state"].is_in(HELD).any():
            return steps
        if reported:
            return [step("follow-up", "Take the confirmed hits on to follow-up.")]
        return [step("report", "See which hits were confirmed.", Command("report", folder))]
    if finished:
        return [*steps, _confirming(measured, hits, finished)]
    text = f"Plan the {'next' if len(plates) else 'first'} round."
    if untried and measured.usable["drug2"].count():
        text += f" No combination is measured yet for {listed(untried, most=4)}."
    return [*steps, step("plan", text, Command("plan", folder))]


def _confirming(measured: Measured, hits: pl.DataFrame | None, finished: str) -> Step:
    text = f"Stop screening and confirm the hits. {finished}"
    if hits is not None and "matched_by" in hits.columns and hits["matched_by"].count():
        alone = listed(hits["matched_by"].drop_nulls().unique(maintain_order=True), most=3)
        if not hits["matched_by"].has_nulls():
            return step(
                "rank-by-synergy",
                f'Set rank_by = "synergy" in the settings. {finished} But none of the best pairs '
                f"does more than {alone} alone, so none is worth confirming.",
            )
        text += f" Pairs that do no more than {alone} alone are passed over."
    return step("confirm", text, Command("plan", measured.record.folder, confirm_top=_CONFIRMED))
