"""Putting a designed round on record, with its barcodes, transfers, forecast and files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from string import ascii_uppercase

import polars as pl

from isobole.bench.dispensers import dispenser_of
from isobole.bench.layouts import placed_wells
from isobole.bench.paperwork import barcode_list, write_round
from isobole.bench.protocol import STAMPED
from isobole.bench.transfers import Supplies, with_contents
from isobole.campaign.continuity import levels_in, point_out_new_levels
from isobole.campaign.designs import Design
from isobole.campaign.measured import COMBINATIONS, CONFIRMATION, Measured
from isobole.campaign.record import Record
from isobole.campaign.store import Change, round_folder
from isobole.errors import InputError, counted, listed
from isobole.notices import Noted
from isobole.numerics.random import stream
from isobole.remedies import Option
from isobole.wells.names import fold
from isobole.wells.schema import CONDITION

Forecaster = Callable[[pl.DataFrame], pl.DataFrame]
"""Gives `predicted, lower, upper` for conditions."""

_FORECAST = ("predicted", "lower", "upper", "baseline")


@dataclass(frozen=True, repr=False)
class Plan(Noted):
    round: int
    kind: str
    folder: Path
    """Holds `bench.html`, the plate map, the dilutions and the dispenser's files."""
    plates: pl.DataFrame
    wells: pl.DataFrame
    solvents: dict[str, float]
    """The percent of each in every well."""
    instruction: str
    """What to do with the files."""

    def __repr__(self) -> str:
        solvents = listed(f"{percent:.3g}% {name}" for name, percent in self.solvents.items())
        return (
            f"Planned round {self.round} ({self.kind}): {counted(len(self.plates), 'plate')} of "
            f"{counted(self.plates['sample'].n_unique(), 'sample')}, "
            f"{self.wells['drug1'].count():,} treated wells, {solvents}."
        )


def record_round(
    change: Change,
    measured: Measured,
    design: Design,
    *,
    kind: str,
    seed: int,
    barcodes: Sequence[str] | None,
    forecaster: Forecaster,
) -> Plan:
    record, settings = measured.record, measured.record.settings
    if not design.plates:
        raise InputError(
            "There is nothing left to plan for these samples: all of it is measured or pending. "
            "Add drugs, doses or samples, or confirm the hits with ",
            Option("confirm"),
            ".",
        )
    number = len(record["rounds"]) + 1
    wells = placed_wells(design.plates, _barcodes(record, len(design.plates), barcodes), settings)
    supplies = Supplies(settings, number, record.drugs, _drawn(record))
    dispenser = dispenser_of(settings)
    transfers = dispenser.transfers(wells, design.dosing, design.layout, supplies)
    levels = levels_in(transfers)
    solvents = {solvent: settings.percent(nl) for solvent, nl in levels.items()}
    if kind == COMBINATIONS and design.layout != STAMPED:
        point_out_new_levels(record, levels)
    day = pl.format(" day {}", "replicate") if kind == CONFIRMATION else pl.lit("")
    wells = with_contents(wells, transfers, settings).with_columns(
        pl.col("replicate").cast(pl.String), batch=f"round {number}" + day
    )
    wells = _with_forecast(wells, measured.usable, forecaster)
    write_round(change.stage_round(number), number, wells, transfers, settings)
    plates = barcode_list(wells, transfers, settings)
    change.add(
        "rounds",
        round=number,
        kind=kind,
        layout=design.layout,
        seed=seed,
        exposure_hours=settings.plate.exposure_hours,
        wells=change.store(wells),
        transfers=change.store(transfers),
        staged=change.staged[number],
    )
    for plate in plates.iter_rows(named=True):
        change.add("plates", **plate, round=number)
    folder = round_folder(record.folder, number)
    return Plan(number, kind, folder, plates, wells, solvents, dispenser.instruction)


def _drawn(record: Record) -> dict[tuple[str, str], float]:
    """The nL that earlier rounds took from each drug's wells since these were filled."""
    rounds = record["rounds"].select("change", "transfers").rows()
    if not rounds:
        return {}
    cancelled = record.plates.filter("cancelled")["plate"].to_list()
    taken = (
        pl.concat(record.stored(name).with_columns(change=change) for change, name in rounds)
        .filter(~pl.col("prepared") & ~pl.col("plate").is_in(cancelled))
        .join(record.drugs.select("drug", "filled"), "drug")
        .filter(pl.col("change") > pl.col("filled"))
        .group_by("drug", "source_well")
        .agg(pl.sum("volume"))
    )
    return {(drug, well): volume for drug, well, volume in taken.iter_rows()}


def _barcodes(record: Record, needed: int, given: Sequence[str] | None) -> list[str]:
    """The first unused ones, of the lab's own or of the campaign's series."""
    taken = set(map(fold, record.plates["plate"]))
    if given is None:
        start = record.history.row(0, named=True)
        rng = stream(0, start["settings"], *record["inputs"].filter(change=1)["hash"])
        letters = "".join(rng.choice(list(ascii_uppercase), 3))
        prefix = record.settings.plate.barcode_prefix or letters
        series = (f"{prefix}{number:04}" for number in count(1))
        return list(islice((name for name in series if fold(name) not in taken), needed))
    unused = list({fold(name): name for name in given if fold(name) not in taken}.values())
    if len(unused) < needed:
        raise InputError(
            f"The round needs {needed} barcodes, and {len(unused)} of those given are unused "
            f"({listed(unused, most=3) or 'none'}). Give more."
        )
    return unused[:needed]


def _with_forecast(
    wells: pl.DataFrame, usable: pl.DataFrame, forecaster: Forecaster
) -> pl.DataFrame:
    """What the model and a simple baseline expect, on record before anything is seen."""
    wells = wells.with_row_index("at")
    asked = wells.filter(
        pl.col("drug1").is_not_null() & pl.col("drug1").ne_missing(pl.col("drug2"))
    )
    if usable.is_empty() or asked.is_empty():
        return wells.drop("at").with_columns(pl.lit(None, pl.Float64).alias(n) for n in _FORECAST)
    forecast = forecaster(asked.select(*CONDITION, "unit1", "unit2"))
    forecast = forecast.with_columns(asked["at"], baseline=_baseline(asked, usable))
    return wells.join(forecast.select("at", *_FORECAST), "at", "left", maintain_order="left").drop(
        "at"
    )


def _baseline(asked: pl.DataFrame, usable: pl.DataFrame) -> pl.Series:
    """The product of the single agents' means: on the sample, or else on all samples."""
    singles = usable.filter(pl.col("drug2").is_null())
    usual = usable.select(pl.mean("viability").clip(lower_bound=0).sqrt()).item()
    product = pl.repeat(1.0, len(asked), eager=True)
    for slot in "12":
        own = asked.select("sample", drug1=f"drug{slot}", dose1=f"dose{slot}")
        for name, key in (("near", ["sample", "drug1", "dose1"]), ("far", ["drug1", "dose1"])):
            means = singles.group_by(key).agg(pl.mean("viability").alias(name))
            own = own.join(means, key, "left", maintain_order="left")
        alone = pl.when(pl.col("dose1") > 0).then(pl.coalesce("near", "far", usual)).otherwise(1.0)
        product *= own.select(alone).to_series()
    return product.round(6)
