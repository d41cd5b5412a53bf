"""Workbooks to sheets."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from isobole.errors import InputError, listed, unknown
from isobole.io import limits
from isobole.io.accounts import Box, cell_name
from isobole.io.cells.packed import Place, check_before_opening, examined
from isobole.io.cells.sheets import CellSheet, Row, Sheet, cells_of
from isobole.io.parts import Origin
from isobole.io.reading import account_of
from isobole.notices import warn
from isobole.wells.names import fold

_DAMAGED = zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, RuntimeError
_XML = "{urn:schemas-microsoft-com:office:spreadsheet}"


def excel_sheets(path: Path, only: str | None) -> list[Sheet]:
    """The visible sheets of an xlsx, xls or ods file, whatever its name ends with."""
    import fastexcel

    try:
        check_before_opening(path)
        book = fastexcel.read_excel(path.read_bytes())
        sheets: list[Sheet] = []
        names = _chosen(book.sheet_names, only)
        marks = examined(path, names)
        for name in names:
            text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if not (text.width and (only or text.visible == "visible")):
                account_of(Origin(path, name)).layout = "hidden, so not read" if text.width else ""
                continue
            numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
            cells = _in_full(text.to_polars(), numbers.to_polars())
            margin = range(text.selected_columns[0].absolute_index)
            empty = (pl.lit(None, pl.String).alias(str(index)) for index in margin)
            cells = cells.select(*empty, pl.all())
            valueless, percent = marks.get(name, ({}, []))
            _name_valueless(valueless, Origin(path, name))
            sheets.append(CellSheet(path, name, _as_percent(cells, percent)))
    except (fastexcel.FastExcelError, *_DAMAGED):
        raise InputError(
            "The file is not a workbook that can be opened. Unpack it if it is an archive; "
            "otherwise save it again from Excel, without a password."
        ) from None
    return sheets


def xml_sheets(path: Path, only: str | None) -> list[Sheet]:
    """The sheets of Excel's XML Spreadsheet format, in which a D300e saves its report."""
    limits.GRID_FILE_BYTES.check(path.stat().st_size)
    try:
        root = ElementTree.parse(path).getroot()
        sheets = {sheet.get(f"{_XML}Name", ""): sheet for sheet in root.iter(f"{_XML}Worksheet")}
        rows = {name: _xml_rows(sheets[name]) for name in _chosen(list(sheets), only)}
    except InputError:
        raise
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"The XML cannot be read ({error}). Export it again.") from None
    if not sheets:
        raise InputError(
            "This XML file is not a spreadsheet. From a D300e, give the run's report: "
            "the protocol does not say where randomised wells went."
        )
    return [CellSheet(path, name, cells_of(cells)) for name, cells in rows.items()]


def _chosen(names: list[str], only: str | None) -> list[str]:
    chosen = [name for name in names if only is None or fold(name) == fold(only)]
    if only is not None and not chosen:
        raise unknown("sheet", only, names)
    return chosen


def _name_valueless(cells: Mapping[Place, str], origin: Origin) -> None:
    for place, text in cells.items():
        account_of(origin).pass_over(Box.at(*place), "no value", text)
    if cells:
        shown = listed((f"{cell_name(*place)} ({text})" for place, text in cells.items()), most=4)
        warn(
            "valueless-cells",
            f"These cells have no value, and are read as empty: {shown}. If they are needed, "
            "open the workbook in Excel, correct any errors and save it.",
            place=origin,
        )


def _as_percent(cells: pl.DataFrame, places: list[Place]) -> pl.DataFrame:
    """Excel stores 85% as 0.85. It is read as it is shown."""
    rows = defaultdict(list)
    for row, column in places:
        if row < cells.height and column < cells.width:
            rows[column].append(row)
    for column, own in rows.items():
        text = cells.to_series(column)
        shown = (text.cast(pl.Float64, strict=False) * 100).round_sig_figs(15).cast(pl.String) + "%"
        cells = cells.with_columns(text.scatter(own, shown.fill_null(text).gather(own)))
    return cells


def _in_full(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """fastexcel rounds a number to nine decimals to show it, which would ruin molar doses."""
    return pl.DataFrame(
        [
            number.cast(pl.String)
            .zip_with((shown.cast(pl.Float64, strict=False) != number).fill_null(False), shown)
            .alias(shown.name)
            for shown, number in zip(text, numbers, strict=True)
        ]
    )


def _xml_rows(sheet: ElementTree.Element) -> list[Row]:
    rows: list[Row] = []
    width = filled = 0
    for row in sheet.iter(f"{_XML}Row"):
        rows += [[]] * _skipped(row, len(rows), limits.EXCEL_ROWS)
        cells: Row = []
        for cell in row.iter(f"{_XML}Cell"):
            cells += [""] * _skipped(cell, len(cells), limits.EXCEL_COLUMNS)
            data = cell.find(f"{_XML}Data")
            merged = min(int(cell.get(f"{_XML}MergeAcross", 0)), limits.EXCEL_COLUMNS.most)
            cells += ["" if data is None else "".join(data.itertext()), *[""] * merged]
            limits.EXCEL_COLUMNS.check(len(cells))
        rows.append(cells)
        width, filled = max(width, len(cells)), filled + len(row)
        limits.check_extent(len(rows), width, filled)
    return rows


def _skipped(element: ElementTree.Element, before: int, limit: limits.Limit) -> int:
    index = int(element.get(f"{_XML}Index", before + 1))
    limit.check(index)
    return index - 1 - before
