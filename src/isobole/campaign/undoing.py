"""Taking a change back, or refusing because a later one depends on it."""

from collections.abc import Iterator
from itertools import product

import polars as pl

from isobole.campaign.bench_files import off_the_list
from isobole.campaign.entries import REFILLED, Entry
from isobole.campaign.library import changed_fields, check_source_wells, differences
from isobole.campaign.measured import Measured
from isobole.campaign.record import ACCEPT, CANCEL, MOVE, USE_READ, Record
from isobole.campaign.store import Change
from isobole.campaign.wells import covered_by
from isobole.errors import InputError, listed, located
from isobole.remedies import Command, Part
from isobole.wells.names import fold
from isobole.wells.schema import EMPTY, PLACE

FOR_GOOD = {
    "init": "A campaign's start cannot be undone.",
    "plan": "Its files may be in use at the bench. Cancel its plates instead: ",
    "report": "A report changes no data.",
    "undo": "An undo cannot be undone. Make the change again.",
}
_KINDS = ("drug", "sample")
_IN_THE_WELL = ("stock", "unit", "solvent", "lot", "source_plate", "source_wells")


def undo(change: Change, record: Record, number: int) -> list[str]:
    if not 1 <= number <= len(record.history):
        raise InputError(f"There is no change {number}. The last is {len(record.history)}.")
    earlier = record.history.row(number - 1, named=True)
    if why := FOR_GOOD.get(earlier["verb"]):
        planned = record["rounds"].filter(change=number)["round"]
        instead = (Command("cancel", record.folder, round=n) for n in planned)
        raise InputError(f"Change {number} is `{earlier['verb']}`. {why}", *instead)
    if earlier["undone"]:
        return []
    change.add("undone", target=number)
    without = Record.so_far(change)
    before, after = Measured(record), Measured(without)
    _refuse_if_planned_with(before, after, number)
    _refuse_if_needed(before, after, number)
    _refuse_if_perhaps_not_dosed(before, after, number)
    with located(f"Without change {number}"):
        check_source_wells(without)
    now = [line for kind in _KINDS for line in differences(record, without, kind)]
    return [f"Undid change {number}: {earlier['summary']}", *(f"Now: {line}" for line in now)]


def _refusal(number: int, *why: Part) -> InputError:
    return InputError(f"Change {number} was not undone. ", *why, kind="depended-on")


def _refuse_if_needed(before: Measured, after: Measured, number: int) -> None:
    record = before.record
    needing = {
        *(n for kind in _KINDS for n in _later_edits(record, after.record, kind, number)),
        *_later_decisions(record, number),
        *(_idle_exclusions(after) - _idle_exclusions(before)),
    }
    if needing:
        later = record.history.filter(pl.col("change").is_in(needing)).reverse()
        told = (f"change {n} ({text.rstrip('.')})" for n, text in later["change", "summary"].rows())
        raise _refusal(
            number,
            f"What came later depends on it, or repeats it: {listed(told, most=5)}. Make a new "
            "change instead, or undo those first, starting with ",
            Command("undo", record.folder, max(needing)),
            ".",
        )


def _later_edits(before: Record, after: Record, kind: str, number: int) -> Iterator[int]:
    """Those left with nothing to edit, and those that would bring back what is being undone."""
    if all(edit.change != number or REFILLED in edit.given for edit in before.edits(kind)):
        return
    without, orphans = after.entries(kind), before.entries(kind).orphans
    yield from (edit.change for edit in without.orphans if edit not in orphans)
    old, new = (before.entries(kind, until=n).by_name for n in (number, number + 1))
    for edit in after.edits(kind):
        name = fold(edit.name)
        if edit.change < number or name not in new or name not in without.by_name:
            continue
        if name not in old or any(
            without.by_name[name][field] == new[name][field] and field in edit.given
            for field in changed_fields(old[name], new[name], kind)
        ):
            yield edit.change


def _later_decisions(record: Record, number: int) -> list[int]:
    """Those about a read that this change added, chose or moved."""
    decisions = record["decisions"].filter(~pl.col("decision").is_in([CANCEL, ACCEPT]))
    own = decisions.filter(pl.col("decision").is_in([USE_READ, MOVE]), change=number)
    plates = [*own["plate"], *own["target"].drop_nulls()]
    reads = record["reads"].filter(change=number)
    on_the_plate = pl.col("value").is_null() & pl.col("plate").is_in(reads["plate"].to_list())
    needing = pl.col("value").is_in(reads["digest"].to_list()) | pl.col("plate").is_in(plates)
    return decisions.filter(needing | on_the_plate, pl.col("change") > number)["change"].to_list()


