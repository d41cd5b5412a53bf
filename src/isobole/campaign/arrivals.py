"""Taking in reader files and transfer reports. Each returns what it did."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from isobole.campaign.measured import WELL_COLUMNS, Measured
from isobole.campaign.record import Record
from isobole.campaign.store import Change, digest
from isobole.errors import InputError, listed, located, unknown
from isobole.io.cells.opening import HDF5, open_sheets, reading, signature
from isobole.io.options import ReadOptions
from isobole.io.parts import PlateRead
from isobole.io.plates.reads_table import plate_names
from isobole.io.recognition import parts_of_file
from isobole.io.tables.headers import key
from isobole.io.tools.dispensers import read_transfers
from isobole.notices import note, warn
from isobole.quality.faults import COLUMN, ROW
from isobole.remedies import Command, Option
from isobole.wells.addresses import rows_and_columns
from isobole.wells.names import fold
from isobole.wells.schema import EMPTY

_NAMING = Option("plate", {"NAME": "BARCODE"})
ANY_FILE = ""
"""Among the assignments of plates, the key for the one plate of the one file given."""


class Arrivals:
    """The files of one `add`. `assigned` gives the barcode for a file's name or a wrong barcode."""

    def __init__(
        self, change: Change, record: Record, assigned: Mapping[str, str], options: ReadOptions
    ) -> None:
        self._change, self._record, self._options = change, record, options
        self._assigned = {fold(name): record.plate(plate) for name, plate in assigned.items()}
        self._barcodes = {fold(plate): plate for plate in record.plates["plate"]}
        self._owners = dict(record["reads"].select("digest", "plate").iter_rows())
        self._reports = set(record["dispensed"]["transfers"])
        self._counts = Counter(record["reads"]["plate"])
        self._rounds: dict[int, dict[tuple[Any, ...], pl.DataFrame]] = {}
        self._used: set[str] = set()
        self._strangers: list[str] = []
        self._reads: list[dict[str, Any]] = []
        self._signals: list[pl.DataFrame] = []
        self.plates: list[str] = []
        """Those whose quality must be checked again."""

    def take(self, paths: Sequence[Path], *, day: date, skip_unknown: bool) -> list[str]:
        lines = []
        for path in paths:
            if _is_transfer_report(path):
                lines += self._take_report(path)
            else:
                self._take_reads(path)
        if self._strangers and not skip_unknown:
            raise InputError(
                f"No planned plate matches {listed(self._strangers)}. Nothing was added. Say which "
                "plate it is with ",
                _NAMING,
                ", or leave it out with ",
                Option("skip_unknown", True),
                ".",
            )
        if unused := sorted(self._assigned.keys() - self._used - {ANY_FILE}):
            raise InputError(
                Option("plate"), f" names {listed(unused)}, which no file here is or has."
            )
        if self._strangers:
            warn("unknown-plate", f"Left out {listed(self._strangers)}: no planned plate matches.")
        if self._reads:
            signals = self._change.store(pl.concat(self._signals))
            for read in self._reads:
                self._change.add("reads", **read, signals=signals, date=day.isoformat())
            plates = list(dict.fromkeys(read["plate"] for read in self._reads))
            lines.append(f"Added reads of {len(plates)} plates: {listed(plates, most=5)}.")
            if again := [plate for plate in plates if self._counts[plate] > 1]:
                note(
                    "read-again",
                    f"Read more than once: {listed(again)}. The first of the most complete reads "
                    "is used; ",
                    Command("amend", self._record.folder, again[0], use_read=2),
                    " picks another.",
                )
        return lines

    def _plate(self, barcode: str, names: Sequence[str]) -> str | None:
        """A file with no barcode in it may be named for one."""
        for name in map(fold, [*names, ANY_FILE]):
            if name in self._assigned:
                self._used.add(name)
                return self._assigned[name]
        own = [barcode] if barcode else names
        return next((self._barcodes[n] for n in map(fold, own) if n in self._barcodes), None)

    def _take_reads(self, path: Path) -> None:
        reads, source = self._reads_in(path), None
        names = plate_names(reads)
        alone = len({own[0] for own in names}) == 1
        if ANY_FILE in self._assigned and not alone:
            raise InputError(f"{path} holds several plates. Give ", _NAMING, " for each.")
        for read, own in zip(reads, names, strict=True):
            facts = json.dumps([read.wells, read.signals.to_list()])
            name = digest(facts.encode())
            plate = self._plate(read.barcode, [*own[:2], *([path.name, str(path)] * alone)])
            if (owner := self._owners.get(name)) and plate in (None, owner):
                note("repeat", f"{path} repeats a read of {owner}, and changes nothing.")
            elif owner:
                raise InputError(
                    f"{path}: The values for {plate} are those of {owner}, so one is a copy. "
                    f"Export it again or, if {owner} got the wrong file, undo that change."
                )
            elif plate is None:
                what = f"barcode {read.barcode}" if read.barcode else f"{own[0]!r}, no barcode"
                self._strangers.append(f"{path} ({what})")
            else:
                source = source or self._change.keep_original(path, "read")
                with located(path):
                    self._keep(read, plate, name, source)

    def _reads_in(self, path: Path) -> list[PlateRead]:
        parts = parts_of_file(path, self._options)
        reads = [part for part in parts if isinstance(part, PlateRead)]
        if not reads:
            raise InputError(
                f"{path}: This is no plate reader's export or Echo transfer report. Add an earlier "
                "screen with ",
                Option("screen"),
                ", and a drug sheet with ",
                Option("drugs"),
                ".",
            )
        labels = {read.read for read in reads}
        if wanted := self._options.read:
            exact = [read for read in reads if fold(read.read) == fold(wanted)]
            reads = exact or [read for read in reads if fold(wanted) in fold(read.read)]
            if not reads:
                raise InputError(f"{path}: {unknown('read', wanted, labels)}")
        plates = [names[0] for names in plate_names(reads)]
        if len({(p, read.read) for p, read in zip(plates, reads, strict=True)}) > len(set(plates)):
            raise InputError(
                f"{path} has the reads {listed(sorted(labels))}. Pick one with ",
                Option("read"),
                ".",
            )
        return reads

    def _keep(self, read: PlateRead, plate: str, name: str, source: str) -> None:
        about = self._about(plate)
        signals = rows_and_columns(pl.Series(read.wells)).with_columns(
            plate=pl.lit(plate), digest=pl.lit(name), signal=read.signals
        )
        planned = self._planned(about["round"])[plate,]
        used = planned.filter(pl.col("role") != EMPTY)
        place = ["row", "column"]
        if len(signals.join(planned, place, "anti")) or 2 * len(signals) < len(used):
            raise InputError(
                f"It has {len(signals)} wells up to {read.wells[-1]}, and {plate} is a plate of "
                f"{len(planned)} with {len(used)} in use. Check that it is that plate's whole read."
            )
        missing = len(used.join(signals.drop_nulls("signal"), place, "anti"))
        if missing:
            warn("no-signal", f"{plate} has no signal in {missing} wells. They can be replanned.")
        self._owners[name] = plate
        self._counts[plate] += 1
        self._signals.append(signals)
        self._reads.append(
            {
                "plate": plate,
                "input": source,
                "label": read.read,
                "digest": name,
                "missing": missing,
            }
        )
        self.plates.append(plate)

    def _planned(self, number: int) -> dict[tuple[Any, ...], pl.DataFrame]:
        """A round's wells, by plate."""
        if number not in self._rounds:
            wells = self._record.stored(self._record["rounds"].filter(round=number)["wells"].item())
            self._rounds[number] = wells.partition_by("plate", as_dict=True)
        return self._rounds[number]

    def _about(self, plate: str) -> dict[str, Any]:
        about = self._record.plates.filter(plate=plate).row(0, named=True)
        if about["cancelled"]:
            raise InputError(f"{plate} was cancelled. If it was run after all, undo that first.")
        return about

    def _take_report(self, path: Path) -> list[str]:
        report = read_transfers(path).with_columns(pl.col("plate").fill_null(path.name))
        plates = {name: self._plate(name, [name]) for name in report["plate"].unique().sort()}
        self._strangers += [f"{path} (barcode {n})" for n, plate in plates.items() if not plate]
        report = report.with_columns(pl.col("plate").replace(plates)).drop_nulls("plate")
        if report.is_empty():
            note("no-transfers", f"{path} lists no transfer to a planned plate.")
            return []
        with located(path):
            rounds = {self._about(plate)["round"] for plate in report["plate"].unique()}
            names = self._record["rounds"].filter(pl.col("round").is_in(rounds))["transfers"]
            matched = _matched(report, pl.concat(map(self._record.stored, names)))
        if (name := self._change.store(matched)) in self._reports:
            note("repeat", f"{path} repeats a transfer report, and changes nothing.")
            return []
        self._reports.add(name)
        self._change.add(
            "dispensed", input=self._change.keep_original(path, "transfers"), transfers=name
        )
        short = matched.filter(pl.col("given") < pl.col("listed"))
        self.plates += matched["plate"].unique().to_list()
        return [
            f"Added the transfer report {path.name}: {len(short):,} of {len(matched):,} transfers "
            f"fell short{', and their wells have the doses really given' * bool(len(short))}."
        ]


