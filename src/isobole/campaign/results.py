"""Writing a campaign's result tables into a folder that may hold the lab's own files."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from isobole.io.write import refuse_to_replace, write_tables

_MARKS = {
    "hits.csv": b"ranked_by",
    "confirmation.csv": b"bliss",
    "ic50.csv": b"ic50_is",
    "proposed_drugs.csv": b"note",
}
"""A column by which each is known for an earlier result."""


def write_results(tables: Mapping[str, pl.DataFrame | None], folder: Path) -> None:
    """A table that is None no longer exists, and an earlier one must not stay beside the rest."""
    for name, table in tables.items():
        if table is not None and (folder / name).is_file() and not _is_result(folder / name):
            refuse_to_replace(folder / name)
    write_tables({name: table for name, table in tables.items() if table is not None}, folder)
    for name, table in tables.items():
        if table is None and (folder / name).is_file() and _is_result(folder / name):
            (folder / name).unlink()


def _is_result(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARKS[path.name] in file.readline().removeprefix(BOM_UTF8).strip().split(b",")
