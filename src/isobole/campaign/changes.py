"""Making one change to a campaign: recording it, and all that must follow from it."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from isobole.campaign import bench_files
from isobole.campaign.advice import Step, open_findings, plate_steps
from isobole.campaign.doubts import Finding
from isobole.campaign.library import as_understood, changed_fields
from isobole.campaign.measured import Measured
from isobole.campaign.record import DAY_ZERO, Record
from isobole.campaign.store import Change, changing, read_stored
from isobole.campaign.upgrading import say_what_undo_now_means
from isobole.campaign.wells import WELL_COLUMNS
from isobole.errors import listed
from isobole.notices import Noted, warn
from isobole.quality.faults import COLUMN, ROW
from isobole.remedies import Command
from isobole.wells.schema import EMPTY

_NOT_IN_THE_WELL = {"top_dose", "volume_ul", "aliases", "mechanism", "role", "arrives"}
_SAID_ELSEWHERE = "^(Z'|stripe|looks rotated|$)"


@dataclass(frozen=True, repr=False)
class Outcome(Noted):
    """What a command did."""

    change: int | None
    """The number that `undo` takes; None if nothing changed."""
    lines: list[str] = field(default_factory=list)
    plates: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The plates that were checked, with their `state`."""
    findings: list[Finding] = field(default_factory=list)
    """What is open about those plates."""
    drugs: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Those that are new or changed, as they are now understood."""
    samples: pl.DataFrame = field(default_factory=pl.DataFrame)

    @property
    def advice(self) -> list[Step]:
        return plate_steps(self.findings)

    def __repr__(self) -> str:
        end = f"This is change {self.change}." if self.change else "Nothing changed."
        return "\n".join([*self.lines, *map(str, self.advice), end])


def opened_for(change: Change) -> Record:
    record = Record(change.folder, change.before, change.shared)
    say_what_undo_now_means(record)
    return record


def make_change(
    folder: Path,
    verb: str,
    apply: Callable[[Change, Record], list[str]],
    options: Mapping[str, Any],
) -> Outcome:
    """`apply` says what it did; if nothing, nothing is recorded."""
    with changing(folder) as change:
        before = opened_for(change)
        if not (lines := apply(change, before)):
            return Outcome(None)
        change.describe(verb, " ".join(lines), options, before.settings.model_dump_json())
        measured = Measured(Record.so_far(change))
        lines += bench_files.rewrite(change, measured)
        _point_out_pending(before, measured)
        touched = _touched(before, measured.record, change.number)
        plates, findings = pl.DataFrame(), []
        if touched:
            _check_for_faults(change, measured, touched)
            measured.go_on_with(Record.so_far(change))
            plates = measured.plates.filter(pl.col("plate").is_in(touched))
            plates = plates.select("plate", "sample", "state", "z_prime", "reason")
            near = set(_in_rounds_of(measured.record, touched)["plate"])
            findings = [
                one
                for one in open_findings(measured)
                if one.plate in touched or (one.holds and one.plate in near)
            ]
    drugs, samples = (
        as_understood(measured.record, kind, before)
        if kind in _edited(before, measured.record)
        else pl.DataFrame()
        for kind in ("drug", "sample")
    )
    return Outcome(change.number, lines, plates, findings, drugs, samples)


def _edited(before: Record, after: Record) -> list[str]:
    return [
        kind for kind in ("drug", "sample") if len(before[f"{kind}s"]) != len(after[f"{kind}s"])
    ]


def _touched(before: Record, after: Record, number: int) -> set[str]:
    """The plates whose reads or reports are not as they were."""
    state = ["plate", "digest", "turned", "reads", "chosen", "kept_at", "accepted_at"]
    changed = after.plates.join(before.plates, state, "anti", nulls_equal=True)["plate"]
    reports = set(before["dispensed"]["transfers"]) - set(after["dispensed"]["transfers"])
    reports |= set(after["dispensed"].filter(change=number)["transfers"])
    touched = {*changed, *_plates_in(after, reports)}
    near = _in_rounds_of(after, touched)
    if not touched or near["digest"].count():
        return touched
    # An undo may leave a round with no read or report, and so with nothing to check.
    reported = _plates_in(after, after["dispensed"]["transfers"])
    return set() if reported.isdisjoint(near["plate"]) else touched


def _in_rounds_of(record: Record, plates: Collection[str]) -> pl.DataFrame:
    return record.plates.filter(pl.col("plate").is_in(plates).any().over("round"))


def _plates_in(record: Record, reports: Iterable[str]) -> set[str]:
    tables = (read_stored(record.folder, name, ["plate"]) for name in reports)
    return {plate for table in tables for plate in table["plate"].unique()}


def _check_for_faults(change: Change, measured: Measured, plates: Collection[str]) -> None:
    """Look for stripes, drift and edge effects, with the help of the plan's own predictions."""
    wells = measured.read.filter(pl.col("plate").is_in(list(plates))).drop_nulls("round")
    if wells.is_empty():
        return
    from isobole.quality.plates import check_plates  # SciPy is slow to load.

    expected = wells.select(pl.when(~pl.col("corrected")).then("predicted")).to_series()
    found = check_plates(wells.select(WELL_COLUMNS), expected=expected, jobs=1)
    parts = pl.col("reason").str.strip_prefix(pl.col("failure").fill_null("")).str.split("; ")
    note = parts.list.filter(~pl.element().str.contains(_SAID_ELSEWHERE)).list.join("; ")
    notes = found.plates.select("plate", note=note.replace("", None))
    for row in notes.join(measured.record.plates, "plate").iter_rows(named=True):
        stripes = found.findings.filter(pl.col("kind").is_in([ROW, COLUMN]), plate=row["plate"])
        change.add("findings", **row, stripes=json.dumps(stripes.select("kind", "where").rows()))


def _point_out_pending(before: Record, measured: Measured) -> None:
    """A pick list does not follow the sheets."""
    for kind in _edited(before, measured.record):
        old, new = (record.entries(kind).by_name for record in (before, measured.record))
        names = [
            entry[kind]
            for name, entry in new.items()
            if name in old and set(changed_fields(old[name], entry, kind)) - _NOT_IN_THE_WELL
        ]
        unread = measured.record.plates.filter(
            pl.col("digest").is_null(), ~pl.col("cancelled"), pl.col("kind") != DAY_ZERO
        )
        if not names or unread.is_empty():
            continue
        waiting = measured.unfinished.join(unread, "plate", "semi")
        waiting = waiting.filter(pl.col("excluded").is_null(), pl.col("role") != EMPTY)
        held = waiting.unpivot(pl.selectors.matches(f"^{kind}.?$"), index="round")
        held = held.filter(pl.col("value").is_in(names)).sort("round", "value")
        for (number,), own in held.group_by("round", maintain_order=True):
            which = own["value"].unique(maintain_order=True).to_list()
            warn(
                "still-pending",
                f"The pick list of round {number} still has {listed(which, most=4)} as planned. To "
                "take those wells off it: ",
                Command("exclude", before.folder, **{kind: which}, round=number, reason="changed"),
            )
