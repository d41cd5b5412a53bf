"""Taking in reader files and transfer reports. Each returns what it did."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from isobole.bench import echo_reports
from isobole.bench.dispensers import reader_of
from isobole.bench.protocol import Reports
from isobole.campaign.measured import PENDING, Measured
from isobole.campaign.read_times import hours_of, kinds_of_read
from isobole.campaign.record import Record
from isobole.campaign.store import Change, digest
from isobole.errors import Answer, InputError, Question, counted, listed, located
from isobole.io.options import ReadOptions
from isobole.io.parts import PlateRead
from isobole.io.plates.reads_table import plate_names, reads_called
from isobole.io.recognition import parts_of_file
from isobole.notices import note, warn
from isobole.remedies import Command, Option
from isobole.wells.addresses import rows_and_columns
from isobole.wells.names import fold
from isobole.wells.schema import EMPTY

_MOST_ANSWERS = 24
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
        self._owners = dict(record.reads.select("digest", "plate").iter_rows())
        self._filed = dict(record["reads"].select("digest", "plate").iter_rows())
        self._reports = record["dispensed"].select("transfers", "input", "run").rows()
        self._measured = Measured(record)
        self._used: set[str] = set()
        self._strangers: list[str] = []
        self._unmatched: list[str] = []
        self._reads: list[dict[str, Any]] = []
        self._signals: list[pl.DataFrame] = []

    def take(self, paths: Sequence[Path], *, day: date, skip_unknown: bool) -> list[str]:
        lines = []
        for path in paths:
            if reader := reader_of(path):
                lines += self._take_report(path, reader)
            else:
                self._take_reads(path)
        if self._strangers and not skip_unknown:
            raise Question(
                f"No planned plate matches {listed(self._strangers)}. Nothing was added. Say which "
                "plate it is with ",
                _NAMING,
                ", or leave it out with ",
                Option("skip_unknown", True),
                ".",
                kind="unknown-plate",
                answers=self._answers(),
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
            lines.append(
                f"Added reads of {counted(len(plates), 'plate')}: {listed(plates, most=5)}."
            )
            lines += self._which_are_used(plates)
        return lines

    def _answers(self) -> list[Answer]:
        """The first read that matches nothing may be of any plate that still has none."""
        unread = self._measured.plates.filter(state=PENDING).select("plate", "sample")
        taken = {read["plate"] for read in self._reads}
        answers = [
            Answer(f"take {name} for {plate} ({sample})", {"plate": self._assigned | {name: plate}})
            for name in self._unmatched[:1]
            for plate, sample in unread.rows()
            if plate not in taken
        ]
        return [*answers[:_MOST_ANSWERS], Answer("leave them out", {"skip_unknown": True})]

    def _which_are_used(self, plates: list[str]) -> list[str]:
        record = Record.so_far(self._change)
        again = record.plates.filter(pl.col("plate").is_in(plates), pl.col("reads") > 1)
        if len(untimed := again.filter(pl.col("on_time").is_null(), in_file=1)):
            note(
                "read-again",
                f"Read more than once: {listed(untimed['plate'])}. The first of the most complete "
                "reads is used; ",
                Command("amend", record.folder, untimed["plate"][0], use_read=untimed["reads"][0]),
                " picks another.",
            )
        timed = again.filter("on_time").group_by("hours", maintain_order=True).agg("plate")
        return [
            f"The read at {h:g} h is used for {listed(own, most=5)}." for h, own in timed.rows()
        ]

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
        exposure = self._record.settings.plate.exposure_hours
        alone = len({own[0] for own in names}) == 1
        if ANY_FILE in self._assigned and not alone:
            raise InputError(f"{path} holds several plates. Give ", _NAMING, " for each.")
        for read, own, hours in zip(reads, names, hours_of(reads, exposure), strict=True):
            facts = json.dumps([read.wells, read.signals.to_list()])
            name = digest(facts.encode())
            plate = self._plate(read.barcode, [*own[:2], *([path.name, str(path)] * alone)])
            if (owner := self._owners.get(name)) and plate in (None, owner, self._filed.get(name)):
                note("repeat", f"{path} repeats a read of {owner}, and changes nothing.")
            elif owner:
                raise InputError(
                    f"{path}: The values for {plate} are those of {owner}, so one is a copy. "
                    f"Export it again or, if {owner} got the wrong file, undo that change."
                )
            elif plate is None:
                what = f"barcode {read.barcode}" if read.barcode else f"{own[0]!r}, no barcode"
                self._strangers.append(f"{path} ({what})")
                self._unmatched.append(own[0])
            else:
                source = source or self._change.keep_original(path, "read")
                with located(path):
                    self._keep(read, plate, name, source, hours)

    def _reads_in(self, path: Path) -> list[PlateRead]:
        parts = parts_of_file(path, self._options)
        reads = [part for part in parts if isinstance(part, PlateRead)]
        if not reads:
            raise InputError(
                f"{path}: This is no plate reader's export or dispenser's report. Add an earlier "
                "screen with ",
                Option("screen"),
                ", and a drug sheet with ",
                Option("drugs"),
                ".",
            )
        labels = {read.read for read in reads}
        if self._options.read:
            with located(path):
                wanted = reads_called(self._options.read, labels)
            reads = [read for read in reads if read.read in wanted]
        plates = [names[0] for names in plate_names(reads)]
        kinds = kinds_of_read(reads, self._record.settings.plate.exposure_hours)
        if len(set(zip(plates, kinds, strict=True))) > len(set(plates)):
            raise InputError(
                f"{path} has the reads {listed(sorted(labels))}. Pick one with ",
                Option("read"),
                ".",
            )
        return reads

    def _keep(
        self, read: PlateRead, plate: str, name: str, source: str, hours: float | None
    ) -> None:
        self._about(plate)
        signals = rows_and_columns(pl.Series(read.wells)).with_columns(
            plate=pl.lit(plate), digest=pl.lit(name), signal=read.signals
        )
        planned = self._record.planned_wells(plate)
        used = planned.filter(pl.col("role") != EMPTY)
        place = ["row", "column"]
        if len(signals.join(planned, place, "anti")) or 2 * len(signals) < len(used):
            raise InputError(
                f"It has {len(signals)} wells up to {read.wells[-1]}, and {plate} is a plate of "
                f"{len(planned)} with {len(used)} in use. Check that it is that plate's whole read."
            )
        missing = len(used.join(signals.drop_nulls("signal"), place, "anti"))
        if missing:
            warn(
                "no-signal",
                f"{plate} has no signal in {counted(missing, 'well')}, which can be planned again.",
            )
        self._owners[name] = plate
        self._signals.append(signals)
        self._reads.append(
            {
                "plate": plate,
                "input": source,
                "label": read.read,
                "digest": name,
                "missing": missing,
                "hours": hours,
            }
        )

    def _about(self, plate: str) -> dict[str, Any]:
        about = self._record.plates.filter(plate=plate).row(0, named=True)
        if about["cancelled"]:
            raise InputError(f"{plate} was cancelled. If it was run after all, undo that first.")
        return about

    def _take_report(self, path: Path, reader: Reports) -> list[str]:
        report = reader.listed_in(path, lambda: self._planned(self._record["rounds"]["round"]))
        plates = {name: self._plate(name, [name]) for name in report["plate"].unique().sort()}
        self._strangers += [f"{path} (barcode {n})" for n, plate in plates.items() if not plate]
        report = report.with_columns(pl.col("plate").replace(plates)).drop_nulls("plate")
        if report.is_empty():
            note("no-transfers", f"{path} lists no transfer to a planned plate.")
            return []
        with located(path):
            rounds = {self._about(plate)["round"] for plate in report["plate"].unique()}
            excluded = report.clear()
            if len(self._record["exclusions"]):
                excluded = self._measured.everything.drop_nulls("excluded")
            matched = reader.matched(report, self._planned(rounds), excluded)
        name, run = self._change.store(matched), reader.run_of(path)
        if any(name == known and run == self._run(*rest) for known, *rest in self._reports):
            unsure = " It has no Run ID or time that would show it to be of a second run."
            note(
                "repeat",
                f"{path} repeats a transfer report, and changes nothing.{unsure * (not run)}",
            )
            return []
        original = self._change.keep_original(path, "transfers")
        self._reports.append((name, original, run))
        self._change.add("dispensed", input=original, transfers=name, run=run)
        short = matched.filter(pl.col("given") < pl.col("listed"))
        return [
            f"Added the transfer report {path.name}: {len(short):,} of {len(matched):,} transfers "
            f"fell short{', and their wells have the doses really given' * bool(len(short))}."
        ]

    def _planned(self, rounds: Iterable[int]) -> pl.DataFrame:
        names = self._record["rounds"].filter(pl.col("round").is_in(list(rounds)))["transfers"]
        return pl.concat(map(self._record.stored, names))

    def _run(self, original: str, run: str | None) -> str:
        """Format 1 did not record the run, but kept the file."""
        if run is not None:
            return run
        return next(
            map(echo_reports.run_of, (self._record.folder / "originals").glob(f"{original}*")), ""
        )
