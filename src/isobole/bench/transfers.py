"""From placed wells to transfers: how much of what goes to each well, from which source well."""

import math
from collections.abc import Iterator
from itertools import count, product
from typing import NamedTuple

import polars as pl

from isobole.bench.dosing import DMSO, check_dmso, dmso_volume
from isobole.bench.setup import Setup
from isobole.errors import InputError, listed
from isobole.notices import warn
from isobole.remedies import Option
from isobole.wells.addresses import PLATE_FORMATS, well_name
from isobole.wells.schema import EMPTY, POSITIVE

BACKFILL, KILLER = 0, 3
"""The `slot` of the solvent and of the positive control. Slots 1 and 2 are the well's drugs."""

_COLUMNS = (
    *("plate", "well", "slot", "drug", "dose", "unit", "lot", "solvent"),
    *("concentration", "dilution", "volume", "source_plate", "source_well", "prepared"),
)
_PLACE = ["plate", "well"]


class Supplies(NamedTuple):
    """What a round is made from."""

    setup: Setup
    round: int
    drugs: pl.DataFrame
    drawn: dict[tuple[str, str], float]
    """The nL taken from each drug's source wells since they were filled."""


def free_transfers(
    wells: pl.DataFrame,
    recipes: pl.DataFrame,
    positive: pl.DataFrame,
    least_dmso: float,
    supplies: Supplies,
) -> pl.DataFrame:
    """Every well that is used gets the same DMSO, and at least `least_dmso` nL."""
    setup, drugs = supplies.setup, _drug_transfers(wells, recipes, positive)
    given = drugs.group_by(_PLACE).agg(dmso_volume().sum())
    level = max([least_dmso, *given["volume"].top_k(1)])
    check_dmso(pl.concat([recipes, positive]), level, setup)
    backfill = (
        wells.filter(pl.col("role") != EMPTY)
        .join(given, _PLACE, "left", maintain_order="left")
        .with_columns(volume=(level - pl.col("volume").fill_null(0.0)).round(6))
        .filter(pl.col("volume") > 0)
    )
    transfers = pl.concat([drugs, _solvent(backfill)], how="diagonal_relaxed")
    return _with_sources(transfers, supplies).select(_COLUMNS)


def stamped_transfers(
    wells: pl.DataFrame, recipes: pl.DataFrame, positive: pl.DataFrame, supplies: Supplies
) -> pl.DataFrame:
    """Each well gets the same well of a row plate and of a column plate, drug or solvent."""
    setup, drugs = supplies.setup, _drug_transfers(wells, recipes, positive)
    check_dmso(recipes, 2 * setup.dispenser.stamp_nl, setup)
    if aqueous := drugs.filter(pl.col("solvent") != DMSO)["drug"].unique().sort().to_list():
        warn("uneven-solvent", f"Stamped wells with {listed(aqueous)} get less DMSO than others.")
    sides, number = [], supplies.round
    used = wells.filter(pl.col("role") != EMPTY).with_columns(volume=setup.dispenser.stamp_nl)
    for side, name in (("first", "ROWS"), ("second", "COLUMNS")):
        own = drugs.filter(side=side)
        plain = _solvent(used.join(own, _PLACE, "anti"))
        stamp = pl.concat([own, plain], how="diagonal_relaxed").sort(_PLACE)
        contents = pl.format("{} {} {}", "well", "drug", pl.col("dose").fill_null(0))
        same = contents.str.join("\n").over("plate").rank("dense")
        source = pl.format(f"R{number:02}-{name}{{}}", same)
        sides.append(stamp.with_columns(source_plate=source, source_well="well", prepared=True))
    return pl.concat(sides).select(_COLUMNS).sort("plate", "source_plate", "well")


