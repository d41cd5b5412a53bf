"""Synergy over time, where a sample was read at several times."""

import polars as pl

from isobole.io.time_courses import hours_in
from isobole.wells.names import fold

_SHOWN = ("synergy", "synergy_lower", "synergy_upper", "call", "bliss", "loewe", "viability")


def over_time(matrices: pl.DataFrame, wells: pl.DataFrame) -> pl.DataFrame:
    """`matrix, sample, drug1, drug2, hours` and the synergy then; empty without a time course.

    The reader names each time's sample, as in `A549 (24 h)`. Here they are one sample again.
    """
    rows = []
    if "duration" in wells.columns:
        for name, duration in wells.select("sample", "duration").drop_nulls().unique().rows():
            if (own := name.removesuffix(f" ({duration})")) != name:
                rows.append((name, own, hours_in(fold(str(duration)))))
    schema = {"sample": pl.String, "own": pl.String, "hours": pl.Float64}
    timed = matrices.join(pl.DataFrame(rows, schema, orient="row").drop_nulls(), "sample")
    timed = timed.select("matrix", pl.col("own").alias("sample"), "^drug.$", "hours", *_SHOWN)
    return timed.sort(timed.select("sample", "^drug.$", "hours").columns)
