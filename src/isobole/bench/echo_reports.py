"""The Echo's transfer reports, set against the pick list."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import polars as pl

from isobole.errors import InputError, listed
from isobole.io.cells.opening import reading, sheets_if_any, signature
from isobole.io.cells.sheets import Row
from isobole.io.tables.headers import key
from isobole.io.tools.echo import read_transfers
from isobole.wells.schema import PLACE

_XML_REPORT = re.compile(rb"<(transfer|printmap|platesurvey|report)[\s>]", re.IGNORECASE)
_UNNAMED = r"(?i)^source\s*(plate)?\s*\[?\d*\]?$"  # How the Echo names a plate with no barcode.


def is_report(path: Path) -> bool:
    with reading(path):
        signature(path)
        with path.open("rb") as file:
            if _XML_REPORT.search(file.read(2048)):
                raise InputError(
                    "This is one of the Echo's XML files. In the Echo's software, export the run's "
                    "transfer report as CSV, with both its exceptions and its details, and with "
                    "the columns Destination Plate Barcode, Destination Well, Source Well, "
                    "Transfer Volume and Actual Volume. Add that file instead.",
                    kind="echo-xml",
                )
    return any("destinationwell" in map(key, row) for row in _head(path))


def listed_in(path: Path, planned: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    return read_transfers(path).with_columns(pl.col("plate").fill_null(path.name))


def run_of(path: Path) -> str:
    """What tells a second run from a second copy of the report: its ID or its time, if any."""
    head = _head(path)
    stated = {key(row[0]): row[1] for row in head if len(row) > 1 and row[1]}
    timed = (
        below[place]
        for row, below in pairwise(head)
        for place, text in enumerate(row[: len(below)])
        if key(text) == "datetimepoint"
    )
    return stated.get("runid") or stated.get("rundatetime") or next(timed, "")


def _head(path: Path) -> list[Row]:
    return [row for sheet in sheets_if_any(path) for row in sheet.head]


def matched(report: pl.DataFrame, planned: pl.DataFrame, excluded: pl.DataFrame) -> pl.DataFrame:
    """Each planned transfer that the report lists, with the nL `listed` and `given`.

    If any came from another plate than was planned, a column `drawn_from` names it.
    """
    loose = ["plate", "well", "source_well"]
    exact, named = [*loose, "source_plate"], pl.col("named")
    slots = planned.select(*exact, "slot", "volume", "solvent")
    # A drug that is set against itself can come to a well twice from one source.
    planned = planned.group_by(exact).agg(pl.first("drug"), pl.sum("volume"))
    report = report.join(planned.select(*exact, as_planned=True), exact, "left")
    # Where two source plates have the same well, the liquid, the volume or the other rows tell.
    clues = {"only": loose, "by_name": [*loose, "name"], "by_volume": [*loose, "volume"]}
    for clue, keys in clues.items():
        alone = planned.with_columns(name="drug").filter(pl.len().over(keys) == 1)
        report = report.join(alone.select(*keys, pl.col("source_plate").alias(clue)), keys, "left")
    usual = pl.col("only").drop_nulls().mode().min().over("named")
    report = report.rename({"source_plate": "named"})
    report = report.with_columns(
        source_plate=pl.when("as_planned").then(named).otherwise(pl.coalesce(*clues, usual)),
        drawn_from=pl.when(pl.col("as_planned").is_null(), ~named.str.contains(_UNNAMED)).then(
            named
        ),
    )
    strays = report.join(planned, exact, "anti").join(excluded, PLACE, "anti")
    if len(strays):
        places = (
            f"{source} to {plate} {well}"
            for plate, well, source in strays[loose].sort(loose).rows()
        )
        raise InputError(
            f"The pick list has no transfer from {listed(places, most=3)}. Check that this report "
            "is of that pick list. If the Echo did make those, exclude the wells that got them, "
            "and add the report again.",
            kind="wrong-source",
        )
    report = report.rename({"volume": "listed"}).join(planned, exact, maintain_order="left")
    # A failure can stand under both the exceptions and the details.
    twice = pl.sum("listed").over(exact) > pl.col("volume") + 1e-6
    again = ~pl.struct(*exact, "listed", "actual_volume").is_first_distinct()
    totals = (
        report.filter(~(twice & again & pl.col("failed")))
        .group_by(exact)
        .agg(
            pl.sum("listed"),
            pl.sum("actual_volume").alias("given"),
            *[pl.max("drawn_from")] * bool(report["drawn_from"].count()),
        )
    )
    return slots.join(totals, exact).sort(*exact, "slot")
