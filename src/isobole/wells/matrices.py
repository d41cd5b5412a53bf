"""A table of wells grouped into matrices and their replicate runs.

A matrix is one sample and set of drugs. A run is the part of it in one batch and block.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from isobole.numerics.arrays import Integers
from isobole.wells.levels import with_levels
from isobole.wells.names import numbered_names, with_names
from isobole.wells.schema import slots_of
from isobole.wells.sources import Found, nearest_wells
from isobole.wells.table import measurements, order_pairs

_LABELS = ("sample", "batch", "block", "plate")
_MOST_PLATES = 4  # A run that is scattered over more has no plate whose controls are its own.


@dataclass(frozen=True)
class Matrices:
    """Frames sorted by their first column, a number from 0. `row` is a row of the given wells.

    Nothing but `row` depends on the order of the wells, or of the drugs within a well.
    """

    matrices: pl.DataFrame
    """`matrix, sample, drug1, drug2`, and `drug3` if any well has three. Drugs are alphabetical."""
    runs: pl.DataFrame
    """`run, matrix, batch, block`; for each drug `curve1`... (null without single agents) and
    its source `singles1`...; `control` and its source `untreated`."""
    combinations: pl.DataFrame
    """`run, row, dose1, level1, dose2, level2, viability`: the wells with several drugs."""
    singles: pl.DataFrame
    """`curve, row, dose, level, viability`. Runs that use the same wells share a curve."""
    controls: pl.DataFrame
    """`control, row, viability`: sets of untreated wells, shared in the same way."""

    @property
    def slots(self) -> list[int]:
        return slots_of(self.matrices)

    def cells(self) -> pl.DataFrame:
        """Each run of a pair as a grid: `run, level1, level2, viability` (the mean), `wells`.

        Level 0 marks the edges: single agents, at every dose they have, and the untreated corner.
        """
        runs = self.runs
        if 3 in self.slots:
            pairs = self.matrices.filter(pl.col("drug3").is_null())
            runs = runs.join(pairs, on="matrix", how="semi")
        summary = {"viability": pl.col("viability").mean(), "wells": pl.len()}
        inside = self.combinations.join(runs, on="run", how="semi")
        singles = self.singles.group_by("curve", "level").agg(**summary)
        parts = [
            inside.group_by("run", "level1", "level2").agg(**summary),
            runs.select("run", curve="curve1").join(singles.rename({"level": "level1"}), "curve"),
            runs.select("run", curve="curve2").join(singles.rename({"level": "level2"}), "curve"),
            runs.select("run", "control").join(
                self.controls.group_by("control").agg(**summary), "control"
            ),
        ]
        return (
            pl.concat(parts, how="diagonal")
            .select("run", pl.col("level1", "level2").fill_null(0.0), *summary)
            .sort("run", "level1", "level2")
        )


def offsets(numbers: pl.Series, count: int) -> Integers:
    """Where each of `count` groups starts in the sorted `numbers`, and where the last one ends."""
    return np.searchsorted(numbers.to_numpy(), np.arange(count + 1))


def group_matrices(wells: pl.DataFrame) -> Matrices:
    """Group a table from `as_wells`. Rows with no viability, and dead controls, are left out."""
    slots = slots_of(wells)
    drugs = [f"drug{slot}" for slot in slots]
    absent = [label for label in (*_LABELS, "role") if label not in wells.columns]
    table = wells.with_columns(pl.lit(None, pl.String).alias(label) for label in absent)
    table = table.select(*_LABELS, "role", *drugs, *(f"dose{n}" for n in slots), "viability")
    table = order_pairs(measurements(table.with_row_index("row"))).drop("role")
    table = with_levels(numbered_names(table, *([label] for label in _LABELS), drugs))

    mixed = table.filter(pl.col("drug2").is_not_null())
    names = ["sample", *drugs]
    runs = mixed.select(*names, "batch", "block").unique().sort(pl.all()).with_row_index("run")
    runs = runs.with_columns(matrix=pl.struct(names).rle_id())
    mixed = mixed.join(runs.drop("matrix"), on=[*names, "batch", "block"], nulls_equal=True)
    alone = table.filter(pl.col("drug2").is_null()).select(
        "row", *_LABELS, "viability", drug="drug1", dose="dose1", level="level1"
    )
    singles, controls = _find_singles(mixed, alone), _find_controls(mixed, alone)

    linked = runs.select("run", "matrix", "batch", "block")
    for slot in slots:
        linked = _link(linked, singles, slot, f"curve{slot}", f"singles{slot}")
    doses = [f"{field}{slot}" for slot in slots for field in ("dose", "level")]
    order = [f"{field}{slot}" for field in ("level", "dose") for slot in slots]
    mixed = mixed.select("run", "row", *doses, "viability").sort("run", *order, "viability")
    same_as_dose = {  # Then a large screen holds the two as one.
        f"level{n}": f"dose{n}" for n in slots if mixed[f"level{n}"].equals(mixed[f"dose{n}"])
    }
    return Matrices(
        matrices=with_names(runs.select("matrix", *names).unique("matrix", maintain_order=True)),
        runs=with_names(_link(linked, controls, 0, "control", "untreated")),
        combinations=mixed.with_columns(**same_as_dose),
        singles=singles.wells,
        controls=controls.wells.select(pl.col("curve").alias("control"), "row", "viability"),
    )


def _find_singles(mixed: pl.DataFrame, alone: pl.DataFrame) -> Found:
    needs = pl.concat(
        mixed.select("run", *_LABELS, drug=f"drug{slot}", level=f"level{slot}")
        .drop_nulls("drug")
        .unique()
        .with_columns(slot=pl.lit(slot, pl.UInt32))
        for slot in slots_of(mixed)
    )
    return nearest_wells(needs, alone.drop_nulls("drug"))


def _find_controls(mixed: pl.DataFrame, alone: pl.DataFrame) -> Found:
    places = mixed.select("run", *_LABELS).unique()
    places = places.with_columns(pl.when(pl.len().over("run") <= _MOST_PLATES).then("plate"))
    needs = places.unique().with_columns(
        drug=pl.lit(None, alone["drug"].dtype), level=0.0, slot=pl.lit(0, pl.UInt32)
    )
    return nearest_wells(needs, alone.filter(pl.col("drug").is_null()))


def _link(runs: pl.DataFrame, found: Found, slot: int, curve: str, source: str) -> pl.DataFrame:
    links = found.links.filter(slot=slot).drop("slot").rename({"curve": curve, "source": source})
    return runs.join(links, on="run", how="left", maintain_order="left")
