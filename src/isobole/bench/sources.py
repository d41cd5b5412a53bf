"""Source plates: which well each transfer is drawn from, and what each well must hold."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import count, product
from typing import NamedTuple

import polars as pl

from isobole.bench.dosing import Drug
from isobole.bench.mixing import liquid_names
from isobole.bench.protocol import Task
from isobole.bench.transfers import COLUMNS, Supplies
from isobole.errors import InputError, listed
from isobole.remedies import Option
from isobole.wells.addresses import PlateFormat, well_name
from isobole.wells.schema import PLACE


class Labware(NamedTuple):
    """A source plate as this lab fills it. Volumes are in µL."""

    name: str
    shape: PlateFormat
    dead: float
    full: float
    most: float
    priming: float = 0.0
    """What a well loses before each plate that it serves."""


def source_plates(transfers: pl.DataFrame, plates: Mapping[str, Labware]) -> pl.DataFrame:
    """What each source well must hold. Those to `prepare` are not in the drug sheet."""
    rows = [
        (solvent, plate.name, plate.dead, plate.most, plate.priming)
        for solvent, plate in plates.items()
    ]
    schema = {"solvent": str, "plate_type": str, "dead": float, "most": float, "priming": float}
    lost = pl.col("dead") + pl.col("priming") * pl.col("plates")
    needed = (pl.col("dispensed_ul") + lost).ceil().clip(upper_bound="most")
    return (
        transfers.group_by("source_plate", "source_well")
        .agg(
            pl.first("drug", "concentration", "unit", "solvent", "dilution", "lot"),
            plates=pl.n_unique("plate"),
            prepare=pl.first("prepared"),
            dispensed_ul=(pl.sum("volume") / 1000).round(4),
        )
        .join(pl.DataFrame(rows, schema, orient="row"), "solvent")
        .with_columns(pl.col("dilution").round_sig_figs(12), needed_ul=needed)
        .select(pl.exclude("plate_type", "dead", "most", "priming", "plates"), "plate_type")
        .sort("source_plate", "source_well")
    )


def source_task(sources: pl.DataFrame) -> Task:
    shown = sources.select(
        pl.col("source_plate").alias("Source plate"),
        Type="plate_type",
        Well="source_well",
        Liquid=liquid_names(),
        Action=pl.when("prepare").then(pl.lit("fill with")).otherwise(pl.lit("check for")),
        **{"At least, µL": "needed_ul"},
    )
    return Task("Load the source plates", "The volumes include what cannot be drawn.", shown)


def label(solvent: str) -> str:
    return re.sub("[^A-Z0-9]", "", solvent.upper()) or "SOLVENT"


def with_sources(
    transfers: pl.DataFrame, supplies: Supplies, plates: Mapping[str, Labware]
) -> pl.DataFrame:
    """Stocks come from the drug sheet's wells. The rest is laid out on plates for this round."""
    stocks = {drug["drug"]: drug for drug in supplies.drugs.iter_rows(named=True)}
    spare = {
        label(solvent): _source_wells(f"R{supplies.round:02}-{label(solvent)}", plate.shape)
        for solvent, plate in sorted(plates.items())
    }
    liquid = ["is_drug", "drug", "dilution"]
    transfers = transfers.with_columns(is_drug=pl.col("slot").is_in([1, 2])).sort(*liquid, *PLACE)
    sources, short = [], []
    liquids = transfers.group_by(liquid, maintain_order=True).agg(
        pl.first("solvent"), "volume", "plate"
    )
    for is_drug, name, dilution, solvent, volumes, targets in liquids.iter_rows():
        plate, drug = plates[solvent], stocks.get(name) if is_drug and dilution == 1 else None
        if not drug or not drug["source_wells"]:
            if max(volumes) + 1000 * plate.priming > (usable := 1000 * (plate.full - plate.dead)):
                raise InputError(
                    f"A source well of {plate.name} cannot supply {max(volumes):g} nL of {name}. "
                    "Use a stronger stock or, on an Echo, raise source_volume_ul in the settings."
                )
            wells = ((*place, usable) for place in spare[label(solvent)])
            sources += [(*place, True) for place in _drawn_from(wells, volumes, targets, plate)]
            continue
        own = _stock_wells(drug, plate, supplies)
        places = list(_drawn_from(iter(own), volumes, targets, plate))
        sources += [(*place, False) for place in places]
        if len(places) < len(volumes):
            left = sum(max(0, volume) for _, _, volume in own)
            short.append(f"{name} needs {sum(volumes) / 1000:.3g} µL and has {left / 1000:.3g}")
    if short:
        raise InputError(
            f"Source wells would run dry: {listed(short, most=5)}, above the dead volume. Refill "
            "them and add that with ",
            Option("refilled", "all"),
            ", give more source wells, or retire the drug.",
        )
    found = pl.DataFrame(sources, ["source_plate", "source_well", "prepared"], orient="row")
    # A dispenser changes source plates least in this order.
    return (
        transfers.hstack(found).sort("source_plate", "plate", "source_well", "well").select(COLUMNS)
    )


def _stock_wells(drug: Drug, plate: Labware, supplies: Supplies) -> list[tuple[str, str, float]]:
    """Each of a drug's source wells, with the nL that can still be drawn from it."""
    if (full := drug["volume_ul"] or plate.full) > plate.most:
        raise InputError(
            f"{drug['drug']} has a volume_ul of {full:g}, and a well of {plate.name} holds at most "
            f"{plate.most:g} µL. Correct the drug sheet, or the plate type in the settings.",
            kind="labware",
        )
    usable, name = 1000 * (full - plate.dead), drug["drug"]
    return [
        (drug["source_plate"], well, usable - supplies.drawn.get((name, well), 0))
        for well in drug["source_wells"]
    ]


def _drawn_from(
    wells: Iterator[tuple[str, str, float]], volumes: list[float], targets: list[str], kind: Labware
) -> Iterator[tuple[str, str]]:
    """The source of each volume, for as long as the wells last."""
    plate, well, left, primed, priming = "", "", 0.0, "", 1000 * kind.priming
    for volume, target in zip(volumes, targets, strict=True):
        left, primed = left - priming * (target != primed), target
        while left < volume:
            plate, well, left = next(wells, ("", "", math.inf))
            left -= priming
        if not plate:
            return
        left -= volume
        yield plate, well


def _source_wells(name: str, shape: PlateFormat) -> Iterator[tuple[str, str]]:
    for number in count(1):
        for row, column in product(range(shape.rows), range(shape.columns)):
            yield f"{name}{number}", well_name(row + 1, column + 1)
