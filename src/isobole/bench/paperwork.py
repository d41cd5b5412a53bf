"""The files of a round, for the bench."""

from pathlib import Path

import polars as pl

from isobole.bench.echo import DESTINATION, labware, pick_list
from isobole.bench.mixing import dilution_steps, reagent_totals
from isobole.bench.setup import Setup
from isobole.io.write import write_tables
from isobole.wells.schema import CONDITION, EMPTY

PLATE_MAP, BARCODES, PICK_LIST = "plate_map.csv", "barcodes.csv", "pick_list.csv"
SOURCES, DILUTIONS, REAGENTS = "source_plates.csv", "dilutions.csv", "reagents.csv"

_MAP_COLUMNS = (
    *("plate", "well", "role", *CONDITION, "unit1", "unit2"),
    *("dmso_percent", "purpose", "block", "batch", "replicate"),
)


def write_round(folder: Path, wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup) -> None:
    """A plate that has only empty wells is left out, and the others keep their files' names."""
    filled = wells.filter((pl.col("role") != EMPTY).any().over("plate"))
    plates = barcode_list(wells, transfers).join(filled, "plate", "semi", maintain_order="left")
    sources, picks = source_plates(transfers, setup), pick_list(transfers, setup)
    steps = dilution_steps(sources)
    tables = {
        PLATE_MAP: filled.select(_MAP_COLUMNS),
        BARCODES: plates,
        SOURCES: sources,
        DILUTIONS: steps,
        REAGENTS: reagent_totals(sources, steps),
    }
    write_tables(tables, folder)
    picks.write_csv(folder / PICK_LIST)
    (folder / "by_plate").mkdir()
    for plate, file in plates.select("plate", "pick_list").iter_rows():
        picks.filter(pl.col(DESTINATION) == plate).write_csv(folder / file)


def files_of_round(wells: pl.DataFrame, transfers: pl.DataFrame) -> list[str]:
    """Every name that `write_round` may have written for these wells."""
    by_plate = barcode_list(wells, transfers)["pick_list"]
    return [PLATE_MAP, BARCODES, SOURCES, DILUTIONS, REAGENTS, PICK_LIST, *by_plate]


def barcode_list(wells: pl.DataFrame, transfers: pl.DataFrame) -> pl.DataFrame:
    sources = transfers.group_by("plate").agg(
        source_plates=pl.col("source_plate").unique().sort().str.join("; ")
    )
    number = pl.int_range(1, pl.len() + 1).cast(pl.String).str.zfill(2)
    return (
        wells.group_by("plate", "sample", "batch", "replicate", maintain_order=True)
        .agg(treated_wells=pl.col("drug1").count())
        .join(sources, "plate", "left", maintain_order="left")
        .with_columns(pick_list=pl.format("by_plate/pick_list_{}.csv", number))
    )


def source_plates(transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """What each source well must hold. Those to `prepare` are not in the drug sheet."""
    plates = {solvent: labware(solvent, setup) for solvent in transfers["solvent"].unique()}
    rows = [(solvent, plate.name, plate.dead, plate.most) for solvent, plate in plates.items()]
    schema = {"solvent": str, "plate_type": str, "dead": float, "most": float}
    needed = (pl.col("dispensed_ul") + pl.col("dead")).ceil().clip(upper_bound="most")
    return (
        transfers.group_by("source_plate", "source_well")
        .agg(
            pl.first("drug", "concentration", "unit", "solvent", "dilution", "lot"),
            prepare=pl.first("prepared"),
            dispensed_ul=(pl.sum("volume") / 1000).round(4),
        )
        .join(pl.DataFrame(rows, schema, orient="row"), "solvent")
        .with_columns(pl.col("dilution").round_sig_figs(12), needed_ul=needed)
        .select(pl.exclude("plate_type", "dead", "most"), "plate_type")
        .sort("source_plate", "source_well")
    )
