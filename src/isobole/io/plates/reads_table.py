"""Naming the plates of all files' reads, and listing them as `plate, well, read, signal`."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from isobole.errors import InputError, listed, unknown
from isobole.io.cells.sheets import filled
from isobole.io.parts import PlateRead
from isobole.io.plates.vendors import MOST_REPEATS, not_an_endpoint
from isobole.io.time_courses import TIME, hours_of
from isobole.notices import warn
from isobole.wells.names import fold


def plate_names(reads: Sequence[PlateRead]) -> list[list[str]]:
    """For each read, the names that its plate may go by. The first is the one to show."""
    in_file, in_sheet = defaultdict(set), defaultdict(set)
    folders: dict[str, set[object]] = defaultdict(set)
    for read in reads:
        plate = read.barcode or read.label or read.origin.sheet
        in_file[read.origin.path].add(plate)
        in_sheet[read.origin].add(plate)
        folders[read.origin.stem].add(read.origin.path)

    def names(read: PlateRead) -> list[str]:
        path, sheet, stem = read.origin.path, read.origin.sheet, read.origin.stem
        file = stem if len(folders[stem]) == 1 else str(path)
        alone, own_sheet = len(in_file[path]) == 1, len(in_sheet[read.origin]) == 1
        shown = file if alone else f"{file} {read.label or sheet}".strip()
        labels = sheet if own_sheet else "", read.label, read.label.removeprefix("Plate ")
        return filled([read.barcode, shown, read.read, *labels]) or ["1"]

    return [names(read) for read in reads]


def reads_table(
    reads: Sequence[PlateRead], plates: Sequence[str], only: str | None
) -> pl.DataFrame:
    """One table. An exact copy is dropped; a plate read again gets a read of another name.

    Where a plate was read at several stated times, `time` has the hours.
    """
    kept: dict[tuple[str, str, float | None], list[PlateRead]] = defaultdict(list)
    copies, labels = [], []
    for read, plate in zip(reads, plates, strict=True):
        earlier = kept[plate, read.read, hours_of(read)]
        if copy := next((one for one in earlier if _same(one, read)), None):
            copies += [read.origin.path] if copy.origin.path != read.origin.path else []
            continue
        earlier.append(read)
        if sum(one.origin.path == read.origin.path for one in earlier) > MOST_REPEATS:
            raise not_an_endpoint(f"{read.origin}: Plate {plate}, read again and again,")
        name = read.read if len(earlier) == 1 else f"{read.read} (read {len(earlier)})"
        labels.append((plate, name, read))
    if copies:
        warn("copy", f"Left out copies of reads already given: {listed(dict.fromkeys(copies))}.")
    if only is not None:
        wanted = reads_called(only, {name for _, name, _ in labels})
        if lost := {p for p, _, _ in labels} - {p for p, name, _ in labels if name in wanted}:
            warn("unread-plates", f"Left out plates with no read {only}: {listed(sorted(lost))}.")
        labels = [label for label in labels if label[1] in wanted]
    index = pl.int_range(len(labels), eager=True)
    owner = index.repeat_by(pl.Series([len(read.wells) for _, _, read in labels])).explode()
    table = pl.DataFrame(
        {
            "plate": pl.Series([plate for plate, _, _ in labels]).gather(owner),
            "well": [well for _, _, read in labels for well in read.wells],
            "read": pl.Series([name for _, name, _ in labels]).gather(owner),
            "signal": pl.concat([read.signals for _, _, read in labels], rechunk=True),
        }
    )
    hours = pl.Series(TIME, [hours_of(read) for _, _, read in labels], pl.Float64)
    scans = {(plate, name, hour) for (plate, name, _), hour in zip(labels, hours, strict=True)}
    is_course = len(scans) > len({scan[:2] for scan in scans})
    if is_course and hours.has_nulls():
        untimed = (plate for (plate, _, _), hour in zip(labels, hours, strict=True) if hour is None)
        raise InputError(
            f"Some reads state their time, and {listed(untimed)} do not. Give them apart."
        )
    return table.with_columns(hours.gather(owner)) if is_course else table


def reads_called(wanted: str, names: set[str]) -> set[str]:
    """The names that equal it or, if none does, those that hold it."""
    exact = {name for name in names if fold(name) == fold(wanted)}
    found = exact or {name for name in names if fold(wanted) in fold(name)}
    if not found:
        raise unknown("read", wanted, names)
    return found


def _same(one: PlateRead, other: PlateRead) -> bool:
    return one.wells == other.wells and one.signals.equals(other.signals)
