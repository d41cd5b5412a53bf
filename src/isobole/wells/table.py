"""A user's frame as a table of wells, of conditions, or of one number a pair."""

import polars as pl

from isobole.errors import InputError
from isobole.notices import warn
from isobole.wells.checks import checked, refuse
from isobole.wells.names import folded, unify_names
from isobole.wells.schema import (
    CONDITION,
    MATRIX,
    PAIR_COLUMNS,
    UNFITTED_ROLES,
    WELL_COLUMNS,
    Frame,
    drug_count,
    has_doses,
    slots_of,
)
from isobole.wells.units import convert_units

_SLOT_FIELDS = ("drug", "dose", "unit", "level")


def as_wells(frame: Frame) -> pl.DataFrame:
    """Check and standardise wells, keeping every row, in order, and any other columns.

    Names get one spelling, doses the standard units, and a well's drugs fill the slots from the
    first: a single agent has `drug2` empty and `dose2` 0, an untreated well no drug at all.
    """
    return _standardised(checked(frame, WELL_COLUMNS), keep_blocks=True)


def as_conditions(frame: Frame) -> pl.DataFrame:
    """Like `as_wells`, for a table that needs no viability."""
    return _standardised(checked(frame, CONDITION), keep_blocks=False)


def as_pairs(frame: Frame, *, measured: bool = True) -> pl.DataFrame:
    """Check and standardise a table with one row a pair, which has a `value` if `measured`."""
    table = checked(frame, PAIR_COLUMNS if measured else MATRIX)
    for drug in ("drug1", "drug2"):
        refuse(table, pl.col(drug).is_null(), drug, "Name both drugs of every pair.")
    return _with_unified_names(table)


def readout_of(table: pl.DataFrame) -> str:
    """The column that holds the measurement."""
    return "viability" if has_doses(table) else "value"


def measurements(table: pl.DataFrame) -> pl.DataFrame:
    """The rows that a fit can use: those with a reading, less dead controls and empty wells."""
    if "role" in table.columns:
        table = table.filter(~folded("role").is_in(UNFITTED_ROLES).fill_null(False))
    readout = readout_of(table)
    if unread := table[readout].null_count():
        if unread == table.height:
            raise InputError(f"No row has a {readout}. Fill in the measured ones.")
        warn("unmeasured-rows", f"Left out {unread:,} of {table.height:,} rows: no {readout}.")
    return table.drop_nulls(readout)


def order_pairs(table: pl.DataFrame) -> pl.DataFrame:
    """Put each row's drugs in alphabetical order, so that A + B and B + A agree.

    A sham combination has its lower dose first.
    """
    for left, right in _neighbouring_slots(table):
        first, second = folded(f"drug{left}"), folded(f"drug{right}")
        reversed_order = first > second
        if has_doses(table):
            reversed_order |= (first == second) & (pl.col(f"dose{left}") > pl.col(f"dose{right}"))
        table = _swapped(table, left, right, reversed_order)
    return table


def _standardised(table: pl.DataFrame, *, keep_blocks: bool) -> pl.DataFrame:
    table = _with_unified_names(table)
    slots = slots_of(table)
    table = table.with_columns(pl.col(f"dose{slot}").fill_null(0.0) for slot in slots)
    table = convert_units(table)
    if keep_blocks and "block" not in table.columns:
        table = _with_implied_blocks(table)
    table = table.with_columns(
        pl.when(pl.col(f"dose{slot}") > 0).then(pl.col(f"drug{slot}")) for slot in slots
    )
    for left, right in _neighbouring_slots(table):
        gap = pl.col(f"drug{left}").is_null() & pl.col(f"drug{right}").is_not_null()
        table = _swapped(table, left, right, gap)
    if 3 in slots and table["drug3"].is_null().all():
        table = table.drop([f"{field}3" for field in _SLOT_FIELDS], strict=False)
    return table


def _with_unified_names(table: pl.DataFrame) -> pl.DataFrame:
    drugs = [f"drug{slot}" for slot in slots_of(table)]
    return unify_names(unify_names(table, ["sample"]), drugs)


def _with_implied_blocks(table: pl.DataFrame) -> pl.DataFrame:
    """A row that names a drug at dose 0 is an edge of that pair's own matrix: remember which."""
    slots = slots_of(table)
    in_matrix = drug_count(table) > 1
    at_zero = pl.any_horizontal(
        pl.col(f"drug{slot}").is_not_null() & (pl.col(f"dose{slot}") == 0) for slot in slots
    )
    if not table.select((in_matrix & at_zero).any()).item():
        return table
    drugs = pl.concat_list(f"drug{slot}" for slot in slots).list.drop_nulls().list.sort()
    name = pl.format("{}: {}", "sample", drugs.list.join(" + "))
    return table.with_columns(block=pl.when(in_matrix).then(name))


def _neighbouring_slots(table: pl.DataFrame) -> list[tuple[int, int]]:
    """The exchanges that sort the slots."""
    return [(1, 2), (2, 3), (1, 2)] if "drug3" in table.columns else [(1, 2)]


def _swapped(table: pl.DataFrame, left: int, right: int, where: pl.Expr) -> pl.DataFrame:
    rows = table.select(where.fill_null(False)).to_series()
    if not rows.any():
        return table
    return table.with_columns(
        table[f"{field}{other}"].zip_with(rows, table[f"{field}{own}"]).alias(f"{field}{own}")
        for field in _SLOT_FIELDS
        for own, other in ((left, right), (right, left))
        if f"{field}{left}" in table.columns
    )
