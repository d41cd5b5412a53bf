"""Giving a user's table its types, and refusing cells that cannot be right."""

from collections.abc import Sequence

import polars as pl

from isobole.errors import InputError, NoRowsError, listed
from isobole.remedies import Option, Part
from isobole.wells.schema import (
    DOSE_COLUMNS,
    NUMBER_COLUMNS,
    SHARED_UNIT_COLUMNS,
    TEXT_COLUMNS,
    Frame,
    slots_of,
)

LINE = "_line"
"""A reader may add this column, so that messages give the line of the file, not the data row."""

_INVISIBLE = {"\u00a0": " ", "\u202f": " ", "\u200b": "", "\ufeff": ""}
_NEGATIVE_DOSE = (
    "A dose cannot be negative. If these are logarithms, say so, as in ",
    Option("dose_unit", "log10 M"),
)
MISSING_WORDS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "nd", "n.d."]


def checked(frame: Frame, required: Sequence[str]) -> pl.DataFrame:
    """`frame` with the schema's types. Rows, order, names and units stay as they were given."""
    table = as_polars(frame)
    if missing := [name for name in required if name not in table.columns]:
        raise InputError(
            f"There is no column {listed(missing)}. The table needs {listed(required)}, "
            f"and has {listed([c for c in table.columns if c != LINE], most=15) or 'none'}."
        )
    if table.is_empty():
        raise NoRowsError("The table has no rows. Give it one row for each well or condition.")
    table = table.with_columns(
        *(as_text(table[c]) for c in (*TEXT_COLUMNS, *SHARED_UNIT_COLUMNS) if c in table.columns),
        *(_as_numbers(table, c) for c in NUMBER_COLUMNS if c in table.columns),
    )
    if "round" in table.columns:
        refuse(table, pl.col("round") % 1 != 0, "round", "Rounds are whole numbers.")
        table = table.cast({"round": pl.Int64})
    if "sample" in required:
        refuse(table, pl.col("sample").is_null(), "sample", "Name the sample in every row.")
    if any(name in table.columns for name in DOSE_COLUMNS):
        for slot in slots_of(table):
            _check_treatment(table, f"drug{slot}", f"dose{slot}")
    return table.drop(LINE, strict=False)


def refuse(table: pl.DataFrame, wrong: pl.Expr | pl.Series, column: str, *remedy: Part) -> None:
    """Raise an InputError that names the first row where `wrong` holds, if there is one."""
    if found := first_wrong(table, wrong, column):
        raise InputError(f"{found} ", *remedy)


def first_wrong(table: pl.DataFrame, wrong: pl.Expr | pl.Series, column: str) -> str:
    """A sentence on the first row where `wrong` holds; empty if there is none."""
    rows = table.select(wrong).to_series().arg_true()
    if rows.is_empty():
        return ""
    row = rows[0]
    place = f"line {table[LINE][row]}" if LINE in table.columns else f"data row {row + 1}"
    value = table[column][row]
    others = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
    return f"In {place}, {column} is {'empty' if value is None else repr(value)}{others}."


def as_polars(frame: Frame) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    try:
        index = getattr(frame, "index", None)
        if getattr(index, "inferred_type", None) in ("string", "mixed"):  # It holds names.
            frame = frame.reset_index()
        return pl.from_pandas(frame)  # type: ignore[call-overload, no-any-return, unused-ignore]
    except (TypeError, ValueError) as error:
        raise InputError(f"Give a Polars or pandas frame with one type a column: {error}") from None


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():  # Numeric names with gaps arrive as 740.0 and NaN.
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String)
    names = text.unique()  # Far fewer than the rows.
    if (names.str.len_bytes() != names.str.len_chars()).any():  # Look-alikes must be one name.
        tidied = stripped(names.str.normalize("NFC").str.replace_many(_INVISIBLE))
    else:
        tidied = stripped(names)
    return text if tidied.equals(names) else text.replace(names, tidied)


def stripped(text: pl.Series) -> pl.Series:
    """Without outer spaces, and null where empty. A column that has neither is not copied."""
    if text.str.contains(r"^\s|\s$|^$").any():
        return text.str.strip_chars().replace("", None)
    return text


def _as_numbers(table: pl.DataFrame, name: str) -> pl.Series:
    column = table[name]
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float64)
    else:
        text = column.cast(pl.String).str.strip_chars()
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count():
            unreadable = numbers.is_null() & ~text.str.to_lowercase().is_in(MISSING_WORDS)
            refuse(table, unreadable, name, "Write a number there, or leave the cell empty.")
    refuse(table, numbers.is_infinite(), name, "Write a finite number, or leave the cell empty.")
    return numbers.fill_nan(None)


def _check_treatment(table: pl.DataFrame, drug: str, dose: str) -> None:
    if dose not in table.columns:
        raise InputError(f"There is a column {drug} but no column {dose}. Add it.")
    refuse(table, pl.col(dose) < 0, dose, *_NEGATIVE_DOSE)
    nameless = pl.col(drug).is_null() & (pl.col(dose) > 0)
    refuse(table, nameless, drug, f"Name the drug, or set {dose} to 0.")
    doseless = pl.col(drug).is_not_null() & pl.col(dose).is_null()
    refuse(table, doseless, dose, f"Give the dose of {drug}, or 0 if the well has none.")
