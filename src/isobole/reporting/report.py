"""Writing a report, which is the page and its workbook, and a whole folder of results."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from isobole.io.options import FilePath
from isobole.io.write import (
    replacing,
    require_writable,
    write_reading,
    write_table,
    write_workbook,
)
from isobole.reporting.contents import Contents
from isobole.reporting.findings import findings
from isobole.reporting.guide import PAGE, WORKBOOK, write_guide
from isobole.reporting.methods import methods
from isobole.reporting.page import render
from isobole.reporting.sections import scope, sections
from isobole.reporting.workbook import sheets


def write_results(
    folder: FilePath,
    verb: str,
    tables: Mapping[str, pl.DataFrame | pl.LazyFrame],
    contents: Contents,
) -> None:
    """Each table under its name, the report, how the input was read, and a guide to them all.

    A lazy table is in memory only while it is written.
    """
    for name in (PAGE, WORKBOOK, *tables):
        require_writable(Path(folder, name))
    for name, table in tables.items():
        path = Path(folder, name)
        write_table(table.collect() if isinstance(table, pl.LazyFrame) else table, path)
    write_reading(contents.notices, folder)
    write_report(folder, contents)
    write_guide(folder, verb, [PAGE, WORKBOOK, *tables])


def write_report(folder: FilePath, contents: Contents) -> Path:
    """Write `report.html` and `results.xlsx` in `folder`, and return the page's path."""
    found, paragraph = findings(contents), methods(contents)
    page = render(
        sections(contents),
        title=contents.title,
        simulated=contents.simulated,
        scope=scope(contents),
        reading=str(contents.reading or "").splitlines(),
        findings=found,
        methods=paragraph,
        workbook=WORKBOOK,
    )
    path = Path(folder, PAGE)
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(page)
    book, notes = sheets(contents, found, paragraph)
    write_workbook(book, Path(folder, WORKBOOK), notes)
    return path
