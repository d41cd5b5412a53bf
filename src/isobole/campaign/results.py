"""Writing a campaign's result tables into a folder that may hold the lab's own files."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from isobole.io.cells.opening import reading
from isobole.io.write import refuse_to_replace, require_writable, write_tables, writing

_MARKS = {
    "hits.csv": b"ranked_by",
    "confirmation.csv": b"bliss",
    "ic50.csv": b"ic50_is",
    "proposed_drugs.csv": b"note",
}
"""A column by which each is known for an earlier result."""


def write_results(tables: Mapping[str, pl.DataFrame | None], folder: Path) -> None:
    """A table that is None no longer exists, and an earlier one must not stay beside the rest."""
    present = [name for name in tables if (folder / name).is_file()]
    for name in present:
        if tables[name] is not None and not _is_result(folder / name):
            refuse_to_replace(folder / name)
    stale = [folder / name for name in present if tables[name] is None]
    stale = list(filter(_is_result, stale))
    for path in stale:
        require_writable(path)
    write_tables({name: table for name, table in tables.items() if table is not None}, folder)
    for path in stale:
        with writing(path):
            path.unlink()


def _is_result(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        return _MARKS[path.name] in file.readline().removeprefix(BOM_UTF8).strip().split(b",")
