"""A Tecan D300e's report, as the map of its plates."""

import re

import polars as pl

from isobole.errors import InputError
from isobole.io.cells.numbers import with_numbers
from isobole.io.options import ReadOptions
from isobole.io.parts import Origin, PlateMap
from isobole.io.reading import account
from isobole.io.tables.conforming import in_slots
from isobole.io.tables.doses import with_dose_units
from isobole.io.tables.headers import key, split_unit
from isobole.io.tables.long import named_columns
from isobole.wells.addresses import standard_wells
from isobole.wells.checks import refuse
from isobole.wells.units import parse_unit

BACKFILL_FLUID = r"(?i)normali[sz]ation|backfill"
"""How a D300e names the solvent that evens out the wells."""

_DILUTION = r"\s+[-–]\s+1:[\d.,]+$"
_DISPENSED = re.compile(r"(?i)drug$|dose1$|conc\.?\s|volume|dmso|total.dispensed")
_FLUID_COLUMN = re.compile(r"(?i)conc\.?\s+(.+)", re.DOTALL)


def read_d300e(origin: Origin, table: pl.DataFrame, options: ReadOptions) -> PlateMap:
    """The wells as dispensed, which differ from the protocol's if they were randomised."""
    spellings = {
        "well": ["Dispensed well"],
        "barcode": ["Plate ID"],
        "number": ["Plate"],
        "drug": ["Fluid name"],
        "dose1": ["Dispensed concentration", "Dispensed conc."],
    }
    headers = table.columns
    table = named_columns(table, spellings, ["well"])
    refuse(table, pl.col("well").is_null(), "well", "Give the dispensed well.")
    labels = [name for name in ("barcode", "number") if name in table.columns]
    plate = pl.coalesce(*labels, pl.lit("1")).cast(pl.String)
    table = table.with_columns(standard_wells(table["well"]), plate=plate)
    if "dose1" in table.columns:
        treatments = _one_fluid_a_row(table, headers, options)
    else:
        treatments = _one_fluid_a_column(table, options)
    undiluted = pl.col("drug").str.replace(_DILUTION, "")
    wells = in_slots(
        treatments.with_columns(undiluted).filter(pl.col("dose") > 0), ["plate", "well"]
    )
    # A report can list wells that got nothing, which are no controls.
    given = [name for name in table.columns if _DISPENSED.match(name)]
    filled_in = pl.col(given).cast(pl.String).str.contains(r"[1-9A-Za-z]").fill_null(False)
    places = table.filter(pl.any_horizontal(filled_in)).select("plate", "well")
    places = places.unique(maintain_order=True)
    account().layout = "a D300e report"
    account().columns |= {name: "doses" for name in given if _FLUID_COLUMN.fullmatch(name)}
    wells = places.join(wells, on=["plate", "well"], how="left", maintain_order="left")
    wells = wells.with_columns(pl.col("drug1").fill_null("vehicle"))
    anonymous = "barcode" not in labels or table["barcode"].is_null().all()
    if anonymous and wells["plate"].n_unique() == 1:
        wells = wells.drop("plate")
    return PlateMap(origin, wells)


def _one_fluid_a_row(table: pl.DataFrame, headers: list[str], options: ReadOptions) -> pl.DataFrame:
    """The unit is in the dose's header, or in whichever column of units has concentrations."""
    place = table.columns.index("dose1")
    for header in (name for name in table.columns if "unit" in key(name)):
        if any(map(parse_unit, table[header].drop_nulls().unique())):
            table = table.with_columns(unit1=header)
    unit = split_unit(headers[place])[1]
    table = with_dose_units(table, {"dose1": unit} if unit else {}, options.dose_unit)
    table = named_columns(table, {"drug": ["Fluid name"]}, ["drug"])
    table = table.filter(~pl.col("drug").str.contains(BACKFILL_FLUID).fill_null(False))
    table = with_numbers(table, ["dose1"], options.decimal)
    solvent = pl.col("drug").str.contains(r"(?i)^dmso\b")
    refuse(table, pl.col("dose1").is_null() & ~solvent, "dose1", "Give its concentration.")
    unit1 = pl.col("unit1") if "unit1" in table.columns else pl.lit(None, pl.String)
    return table.filter(~solvent).select("plate", "well", "drug", dose="dose1", unit=unit1)


def _one_fluid_a_column(table: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    fluids = {h: split_unit(m[1]) for h in table.columns if (m := _FLUID_COLUMN.fullmatch(h))}
    fluids = {h: (drug, u) for h, (drug, u) in fluids.items() if drug and key(drug) != "units"}
    if not fluids:
        raise InputError("No column holds concentrations. Give the report's Tabular detail sheet.")
    table = with_numbers(table, list(fluids), options.decimal)
    return pl.concat(
        table.select("plate", "well", drug=pl.lit(drug), dose=header, unit=pl.lit(unit, pl.String))
        for header, (drug, unit) in fluids.items()
    ).with_columns(pl.col("unit").fill_null(pl.lit(options.dose_unit, pl.String)))
