"""An Echo's transfer report."""

from itertools import chain
from pathlib import Path

import polars as pl

from isobole.errors import InputError
from isobole.io.cells.opening import open_sheets, reading
from isobole.io.cells.sheets import Row, cells_of
from isobole.io.options import FilePath, ReadOptions
from isobole.io.tables.headers import key
from isobole.io.tools.databases import picked
from isobole.wells.addresses import standard_wells
from isobole.wells.checks import LINE, refuse

_TEXT = {
    "source_plate": ("Source Plate Barcode", "Source Plate Name"),
    "source_well": ("Source Well",),
    "plate": ("Destination Plate Barcode", "Destination Plate Name"),
    "well": ("Destination Well",),
    "name": ("Sample Name", "Sample ID"),
    "status": ("Transfer Status",),
}


def read_transfers(path: FilePath) -> pl.DataFrame:
    """An Echo transfer report, one row a transfer, with volumes in nL.

    The columns are `source_plate, source_well, plate, well, name, status, volume, actual_volume`
    and `failed`. Plates are named by barcode where there is one. A report may list only failures.
    """
    with reading(path):
        rows = [row for sheet in open_sheets(Path(path)) for row in sheet.rows]
        spellings = {text for text in set(chain.from_iterable(rows)) if key(text) == "actualvolume"}
        starts = [n for n, row in enumerate(rows) if not spellings.isdisjoint(row)]
        if not starts:
            raise InputError("There is no column Actual Volume. Give the Echo's transfer report.")
        ends = [*starts[1:], len(rows)]
        return pl.concat(_transfers(rows, *span) for span in zip(starts, ends, strict=True))


def _transfers(rows: list[Row], start: int, end: int) -> pl.DataFrame:
    lines = [n for n in range(start + 1, end) if len(rows[n]) - rows[n].count("") > 2]
    cells = cells_of([rows[start], *(rows[n] for n in lines)]).slice(1)
    table = pl.DataFrame(dict(zip(rows[start], cells, strict=False)))
    table = table.with_columns(pl.Series(LINE, lines, pl.Int64) + 1)
    text = [header for headers in _TEXT.values() for header in headers]
    optional = [header for header in text if header != "Destination Well"]
    volumes = ["Transfer Volume", "Actual Volume"]
    table = picked(table, ReadOptions(), text=text, numbers=volumes, optional=optional)
    refuse(table, pl.col("Actual Volume").is_null(), "Actual Volume", "Export the report again.")
    table = table.select(
        **{name: pl.coalesce(headers) for name, headers in _TEXT.items()},
        volume="Transfer Volume",
        actual_volume="Actual Volume",
        failed=pl.col("Actual Volume") < pl.col("Transfer Volume"),
    )
    return table.with_columns(standard_wells(table[n]).alias(n) for n in ("source_well", "well"))
