"""Keeping the rounds' files for the bench true to the record, as plates and wells are given up."""

import json
import zipfile
from collections.abc import Iterator

import polars as pl

from isobole.campaign.measured import Measured
from isobole.campaign.record import Record
from isobole.campaign.settings import Settings
from isobole.campaign.store import Change, digest, round_folder
from isobole.wells.schema import EMPTY, PLACE


def off_the_list(measured: Measured, *, finished_rounds: bool = False) -> pl.DataFrame:
    """`round, plate, well`: cancelled, or excluded before anything showed that they were run."""
    record = measured.record
    if record["exclusions"].is_empty():  # Then the plans of the cancelled plates tell it all.
        cancelled = record.plates.filter("cancelled")["round", "plate"]
        places = [pl.DataFrame(schema=dict.fromkeys(PLACE, pl.String))]
        places += (record.planned_wells(plate)[PLACE] for plate in cancelled["plate"])
        return cancelled.join(pl.concat(places), "plate").sort(pl.all())
    signs = [
        record["reads"].select("plate", "change"),
        record.reads.select("plate", "change"),
        *(
            record.stored(name).select(pl.col("plate").unique(), change=pl.lit(change, pl.Int64))
            for change, name in record["dispensed"].select("change", "transfers").iter_rows()
        ),
    ]
    run = pl.concat(signs).group_by("plate").agg(run=pl.min("change"))
    plates = record.plates.select("plate", "cancelled").join(run, "plate", "left")
    early = pl.col("excluded").is_not_null() & (pl.col("excluded") < pl.col("run")).fill_null(True)
    wells = measured.everything if finished_rounds else measured.unfinished
    wells = wells.join(plates, "plate").filter(pl.col("cancelled") | early)
    return wells.select("round", *PLACE).sort(pl.all())


def outdated(measured: Measured) -> Iterator[tuple[int, pl.DataFrame]]:
    """The rounds, not yet all read, whose files leave out other wells than they should."""
    record = measured.record
    if (unread := record.plates.filter(pl.col("digest").is_null())).is_empty():
        return
    off = off_the_list(measured)
    written = dict(record.always("paperwork").select("round", "left_out").iter_rows())
    for number in unread["round"].unique().sort():
        if _name_of(own := off.filter(round=number)) != written.get(number, ""):
            yield number, own


def rewrite(change: Change, measured: Measured) -> list[str]:
    """The files that are replaced are kept in an archive, since the lab may have edited them."""
    record, lines = measured.record, []
    for number, off in outdated(measured):
        from isobole.bench.paperwork import files_of_round, write_round

        about = record["rounds"].filter(round=number).row(0, named=True)
        wells, transfers = record.stored(about["wells"]), record.stored(about["transfers"])
        settings = _settings_at(record, about["change"])
        names, folder = (
            files_of_round(wells, transfers, settings),
            round_folder(record.folder, number),
        )
        staged = change.stage_round(number, replacing=True)
        left = transfers.join(off, PLACE, "anti", maintain_order="left")
        write_round(staged, number, _emptied(wells, off), left, settings)
        archive = f"before-change-{change.number}.zip"
        with zipfile.ZipFile(
            staged / archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as kept:
            for name in (name for name in names if (folder / name).is_file()):
                kept.write(folder / name, name)
        change.withdraw(number, [name for name in names if not (staged / name).exists()])
        change.add("paperwork", round=number, staged=change.staged[number], left_out=_name_of(off))
        lines.append(
            f"The pick list of round {number} now has {len(left):,} of its {len(transfers):,} "
            "transfers. Its files were rewritten, and copies that you made of them are out of date."
        )
    return lines


def _name_of(off: pl.DataFrame) -> str:
    return digest(off.write_csv().encode()) if len(off) else ""


def _settings_at(record: Record, change: int) -> Settings:
    return Settings.of(json.loads(record.history.filter(change=change)["settings"].item()))


def _emptied(wells: pl.DataFrame, off: pl.DataFrame) -> pl.DataFrame:
    marked = wells.join(off.select(*PLACE, off=True), PLACE, "left", maintain_order="left")
    stays = pl.col("off").is_null()
    return marked.with_columns(
        pl.when(stays).then(pl.col("^(drug|unit)[12]$", "purpose", "block")),
        pl.when(stays).then(pl.col("dose1", "dose2", "dmso_percent")).otherwise(0.0),
        pl.when(stays).then("role").otherwise(pl.lit(EMPTY)),
    )
