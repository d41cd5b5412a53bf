"""Exclusions, and decisions about plates. Each returns what it did."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any

import polars as pl

from isobole.campaign.doubts import OF_DISPENSING
from isobole.campaign.measured import Measured
from isobole.campaign.record import ACCEPT, CANCEL, KEEP, MOVE, ROTATE, USE_READ, Record, known_name
from isobole.campaign.store import Change
from isobole.campaign.wells import covered_by
from isobole.errors import InputError, counted, listed
from isobole.options import About
from isobole.remedies import Command, Option
from isobole.wells.addresses import row_numbers, standard_wells
from isobole.wells.names import fold
from isobole.wells.schema import EMPTY


def exclude(
    change: Change, measured: Measured, where: dict[str, Sequence[Any]], reason: str
) -> list[str]:
    """Wells that match one value of each field of `where`; or any well, row or column of it."""
    if not reason.strip():
        raise InputError("Give a ", Option("reason"), ", for the record.")
    for name, values in where.items():
        if any(not str(value).strip() for value in values):
            raise InputError(Option(name), " is blank. Give it a value, or leave it out.")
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
    covered = measured.everything.filter(
        pl.col("role").ne_missing(EMPTY),
        pl.any_horizontal(covered_by(r | {"change": change.number}) for r in rules),
    )
    if covered.is_empty():
        raise InputError("No well that is in use matches all of that. Nothing was excluded.")
    if not (count := covered["excluded"].null_count()):
        return []
    for rule in rules:
        change.add("exclusions", **rule, reason=reason)
    plates = covered["plate"].drop_nulls().unique(maintain_order=True)
    on = f" on {listed(plates, most=3)}" if len(plates) else ""
    return [f"Excluded {counted(count, 'well')}{on}: {reason.rstrip('.')}."]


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
    # Those that were cancelled already stay so if only the earlier change is undone.
    for plate in named["plate"].unique(maintain_order=True):
        change.add("decisions", plate=plate, decision=CANCEL)
    return [f"Cancelled {listed(chosen)}."] if len(chosen) else []


@dataclass(frozen=True, kw_only=True)
class Amendment:
    """The read that is in use, or the one named, is the one that is turned, moved or kept."""

    rotate: Annotated[bool, About("It was read turned by 180 degrees.")] = False
    swap: Annotated[str | None, About("Its read and this plate's changed places.", "BARCODE")] = (
        None
    )
    move_to: Annotated[str | None, About("Its read is really of this plate.", "BARCODE")] = None
    keep: Annotated[bool, About("Use it although it failed QC, or is in doubt.")] = False
    use_read: Annotated[
        int | None, About("Use its Nth read, in the order they were added.", "N")
    ] = None

    def __post_init__(self) -> None:
        moves = (self.swap is not None) + (self.move_to is not None)
        if not (self.rotate or moves or self.keep or self.use_read is not None):
            raise InputError("Say what to do with the plate, such as ", Option("rotate", True), ".")
        if moves + self.keep > 1:
            raise InputError("Swap a read, move it or keep it: one at a time.")


def amend(change: Change, measured: Measured, name: str, asked: Amendment) -> list[str]:
    """Keeping a plate settles only its dispensing, if that is in doubt: QC then still applies."""
    plate = measured.record.plate(name)
    kinds = {one.kind for one in measured.doubts if one.plate == plate}
    if not (asked.keep and kinds & set(OF_DISPENSING)):
        return _amend_read(change, measured, plate, asked)
    change.add("decisions", plate=plate, decision=ACCEPT)
    doses = "as planned" if "not-dispensed" in kinds else "that its transfer reports give"
    lines = [f"{plate} is taken to have the doses {doses}."]
    if asked.rotate or asked.use_read is not None:
        lines += _amend_read(change, measured, plate, replace(asked, keep=False))
    return lines


def _amend_read(change: Change, measured: Measured, plate: str, asked: Amendment) -> list[str]:
    record, number, lines = measured.record, asked.use_read, []
    about, reads = _about_read(record, plate), record.reads.filter(plate=plate)
    if number is not None and not 1 <= number <= len(reads):
        raise InputError(
            f"{plate} has {counted(len(reads), 'read')}. The first that was added is 1."
        )
    read = reads.row((number or about["read"]) - 1, named=True)
    untimed = any(one.plate == plate and one.kind == "read-time" for one in measured.doubts)
    if number and (number != about["read"] or untimed):
        change.add("decisions", plate=plate, decision=USE_READ, value=read["digest"])
        if asked.swap is None and asked.move_to is None:
            lines.append(f"Read {number} of {plate} is now the one in use.")
    if asked.rotate and not read["turned"]:
        change.add("decisions", plate=plate, decision=ROTATE, value=read["digest"])
        lines.append(f"Turned the read of {plate} by 180 degrees.")
    if asked.keep and (not about["kept"] or read["digest"] != about["digest"]):
        change.add("decisions", plate=plate, decision=KEEP, value=read["digest"])
        lines.append(f"This read of {plate} is used, whatever its quality.")
    if asked.move_to is not None:
        other = _move(change, record, plate, read["digest"], asked.move_to)
        lines.append(f"The read that was filed under {plate} is now one of {other}.")
    if asked.swap is not None:
        other = _move(change, record, plate, read["digest"], asked.swap)
        _move(change, record, other, _about_read(record, other)["digest"], plate)
        lines.append(f"Swapped the reads of {plate} and {other}.")
    return lines


def _about_read(record: Record, plate: str) -> dict[str, Any]:
    about = record.plates.filter(plate=plate).row(0, named=True)
    if not about["digest"]:
        raise InputError(f"{plate} has not been read. Add its file first.")
    return about


def _move(change: Change, record: Record, plate: str, digest: str, name: str) -> str:
    other = record.plate(name)
    if other == plate:
        raise InputError(f"Name a plate other than {plate} itself.")
    if record.plates.filter(plate=other)["cancelled"].item():
        raise InputError(f"{other} was cancelled. If it was run after all, undo that first.")
    if len(record.planned_wells(plate)) != len(record.planned_wells(other)):
        raise InputError(f"{plate} and {other} are plates of different sizes.")
    change.add("decisions", plate=plate, decision=MOVE, value=digest, target=other)
    return other
