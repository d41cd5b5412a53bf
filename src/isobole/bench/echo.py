"""The Echo: its source plates' types, its stamps and its pick lists."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from isobole.bench import echo_reports
from isobole.bench.dosing import Dosing, Drug, Earlier, check_levels, in_droplets, in_stamps
from isobole.bench.protocol import (
    FREE,
    SOURCES,
    STAMPED,
    Papers,
    Reports,
    refuse_formulas,
    short_well,
)
from isobole.bench.setup import Setup
from isobole.bench.solvents import DMSO, is_aqueous
from isobole.bench.sources import Labware, label, source_plates, source_task, with_sources
from isobole.bench.transfers import COLUMNS, Supplies, backfilled, crossed, drug_transfers
from isobole.errors import InputError, listed
from isobole.notices import note, warn
from isobole.wells.addresses import PLATE_FORMATS, PlateFormat, rows_and_columns
from isobole.wells.schema import PLACE, TREATED

PICK_LIST = "pick_list.csv"

_DESTINATION = "Destination Plate Barcode"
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


class Echo:
    title, ending, layouts, least_backfill = "an Echo", ".csv", (FREE, STAMPED), 0.0
    formats = tuple(PLATE_FORMATS)
    instruction = f"Make the dilutions, fill the source wells, and run {PICK_LIST}."
    reports: Reports | None = echo_reports

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def dosing(self, drugs: Sequence[Drug], earlier: Earlier, layout: str, per_well: int) -> Dosing:
        if layout == STAMPED:
            return in_stamps(drugs, self._setup)
        return in_droplets(drugs, self._setup, earlier, per_well=per_well)

    def transfers(
        self, wells: pl.DataFrame, dosing: Dosing, layout: str, supplies: Supplies
    ) -> pl.DataFrame:
        if layout == STAMPED:
            transfers = _stamped(wells, dosing, supplies)
        else:
            transfers = backfilled(wells, dosing, self._setup)
            transfers = with_sources(transfers, supplies, self._labware(transfers))
        _check_sources(transfers, self._setup)
        return transfers

    def _labware(self, transfers: pl.DataFrame) -> dict[str, Labware]:
        return {solvent: labware(solvent, self._setup) for solvent in transfers["solvent"].unique()}

    def papers(
        self, wells: pl.DataFrame, transfers: pl.DataFrame, files: Mapping[str, str]
    ) -> Papers:
        sources, picks = (
            source_plates(transfers, self._labware(transfers)),
            _pick_list(transfers, self._setup),
        )
        by_plate = picks.partition_by(_DESTINATION, as_dict=True)
        texts = {
            file: by_plate.get((plate,), picks[:0]).write_csv() for plate, file in files.items()
        }
        return Papers(
            sources,
            {SOURCES: sources},
            {PICK_LIST: picks.write_csv()} | texts,
            [source_task(sources)],
        )


def _stamped(wells: pl.DataFrame, dosing: Dosing, supplies: Supplies) -> pl.DataFrame:
    """Each well gets the same well of a row plate and a column plate for each solvent."""
    setup, drugs = supplies.setup, drug_transfers(wells, dosing)
    check_levels(dosing, dosing.levels, setup)
    controls, stamps = wells.filter(pl.col("role") != TREATED), []
    volumes = dict.fromkeys(dosing.levels, setup.dispenser.stamp_nl)
    for solvent, name, whole in crossed(wells, drugs, volumes):
        start = f"R{supplies.round:02}-" + ("" if solvent == DMSO else f"{label(solvent)}-")
        together = _on_stamps(whole, start + name)
        treated = _on_stamps(whole.join(controls, PLACE, "anti"), start + name)
        # Controls differ from plate to plate, which must not stop plates from sharing a stamp.
        if 0 < treated["source_plate"].n_unique() < together["source_plate"].n_unique():
            stamps += [
                treated,
                _on_stamps(whole.join(controls, PLACE, "semi"), start + "CONTROLS"),
            ]
        else:
            stamps.append(together)
    transfers = pl.concat(stamps).select(COLUMNS).sort("plate", "source_plate", "well")
    for solvent in dosing.levels:
        drawn = transfers.filter(solvent=solvent).group_by("source_plate", "source_well")
        plate = labware(solvent, setup)
        if drawn.agg(pl.sum("volume"))["volume"].gt(1000 * (plate.most - plate.dead)).any():
            raise InputError(
                f"A stamp's wells cannot hold enough in {plate.name}. Plan fewer copies."
            )
    return transfers


def _on_stamps(transfers: pl.DataFrame, name: str) -> pl.DataFrame:
    """Plates that get the very same share a source plate."""
    contents = pl.format("{} {} {}", "well", "drug", pl.col("dose").fill_null(0))
    number = contents.str.join("\n").over("plate").rank("dense").cast(pl.String)
    placed = {"source_plate": name + number, "source_well": pl.col("well")}
    return transfers.sort(PLACE).with_columns(**placed, prepared=True)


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


def _check_sources(transfers: pl.DataFrame, setup: Setup) -> None:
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


def _pick_list(transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """The Echo's columns, then four that let anyone work out every dose from this file alone."""
    dispenser, volume = setup.dispenser, pl.col("volume")
    most = max(1, int(dispenser.largest_transfer_nl / dispenser.droplet_nl)) * dispenser.droplet_nl
    pieces = transfers.with_columns(piece=pl.int_ranges((volume / most).ceil().cast(pl.Int64)))
    types = {solvent: _plate_type(solvent, setup) for solvent in transfers["solvent"].unique()}
    columns = {
        "Source Plate Barcode": pl.col("source_plate"),
        "Source Plate Type": pl.col("solvent").replace(types),
        "Source Well": short_well("source_well"),
        _DESTINATION: pl.col("plate"),
        "Destination Well": short_well("well"),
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
