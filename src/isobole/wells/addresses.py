"""Well names to and from rows and columns, which count from 1."""

import re
from collections.abc import Iterable
from functools import cache
from string import ascii_uppercase
from typing import NamedTuple

import polars as pl

from isobole.errors import InputError, listed


class PlateFormat(NamedTuple):
    rows: int
    columns: int

    @property
    def wells(self) -> int:
        return self.rows * self.columns


PLATE_FORMATS = {96: PlateFormat(8, 12), 384: PlateFormat(16, 24), 1536: PlateFormat(32, 48)}
LARGEST_PLATE = PLATE_FORMATS[1536]
ROW_NAMES = (*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF"))

_ROW_NUMBERS = {name: number for number, name in enumerate(ROW_NAMES, 1)}
_LETTERS_THEN_NUMBER = re.compile(r"([A-Za-z]{1,2})[ :/_-]?([0-9]{1,3})")
_SUBDIVIDED = re.compile(r"([A-H])([0-9]{1,2})\.([a-d])([1-4])", re.IGNORECASE)
_TWO_NUMBERS = re.compile(r"r([0-9]{1,2})[ _-]?c([0-9]{1,2})", re.IGNORECASE)


def row_numbers(labels: Iterable[str]) -> dict[str, int]:
    """The number of each label that names a row. The labels together decide the scheme.

    After Z, vendors go on with AA to AF or with a to f; others use Aa to Hd for all 32 rows.
    """
    given = set(labels)
    pairs = {label for label in given if re.fullmatch("[A-Ha-h][A-Da-d]", label)}
    if pairs == given and any(label[0] not in "Aa" or label.istitle() for label in pairs):
        return {p: 4 * _ROW_NUMBERS[p[0].upper()] - 4 + _ROW_NUMBERS[p[1].upper()] for p in pairs}
    numbers = {text: _ROW_NUMBERS[text.upper()] for text in given if text.upper() in _ROW_NUMBERS}
    lower = {label for label in numbers if label.islower()}
    if lower <= set("abcdef") and any(numbers[label] > 16 for label in numbers.keys() - lower):
        numbers |= {label: numbers[label] + 26 for label in lower}
    return numbers


def parse_wells(names: Iterable[str]) -> dict[str, tuple[int, int]]:
    """The row and column of each name that is a well's: A1, A01, AF48, Hd48, A01.a1 or r01c01."""
    found, lettered = {}, {}
    for name in set(names):
        if match := _TWO_NUMBERS.fullmatch(name.strip()):
            found[name] = int(match[1]), int(match[2])
        elif match := _SUBDIVIDED.fullmatch(name.strip()):
            row = 4 * _ROW_NUMBERS[match[1].upper()] - 4 + _ROW_NUMBERS[match[3].upper()]
            found[name] = row, 4 * int(match[2]) - 4 + int(match[4])
        elif match := _LETTERS_THEN_NUMBER.fullmatch(name.strip()):
            lettered[name] = match[1], int(match[2])
    rows = row_numbers(label for label, _ in lettered.values())
    found |= {name: (rows[row], column) for name, (row, column) in lettered.items() if row in rows}
    return {
        name: (row, column)
        for name, (row, column) in found.items()
        if 1 <= row <= LARGEST_PLATE.rows and 1 <= column <= LARGEST_PLATE.columns
    }


def rows_and_columns(wells: pl.Series, *, strict: bool = True) -> pl.DataFrame:
    """`row` and `column` for each name. Unless `strict`, a name that is no well's gets nulls."""
    names = wells.cast(pl.String)
    distinct = names.drop_nulls().unique().to_list()
    places = parse_wells(distinct)
    if strict and (wrong := sorted(set(distinct) - places.keys())):
        raise InputError(f"{listed(map(repr, wrong))}: not a well. Name wells like A1 or P24.")
    rows = [(name, *place) for name, place in places.items()]
    known = pl.DataFrame(rows, {"well": str, "row": int, "column": int}, orient="row")
    return names.to_frame("well").join(known, "well", "left", maintain_order="left").drop("well")


@cache
def well_name(row: int, column: int) -> str:
    """The standard name: A01 to AF48."""
    return f"{ROW_NAMES[row - 1]}{column:02}"


def well_names(row: str | pl.Expr = "row", column: str | pl.Expr = "column") -> pl.Expr:
    """`well_name`, for columns of a frame."""
    rows, columns = (pl.col(axis) if isinstance(axis, str) else axis for axis in (row, column))
    letters = rows.replace_strict(dict(enumerate(ROW_NAMES, 1)), return_dtype=pl.String)
    return (letters + columns.cast(pl.String).str.zfill(2)).alias("well")


def standard_wells(wells: pl.Series) -> pl.Series:
    """Names in any scheme as standard names."""
    return rows_and_columns(wells).select(well_names()).to_series()
