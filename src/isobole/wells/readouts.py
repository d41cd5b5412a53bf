"""What the `viability` column of a table of wells stands for."""

from typing import NamedTuple

import polars as pl

from isobole.errors import InputError, choose, listed

KIND = "readout_kind"
"""The column that names the readout. A table without it holds viability."""


class Readout(NamedTuple):
    """The levels and the direction are those of the `viability` column."""

    kind: str
    rises: bool
    untreated: float | None
    """None where untreated wells have a background, which must be estimated from them."""
    full_effect: float | None
    """None where there is no ceiling."""


VIABILITY = Readout("viability", rises=False, untreated=1.0, full_effect=0.0)
DEAD = Readout("dead", rises=False, untreated=None, full_effect=0.0)
"""A share of dead or apoptotic cells, stored as 1 less that share."""
FOLD_CHANGE = Readout("fold-change", rises=True, untreated=1.0, full_effect=None)

READOUTS = {readout.kind: readout for readout in (VIABILITY, DEAD, FOLD_CHANGE)}


def readout_in(table: pl.DataFrame) -> Readout:
    if KIND not in table.columns or table.is_empty():
        return VIABILITY
    kinds = table[KIND].cast(pl.String).fill_null(VIABILITY.kind).unique().sort()
    if len(kinds) > 1:
        raise InputError(f"The wells have different readouts ({listed(kinds)}). Give them apart.")
    return choose("readout", kinds[0], READOUTS)
