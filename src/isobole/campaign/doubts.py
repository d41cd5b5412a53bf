"""Where what was planned, dispensed and read disagree. Such a plate is held until it is settled."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from isobole.campaign.dispensing import Dispensed
from isobole.campaign.identity import Match, misplaced_reads
from isobole.campaign.record import DAY_ZERO, ROTATE, Record
from isobole.campaign.wells import plates_left
from isobole.errors import listed
from isobole.remedies import Command
from isobole.wells.schema import PLACE

ROTATION, SWAP = "rotated", "swapped"
OF_DISPENSING = ("not-dispensed", "stopped-dispense", "double-dose", "wrong-source")


class Finding(NamedTuple):
    """Something about a plate that has not been dealt with."""

    plate: str
    kind: str
    detail: str
    """What was seen, in a few words."""
    advice: str = ""
    command: Command | None = None
    holds: bool = False
    """Whether the plate is left out until then."""
    other: str | None = None
    """The plate whose map its read fits."""


def doubts(record: Record, wells: pl.DataFrame, dispensed: Dispensed) -> list[Finding]:
    """`wells` are all the campaign's. Excluding what is in doubt settles it too."""
    plates = record.plates.filter(~pl.col("cancelled"), pl.col("plate").is_in(plates_left(wells)))
    about = {plate["plate"]: plate for plate in plates.iter_rows(named=True)}
    deviations = dispensed.deviations.join(wells.drop_nulls("excluded"), PLACE, "anti")
    return [
        *_of_identity(record, about, misplaced_reads(record, wells)),
        *_of_dispensing(record, about, deviations, dispensed.unreported),
        *_of_timing(record, about),
    ]


def _of_identity(
    record: Record, plates: dict[str, dict[str, Any]], misplaced: dict[str, Match | None]
) -> Iterator[Finding]:
    doubtful = {
        name: misplaced[plate["digest"]]
        for name, plate in plates.items()
        if plate["digest"] in misplaced and not plate["kept"]
    }
    for name, match in list(doubtful.items()):
        if match and doubtful.get(match.plate, match) is None:
            doubtful[match.plate] = Match(name, rotated=False)
    for name, match in doubtful.items():
        if match and match.plate == name:
            yield _rotated(record, plates[name])
        elif match:
            yield _swapped(record, name, match, doubtful.get(match.plate))
    in_use = {plate["digest"] for plate in plates.values()}
    for name, digest, read in record.reads.select("plate", "digest", "read").iter_rows():
        match = None if digest in in_use else misplaced.get(digest)
        if match and match.plate in plates and plates[match.plate]["digest"] is None:
            turn = {"rotate": True} if match.rotated else {}
            yield Finding(
                name,
                SWAP,
                f"its read {read} fits {match.plate}",
                f"Give {match.plate} its read, which looks filed as read {read} of {name}.",
                Command("amend", record.folder, name, use_read=read, move_to=match.plate, **turn),
                other=match.plate,
            )


def _rotated(record: Record, plate: dict[str, Any]) -> Finding:
    name = plate["plate"]
    command = Command("amend", record.folder, name, rotate=True)
    if plate["turned"]:
        turned = record["decisions"].filter(decision=ROTATE, value=plate["digest"])
        command = Command("undo", record.folder, turned["change"][-1])
    advice = (
        f"Turn {name}, which looks rotated by 180 degrees. It is not used until you do, or keep it "
        "as it is."
    )
    return Finding(name, ROTATION, "its read fits when turned", advice, command, holds=True)


def _swapped(record: Record, name: str, match: Match, theirs: Match | None) -> Finding:
    other, turn = match.plate, {"rotate": True} if match.rotated else {}
    detail = f"its read fits {other}" + ", turned" * match.rotated
    if not theirs or theirs.plate == other:
        advice = (
            f"Give the read of {name} to {other}, whose map it fits. It is not used until then."
        )
        command = Command("amend", record.folder, name, move_to=other, **turn)
    elif theirs.plate == name and (theirs.rotated, name) > (match.rotated, other):
        advice, command = "", None  # One command mends both, and the other plate's finding has it.
    else:
        advice = f"Swap the reads of {name} and {other}: the first fits the map of the second. "
        advice += "Neither is used until then."
        command = Command("amend", record.folder, name, swap=other, **turn)
    return Finding(name, SWAP, detail, advice, command, holds=True, other=other)


def _of_dispensing(
    record: Record,
    plates: dict[str, dict[str, Any]],
    deviations: pl.DataFrame,
    unreported: dict[str, int],
) -> Iterator[Finding]:
    other = pl.format("{} in place of {}", "drawn_from", "source_plate")
    counts = deviations.group_by("plate", maintain_order=True).agg(
        pl.max("change"),
        pl.sum("missing"),
        doubled=(pl.col("share") > 1 + 1e-6).sum(),
        sources=other.drop_nulls().unique().sort(),
    )
    found = [
        (name, change, "not-dispensed", "no transfer report lists it, so it may have no drugs")
        for name, change in unreported.items()
    ]
    for name, change, missing, doubled, sources in counts.iter_rows():
        details = {
            "stopped-dispense": missing and f"{missing:,} of its transfers are in no report",
            "double-dose": doubled and f"{doubled:,} of its transfers were made more than once",
            "wrong-source": sources and f"the Echo drew from {listed(sources, most=3)}",
        }
        found += [(name, change, kind, detail) for kind, detail in details.items() if detail]
    for name, change, kind, detail in sorted(found):
        if name in plates and (plates[name]["accepted_at"] or 0) < change:
            yield _dispensing_finding(record, plates[name], kind, detail)


def _dispensing_finding(record: Record, plate: dict[str, Any], kind: str, detail: str) -> Finding:
    name, folder = plate["plate"], record.folder
    keep, give_up = Command("amend", folder, name, keep=True), Command("cancel", folder, name)
    if plate["digest"]:
        give_up = Command("exclude", folder, plate=name, reason=kind.replace("-", " "))
    what, command = {
        "not-dispensed": (
            "Add its report, or keep it if it was dosed as planned. Otherwise give it up:",
            give_up,
        ),
        "stopped-dispense": (
            "Add the report of the rest. If they were never made, keep it with the doses it got:",
            keep,
        ),
        "double-dose": (
            "Its wells have extra drug and solvent. Keep it with the doses it got, or give it up:",
            give_up,
        ),
        "wrong-source": (
            "Keep it if that is the same plate by another name. Otherwise give it up:",
            give_up,
        ),
    }[kind]
    return Finding(name, kind, detail, f"Settle {name}: {detail}. {what}", command, holds=True)


def _of_timing(record: Record, plates: dict[str, dict[str, Any]]) -> Iterator[Finding]:
    for name, plate in plates.items():
        if not plate["digest"] or plate["chosen"] or plate["kept"] or plate["kind"] == DAY_ZERO:
            continue
        due = f"{plate['exposure_hours']:g} h"
        if plate["on_time"] is False:
            detail = f"it was read at {plate['hours']:g} h, and the exposure is {due}"
            what, read = f"Add its read at {due}. If that time is wrong:", plate["read"]
        elif plate["on_time"] is None and plate["in_file"] > 1:
            detail = f"its file has {plate['in_file']} reads with no times"
            what, read = f"Say which is the one at {due}. If it is the last:", plate["reads"]
        else:
            continue
        command = Command("amend", record.folder, name, use_read=read)
        yield Finding(name, "read-time", detail, f"Settle {name}: {detail}. {what}", command, True)
