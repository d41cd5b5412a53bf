"""A campaign's own account of its plates: what was found and done, and what was set aside."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from isobole.campaign.entries import TYPED_UNIT
from isobole.campaign.record import ACCEPT, CANCEL, KEEP, MOVE, ROTATE, USE_READ, Record
from isobole.errors import counted, listed
from isobole.io.accounts import Account
from isobole.io.reading import Reading
from isobole.quality.faults import ROW
from isobole.screen.log import AMENDMENT, EXCLUSION, FINDING, Entry, sentence
from isobole.wells.addresses import ROW_NAMES
from isobole.wells.names import fold
from isobole.wells.schema import EMPTY

if TYPE_CHECKING:
    from isobole.campaign.measured import Measured

_FILLED = pl.col("role").ne_missing(EMPTY)
_MOST_PLATES_NAMED = 6
_DECISIONS = {
    ROTATE: ("It was read turned by 180 degrees.", "Its read is turned back."),
    MOVE: ("The read that was filed under it is that of {target}.", "The read is moved there."),
    KEEP: ("It was kept by choice.", "It is used, whatever its quality."),
    ACCEPT: ("Its dispensing was accepted.", "It has the doses reported, or else those planned."),
    USE_READ: ("One of its reads was chosen.", "That read is used."),
    CANCEL: ("It was cancelled.", "It is not run."),
}


def history_of(measured: "Measured") -> list[Entry]:
    """First what waits for a decision, and then the rest in the order in which it happened."""
    held = [
        Entry(FINDING, one.plate, sentence(one.detail), _waiting(one.holds), holds=one.holds)
        for one in measured.doubts
    ]
    decisions = measured.record["decisions"].unique(["plate", "decision", "value"], keep="last")
    amendments = (
        Entry(AMENDMENT, row["plate"], what.format_map(row), outcome, row["change"])
        for row in decisions.sort("change", "plate").iter_rows(named=True)
        for what, outcome in [_DECISIONS[row["decision"]]]
    )
    past = [*_transfers(measured), *_reads(measured), *_exclusions(measured), *amendments]
    return [*held, *sorted(past, key=lambda entry: entry.change or 0)]


def _waiting(holds: bool) -> str:
    return "The plate is left out until this is settled." if holds else "That read is not used."


def _transfers(measured: "Measured") -> Iterator[Entry]:
    short = measured.dispensed.deviations.filter(pl.col("share") < 1 - 1e-6, ~pl.col("missing"))
    plates = short.group_by("plate", maintain_order=True).agg(pl.len(), "well", pl.max("change"))
    for plate, count, wells, change in plates.iter_rows():
        what = (
            f"{counted(count, 'transfer')} fell short, in {listed(dict.fromkeys(wells), most=6)}."
        )
        yield Entry(FINDING, plate, what, "Those wells have the doses that they got.", change)


def _reads(measured: "Measured") -> Iterator[Entry]:
    """A stripe that is still in use is among the findings of the screen's own checks."""
    for row in measured.plates.drop_nulls("digest").iter_rows(named=True):
        plate, change = row["plate"], row["arrived"]
        if row["reads"] > row["in_file"]:
            what = f"It was read {row['reads']} times."
            yield Entry(FINDING, plate, what, f"Read {row['read']} is the one in use.", change)
        for kind, where in json.loads(row["stripes"] or "[]"):
            line = ROW_NAMES.index(where) + 1 if kind == ROW else int(where)
            if measured.read.filter(plate=plate, **{kind: line}).filter(_FILLED).is_empty():
                what = f"It has a stripe in {kind} {where}."
                yield Entry(FINDING, plate, what, "Those wells are excluded.", change)


def _exclusions(measured: "Measured") -> Iterator[Entry]:
    gone = measured.everything.filter(_FILLED).drop_nulls("excluded")
    for (change,), rules in measured.record["exclusions"].group_by("change", maintain_order=True):
        counts = gone.filter(excluded=change).group_by("plate", maintain_order=True).len().rows()
        if len(counts) > _MOST_PLATES_NAMED or not counts:
            counts = [(None, sum(count for _, count in counts))]
        for plate, count in counts:
            wells = "1 well is" if count == 1 else f"{count:,} wells are"
            outcome = f"{wells} excluded: {_covered(rules, plate)}."
            yield Entry(EXCLUSION, plate, sentence(rules["reason"][0]), outcome, change)


def _covered(rules: pl.DataFrame, plate: str | None) -> str:
    fields = rules.drop("change", "reason", *["plate"] * (plate is not None))
    values: dict[str, Any] = {
        field.name: field.drop_nulls().unique(maintain_order=True) for field in fields
    }
    values["row"] = [ROW_NAMES[number - 1] for number in values["row"]]
    named = [f"{name} {listed(own, most=6)}" for name, own in values.items() if len(own)]
    return ", ".join(named) or "the whole plate"


def reading_of(record: Record) -> Reading:
    """Each drug's unit as its sheet gave it, and what the wells rest on."""
    typed = {
        record.drug_names[fold(edit.name)]: edit.given[TYPED_UNIT][0]
        for edit in record.edits("drug")
        if TYPED_UNIT in edit.given and fold(edit.name) in record.drug_names
    }
    units = dict(record.drugs.select("drug", "unit").rows()) | typed
    counts = {"plate read": len(record.reads), "earlier screen": len(record["imports"])}
    sources = listed(counted(n, what) for what, n in counts.items() if n)
    account = Account(record.folder.resolve().name, layout=f"a campaign of {sources or 'no reads'}")
    if not len(record.reads):
        return Reading({None: account}, units=units)
    scales = {"raw": "each plate is scaled by its own controls"}
    return Reading({None: account}, scales=scales, units=units)