def with_contents(wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """The plate map: the wells with their drugs, doses and percent DMSO."""
    for slot in (1, 2):
        named = (pl.col(name).alias(f"{name}{slot}") for name in ("drug", "dose", "unit", "lot"))
        own = transfers.filter(slot=slot).select(*_PLACE, *named)
        wells = wells.join(own, _PLACE, "left", maintain_order="left")
    dmso = transfers.group_by(_PLACE).agg(dmso_percent=setup.dmso_percent(dmso_volume().sum()))
    wells = wells.join(dmso, _PLACE, "left", maintain_order="left").drop("first", "second")
    return wells.with_columns(pl.col("dose1", "dose2", "dmso_percent").fill_null(0.0))


def _drug_transfers(
    wells: pl.DataFrame, recipes: pl.DataFrame, positive: pl.DataFrame
) -> pl.DataFrame:
    numbered = recipes.with_row_index("treatment", 1).cast({"treatment": pl.Int64})
    slots = {"first": pl.lit(1), "second": 1 + (pl.col("first") > 0).cast(pl.Int32)}
    parts = [
        wells.select(*_PLACE, slot=slot, side=pl.lit(side), treatment=side)
        .join(numbered, "treatment", maintain_order="left")
        .drop("treatment")
        for side, slot in slots.items()
    ]
    killed = wells.filter(role=POSITIVE).select(*_PLACE, slot=KILLER, side=pl.lit("second"))
    return pl.concat([*parts, killed.join(positive, how="cross")], how="vertical_relaxed")


def _solvent(wells: pl.DataFrame) -> pl.DataFrame:
    return wells.select(*_PLACE, "volume", slot=BACKFILL, drug=pl.lit(DMSO), solvent=pl.lit(DMSO))


def _with_sources(transfers: pl.DataFrame, supplies: Supplies) -> pl.DataFrame:
    """Stocks come from the drug sheet's wells. The rest is laid out on plates for this round."""
    dispenser, number = supplies.setup.dispenser, supplies.round
    stocks, drawn = {d["drug"]: d for d in supplies.drugs.iter_rows(named=True)}, supplies.drawn
    spare = {
        is_dmso: _source_wells(f"R{number:02}-{name}", dispenser.source_wells)
        for is_dmso, name in ((True, "DMSO"), (False, "AQUEOUS"))
    }
    liquid = ["is_drug", "drug", "dilution"]
    transfers = transfers.with_columns(is_drug=pl.col("slot").is_in([1, 2])).sort(*liquid, *_PLACE)
    sources, short = [], []
    full = 1000 * (dispenser.source_volume_ul - dispenser.dead_volume_ul)
    if transfers["volume"].gt(full).any():
        raise InputError("A source well cannot supply one transfer. Raise source_volume_ul.")
    liquids = transfers.group_by(liquid, maintain_order=True).agg(pl.first("solvent"), "volume")
    for is_drug, name, dilution, solvent, volumes in liquids.iter_rows():
        drug = stocks[name] if is_drug and dilution == 1 else None
        if not drug or not drug["source_wells"]:
            wells = ((*place, full) for place in spare[solvent == DMSO])
            sources += [(*place, True) for place in _drawn_from(wells, volumes)]
            continue
        usable = 1000 * (
            (drug["volume_ul"] or dispenser.source_volume_ul) - dispenser.dead_volume_ul
        )
        own = [
            (drug["source_plate"], w, usable - drawn.get((name, w), 0))
            for w in drug["source_wells"]
        ]
        places = list(_drawn_from(iter(own), volumes))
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
    # The Echo changes source plates least in this order.
    return transfers.hstack(found).sort("source_plate", "plate", "source_well", "well")


def _drawn_from(
    wells: Iterator[tuple[str, str, float]], volumes: list[float]
) -> Iterator[tuple[str, str]]:
    """The source of each volume, for as long as the wells last."""
    plate, well, left = "", "", 0.0
    for volume in volumes:
        while left < volume:
            plate, well, left = next(wells, ("", "", math.inf))
        if not plate:
            return
        left -= volume
        yield plate, well


def _source_wells(name: str, size: int) -> Iterator[tuple[str, str]]:
    shape = PLATE_FORMATS[size]
    for number in count(1):
        for row, column in product(range(shape.rows), range(shape.columns)):
            yield f"{name}{number}", well_name(row + 1, column + 1)
