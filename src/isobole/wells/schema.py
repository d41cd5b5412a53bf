"""The columns of the table of wells, declared once."""

from typing import Any, Protocol

import polars as pl

SLOTS = (1, 2, 3)
TREATMENTS = ("drug1", "dose1", "drug2", "dose2")
CONDITION = ("sample", *TREATMENTS)
MATRIX = ("sample", "drug1", "drug2")
PLACE = ["plate", "well"]

WELL_COLUMNS = (*CONDITION, "viability")
PAIR_COLUMNS = (*MATRIX, "value")

DRUG_COLUMNS = ("drug1", "drug2", "drug3")
DOSE_COLUMNS = ("dose1", "dose2", "dose3")
UNIT_COLUMNS = ("unit1", "unit2", "unit3")
LABEL_COLUMNS = ("plate", "well", "role", "block", "batch", "replicate")
TEXT_COLUMNS = ("sample", *DRUG_COLUMNS, *UNIT_COLUMNS, *LABEL_COLUMNS)
NUMBER_COLUMNS = (*DOSE_COLUMNS, "viability", "value", "signal", "round")

SHARED_UNIT_COLUMNS = ("unit", "dose_unit")
"""Either stands for the same unit in every slot."""

TREATED, NEGATIVE, POSITIVE, EMPTY = "treated", "negative", "positive", "empty"
"""A negative control is untreated (viability 1); a positive one is dead or blank (0)."""

TARGET, CONTROL = "target", "control"
SAMPLE_ROLE = "sample_role"
"""The column in which a campaign's wells say which of the two their sample is, if either."""

DAY_ZERO = "day0"
"""The role of a well that was read at the time of dosing. As a column, it is the level of those
wells on each later well's scale of viability."""
UNFITTED_ROLES = [POSITIVE, EMPTY, DAY_ZERO]


class PandasFrame(Protocol):
    def to_dict(self) -> Any: ...
    def reset_index(self) -> Any: ...


Frame = pl.DataFrame | PandasFrame


def slots_of(table: pl.DataFrame) -> list[int]:
    """The numbers of the drug columns that `table` has."""
    return [slot for slot in SLOTS if f"drug{slot}" in table.columns]


def drug_count(table: pl.DataFrame) -> pl.Expr:
    """How many drugs each well of a table of wells holds."""
    return pl.sum_horizontal(pl.col(f"drug{slot}").is_not_null() for slot in slots_of(table))


def has_doses(table: pl.DataFrame) -> bool:
    """False for a table with one number a pair."""
    return "dose1" in table.columns
