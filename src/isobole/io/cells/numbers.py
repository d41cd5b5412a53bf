"""Numbers as people write them: with decimal commas, digit groups, units and words for missing."""

import re
from collections.abc import Sequence

import polars as pl

from isobole.errors import Answer, Question, counted, listed
from isobole.notices import warn
from isobole.wells.checks import MISSING_WORDS, first_wrong, refuse
from isobole.wells.units import parse_unit

_QUANTITY = r"^([+\-−]?(?:[0-9][0-9.,'\s]*|[.,][0-9]+)(?:[eE][+\-−]?[0-9]+)?)\s*([^0-9\s.,].*)?$"
_QUANTITY_CELL = re.compile(_QUANTITY)
_OUT_OF_RANGE = r"(?i)^(ovrflw|over|overflow|#sat|missed|invalid|\?+|#[a-z/0]+[!?])$"
_GROUPED = r"^[+-]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+(?:[{other}][0-9]*)?$"
_EITHER = r"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"


def is_number(text: str) -> bool:
    """Whether a cell is a number in some convention."""
    match = _QUANTITY_CELL.match(text)
    return match is not None and match[2] in (None, "%")


def is_dose(text: str) -> bool:
    """Whether a cell is a number, with or without a unit of concentration."""
    match = _QUANTITY_CELL.match(text)
    return match is not None and (match[2] is None or parse_unit(match[2]) is not None)


def split_units(column: pl.Series, *, percent: bool = False) -> tuple[pl.Series, pl.Series]:
    """Cells such as `10 nM`, or `85%` if `percent`, as the number's text and the unit."""
    none = pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if column.dtype != pl.String or _is_plain(column):
        return column, none
    number, unit = column.str.extract_groups(_QUANTITY).struct.unnest()
    known = ["%", *([] if percent else filter(parse_unit, unit.drop_nulls().unique()))]
    stated = unit.is_in(known).fill_null(False)
    return number.zip_with(stated, column).alias(column.name), unit.zip_with(stated, none)


def with_numbers(
    table: pl.DataFrame, names: Sequence[str], decimal: str | None = None, *, strict: bool = True
) -> pl.DataFrame:
    """Parse the named columns, which together decide what a comma means.

    Overflow is missing. Other text is refused if `strict`, and otherwise missing with a warning.
    """
    text = [name for name in names if table[name].dtype == pl.String]
    if decimal is None and all(_is_plain(table[name]) for name in text):
        _ask_if_points_may_group(table, text)
        return table.with_columns(pl.col(names).cast(pl.Float64))
    cleaned = table.with_columns(_cleaned(pl.col(name)) for name in text)
    decimal = decimal or _decimal_mark(cleaned, text)
    table = table.with_columns(
        _checked(table, cleaned.select(_parsed(pl.col(name), decimal)).to_series(), strict)
        for name in text
    )
    return table.with_columns(pl.col(names).cast(pl.Float64))


def with_own_types(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Give text columns of unknown meaning the type that loses nothing: 007 stays text."""
    return table.with_columns(_own_type(table[n]) for n in names if table[n].dtype == pl.String)


def _ask_if_points_may_group(table: pl.DataFrame, names: Sequence[str]) -> None:
    """With no number that must be a decimal, 1.000 beside 100, or as a dose, may be a thousand."""
    if table.height < 5000:  # A query costs more than a look at a plate's few cells.
        names = [name for name in names if "." in "".join(filter(None, table[name].to_list()))]
    if not names:
        return
    either = {name: pl.col(name).str.contains(_EITHER.format(mark=".")) for name in names}
    decimals = [pl.col(name).str.contains(".", literal=True) & ~either[name] for name in names]
    for rows in (table.head(1000), table):
        if rows.select(pl.any_horizontal(decimals).any()).item():
            return
    for name in names:
        whole = table[name].str.contains(r"^[1-9][0-9]{0,2}$").any()
        if whole or (name.startswith("dose") and table[name].is_in(["0"]).any()):
            _ask_for_the_mark(table, name, ".")


def _ask_for_the_mark(table: pl.DataFrame, name: str, mark: str) -> None:
    if found := first_wrong(table, pl.col(name).str.contains(_EITHER.format(mark=mark)), name):
        own, other = ("point", "comma")[:: 1 if mark == "." else -1]
        raise Question(
            f"{found} The {own} may mark decimals or thousands.",
            kind="decimal-mark",
            answers=[Answer("decimals", {"decimal": own}), Answer("thousands", {"decimal": other})],
        )


def _own_type(column: pl.Series) -> pl.Series:
    values = column.drop_nulls().unique()
    if values.is_empty():
        return column
    if values.is_in(["true", "false"]).all():
        return column == "true"
    for kind in (pl.Int64, pl.Float64):
        written = values.cast(kind, strict=False).cast(pl.String)
        if (written.eq_missing(values) | written.eq_missing(values + ".0")).all():
            return column.cast(kind)
    return column


def _is_plain(column: pl.Series) -> bool:
    return column.cast(pl.Float64, strict=False).null_count() == column.null_count()


def _cleaned(text: pl.Expr) -> pl.Expr:
    text = text.str.normalize("NFKC").str.strip_chars().str.replace_all("−", "-", literal=True)
    spaced = text.str.contains(_GROUPED.format(mark="' ", other=".,"))
    return pl.when(spaced).then(text.str.replace_all("[' ]", "")).otherwise(text)


def _decimal_mark(table: pl.DataFrame, names: Sequence[str]) -> str:
    """Settle it from the numbers that can be read only one way."""

    def shown(mark: str, other: str) -> bool:
        text = pl.col(names)
        as_decimal = text.str.contains(rf"^[+-]?[0-9{other}]*[{mark}][0-9]+([eE][+-]?[0-9]+)?$")
        other_groups = text.str.contains(_GROUPED.format(mark=other, other=mark))
        sure = as_decimal & ~text.str.contains(_EITHER.format(mark=mark))
        sure |= other_groups & ~text.str.contains(_EITHER.format(mark=other))
        return bool(table.select(pl.any_horizontal(sure).any()).item())

    comma, point = shown(",", "."), shown(".", ",")
    for name in names if comma == point else ():
        _ask_for_the_mark(table, name, ",")
    if not (comma or point):
        _ask_if_points_may_group(table, names)
    return "either" if comma and point else "comma" if comma else "point"


def _parsed(text: pl.Expr, decimal: str) -> pl.Expr:
    group, mark = ".," if decimal == "comma" else ",."
    grouped = text.str.contains(_GROUPED.format(mark=group, other=mark))
    text = pl.when(grouped).then(text.str.replace_all(group, "", literal=True)).otherwise(text)
    if decimal != "point":
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _checked(table: pl.DataFrame, numbers: pl.Series, strict: bool) -> pl.Series:
    text = table[numbers.name].str.strip_chars()
    unread = numbers.is_null() & ~text.str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)
    if strict:
        wrong = unread & ~text.str.contains(_OUT_OF_RANGE)
        refuse(table, wrong, numbers.name, "Write a number there, or leave the cell empty.")
    if unread.any():
        words = listed(text.filter(unread).unique(maintain_order=True), most=4)
        first = first_wrong(table, unread, numbers.name)
        warn(
            "missing-cells",
            f"Read {counted(int(unread.sum()), 'cell')} as missing, not as zero: {words}. " + first,
        )
    return numbers
