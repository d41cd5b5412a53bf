"""From placed wells to transfers: how much of what goes to each well."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import polars as pl

from isobole.bench.dosing import Dosing, check_levels, dmso_volume
from isobole.bench.setup import Setup
from isobole.wells.schema import EMPTY, PLACE, POSITIVE

BACKFILL, KILLER = 0, 3
"""The `slot` of the solvent and of the positive control. Slots 1 and 2 are the well's drugs."""

COLUMNS = (
    *("plate", "well", "slot", "drug", "dose", "unit", "lot", "solvent"),
    *("concentration", "dilution", "volume", "source_plate", "source_well", "prepared"),
)
ROWS, ACROSS = "ROWS", "COLUMNS"
"""The sides of a crossed plate: what is the same along a row, and what down a column."""


class Supplies(NamedTuple):
    """What a round is made from."""

    setup: Setup
    round: int
    drugs: pl.DataFrame
    drawn: dict[tuple[str, str], float]
    """The nL taken from each drug's source wells since they were filled."""


def backfilled(
    wells: pl.DataFrame, dosing: Dosing, setup: Setup, least_nl: float = 0.0
) -> pl.DataFrame:
    """Every well that is used, controls included, gets the same amount of each solvent."""
    drugs, used = drug_transfers(wells, dosing), wells.filter(pl.col("role") != EMPTY)
    parts, levels = [drugs], {}
    for solvent, least in dosing.levels.items():
        given = drugs.filter(solvent=solvent).group_by(PLACE).agg(pl.sum("volume"))
        level = max([least, *given["volume"].top_k(1)])
        if (level - given["volume"]).is_between(1e-6, least_nl - 1e-6).any():
            level = given["volume"].top_k(1).item() + least_nl
        backfill = used.join(given, PLACE, "left", maintain_order="left").with_columns(
            volume=(level - pl.col("volume").fill_null(0.0)).round(6)
        )
        parts.append(plain(backfill.filter(pl.col("volume") > 0), solvent))
        levels[solvent] = level
    check_levels(dosing, levels, setup)
    return pl.concat(parts, how="diagonal_relaxed")


def crossed(
    wells: pl.DataFrame, drugs: pl.DataFrame, volumes: dict[str, float]
) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """For each solvent and side, one transfer to every well that is used: its drug, or none."""
    used = wells.filter(pl.col("role") != EMPTY)
    for solvent, side in product(volumes, (ROWS, ACROSS)):
        own = drugs.filter(side=side, solvent=solvent)
        rest = used.join(own, PLACE, "anti").with_columns(volume=volumes[solvent])
        yield solvent, side, pl.concat([own, plain(rest, solvent)], how="diagonal_relaxed")


def with_contents(wells: pl.DataFrame, transfers: pl.DataFrame, setup: Setup) -> pl.DataFrame:
    """The plate map: the wells with their drugs, doses and percent DMSO."""
    for slot in (1, 2):
        named = (pl.col(name).alias(f"{name}{slot}") for name in ("drug", "dose", "unit", "lot"))
        own = transfers.filter(slot=slot).select(*PLACE, *named)
        wells = wells.join(own, PLACE, "left", maintain_order="left")
    dmso = transfers.group_by(PLACE).agg(dmso_percent=setup.percent(dmso_volume().sum()))
    wells = wells.join(dmso, PLACE, "left", maintain_order="left").drop("first", "second")
    return wells.with_columns(pl.col("dose1", "dose2", "dmso_percent").fill_null(0.0))


def drug_transfers(wells: pl.DataFrame, dosing: Dosing) -> pl.DataFrame:
    numbered = dosing.recipes.with_row_index("treatment", 1).cast({"treatment": pl.Int64})
    slots = {
        "first": (ROWS, pl.lit(1)),
        "second": (ACROSS, 1 + (pl.col("first") > 0).cast(pl.Int32)),
    }
    parts = [
        wells.select(*PLACE, slot=slot, side=pl.lit(side), treatment=column)
        .join(numbered, "treatment", maintain_order="left")
        .drop("treatment")
        for column, (side, slot) in slots.items()
    ]
    killed = wells.filter(role=POSITIVE).select(*PLACE, slot=KILLER, side=pl.lit(ACROSS))
    return pl.concat([*parts, killed.join(dosing.positive, how="cross")], how="vertical_relaxed")


def plain(wells: pl.DataFrame, solvent: str) -> pl.DataFrame:
    name = pl.lit(solvent)
    return wells.select(*PLACE, "volume", slot=BACKFILL, drug=name, solvent=name)
