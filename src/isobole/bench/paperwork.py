"""The files of a round, for the bench."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from isobole.bench.dispensers import dispenser_of
from isobole.bench.mixing import dilution_steps, reagent_totals
from isobole.bench.protocol import Papers
from isobole.bench.setup import Setup
from isobole.bench.sheet import bench_sheet
from isobole.io.disk import allowed_name
from isobole.io.write import write_tables
from isobole.wells.schema import CONDITION, EMPTY

PLATE_MAP, BARCODES, SHEET = "plate_map.csv", "barcodes.csv", "bench.html"
DILUTIONS, REAGENTS, BY_PLATE = "dilutions.csv", "reagents.csv", "by_plate"

_MAP_COLUMNS = (
    *("plate", "well", "role", *CONDITION, "unit1", "unit2"),
    *("dmso_percent", "purpose", "block", "batch", "replicate"),
)
_LONGEST_NAME = 60


def write_round(
    folder: Path, number: int, wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup
) -> None:
    """A plate that has only empty wells is left out, and the others keep their files' names."""
    filled = wells.filter((pl.col("role") != EMPTY).any().over("plate"))
    plates = barcode_list(wells, transfers, setup).join(
        filled, "plate", "semi", maintain_order="left"
    )
    papers = _papers(filled, transfers, plates, setup)
    steps = dilution_steps(papers.liquids)
    reagents = reagent_totals(papers.liquids, steps)
    (folder / BY_PLATE).mkdir(parents=True)
    tables = {PLATE_MAP: filled.select(_MAP_COLUMNS), BARCODES: plates, DILUTIONS: steps}
    write_tables({**tables, REAGENTS: reagents, **papers.tables}, folder)
    sheet = bench_sheet(setup, dispenser_of(setup), papers, filled, plates, steps, reagents, number)
    for name, text in {SHEET: sheet, **papers.texts}.items():
        (folder / name).write_bytes(text.encode())


def _papers(
    wells: pl.DataFrame, transfers: pl.DataFrame, plates: pl.DataFrame, setup: Setup
) -> Papers:
    files = dict(plates.select("plate", "pick_list").iter_rows())
    return dispenser_of(setup).papers(wells, transfers, files)


def files_of_round(wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup) -> list[str]:
    """Every name that may have been written for these wells. Version 0.1.0 numbered the plates."""
    plates = barcode_list(wells, transfers, setup)
    papers = _papers(wells, transfers, plates, setup)
    numbered = (f"{BY_PLATE}/pick_list_{n:02}.csv" for n in range(1, len(plates) + 1))
    names = (PLATE_MAP, BARCODES, DILUTIONS, REAGENTS, SHEET, *papers.tables, *papers.texts)
    return list(dict.fromkeys([*names, *numbered]))


def barcode_list(wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    drawn = transfers.filter(pl.lit(setup.dispenser.kind in ("echo", "idot")))
    sources = drawn.group_by("plate").agg(
        source_plates=pl.col("source_plate").unique().sort().str.join("; ")
    )
    plates = (
        wells.group_by("plate", "sample", "batch", "replicate", maintain_order=True)
        .agg(treated_wells=pl.col("drug1").count())
        .join(sources, "plate", "left", maintain_order="left")
    )
    ending = dispenser_of(setup).ending
    files = [f"{BY_PLATE}/{name}{ending}" for name in file_names(plates["plate"])]
    return plates.with_columns(pick_list=pl.Series(files, dtype=pl.String))


def file_names(barcodes: Iterable[str]) -> list[str]:
    """Each barcode as a name that Windows allows. No two differ only in case."""
    names, taken = [], set()
    for barcode in barcodes:
        name = plain = allowed_name(barcode[:_LONGEST_NAME])
        copy = 1
        while name.upper().casefold() in taken:
            name = f"{plain}-{(copy := copy + 1)}"
        taken.add(name.upper().casefold())
        names.append(name)
    return names
