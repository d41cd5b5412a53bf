"""A campaign's plates as its report shows them: all that were read, and those still to run."""

from dataclasses import replace

import polars as pl

from isobole.campaign.bench_files import off_the_list
from isobole.campaign.measured import EXCLUDED, FAILED, HELD, PENDING, Measured
from isobole.campaign.wells import WELL_COLUMNS, normalised
from isobole.quality.plates import PlateQuality
from isobole.wells.schema import EMPTY, PLACE


def with_those_set_aside(checked: PlateQuality, measured: Measured) -> PlateQuality:
    """Add the excluded wells, and the plates that are excluded or held, with their `state`."""
    reasons = measured.record["exclusions"].select(excluded="change", why="reason").unique()
    every, is_filled = measured.everything, pl.col("role").ne_missing(EMPTY)
    read = measured.plates.drop_nulls("digest")
    unchecked = every[[*PLACE, "role"]].filter(is_filled).join(checked.wells, PLACE, "anti")
    concerned = pl.col("plate").is_in(read.join(unchecked, "plate", "semi")["plate"].implode())
    is_own = pl.col("round").is_not_null()
    own = normalised(every.filter(is_filled, is_own, concerned))
    wells = pl.concat([own, every.filter(is_filled, ~is_own, pl.col("excluded").is_not_null())])
    wells = wells.join(reasons, "excluded", "left").join(checked.wells, PLACE, "anti")
    wells = wells.with_columns(flag="excluded: " + pl.col("why"))
    counts = wells.group_by("plate").agg(wells=pl.len(), why=pl.col("why").drop_nulls().first())
    state = pl.col("state")
    plates = (
        read.filter(state.is_in([EXCLUDED, FAILED, *HELD]))
        .join(checked.plates, "plate", "anti")
        .join(counts, "plate")
        .select(
            *("plate", "sample", "batch", "z_prime", "wells"),
            state=state.replace(dict.fromkeys(HELD, "held")),
            reason=pl.when(state=EXCLUDED).then("why").otherwise("reason"),
            passed=False,
            used=False,
            flagged=True,
        )
    )
    names = [name for name in checked.wells.columns if name in wells.columns]
    return replace(
        checked,
        plates=pl.concat([checked.plates, plates], how="diagonal_relaxed"),
        wells=pl.concat([checked.wells, wells.select(names)], how="diagonal_relaxed"),
    )


def still_to_run(measured: Measured) -> pl.DataFrame:
    """The wells of the unread plates, as the bench files have them."""
    plates = measured.plates.filter(pl.col("digest").is_null(), state=PENDING)
    wells = measured.everything.drop_nulls("round").join(plates, "plate", "semi")
    planned = pl.concat(
        [wells[:0], *map(measured.record.planned_wells, plates["plate"])], how="diagonal_relaxed"
    )
    planned = planned.update(wells.select(*PLACE, "sample", "round"), PLACE)
    filled = planned.filter(pl.col("role") != EMPTY).join(off_the_list(measured), PLACE, "anti")
    return filled.select(WELL_COLUMNS).drop("viability", "signal")
