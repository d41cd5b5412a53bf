"""What is particular to the Echo: its source plates' types and its pick lists."""

import re
from typing import NamedTuple

import polars as pl

from isobole.bench.setup import Setup
from isobole.bench.solvents import DMSO, is_aqueous
from isobole.errors import InputError, listed
from isobole.io.cells.escaping import escaped
from isobole.notices import note, warn
from isobole.wells.addresses import PLATE_FORMATS, PlateFormat, rows_and_columns

DESTINATION = "Destination Plate Barcode"

_DROPLET_OF_525 = 25.0
_ONLY_ON_525 = r"384PP_AQ_(BP|SP|SP_High)"
_FAMILIES = {  # The first that a type's name starts with: its format, and least and most µL.
    r"384PP\w*_AQ_CP": (PLATE_FORMATS[384], 20.0, 50.0),
    r"384PP\w*_DMSO": (PLATE_FORMATS[384], 15.0, 65.0),
    r"384PP": (PLATE_FORMATS[384], 20.0, 65.0),
    r"384LDV_Plus": (PLATE_FORMATS[384], 3.75, 15.0),
    r"384LDV\w*_AQ_P": (PLATE_FORMATS[384], 6.0, 12.0),
    r"384LDV\w*_AQ": (PLATE_FORMATS[384], 3.0, 12.0),
    r"384LDV": (PLATE_FORMATS[384], 2.5, 12.0),
    r"1536LDV": (PLATE_FORMATS[1536], 2.0, 6.0),
    r"6RES": (PlateFormat(2, 3), 100.0, 5978.0),
}


class Labware(NamedTuple):
    """A source plate as this lab fills it. Volumes are in µL."""

    name: str
    shape: PlateFormat
    dead: float
    full: float
    most: float


def labware(solvent: str, setup: Setup) -> Labware:
    """A known type sets the format, and overrules volumes in the settings that it cannot hold."""
    dispenser, name = setup.dispenser, _plate_type(solvent, setup)
    dead, full = dispenser.dead_volume_ul, dispenser.source_volume_ul
    known = (family for form, family in _FAMILIES.items() if re.match(form, name, re.I))
    shape, least, most = next(known, (PLATE_FORMATS[dispenser.source_wells], 0.0, float("inf")))
    dead = max(dead, least) if dead < most else least
    return Labware(name, shape, dead, full if least < full <= most else most, most)


def _plate_type(solvent: str, setup: Setup) -> str:
    dispenser = setup.dispenser
    if own := setup.solvent(solvent).plate_type:
        return own
    if solvent == DMSO:
        return dispenser.dmso_plate_type
    usual = "384PP_AQ_BP" if dispenser.droplet_nl == _DROPLET_OF_525 else "384PP_AQ_BP2"
    return (dispenser.aqueous_plate_type or usual) if is_aqueous(solvent) else ""


def check_sources(transfers: pl.DataFrame, setup: Setup) -> None:
    """Refuse what the Echo could not dispense, before anything is recorded."""
    types = {s: labware(s, setup) for s in transfers["solvent"].unique().sort()}
    for solvent, plate in types.items():
        _check_type(solvent, plate, setup)
        own = transfers.filter(solvent=solvent).select("drug", "source_well").unique()
        own = own.hstack(rows_and_columns(own["source_well"])).sort("drug", "source_well")
        beyond = (pl.col("row") > plate.shape.rows) | (pl.col("column") > plate.shape.columns)
        if wrong := own.filter(beyond).select("drug", "source_well").rows():
            raise InputError(
                f"{plate.name} has {plate.shape.wells} wells, so there is no "
                f"{listed((f'{well} for {drug}' for drug, well in wrong), most=3)}. Correct the "
                "source wells in the drug sheet, or the plate type in the settings.",
                kind="labware",
            )
    names = {solvent: plate.name for solvent, plate in types.items()}
    held = transfers.group_by("source_plate").agg(pl.col("solvent").unique().sort())
    for barcode, solvents in held.sort("source_plate").iter_rows():
        if len({names[solvent] for solvent in solvents}) > 1:
            raise InputError(
                f"The source plate {barcode} holds {listed(f'{s} ({names[s]})' for s in solvents)}"
                ", and a plate has one type. Give each solvent's drugs a source_plate of their own "
                "in the drug sheet.",
                kind="labware",
            )
    formats = {plate.shape.wells for plate in types.values()}
    if setup.dispenser.source_wells not in {384, *formats}:
        given = listed(f"{p.name} has {p.shape.wells} wells" for p in set(types.values()))
        note("labware", f"The setting source_wells is not used: {given}.")


def _check_type(solvent: str, plate: Labware, setup: Setup) -> None:
    if not plate.name:
        raise InputError(
            f"The Echo needs a calibration for {solvent}: those for DMSO and for water would give "
            f"wrong volumes. Dissolve its drugs in one of those, or add to the settings:\n"
            f'[solvents."{solvent}"]\nplate_type = "THE NAME IN YOUR INSTRUMENT\'S LIST"',
            kind="calibration",
        )
    if re.fullmatch(_ONLY_ON_525, plate.name) and setup.dispenser.droplet_nl != _DROPLET_OF_525:
        warn(
            "calibration",
            f"{plate.name} is a plate type of the Echo 525, and droplet_nl is "
            f"{setup.dispenser.droplet_nl:g}. Other models call theirs 384PP_AQ_BP2 or the like. "
            "Check the settings against your instrument's list.",
        )


def pick_list(transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """The Echo's columns, then four that let anyone work out every dose from this file alone."""
    dispenser, volume = setup.dispenser, pl.col("volume")
    most = max(1, int(dispenser.largest_transfer_nl / dispenser.droplet_nl)) * dispenser.droplet_nl
    pieces = transfers.with_columns(piece=pl.int_ranges((volume / most).ceil().cast(pl.Int64)))
    types = {solvent: _plate_type(solvent, setup) for solvent in transfers["solvent"].unique()}
    columns = {
        "Source Plate Barcode": pl.col("source_plate"),
        "Source Plate Type": pl.col("solvent").replace(types),
        "Source Well": _short("source_well"),
        DESTINATION: pl.col("plate"),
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
