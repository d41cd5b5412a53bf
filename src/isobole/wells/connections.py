"""Which drugs the measured pairs join up. Little can be said of a pair that they do not."""

import numpy as np
import polars as pl
import scipy  # Its parts load on first use.

from isobole.errors import listed
from isobole.notices import note, warn
from isobole.numerics.arrays import Integers
from isobole.wells.schema import MATRIX, has_doses
from isobole.wells.space import Conditions, Space
from isobole.wells.table import order_pairs

NO_DATA = -1


def parts_of(measured: Conditions) -> Integers:
    """For each treatment, the part of the design that it is in, over all samples, or `NO_DATA`."""
    paired, size = measured[~measured.is_sham], measured.space.treatment_count
    return _parts(paired.first, paired.second, size)


def parts_by_sample(measured: Conditions) -> Integers:
    """Like `parts_of`, with a row for each sample's own design."""
    paired, size = measured[~measured.is_sham], measured.space.treatment_count
    start, samples = paired.sample * size, len(measured.space.samples)
    return _parts(start + paired.first, start + paired.second, samples * size).reshape(-1, size)


def _parts(first: Integers, second: Integers, size: int) -> Integers:
    links = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    used = np.bincount(np.append(first, second), minlength=size) > 0
    return np.where(
        used, scipy.sparse.csgraph.connected_components(links, directed=False)[1], NO_DATA
    )


def name_the_gaps(pairs: pl.DataFrame) -> None:
    """Warn of drugs with no data and of a design in parts. Rows may have no value."""
    space = Space.of(pairs)
    measured, names = space.encode(pairs.drop_nulls("value")), np.array(space.drugs)
    if shams := np.count_nonzero(measured.is_sham):
        note("shams", f"Rows that pair a drug with itself are not fitted: there are {shams:,}.")
    parts = parts_of(measured)[1:]
    if (parts == NO_DATA).any():
        warn("no-data", f"These drugs have no data: {listed(names[parts == NO_DATA], most=20)}.")
    groups = sorted((names[parts == part] for part in set(parts) - {NO_DATA}), key=len)
    if len(groups) > 1:
        shown = listed(f"({listed(group, most=4)})" for group in groups)
        warn(
            "disconnected",
            f"The design is in {len(groups)} disconnected parts: {shown}. Predictions across them "
            "are weak until a measured pair joins them.",
        )
    elif split := [
        sample
        for sample, own in zip(space.samples, parts_by_sample(measured), strict=True)
        if len(set(own) - {NO_DATA}) > 1
    ]:
        warn(
            "disconnected",
            f"The design is in disconnected parts on these samples: {listed(split)}.",
        )


def with_measured_values(table: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Add each row's `measured` value: with no `sample`, the median over samples."""
    if has_doses(pairs):
        return table
    keys = [name for name in MATRIX if name in table.columns]
    means = order_pairs(pairs).group_by(MATRIX).agg(pl.col("value").mean())
    measured = means.group_by(keys).agg(measured=pl.col("value").median())
    found = order_pairs(table.select(keys)).join(measured, keys, "left", maintain_order="left")
    return table.with_columns(found["measured"])


def with_gaps_noted(table: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Add a `caveat` to the rows of `table` that the measured `pairs` say little about.

    A table with no `sample` is about all the samples together.
    """
    if has_doses(pairs):
        return table
    if "sample" not in table.columns:
        pairs = pairs.with_columns(sample=pl.lit("all"))
    asked = table.select(
        "drug1", "drug2", sample="sample" if "sample" in table.columns else pl.lit("all")
    )
    space = Space.of(pairs, asked)
    return table.with_columns(_gap_notes(space.encode(pairs), space.encode(asked)))


def _gap_notes(measured: Conditions, asked: Conditions) -> pl.Series:
    overall, own = parts_of(measured), parts_by_sample(measured)
    names = pl.Series([None, *asked.space.drugs], dtype=pl.String)
    ends = np.array([asked.first, asked.second])
    anywhere, here = overall[ends], own[asked.sample, ends]

    def lacking(parts: Integers, template: str) -> pl.Expr:
        drugs = [
            pl.lit(names.gather(np.where(part == NO_DATA, end, 0)))
            for part, end in zip(parts, ends, strict=True)
        ]
        note = pl.format(template, pl.concat_str(drugs, separator=" or ", ignore_nulls=True))
        return pl.when(pl.Series((parts == NO_DATA).any(axis=0))).then(note)

    note = pl.coalesce(
        pl.when(pl.Series(asked.is_sham)).then(pl.lit("a drug with itself is not modelled")),
        lacking(anywhere, "no data for {}"),
        pl.when(pl.Series(anywhere[0] != anywhere[1])).then(pl.lit("in disconnected parts")),
        lacking(here, "no data for {} on this sample"),
        pl.when(pl.Series(here[0] != here[1])).then(pl.lit("in disconnected parts on this sample")),
    )
    return pl.select(caveat=note).to_series()
