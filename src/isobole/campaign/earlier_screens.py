"""Taking an earlier screen into a campaign."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from isobole.campaign.record import Record
from isobole.campaign.store import Change, digest
from isobole.campaign.wells import WELL_COLUMNS
from isobole.errors import InputError, counted, listed, located
from isobole.io.read import wells_in
from isobole.notices import note
from isobole.quality.controls import on_used_plates, require_wells
from isobole.remedies import Option
from isobole.wells.addresses import rows_and_columns
from isobole.wells.names import fold
from isobole.wells.units import drug_units


def import_screen(
    change: Change, record: Record, paths: Sequence[Path], options: Mapping[str, Any]
) -> list[str]:
    """An earlier screen joins the fits. Its drugs and samples are not planned unless registered."""
    wells = require_wells(on_used_plates(wells_in(paths, **options)))
    with located(listed(paths, most=2)):
        _check_poolable(wells, record)
    absent = (name for name in ("plate", "well", "batch") if name not in wells.columns)
    wells = wells.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    wells = wells.select(name for name in WELL_COLUMNS if name in wells and name != "round")
    name = digest(wells.sort(pl.all()).write_csv().encode())
    if name in record["imports"]["input"]:
        note("repeat", "This screen is in the campaign already.")
        return []
    for path in paths:
        change.keep_original(path, "screen")
    label = pl.lit(f"import {change.number}")
    places = rows_and_columns(wells["well"], strict=False)
    wells = wells.with_columns(
        *places,
        pl.format("{}: {}", label, "plate").alias("plate"),
        pl.concat_str(label, "batch", separator=": ", ignore_nulls=True).alias("batch"),
        corrected=False,
    )
    change.add("imports", input=name, wells=change.store(wells))
    strangers = sorted(d for d in drug_units(wells) if fold(d) not in record.drug_names)
    aside = f" Not in the drug sheet, so never planned: {listed(strangers)}." * bool(strangers)
    samples = counted(wells["sample"].n_unique(), "sample")
    return [f"Imported {counted(len(wells), 'well')} of {samples}.{aside}"]


def _check_poolable(wells: pl.DataFrame, record: Record) -> None:
    if "drug3" in wells.columns:
        raise InputError("Some wells have three drugs, and a campaign takes two. Remove them.")
    units, own = drug_units(wells), dict(record.drugs.select("drug", "unit").iter_rows())
    if wells["drug1"].count() and (
        "unit1" not in wells or wells["unit1"].count() < wells["drug1"].count()
    ):
        raise InputError("Its doses state no unit. Give it with ", Option("dose_unit"), ".")
    for drug, unit in units.items():
        if (wanted := own.get(record.drug_names.get(fold(drug)), unit)) != unit:
            raise InputError(f"{drug} is in {unit} here, and in {wanted} in the campaign.")
    if "duration" in wells.columns:
        hours = record.settings.plate.exposure_hours
        same = (f"{hours:g} h", f"{hours:g}", f"{hours / 24:g} days")
        if others := sorted(set(wells["duration"].drop_nulls().cast(pl.String)) - set(same)):
            raise InputError(
                f"It has exposures of {listed(others)}, and the campaign's is {hours:g} h. They "
                "must not be pooled: remove those rows."
            )
