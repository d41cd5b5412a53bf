"""Matrices of drug by drug, with one number for each pair."""

import polars as pl

from isobole.io.accounts import Box
from isobole.io.cells.numbers import is_number, with_numbers
from isobole.io.cells.sheets import Row, Sheet, cell, filled
from isobole.io.options import ReadOptions
from isobole.io.parts import Measured
from isobole.io.reading import account
from isobole.notices import note
from isobole.wells.checks import LINE
from isobole.wells.names import fold, folded

_TITLE_ROWS = 12


def find_pair_matrix(sheet: Sheet, options: ReadOptions) -> Measured | None:
    """The same drugs across the top and down the side, with one number for each pair."""
    lines = sheet.head + (sheet.rows[1:] if sheet.typed else [])
    left = next((n for n in range(9) if any(cell(line, n) for line in lines)), 0)
    labels = [fold(cell(line, left)) for line in lines]
    for header, row in enumerate(sheet.head[:_TITLE_ROWS]):
        names = set(map(fold, filled(row[left + 1 :])))
        side = filled(labels[header + 1 :])
        if names.isdisjoint(side) or any(is_number(n) and not n.isdigit() for n in names):
            continue
        axes = "0" in names or all(name.isdecimal() and int(name) <= 48 for name in names)
        if not axes and len(side) >= 2 and sum(name in names for name in side) > len(side) / 2:
            return Measured(sheet.origin, _pairs(sheet, header, row, left, options))
    return None


def _pairs(sheet: Sheet, header: int, row: Row, left: int, options: ReadOptions) -> pl.DataFrame:
    cells = sheet.below(header).cast(pl.String)
    account().layout = "a matrix of drug by drug"
    account().use(Box(header + 1, left, header + cells.height, left), "drug1")
    account().use(Box(header, left, header, len(row) - 1), "drug2")
    account().use(Box(header + 1, left + 1, header + cells.height, len(row) - 1), "value")
    drugs = {
        cells.columns[n]: name for n, name in enumerate(row[: cells.width]) if name and n > left
    }
    table = (
        cells.select(*drugs, _drug=cells.columns[left])
        .with_row_index(LINE, header + 2)
        .unpivot(index=[LINE, "_drug"])
        .select(LINE, drug1="_drug", drug2=pl.col("variable").replace(drugs), value="value")
        .drop_nulls("value")
    )
    table = with_numbers(table, ["value"], options.decimal).drop_nulls("value")
    one, other = folded("drug1"), folded("drug2")
    order = {fold(name): n for n, name in enumerate(drugs.values())}
    side = (
        one.replace_strict(order, default=None) - other.replace_strict(order, default=None)
    ).sign()
    table = table.with_columns(side=side)
    for (where,), part in table.drop_nulls("side").group_by("side"):
        filler = part["value"].n_unique() == 1 if where == 0 else (part["value"] == 0).all()
        if filler and 1 < part.height < table.height:
            what = "diagonal" if where == 0 else "triangle"
            note("filler", f"Left out a {what} that holds only {part['value'][0]:g}.")
            table = table.filter(pl.col("side").ne_missing(where))
    mirrored = pl.struct(
        a=pl.min_horizontal(one, other), b=pl.max_horizontal(one, other), c="value"
    )
    table = table.sort(LINE, maintain_order=True).filter(mirrored.is_first_distinct()).drop("side")
    # A drug with no value keeps one blank row, so that it is still named and can be recommended.
    valued = set(table.select(one.append(other)).to_series())
    blank = pl.Series(
        [name for name in drugs.values() if fold(name) not in valued], dtype=pl.String
    )
    return pl.concat([table, pl.DataFrame({"drug1": blank, "drug2": blank})], how="diagonal")
