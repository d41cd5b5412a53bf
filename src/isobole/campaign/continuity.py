"""What a new round takes from the earlier ones: solvent levels, doses, and control patterns."""

from collections import defaultdict

import polars as pl

from isobole.bench.dosing import Earlier, Levels, Made
from isobole.bench.layouts import Patterns
from isobole.bench.protocol import STAMPED
from isobole.campaign.measured import COMBINATIONS, Measured
from isobole.campaign.record import Record
from isobole.errors import listed
from isobole.notices import warn
from isobole.wells.schema import NEGATIVE, POSITIVE


def earlier_dosing(record: Record, *, firm: bool) -> Earlier:
    """The last round of combinations sets the levels; until there is one, the last round."""
    run = record.plates.filter(~pl.col("cancelled"))
    rounds = record["rounds"].filter(pl.col("layout") != STAMPED).join(run, "round", "semi")
    rounds = rounds.sort(pl.col("kind") == COMBINATIONS, "round", descending=True)
    if rounds.is_empty():
        return Earlier()
    doses = defaultdict(list)
    stock = pl.col("concentration") * pl.col("dilution")
    made = pl.concat(
        record.stored(name)
        .filter(pl.col("slot").is_in([1, 2]))
        .select("drug", stock, "dose", firm=firm and kind == COMBINATIONS)
        for name, kind in rounds.select("transfers", "kind").iter_rows()
    )
    for drug, *rest in made.unique(maintain_order=True).iter_rows():
        doses[drug].append(Made(*rest))
    levels = levels_in(record.stored(rounds["transfers"][0]))
    return Earlier(levels, rounds["kind"][0] == COMBINATIONS, doses)


def levels_in(transfers: pl.DataFrame) -> dict[str, float]:
    """The nL of each solvent in the wells that got no drug."""
    plain = transfers.filter((pl.col("slot") == 0).all().over("plate", "well"))
    totals = plain.group_by("plate", "well", "solvent").agg(pl.sum("volume"))
    return dict(totals.group_by("solvent").agg(pl.max("volume")).sort("solvent").iter_rows())


def point_out_new_levels(record: Record, levels: Levels) -> None:
    earlier, percent = earlier_dosing(record, firm=True), record.settings.percent
    moved = [
        f"{percent(now):.3g}% {solvent} in place of {percent(then):.3g}%"
        for solvent in sorted({*levels, *earlier.levels})
        if abs((now := levels.get(solvent, 0)) - (then := earlier.levels.get(solvent, 0))) > 1e-6
    ]
    if moved and earlier.settled:
        warn(
            "solvent-level",
            f"This round's wells and controls have {listed(moved)}, for the drugs and limits as "
            "they now stand. The reference wells will show whether that matters.",
        )


def control_patterns(measured: Measured) -> Patterns:
    """New plates must differ from those that could be read with them."""
    unread = measured.record.plates.filter(pl.col("digest").is_null(), ~pl.col("cancelled"))
    controls = measured.everything.filter(
        pl.col("plate").is_in(unread["plate"].implode()), pl.col("role").is_in([NEGATIVE, POSITIVE])
    )
    taken = (
        {(row, column): role for row, column, role in own.select("row", "column", "role").rows()}
        for own in controls.partition_by("plate")
    )
    return Patterns(measured.record.settings, taken)
