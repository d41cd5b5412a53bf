"""Exclusions, decisions about plates, and undoing. Each returns what it did."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import polars as pl

from isobole.campaign.measured import Measured, covered_by
from isobole.campaign.record import CANCEL, KEEP, ROTATE, USE_READ, Record, known_name
from isobole.campaign.store import Change
from isobole.errors import InputError, listed
from isobole.remedies import Command, Option
from isobole.wells.addresses import row_numbers, standard_wells
from isobole.wells.names import fold
from isobole.wells.schema import EMPTY

_FOR_GOOD = {
    "init": "A campaign's start cannot be undone.",
    "plan": "Its files may be in use at the bench. Cancel its plates instead: ",
    "report": "A report changes no data.",
    "undo": "An undo cannot be undone. Make the change again.",
}


def exclude(
    change: Change, measured: Measured, where: dict[str, Sequence[Any]], reason: str
) -> list[str]:
    """Wells that match one value of each field of `where`; or any well, row or column of it."""
    if not reason.strip():
        raise InputError("Give a ", Option("reason"), ", for the record.")
    wells = measured.everything.filter(pl.col("role").ne_missing(EMPTY))
    given = {name: _spelled(name, values, measured) for name, values in where.items() if values}
    if not given:
        raise InputError("Say what to exclude: a plate, drug, lot, sample, round or date.")
    places = [{n: value} for n in ("well", "row", "column") for value in given.pop(n, ())]
    if places and not given:
        raise InputError("Say which ", Option("plate"), " or round those wells are in.")
    rules = [
        dict.fromkeys(where) | dict(zip(given, values, strict=True)) | place
        for values in product(*given.values())
        for place in places or [{}]
    ]
    covered = wells.filter(
        pl.any_horizontal(covered_by(r | {"change": change.number}) for r in rules)
    )
    if covered.is_empty():
        raise InputError("No well that is in use matches all of that. Nothing was excluded.")
    if not (count := covered["excluded"].null_count()):
        return []
    for rule in rules:
        change.add("exclusions", **rule, reason=reason)
    plates = covered["plate"].drop_nulls().unique(maintain_order=True)
    on = f" on {listed(plates, most=3)}" if len(plates) else ""
    return [f"Excluded {count:,} wells{on}: {reason.rstrip('.')}."]


def _spelled(field: str, values: Sequence[Any], measured: Measured) -> list[Any]:
    wells = measured.everything
    if field == "well":
        return standard_wells(pl.Series(values)).to_list()
    if field == "row":
        numbers = row_numbers(map(str, values))
        if wrong := [value for value in values if str(value) not in numbers]:
            raise InputError(f"{listed(wrong)}: not a row. Name rows by their letters.")
        return list(numbers.values())
    if field in ("column", "round"):
        return list(values)
    if field == "drug":
        values = [measured.record.drug_names.get(fold(name), name) for name in values]
    columns = [f"{field}1", f"{field}2"] if field in ("drug", "lot") else [field]
    known = [name for column in columns for name in wells[column].drop_nulls().unique()]
    return [known_name(f"planned or measured {field}", str(value), known) for value in values]


def cancel(change: Change, record: Record, plates: Sequence[str], number: int | None) -> list[str]:
    """Of a round, the plates that have not been read."""
    named = record.plates.filter(pl.col("plate").is_in([record.plate(name) for name in plates]))
    if read := named.drop_nulls("digest")["plate"].to_list():
        instead = Command("exclude", record.folder, plate=read, reason="WHY")
        raise InputError(f"{listed(read)} was read already. Use ", instead, ".")
    if number is not None:
        if number not in record["rounds"]["round"]:
            raise InputError(f"There is no round {number}. The last is {len(record['rounds'])}.")
        named = pl.concat([named, record.plates.filter(pl.col("digest").is_null(), round=number)])
    elif not plates:
        raise InputError("Name the plates to cancel, or a ", Option("round"), ".")
    chosen = named.filter(~pl.col("cancelled"))["plate"].unique(maintain_order=True)
    for plate in chosen:
        change.add("decisions", plate=plate, decision=CANCEL)
    return [f"Cancelled {listed(chosen)}."] if len(chosen) else []


def amend(
    change: Change, record: Record, plate: str, *, rotate: bool, keep: bool, use_read: int | None
) -> list[str]:
    if not (rotate or keep or use_read is not None):
        raise InputError("Say what to do with the plate, such as ", Option("rotate", True), ".")
    about, lines = record.plates.filter(plate=plate).row(0, named=True), []
    reads = record["reads"].filter(plate=plate)["digest"]
    if reads.is_empty():
        raise InputError(f"{plate} has not been read. Add its file first.")
    if use_read is not None and use_read != about["read"]:
        if not 1 <= use_read <= len(reads):
            raise InputError(f"{plate} has {len(reads)} reads, counted from 1 as they were added.")
        change.add("decisions", plate=plate, decision=USE_READ, value=reads[use_read - 1])
        lines.append(f"Read {use_read} of {plate} is now the one in use.")
    in_use = about["digest"] if use_read is None else reads[use_read - 1]
    turned = record["decisions"].filter(plate=plate, decision=ROTATE)["value"]
    if rotate and in_use not in turned:
        change.add("decisions", plate=plate, decision=ROTATE, value=in_use)
        lines.append(f"Turned the read of {plate} by 180 degrees.")
    if keep and not about["kept"]:
        change.add("decisions", plate=plate, decision=KEEP)
        lines.append(f"{plate} is used, whatever its quality.")
    return lines


def undo(change: Change, record: Record, number: int) -> list[str]:
    found = record.history.filter(change=number)
    if found.is_empty():
        raise InputError(f"There is no change {number}. The last is {len(record.history)}.")
    earlier = found.row(0, named=True)
    if why := _FOR_GOOD.get(earlier["verb"]):
        planned = record["rounds"].filter(change=number)["round"]
        instead = (Command("cancel", record.folder, round=n) for n in planned)
        raise InputError(f"Change {number} is `{earlier['verb']}`. {why}", *instead)
    if earlier["undone"]:
        return []
    change.add("undone", target=number)
    return [f"Undid change {number}: {earlier['summary']}"]
