"""The largest input accepted. Each limit is above what real screens need."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from isobole.errors import InputError
from isobole.io.accounts import cell_name
from isobole.wells.schema import has_doses, slots_of


class Limit(NamedTuple):
    most: int
    what: str
    remedy: str

    def check(self, found: int) -> None:
        if found > self.most:
            raise InputError(
                f"Too many {self.what}: {found:,}, and the limit is {self.most:,}. {self.remedy}"
            )


_AS_CSV = "Save the table as CSV or Parquet."

FILE_BYTES = Limit(4 * 10**9, "bytes in one file", "Split it by study or sample.")
GRID_FILE_BYTES = Limit(2 * 10**8, "bytes for a file that is not one table", "Split it.")
WORKBOOK_BYTES = Limit(10**9, "bytes in the unpacked workbook", _AS_CSV)
SHEET_CELLS = Limit(5 * 10**7, "cells in one sheet", f"Delete stray cells far away. {_AS_CSV}")
SPARSE_CELLS = 2 * 10**6
ROWS = Limit(5 * 10**7, "rows", "Split the screen by study or sample.")
COLUMNS = Limit(20_001, "columns", "Give one row for each well or pair.")
DRUGS = Limit(20_000, "drugs", "Check which columns name the drugs, or split the screen.")
SAMPLES = Limit(10_000, "samples", "Check which column names the sample, or split the screen.")
MATRIX_CONDITIONS = Limit(
    20_000, "dose combinations in one matrix", "Check which columns hold the doses."
)
EXCEL_ROWS = Limit(1_048_575, "rows for an Excel sheet", "Write a .csv or .parquet file.")
EXCEL_COLUMNS = Limit(16_384, "columns for an Excel sheet", EXCEL_ROWS.remedy)
EXCEL_CHARACTERS = Limit(32_767, "characters for an Excel cell", EXCEL_ROWS.remedy)


def most_cells(filled: int) -> int:
    """How far a sheet with this many filled cells may reach."""
    return min(max(SPARSE_CELLS, 10 * filled), SHEET_CELLS.most)


def check_extent(rows: int, columns: int, filled: int) -> None:
    what = f"cells in one sheet, which reaches {cell_name(rows - 1, columns - 1)}"
    SHEET_CELLS._replace(most=most_cells(filled), what=what).check(rows * columns)


def check_unpacked(unpacked: int, packed: int) -> None:
    """Sheets of real data pack to about a tenth of their size."""
    most = min(max(5 * 10**7, 100 * packed), WORKBOOK_BYTES.most)
    WORKBOOK_BYTES._replace(most=most).check(unpacked)


def check_screen(table: pl.DataFrame) -> None:
    """Refuse a table of wells or pairs that is past a limit."""
    drugs = [f"drug{slot}" for slot in slots_of(table)]
    ROWS.check(table.height)
    SAMPLES.check(table["sample"].n_unique())
    DRUGS.check(pl.concat([table[drug].unique() for drug in drugs]).drop_nulls().n_unique())
    if has_doses(table) and table.height > MATRIX_CONDITIONS.most:
        MATRIX_CONDITIONS.check(_largest_matrix(table, ["sample", *drugs]))


def _largest_matrix(table: pl.DataFrame, matrix: Sequence[str]) -> int:
    """Counting distinct doses is slow, so only matrices with enough rows are counted."""
    crowded = table.group_by(matrix).len().filter(pl.col("len") > MATRIX_CONDITIONS.most)
    if crowded.is_empty():
        return 0
    doses = pl.struct(f"dose{slot}" for slot in slots_of(table))
    wells = table.join(crowded, on=matrix, how="semi", nulls_equal=True)
    return wells.group_by(matrix).agg(size=doses.n_unique()).select(pl.max("size")).item()
