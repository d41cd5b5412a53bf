"""The files of a round, for the bench."""

from pathlib import Path

import polars as pl

from isobole.bench.dosing import DMSO
from isobole.bench.setup import Setup
from isobole.errors import InputError, listed
from isobole.io.cells.escaping import escaped
from isobole.io.write import write_tables
from isobole.wells.schema import CONDITION

PLATE_MAP, BARCODES, PICK_LIST = "plate_map.csv", "barcodes.csv", "pick_list.csv"
SOURCES, REAGENTS = "source_plates.csv", "reagents.csv"

_MAP_COLUMNS = (
    *("plate", "well", "role", *CONDITION, "unit1", "unit2"),
    *("dmso_percent", "purpose", "block", "batch", "replicate"),
)


def write_round(folder: Path, wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup) -> None:
    plates, sources = barcode_list(wells, transfers), source_plates(transfers, setup)
    picks = pick_list(transfers, setup)
    tables = {
        PLATE_MAP: wells.select(_MAP_COLUMNS),
        BARCODES: plates,
        SOURCES: sources,
        REAGENTS: reagent_totals(sources),
    }
    write_tables(tables, folder)
    picks.write_csv(folder / PICK_LIST)
    (folder / "by_plate").mkdir()
    for plate, file in plates.select("plate", "pick_list").iter_rows():
        picks.filter(pl.col("Destination Plate Barcode") == plate).write_csv(folder / file)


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


def pick_list(transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """The Echo's columns, then four that let anyone work out every dose from this file alone."""
    dispenser, volume = setup.dispenser, pl.col("volume")
    most = max(1, int(dispenser.largest_transfer_nl / dispenser.droplet_nl)) * dispenser.droplet_nl
    pieces = transfers.with_columns(piece=pl.int_ranges((volume / most).ceil().cast(pl.Int64)))
    types = pl.lit(dispenser.dmso_plate_type), pl.lit(dispenser.aqueous_plate_type)
    columns = {
        "Source Plate Barcode": pl.col("source_plate"),
        "Source Plate Type": pl.when(solvent=DMSO).then(types[0]).otherwise(types[1]),
        "Source Well": _short("source_well"),
        "Destination Plate Barcode": pl.col("plate"),
        "Destination Well": _short("well"),
        "Transfer Volume": (volume - most * pl.col("piece")).clip(upper_bound=most).round(6),
        "Sample Name": pl.col("drug"),
        "Source Concentration": pl.col("concentration"),
        "Concentration Unit": pl.col("unit").str.replace_all("µ", "u"),
        "Solvent": pl.col("solvent"),
        "Assay Volume uL": pl.lit(setup.plate.volume_ul),
    }
    picks = pieces.explode("piece").select(**columns)
    for column in picks.select(pl.col(pl.String)):
        refuse_formulas(column)
    return picks


def source_plates(transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """What each source well must hold. Those to `prepare` are not in the drug sheet."""
    needed = (pl.col("dispensed_ul") + setup.dispenser.dead_volume_ul).ceil()
    return (
        transfers.group_by("source_plate", "source_well")
        .agg(
            pl.first("drug", "concentration", "unit", "solvent", "dilution", "lot"),
            prepare=pl.first("prepared"),
            dispensed_ul=(pl.sum("volume") / 1000).round(4),
        )
        .with_columns(pl.col("dilution").round_sig_figs(6), needed_ul=needed)
        .sort("source_plate", "source_well")
    )


def reagent_totals(sources: pl.DataFrame) -> pl.DataFrame:
    """The µL of each stock and solvent that the round uses, dilutions and dead volumes included."""
    used = pl.when("prepare").then("needed_ul").otherwise("dispensed_ul")
    stock = used / pl.col("dilution").fill_null(1.0)
    parts = [
        sources.select(reagent="drug", lot="lot", total_ul=stock),
        sources.select(reagent="solvent", lot=pl.lit(None, pl.String), total_ul=used - stock),
    ]
    totals = pl.concat(parts).group_by("reagent", "lot").agg(pl.sum("total_ul").round_sig_figs(4))
    return totals.filter(pl.col("total_ul") > 0).sort("reagent")


def refuse_formulas(names: pl.Series) -> None:
    """A dispenser reads its files literally, so they cannot escape a name as other files do."""
    names = names.drop_nulls().unique(maintain_order=True)
    if risky := names.filter((escaped(names) != names) | names.str.contains("[\r\n]")).to_list():
        raise InputError(
            f"{listed(map(repr, risky))} cannot go in a dispenser's file: a spreadsheet would take "
            "it for a formula. Use a name on one line that does not start with =, +, - or @."
        )


def _short(column: str) -> pl.Expr:
    """A01 as A1."""
    return pl.col(column).str.replace(r"^([A-Z]+)0", "${1}")