def _idle_exclusions(measured: Measured) -> set[int]:
    rules = measured.record["exclusions"].partition_by("change")
    covering = (pl.any_horizontal(map(covered_by, own.iter_rows(named=True))) for own in rules)
    idle = (not measured.everything.select(covers.any()).item() for covers in covering)
    return {own["change"][0] for own, is_idle in zip(rules, idle, strict=True) if is_idle}


def _refuse_if_planned_with(before: Measured, after: Measured, number: int) -> None:
    known = set(_planned_with_undone(before))
    if new := [found for found in _planned_with_undone(after) if found not in known]:
        round_, kind, name, _ = new[0]
        record = before.record
        planned = record["rounds"].filter(round=round_)["change"].item()
        names = dict.fromkeys(name for *_, name, _ in new)
        if planned < number:
            raise _refusal(
                number,
                f"It keeps out wells of round {round_} that were planned with an entry for "
                f"{listed(names)} that has since been undone. Plan them again instead.",
            )
        instead = Command("cancel", record.folder, round=round_)
        if record.plates.filter(round=round_)["digest"].count():
            which = {kind: name, "round": round_}
            instead = Command("exclude", record.folder, **which, reason="a wrong entry")
        raise _refusal(
            number,
            f"Round {round_} (change {planned}) was planned with what it says of {listed(names)}. "
            "To change only later rounds, add a corrected sheet. If those wells are wrong, give "
            "them up first: ",
            instead,
        )


def _planned_with_undone(measured: Measured) -> Iterator[tuple[int, str, str, str]]:
    """`round, kind, name, plate` of wells in use that were made from an entry since undone."""
    record = measured.record
    undone = {kind: _undone_entries(record, kind) for kind in _KINDS}
    for (number, change), kind in product(record["rounds"]["round", "change"].rows(), _KINDS):
        if not any(made < change < taken_back for made, taken_back in undone[kind]):
            continue
        then = record.entries(kind, until=change, as_it_was=True).by_name
        now = record.entries(kind, until=change).by_name
        wells = measured.everything.filter(
            pl.col("excluded").is_null(), pl.col("role") != EMPTY, round=number
        ).join(record.plates.filter(~pl.col("cancelled")), "plate", "semi")
        used = wells.unpivot(pl.selectors.matches(f"^{kind}.?$"), index="plate").drop("variable")
        for plate, name in used.drop_nulls().unique().sort("value", "plate").iter_rows():
            if fold(name) in then and not _same_wells(then[fold(name)], now.get(fold(name))):
                yield number, kind, name, plate


def _undone_entries(record: Record, kind: str) -> set[tuple[int, int]]:
    """Each undone change of a drug or a sample, with the change that undid it."""
    undone_at = dict(record.always("undone")["target", "change"].rows())
    edits = (edit for edit in record.every_edit(kind) if REFILLED not in edit.given)
    return {(edit.change, undone_at[edit.change]) for edit in edits if edit.change in undone_at}


def _same_wells(then: Entry, now: Entry | None) -> bool:
    return (
        now is not None
        and all(then.get(field) == now.get(field) for field in _IN_THE_WELL)
        and set(then.get("doses", ())) <= set(now.get("doses", ()))
    )


def _refuse_if_perhaps_not_dosed(before: Measured, after: Measured, number: int) -> None:
    record = before.record
    rewritten = record.always("paperwork").filter(pl.col("change") >= number)
    if rewritten.is_empty():
        return
    was_off, is_off = (off_the_list(one, finished_rounds=True) for one in (before, after))
    back = was_off.join(is_off, PLACE, "anti").join(rewritten, "round", "semi")
    back = back.join(after.everything.drop_nulls("excluded"), PLACE, "anti")
    read = record.plates.drop_nulls("digest").join(back, "plate", "semi")["plate"]
    if unknown := [plate for plate in read if plate not in after.dispensed.logged]:
        raise _refusal(
            number,
            f"It took wells off the pick list before {listed(unknown)} was read, so they may have "
            "no drugs. Add the dispenser's full report first, which tells.",
        )