def _is_transfer_report(path: Path) -> bool:
    with reading(path):
        sheets = [] if signature(path).startswith(HDF5) else open_sheets(path)
        return any("destinationwell" in map(key, row) for sheet in sheets for row in sheet.head)


def _matched(report: pl.DataFrame, planned: pl.DataFrame) -> pl.DataFrame:
    """Each planned transfer that the report lists, with the nL `listed` and `given`."""
    loose = ["plate", "well", "source_well"]
    exact = [*loose, "source_plate"]
    # The Echo may know a source plate by another name, which matters only where wells coincide.
    only = planned.filter(pl.len().over(loose) == 1).select(*loose, only="source_plate")
    is_planned = pl.col("source_plate").is_in(planned["source_plate"].unique().to_list())
    report = report.join(only, loose, "left", maintain_order="left").with_columns(
        source_plate=pl.when(is_planned).then("source_plate").otherwise("only")
    )
    if len(strays := report.join(planned, exact, "anti")):
        places = (f"{source} to {plate} {well}" for plate, well, source in strays[loose].rows())
        raise InputError(
            f"The pick list has no transfer from {listed(places, most=3)}. Check that this report "
            "is of that pick list, and has its source plates' barcodes."
        )
    report = report.rename({"volume": "listed"}).join(planned, exact, maintain_order="left")
    # A failure can stand under both the exceptions and the details.
    twice = pl.sum("listed").over(exact) > pl.col("volume") + 1e-6
    again = ~pl.struct(*exact, "listed", "actual_volume").is_first_distinct()
    return (
        report.filter(~(twice & again & pl.col("failed")))
        .group_by(*exact, "slot")
        .agg(pl.first("volume", "solvent"), pl.sum("listed"), given=pl.sum("actual_volume"))
        .sort(exact)
    )


def check_on_arrival(change: Change, measured: Measured, plates: Collection[str]) -> None:
    """Look for rotation and spatial faults, with the help of the plan's own predictions."""
    from isobole.quality.plates import check_plates  # SciPy is slow to load.

    wells = measured.read.filter(pl.col("plate").is_in(list(plates))).drop_nulls("round")
    if wells.is_empty():
        return
    expected = wells.select(pl.when(~pl.col("corrected")).then("predicted")).to_series()
    found = check_plates(wells.select(WELL_COLUMNS), expected=expected, jobs=1)
    # What the controls say is worked out afresh each time, since exclusions change it.
    parts = pl.col("reason").str.strip_prefix(pl.col("failure").fill_null("")).str.split("; ")
    note = parts.list.filter(~pl.element().str.contains("^(Z'|$)")).list.join("; ")
    notes = found.plates.select("plate", "rotated", note=note.replace("", None))
    for row in notes.join(measured.record.plates, "plate").iter_rows(named=True):
        stripes = found.findings.filter(pl.col("kind").is_in([ROW, COLUMN]), plate=row["plate"])
        change.add("findings", **row, stripes=json.dumps(stripes.select("kind", "where").rows()))
