"""Readouts that rise with a drug's effect, turned over so that later steps see one that falls."""

import polars as pl

from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells import readouts
from isobole.wells.schema import slots_of
from isobole.wells.table import measurements

FOLD_CHANGE = "fold_change"
"""A column with the values as given, of a readout that has no ceiling."""

_PLAINLY_RISING = 2.5  # Times the untreated level. Drugs that speed growth seldom reach it.
_PERHAPS_RISING = 1.5
_FEWEST_PAIRS = 5  # A lone matrix that climbs from 0 to 1 more likely has its doses reversed.
_CLEAR_CLIMB = 0.3
_FALLEN = 0.7
_LARGEST_SHARE = 1.15  # A share cannot pass 1, but for noise.
_LOWEST_FOLD = 0.5


def has_ceiling(wells: pl.DataFrame) -> bool:
    return FOLD_CHANGE not in wells.columns


def as_falling(wells: pl.DataFrame, rising: bool | None) -> pl.DataFrame:
    """A share of dead cells becomes the share alive, and a fold change its reciprocal.

    A log-logistic curve stays one under both. With `rising` None, the rise must be plain.
    """
    kind, measured = readouts.readout_in(wells), measurements(wells)
    if rising is False or kind == readouts.DEAD or not has_ceiling(wells) or measured.is_empty():
        return wells
    rising = rising or kind == readouts.FOLD_CHANGE
    value = pl.col("viability")
    undosed = pl.all_horizontal(pl.col(f"dose{slot}") == 0 for slot in slots_of(wells))
    start, low, high = measured.select(
        start=value.filter(undosed).median(),
        low=value.quantile(0.05, "higher"),
        high=value.quantile(0.95, "lower"),
    ).row(0)
    if high <= _LARGEST_SHARE and (start or low) < _FALLEN:
        pairs = measured.drop_nulls("drug2").n_unique(["sample", "drug1", "drug2"])
        climbs = (
            start is not None and start < _CLEAR_CLIMB < high - start and pairs >= _FEWEST_PAIRS
        )
        if not (rising or climbs):
            return wells
        note("rising", "The readout rises with effect, so viability is taken as 1 less its share.")
        return wells.with_columns(viability=1 - value)
    start = start if start and start > 0 else 1.0
    if kind != readouts.FOLD_CHANGE and low < _FALLEN * start and high < _PERHAPS_RISING * start:
        if rising:
            note("falling", "As it was read, the response already falls with effect, so it stays.")
        return wells
    none_fall = low >= _FALLEN * start > _LOWEST_FOLD
    if not (rising or (none_fall and high >= _PLAINLY_RISING * start)):
        if none_fall and high >= _PERHAPS_RISING * start:
            text = "The drugs only raise the readout, which is taken as more growth. If it "
            warn(
                "perhaps-rising", text, "measures their effect, give ", Option("rising", True), "."
            )
        return wells
    note(
        "fold-change",
        "The readout rises with no ceiling, like a fold change. Viability stands for its "
        "reciprocal: 0.5 is twice the untreated level, and 0.1 ten times.",
        *(() if rising else (" If the drugs do speed growth, give ", Option("rising", False), ".")),
    )
    level = 1.0 if _FALLEN < start < 1 / _FALLEN else start
    turned = 1 / (value / level).clip(lower_bound=_LOWEST_FOLD)
    return wells.with_columns(value.alias(FOLD_CHANGE), viability=turned)
