"""Keeping apart what the names of sheets and files, or a column of times, show to differ."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import polars as pl

from isobole.errors import listed
from isobole.io.options import ReadOptions, several
from isobole.io.parts import Measured
from isobole.io.reading import account_of, current
from isobole.io.titles import read_title
from isobole.notices import note, warn
from isobole.remedies import Option
from isobole.wells.names import folded
from isobole.wells.schema import DAY_ZERO, MATRIX

_REPEAT = re.compile(r"(?i)exp|rep|run|day|trial|week|\d+[./-]")


def sample_in(sheet: str) -> str:
    """A sheet's name, less what makes it a run or a time."""
    title = read_title(sheet)
    return title.rest if title.duration or _REPEAT.search(title.run) else sheet


def with_sheet_titles(parts: list[Measured], options: ReadOptions) -> list[Measured]:
    """Sheets called Day 1 are runs, sheets and files called 24 h are times, and Mean is no data."""
    apart = "sheet" in map(str.lower, several(options.columns.get("condition", ())))
    titles = [read_title(part.origin.sheet) for part in parts]
    times = [
        t.duration or read_title(p.origin.stem).duration for p, t in zip(parts, titles, strict=True)
    ]
    plain = Counter(p.origin.path for p, t in zip(parts, titles, strict=True) if not t.summary)
    kept, times_differ = [], len(set(times)) > 1
    for part, title, time in zip(parts, titles, times, strict=True):
        table, sheet = part.table, part.origin.sheet
        if title.summary and plain[part.origin.path]:
            account_of(part.origin).layout = "calculated from the other sheets, so not read"
            continue
        if time and times_differ and "duration" not in table.columns:
            table = table.with_columns(duration=pl.lit(time))
        if apart and "sample" in table.columns:
            table = table.with_columns(sample=pl.col("sample") + f" ({sheet})")
        runs = plain[part.origin.path] > 1 and _REPEAT.search(title.run)
        if runs and not (part.numbered_blocks or "batch" in table.columns):
            table = table.with_columns(batch=pl.lit(title.run))
            current().design["run"] = "each sheet"
        kept.append(replace(part, table=table))
    _warn_of_pooled_sheets(kept)
    return kept


def by_duration(table: pl.DataFrame) -> pl.DataFrame:
    """A sample exposed for different times must not be pooled with itself."""
    if "duration" not in table.columns:
        return table
    duration = pl.col("duration").cast(pl.String).str.strip_suffix(".0")
    table = table.with_columns(duration.str.replace(r"(?i)(\d)\s*(h|hrs?|hours?)$", "$1 h"))
    assayed = pl.any_horizontal(pl.col("^role$").ne_missing(DAY_ZERO), "role" not in table.columns)
    time = pl.when(assayed).then("duration")
    varies = (time.drop_nulls().n_unique().over(folded("sample")) > 1) & time.is_not_null()
    if table.select(varies.any()).item():
        note("durations", "Each duration of a sample is a sample of its own.")
        named = pl.format("{} ({})", "sample", time)
        return table.with_columns(sample=pl.when(varies).then(named).otherwise("sample"))
    return table


def _warn_of_pooled_sheets(parts: list[Measured]) -> None:
    sheets: dict[object, dict[str, str]] = defaultdict(dict)
    for origin, table in ((p.origin, p.table) for p in parts if p.origin.sheet and len(parts) > 1):
        if set(MATRIX) <= set(table.columns):
            for matrix in table.select(MATRIX).drop_nulls().unique().rows():
                sheets[origin.path, matrix][read_title(origin.sheet).rest] = origin.sheet
    if pooled := next((names for names in sheets.values() if len(names) > 1), None):
        warn(
            "pooled-sheets",
            f"Sheets {listed(pooled.values())} hold the same sample and drugs, and are taken as "
            "repeats. If they are different conditions, give ",
            Option("columns", {"condition": "sheet"}),
        )
