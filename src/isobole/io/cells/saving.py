"""Tables as the sheets of a workbook."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from isobole.io import limits
from isobole.wells.names import fold

_LINE_HEIGHT = 15
_MOST_IN_MEMORY = 1_000_000  # Cells. More go through temporary files, which is slower.


def save_workbook(
    tables: Mapping[str, pl.DataFrame], path: Path, notes: Mapping[str, Mapping[str, str]]
) -> None:
    """Write one sheet for each table. Text is never taken for a formula, link or number."""
    import xlsxwriter

    for table in tables.values():
        limits.EXCEL_ROWS.check(table.height)
        limits.EXCEL_COLUMNS.check(table.width)
    is_small = sum(table.height * table.width for table in tables.values()) <= _MOST_IN_MEMORY
    options = {"in_memory" if is_small else "constant_memory": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        bold = book.add_format({"bold": True, "text_wrap": True, "valign": "top"})
        for title, table in tables.items():
            sheet = book.add_worksheet(_sheet_name(title, list(book.sheetnames)))
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, table.height, max(table.width - 1, 0))
            widths = {column.name: _width(column) for column in table}
            lines = max((-(-len(name) // (own - 4)) for name, own in widths.items()), default=1)
            sheet.set_row(0, _LINE_HEIGHT * (lines + (lines > 1)), bold)
            for column, name in enumerate(table.columns):
                sheet.set_column(column, column, widths[name])
                _write_cell(sheet, 0, column, name)
                if note := notes.get(title, {}).get(name):
                    sheet.write_comment(0, column, note, {"width": 320, "height": 110})
            for row, values in enumerate(table.iter_rows(), 1):
                for column, value in enumerate(values):
                    if value is not None:
                        _write_cell(sheet, row, column, value)


def _width(column: pl.Series) -> int:
    """Room for the heading with its filter's arrow, and for the longest text."""
    longest: Any = column.str.len_chars().max() if column.dtype == pl.String else 0
    heading = min(len(column.name), 18) if " " in column.name else len(column.name)
    return min(max(heading + 4, (longest or 0) + 2, 12), 44)


def _write_cell(sheet: Any, row: int, column: int, value: object) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float) and math.isfinite(value):
        sheet.write_number(row, column, value)
    elif value == value:  # NaN stays empty.
        text = str(value)
        limits.EXCEL_CHARACTERS.check(len(text))
        if text.startswith("<r>"):  # XlsxWriter would pass this on as markup.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)


def _sheet_name(title: str, taken: list[str]) -> str:
    name = re.sub(r"[\[\]:*?/\\']", "_", title)[:31] or "table"
    return f"{name[:26]} {len(taken) + 1}" if fold(name) in map(fold, taken) else name
